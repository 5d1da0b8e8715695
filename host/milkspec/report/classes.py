"""What the reports of `train` and `study` say of classes, beyond their tables."""

from collections.abc import Sequence
from typing import Any

from milkspec.charts.rows import bar_chart
from milkspec.report.blocks import Block, Figure, Table, percent
from milkspec_models.dataset import Dataset

_MAX_BARS = 12

READING_CLASSES = (
    "Every answer here is for a held-out sample. The features and the learner's settings were "
    "also chosen without that sample.",
    "Accuracy is the share of right answers, which a common class can inflate. A class's recall is "
    "the share of it that was recognised, and its precision is how often that answer was right. "
    "F1 combines the two, and macro F1 is its mean over the classes.",
)


def how_often_right(figures: dict[str, Any]) -> str:
    return (
        f"It is right for {percent(figures['accuracy'])} of held-out samples. Always answering "
        f"with the commonest class is right for {percent(figures['baseline_accuracy'])}."
    )


def class_answers(
    dataset: Dataset, target: str, figures: dict[str, Any], predicted: Sequence[int]
) -> list[Block]:
    names, groups = dataset.classes[target], figures["by_group"]
    title, recalls = "Recall by class", [100 * own["recall"] for own in figures["by_class"]]
    charts = [Figure(title, bar_chart(title, names, recalls, "Recognised, %"))]
    if wrong := [own for own in groups if own["errors"]]:
        title, worst = "Errors by group", wrong[:_MAX_BARS]
        shares = [100 * own["errors"] / own["samples"] for own in worst]
        bars = bar_chart(title, [own["group"] for own in worst], shares, "Wrong, %")
        caption = f"Groups with errors: {len(wrong):,} of {len(groups):,}, the worst first."
        charts.append(Figure(title, bars, caption))
    rows = [
        [dataset.sample_ids[sample], names[int(dataset.labels[target][sample])], names[answer]]
        for sample, answer in zip(dataset.labelled(target), predicted, strict=True)
    ]
    header = ["sample_id", target, f"{target}_predicted"]
    return [
        charts,
        Table("Errors by group", list(groups[0]), [[*own.values()] for own in groups], shown=False),
        Table("Every held-out answer", header, rows, shown=False),
    ]
