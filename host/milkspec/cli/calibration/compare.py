"""A new model beside a head's live one."""

from pathlib import Path

from milkspec.calibration.comparison import compare_with_live
from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.quality.adjustment import adjustment_of
from milkspec.report.blocks import Table
from milkspec.report.text import show
from milkspec_models.model.file import load_model, model_id


def compare(
    model: Path,
    /,
    *,
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Compare a new model with the one on a head.

    Both are tried on that head's samples that have lab values.

    Args:
        model: The candidate, from `milkspec train`.
    """
    home, candidate = options.open_home(), load_model(model)
    with options.reach() as head:
        status = head.status()
    with records.open_store(home) as store:
        adjustment = adjustment_of(store, status)
        found = compare_with_live(home, store, status, adjustment, candidate)

    kind = "simulated samples" if status["simulated"] else "samples"
    which = "that are new to the live model" if found.is_new_to_live else "with lab values"
    print(f"Candidate {model_id(candidate)} against {status['model']}, live on {head.name}.")
    print(f"Errors on {found.samples} {kind} {which}, each from a fit that never saw its milk:")
    header = ("Target", "Samples", "Live RMSE", "Candidate RMSE", "Candidate")
    rows = [(t.target, t.samples, t.live_rmse, t.candidate_rmse, t.outcome) for t in found.targets]
    show([Table("", header, rows)])
    print(
        f"Withheld as unknown: {found.live_unknown} by the live model, "
        f"{found.candidate_unknown} by the candidate."
    )
    if candidate.simulated and not status["simulated"]:
        print("The candidate was trained on simulated milk: do not use it for real milk.")
    if adjustment:
        print(
            f"The live model's errors include the adjustment of {head.name}. "
            "A new model will not use that adjustment."
        )
    if adjustment.get("bands"):
        print("After a push, run `milkspec transfer` again. It can use the same samples.")
