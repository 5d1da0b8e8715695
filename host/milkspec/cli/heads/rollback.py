"""`milkspec rollback`"""

from milkspec.cli.options.fleet import HeadOptions


def rollback(*, to: str | None = None, options: HeadOptions = HeadOptions()) -> None:
    """Return a head to the model that it had before. A second rollback undoes the first.

    Args:
        to: That model's ID. It is refused if somebody has changed the head's models meanwhile.
    """
    with options.reach() as head:
        print(f"{head.name}: model {head.roll_back(to)} is live")
