"""Which wavelengths or features a model depends on."""

from collections.abc import Iterator

import numpy as np

from milkspec.charts.rows import bar_chart, beeswarm
from milkspec.output.quantities import Quantity
from milkspec.report.blocks import Block, Cell, Figure, Heading, Table, percent
from milkspec_models.arrays import Floats
from milkspec_models.explanations.importance import Importance
from milkspec_models.wording import listed

_MAX_ROWS = 32
_MAX_SHARES = 18

READING_IMPORTANCE = (
    "Importance says how a model uses its inputs, not what causes what. Bands rise and fall "
    "together, so they share the credit, and a low score does not mean that a band can be dropped.",
    "A SHAP value is how much one band changes the result, when the bands not yet considered are "
    "estimated from the others. One sample's values add up to its result minus the result for "
    "the average spectrum. The consensus averages several learners' shares, weighted by 1 / "
    "RMSE².",
    "Permutation importance is the rise in error on held-out samples when one band is shuffled "
    "among them. Shuffling a whole band, as is usual, makes spectra that no real milk has. "
    "Shuffling only the part that the other bands cannot predict shows what that band alone adds.",
)


def importance(found: Importance, quantity: Quantity) -> list[Block]:
    has_bands = found.parts[0].wavelength_nm is not None
    heading = Heading("Importance by wavelength" if has_bands else "Importance by feature")
    if not found.mean_shap.any():
        return [heading, "The model uses no input: it always answers with the mean."]
    leaders = [found.parts[part].name for part in np.argsort(-found.mean_shap)[:3]]
    figures = [*_by_part(found, quantity), *_totals(found, has_bands)]
    return [heading, f"Results are moved most by {listed(leaders)}.", figures, _table(found)]


def _by_part(found: Importance, quantity: Quantity) -> Iterator[Figure]:
    drawn = np.sort(np.argsort(-found.mean_shap)[:_MAX_ROWS])
    names = [found.parts[part].name for part in drawn]

    def bars(title: str, values: Floats, axis_title: str, caption: str) -> Figure:
        return Figure(title, bar_chart(title, names, values[drawn], axis_title), caption)

    samples = f"How far each moves a result, averaged over {len(found.shap)} samples."
    yield bars("SHAP", found.mean_shap, quantity.titled("Mean size of move"), samples)
    title, moves = "SHAP, sample by sample", quantity.titled("Move")
    swarm = beeswarm(title, names, found.shap[:, drawn], found.deviations[:, drawn], moves)
    yield Figure(title, swarm, "A dot for each sample: orange where it reads high, blue where low.")
    if found.consensus:
        weights = ", ".join(f"{name} {percent(w)}" for name, w in found.consensus.weights.items())
        scores = 100 * found.consensus.scores
        yield bars("SHAP consensus of learners", scores, "Share, %", f"Weights: {weights}.")
    if shuffling := found.shuffling:
        rise = quantity.titled("Rise in RMSE").replace("%", "percentage points")
        held_out = f"On {shuffling.samples} held-out samples"
        own = f"{held_out}: what each adds that no other does."
        yield bars("Permutation of the own part", shuffling.own, rise, own)
        whole = f"{held_out}: how much a wrong reading of each would hurt."
        yield bars("Permutation of the whole", shuffling.whole, rise, whole)


def _totals(found: Importance, has_bands: bool) -> Iterator[Figure]:
    regions = "Totals by spectral region" if has_bands else "Totals by feature family"
    spans = " The regions are divided at 550 and 720 nm, and are not the sensor's dies." * has_bands
    charts = (
        ("Tree gain", found.gain, "How much the trees' splits on each feature reduce the error."),
        (regions, found.regions, "Shares of the SHAP values." + spans),
        ("Derived feature families", found.families, "How far shuffling each moves a result."),
    )
    for title, shares, caption in charts:
        if shares:
            names = sorted(shares, key=lambda name: -shares[name])[:_MAX_SHARES]
            svg = bar_chart(title, names, [100 * shares[name] for name in names], "Share, %")
            yield Figure(title, svg, caption)


def _table(found: Importance) -> Table:
    """In long form, as the measures are of different things."""
    by_part = {"mean_abs_shap": found.mean_shap}
    if found.shuffling:
        by_part |= {"permutation_own": found.shuffling.own, "permutation": found.shuffling.whole}
    if found.consensus:
        by_part["consensus"] = found.consensus.scores
        for learner, shares in zip(found.consensus.weights, found.consensus.shares, strict=True):
            by_part[f"shap_share of {learner}"] = shares
    names = [part.name for part in found.parts]
    measures = {key: dict(zip(names, x.tolist(), strict=True)) for key, x in by_part.items()}
    measures |= {"region": found.regions, "family": found.families, "gain": found.gain}
    rows: list[list[Cell]] = [
        [measure, name, value] for measure, own in measures.items() for name, value in own.items()
    ]
    return Table("Importance", ["measure", "of", "value"], rows, shown=False)
