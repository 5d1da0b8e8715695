"""`milkspec reference`"""

from milkspec.cli.options.fleet import HeadOptions


def reference(*, set_up: bool = False, options: HeadOptions = HeadOptions()) -> None:
    """Have a head read the white standard, which must be in its holder.

    Args:
        set_up: Start afresh and choose the exposure again, for a new holder, standard or sensor.
    """
    with options.reach() as head:
        change_pct = head.read_white(set_up)
        print(f"{head.name}: reference stored; no band moved more than {change_pct:.1f} %")
