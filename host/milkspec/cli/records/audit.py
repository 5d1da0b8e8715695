"""Auditing the records. It is apart from the other readers, as it loads numpy and the models."""

from collections import Counter
from collections.abc import Iterator

from milkspec.cli.options.selection import SelectionOptions
from milkspec.output.spreadsheet import ExportTable
from milkspec.output.terminal import say
from milkspec.records.audit import Auditor
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES

_HEADER = ("head", "journal", "sequence", "outcome", *MILK_TARGET_NAMES, "detail")


def audit(*, options: SelectionOptions = SelectionOptions()) -> None:
    """Work stored results out again from their raw counts.

    The command fails unless all of them agree.
    Prints CSV: each result's outcome, and the values that were worked out here.
    """
    selection = options.selection()
    outcomes: Counter[str] = Counter()
    with options.reading() as store:
        auditor = Auditor(options.open_home(), store)

        def rows() -> Iterator[tuple[object, ...]]:
            for record, payload in store.with_payloads(selection):
                found = auditor.audit(record, payload)
                outcomes[found.outcome] += 1
                readings = map(found.readings.get, MILK_TARGET_NAMES)
                values = (reading[0] if reading else None for reading in readings)
                yield (
                    record.head,
                    record.journal,
                    record.sequence,
                    found.outcome,
                    *values,
                    found.detail,
                )

        options.write(ExportTable(_HEADER, rows()))
    if not outcomes:
        raise MilkspecError("No stored result matches, so nothing was audited.")
    if outcomes["agrees"] < outcomes.total():
        raise MilkspecError(
            f"Of {outcomes.total()} results, {outcomes['differs']} differ and "
            f"{outcomes['unchecked']} could not be checked: see the column `detail`."
        )
    say(f"Results audited: {outcomes.total()}. All agree.")
