"""`milkspec clear-hold`"""

from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.quality import holds
from milkspec_head.errors import MilkspecError


def clear_hold(
    *,
    log: LogOptions = LogOptions(),
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Let a head that is on hold judge milk again. It needs --who and --why."""
    who, why = log.entry()
    with records.open_store(options.open_home()) as store, options.reach() as head:
        cause = holds.clear_hold(store, head, who, why)
        other = holds.logged_hold(store, head.name)
    if other:
        raise MilkspecError(f"That hold is cleared, but {head.name} has another. {other}")
    print(f"{head.name} judges milk again. It was held for this: {cause}")
