"""The results that heads publish, for other programs to read."""

import json
from itertools import islice
from json import dumps

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.fleet.arrivals import arriving_results
from milkspec.fleet.results import result_schema
from milkspec.output.terminal import say
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import summary_of, topic_of


def watch(
    *,
    head: str | None = None,
    count: int | None = None,
    json: bool = False,
    options: BrokerOptions = BrokerOptions(),
) -> None:
    """Print results as they arrive, until Ctrl-C.

    Args:
        head: Follow only this head.
        count: Stop after this many results.
        json: Print each whole result on a line.
    """
    home = options.open_home()
    if head:
        home.head_folder(head)  # refuses a name that would be a wildcard
    if count is not None and count < 1:
        raise MilkspecError("--count must be 1 or more.")
    with (
        options.connect(head if head in home.heads() else None) as connection,
        connection.listen(topic_of(head or "+", "result")) as inbox,
    ):
        say(f"Watching {connection.broker}")
        for result in islice(arriving_results(home, inbox, say), count):
            print(dumps(result) if json else summary_of(result), flush=True)


def schema() -> None:
    """Print the JSON Schema of a result.

    Heads publish results on the topic `milkspec/HEAD/result`.
    """
    print(json.dumps(result_schema(), indent=2))
