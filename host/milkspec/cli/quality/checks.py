"""The daily check sample, and the hold that follows a failed one."""

from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.output.terminal import say
from milkspec.quality import holds
from milkspec.quality.checks import parse_values, register_check_sample, run_check
from milkspec.report.blocks import Table
from milkspec.report.text import show
from milkspec_head.errors import MilkspecError
from milkspec_models.wording import named


def check(
    sample: str,
    /,
    *,
    value: tuple[str, ...] = (),
    replace: bool = False,
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Have a head read the check sample in its holder.

    The command fails unless the head is fit for use.

    Args:
        sample: The check sample's name, or the ID of any sample that has lab values.
        value: A known value, as in fat=3.62; repeat for more. Needed the first time only.
        replace: Let --value correct what was given before.
    """
    home, notes = options.open_home(), list[str]()
    given = parse_values(value, notes)
    for note in notes:
        say(note)
    with records.open_store(home) as store:
        known = register_check_sample(store, sample, given, replace)
        with options.reach() as head:
            outcome, hold = run_check(home, store, head, sample, known)

    record = outcome.record
    if outcome.unmeasured:
        say(f"The live model does not measure {named(outcome.unmeasured)}.")
    flags = f" [{', '.join(record.flags)}]" if record.flags else ""
    print(f"{head.name} #{record.sequence}, check {sample}{flags}")
    if outcome.differences:
        header = ("Target", "Read", "Known", "Off, in SEP", "")
        rows = [
            (each.target, each.value, each.known, each.in_sep, each.zone)
            for each in outcome.differences
        ]
        show([Table("", header, rows, digits=4, decimals={"Off, in SEP": 1})])
    if hold:
        raise MilkspecError(
            f"{head.name} is on hold ({hold.rstrip('.')}): once the cause is fixed, run "
            "`milkspec clear-hold`."
        )
    if not outcome.differences:
        raise MilkspecError(f"The check could not test {head.name}. {outcome.why_not_judged}")
    print(f"{head.name} passes. {record.reason}".rstrip())


def clear_hold(
    *,
    log: LogOptions = LogOptions(),
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Let a head that is on hold judge milk again.

    It needs --who and --why.
    """
    who, why = log.entry()
    with records.open_store(options.open_home()) as store, options.reach() as head:
        cause = holds.clear_hold(store, head, who, why)
        other = holds.logged_hold(store, head.name)
    if other:
        raise MilkspecError(f"That hold is cleared, but {head.name} has another. {other}")
    print(f"{head.name} judges milk again. It was held for this: {cause}")
