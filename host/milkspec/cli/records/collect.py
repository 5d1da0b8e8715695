"""`milkspec collect`"""

from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.output.terminal import log_with_times, say
from milkspec.service.collecting import Collecting
from milkspec_head.ports.linux import stop_on_signal


def collect(
    *,
    home_assistant: Annotated[bool, Parameter(negative="--no-home-assistant")] = True,
    options: BrokerOptions = BrokerOptions(),
    database: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Store every head's results, and ask for any that were missed, until Ctrl-C.

    Args:
        home_assistant: Describe the heads to Home Assistant.
    """
    home, stop = options.open_home(), stop_on_signal()
    broker = options.named_broker() or home.broker()
    log_with_times()
    with (
        database.open_store(home) as store,
        Collecting(home, store, lambda: broker, home_assistant) as collecting,
    ):
        collecting.wait_until_started()
        say(f"Collecting from {broker} into {store}")
        stop.wait()
