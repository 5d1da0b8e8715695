"""A part of the milk paper's study, on three files of real milk.

It uses five folds with contamination 0 and 0.05, and does not run leave-one-out. The tables are:

1. The winners on RAW, on random folds and then on grouped ones.
2. The RMSE on random folds of the five learners on RAW, and of gradient boosting on the other sets.
3. The RMSE on five grouped folds with fewer bands, and with each die left out.
4. The RMSE of further learners on five grouped folds, on RAW with no outliers removed.
"""

from statistics import geometric_mean

from milkspec_models.study.design import Design
from milkspec_models.study.run import run_study
from milkspec_models.study.runner import Runner
from milkspec_models.tables.reading import read_dataset

FILES = ("reflectance", "transmittance", "water")
FURTHER = ("brann", "brann-stack", "ridge", "pls", "svr")
DESIGNS = (
    Design("5", ["raw"], contaminations=[0, 0.05], bands=True),
    Design("5", learners=["gb"], contaminations=[0, 0.05], compare=False),
    Design("group5", ["raw"], FURTHER, [0], compare=False),
)


def table(header, rows):
    yield "| File | Target | " + " | ".join(header) + " |"
    yield "|---" * (2 + len(header)) + "|"
    for name, cells in rows.items():
        shown = (cell if isinstance(cell, str) else f"{cell:#.3g}" for cell in cells)
        yield "| " + " | ".join([*name, *shown]) + " |"
    yield ""


def winner(found):
    candidate, scores = found.winner.candidate, found.winner.figures
    rows = (scores, found.grouped.figures, found.train)
    pairs = [f"{row['r2']:.2f}, {row['rmse']:#.3g}" for row in rows]
    return [
        f"{candidate.learner}, {100 * candidate.contamination:g} %",
        f"{scores['mape']:.1f}",
        *pairs,
    ]


def by(field, names, found):
    errors = {getattr(row.candidate, field): row.figures["rmse"] for row in found.leaderboard}
    return [errors[name] for name in names]


def fewer(sensors):
    errors = {count.bands: count.rmse for count in sensors.counts}
    dies = [die.rmse_without for die in sensors.dies]
    return [sensors.baseline_rmse, *(errors[bands] for bands in (2, 4, 6, 10, 18)), *dies]


def run(data):
    if not data:
        yield "Skipped: give the folder of real spectra with --data."
        return
    studies = {}
    for file in FILES:
        dataset = read_dataset(data / f"milk_{file}.csv")
        found = [run_study(dataset, design, Runner(n_jobs=-1)).targets for design in DESIGNS]
        studies |= {(file, each[0].name): each for each in zip(*found, strict=True)}
    paper, sets, further = ({name: each[at] for name, each in studies.items()} for at in range(3))

    header = ["Winner", "MAPE %", "Random: R², RMSE", "Grouped: R², RMSE", "`train`: R², RMSE"]
    yield from table(header, {name: winner(found) for name, found in paper.items()})

    learners, features = ["rf", "gb", "ada", "knn", "xgb"], ["derived", "fusion"]
    yield from table(
        [*learners, *(f"gb, {name}" for name in features)],
        {
            name: [*by("learner", learners, paper[name]), *by("features", features, sets[name])]
            for name in studies
        },
    )

    header = [
        "Mean only",
        "2 bands",
        "4",
        "6",
        "10",
        "18",
        "No AS72651",
        "No AS72652",
        "No AS72653",
    ]
    yield from table(header, {name: fewer(found.fewer_bands) for name, found in paper.items()})

    errors = {
        name: [
            found.train["rmse"],
            *by("learner", FURTHER, further[name]),
            found.grouped.figures["rmse"],
        ]
        for name, found in paper.items()
    }
    ratios = [[error / row[0] for error in row] for row in errors.values()]
    errors["Geometric mean", "against `train`"] = map(geometric_mean, zip(*ratios, strict=True))
    yield from table(["`train`", *FURTHER, "RAW winner"], errors)
