"""`milkspec schema`"""

import json

from milkspec.fleet.results import result_schema


def schema() -> None:
    """Print the JSON Schema of the messages on `milkspec/HEAD/result`."""
    print(json.dumps(result_schema(), indent=2))
