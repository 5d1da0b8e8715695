"""The error of `train` on real spectra, against the milk paper's learners and PLS.

Other people measured these spectra, and none is from a milkspec head. Each file has five fixed
folds that keep its groups whole. The default `train` gets four folds, with all the file's targets,
and its model predicts the fifth. The first table gives the pooled RMSE, and the share of lab values
inside the 90 % interval. "One at a time" is the RMSE when only that target is trained. Most of
`milk_water` is watered, and so is its test, so `train` is told so with `--unwatered-pct 0`.

"Paper" is the best of the paper's five learners, at its sizes, on its three feature sets. XGBoost
is tried at depths 3 and 5, and no outliers are removed. The best of these 18 is chosen for each row
after seeing the results, which favours the paper. PLS reads the raw bands, and picks up to 15
components on inner grouped folds. The second table gives the CPU time of those 18 as a plain
scikit-learn loop, and that of `train` on the whole file. Neither writes a report.

The third table gives the models their held-out rows as they are, and altered. The other material is
rice leaves for the milk models, and milk for the rest. The last shows what the choice of groups
does: `milk_water` has five readings of each preparation of four brands.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

from milkspec_models import training
from milkspec_models.learners.catalogue import PAPER_FEATURES
from milkspec_models.learners.paper import make_estimator
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.tables.reading import read_dataset
from tests.calibration import only, subset
from tests.plain_study import TABLE_4

FILES = {
    "milk_reflectance": ("fat_pct", "protein_pct", "lactose_pct"),
    "milk_transmittance": ("fat_pct", "protein_pct", "lactose_pct"),
    "milk_water": ("added_water_pct",),
    "leaf_banana": ("chlorophyll",),
    "leaf_rice": ("chlorophyll",),
    "tomato": ("dry_matter_pct",),
}
LEARNERS = [(key, TABLE_4[key][0]) for key in ("rf", "gb", "ada", "knn")]
LEARNERS += [("xgb", make_estimator("xgb", max_depth=depth)) for depth in (3, 5)]
PAPER = [(features, *learner) for features in PAPER_FEATURES for learner in LEARNERS]
train = partial(training.train, unwatered_pct=0)


def strangers(rows, foreign):
    """What should be flagged, made from ordinary rows and from another material's spectra."""
    spiked = rows.copy()
    spiked[np.arange(len(rows)), np.arange(len(rows)) % rows.shape[1]] *= 10
    return {
        "a twentieth of the light": rows / 20,
        "one band ten times too high": spiked,
        "another material, as bright": foreign * rows.mean() / foreign.mean(),
    }


def paper_answers(learnt, rows):
    """By target, a column for each of `PAPER`; and the CPU time that they took."""
    started, answers = time.process_time(), {name: [] for name in learnt.labels}
    for features, _, learner in PAPER:
        program = feature_program(features, learnt.rows, learnt.inputs.wavelengths_nm)
        for name, labels in learnt.labels.items():
            estimator = clone(learner).fit(program.run(learnt.rows), labels)
            answers[name].append(estimator.predict(program.run(rows)))
    return answers, time.process_time() - started


def pls_answers(learnt, name, rows):
    components = {"n_components": range(1, 16)}
    pls = GridSearchCV(
        PLSRegression(), components, cv=GroupKFold(5), scoring="neg_mean_squared_error"
    )
    return pls.fit(learnt.rows, learnt.labels[name], groups=learnt.groups).predict(rows)


def run_fold(dataset, unseen, foreign):
    """By target: the lab value, ours with its interval, ours trained alone, PLS, the paper's."""
    learnt, rows = subset(dataset, ~unseen), dataset.rows[unseen]
    model = train(learnt)
    ours, (answers, paper_s) = model.predict(rows), paper_answers(learnt, rows)
    for column, (name, labels) in enumerate(dataset.labels.items()):
        alone = train(only(learnt, name)) if len(learnt.labels) > 1 else model
        triple = [part[:, column] for part in (ours.values, ours.low, ours.high)]
        rivals = [pls_answers(learnt, name, rows), *answers[name]]
        columns = [labels[unseen], *triple, alone.predict(rows).values, *rivals]
        answers[name] = np.column_stack(columns)
    samples = {"ordinary": rows} | strangers(rows, foreign)
    return answers, {kind: model.predict(x).novelty > 1 for kind, x in samples.items()}, paper_s


def training_s(dataset):
    started = time.process_time()
    train(dataset)
    return time.process_time() - started


def run(data):
    if data is None or not (data / "milk_reflectance.csv").exists():
        yield "Skipped: give the folder of real spectra with --data."
        return
    datasets = {file: read_dataset(data / f"{file}.csv", targets=FILES[file]) for file in FILES}
    jobs = {}
    for file, dataset in datasets.items():
        folds = np.array(dataset.columns["fold"])
        foreign = datasets["leaf_rice" if file.startswith("milk") else "milk_water"].rows
        for fold in np.unique(folds):
            jobs[file, fold] = delayed(run_fold)(dataset, folds == fold, foreign)
    # One queue for all files keeps every core busy to the end.
    results = {file: [] for file in FILES}
    for (file, _), result in zip(jobs, Parallel(-1)(jobs.values()), strict=True):
        results[file].append(result)
    answers, flagged = (
        {file: pooled([result[part] for result in results[file]]) for file in FILES}
        for part in (0, 1)
    )
    yield from errors(answers)
    yield from speed(datasets, {file: sum(s for *_, s in results[file]) for file in FILES})
    yield from unknown_samples(flagged | {"all": pooled(list(flagged.values()))})
    yield from honesty(data, datasets)


def pooled(parts):
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def errors(answers):
    yield "| File | Target | Paper | PLS | milkspec | ÷ paper | One at a time | Coverage |"
    yield "|---" * 8 + "|"
    ratios, covered = [], []
    for file, targets in answers.items():
        for name, columns in targets.items():
            reference, _, low, high = columns.T[:4]
            rmses = np.sqrt(np.mean((columns.T[1:] - reference) ** 2, axis=1))
            ours, _, _, alone, pls, *paper = rmses
            ratios.append(np.array([pls, ours, alone]) / min(paper))
            features, learner, _ = PAPER[np.argmin(paper)]
            covered.append((low <= reference) & (reference <= high))
            yield (
                f"| {file} | {name} | {min(paper):.4g} ({learner}, {features}) | {pls:.4g} "
                f"| {ours:.4g} | {ratios[-1][1]:.2f} | {alone:.4g} | {covered[-1].mean():.0%} |"
            )
    pls, ours, alone = np.exp(np.log(ratios).mean(axis=0))
    yield (
        f"\nGeometric mean of RMSE ÷ the paper's: PLS {pls:.3f}, milkspec {ours:.3f}, "
        f"or {alone:.3f} one target at a time."
    )
    yield f"The 90 % intervals cover {np.concatenate(covered).mean():.1%} of held-out values.\n"


def speed(datasets, paper_s):
    """Both sides compare their learners on five folds. `train` also makes the final model."""
    ours_s = dict(
        zip(FILES, Parallel(-1)(map(delayed(training_s), datasets.values())), strict=True)
    )
    yield "| File | Paper, CPU (s) | `train`, CPU (s) | Ratio |"
    yield "|---" * 4 + "|"
    times = {file: (paper_s[file], ours_s[file]) for file in FILES}
    for file, (paper, ours) in (times | {"all": np.sum(list(times.values()), axis=0)}).items():
        yield f"| {file} | {paper:.0f} | {ours:.1f} | {paper / ours:.0f}× |"
    yield ""


def unknown_samples(flagged):
    kinds = list(flagged["all"])
    yield f"| Flagged unknown | {' | '.join(kinds)} |"
    yield "|---" * (len(kinds) + 1) + "|"
    for file, flags in flagged.items():
        yield f"| {file} | {' | '.join(f'{flags[kind].mean():.1%}' for kind in kinds)} |"


def honesty(data, datasets):
    water, milk = datasets["milk_water"], datasets["milk_reflectance"]
    order = np.random.default_rng(0).permutation(len(milk.rows))
    cases = {
        "milk_water, every row its own group": replace(water, groups=water.sample_ids),
        "milk_water, no group column": replace(water, groups=None),
        "milk_water, by preparation": water,
        "milk_water, by brand": replace(water, groups=water.columns["brand"]),
        "milk_reflectance, labels shuffled": replace(milk, rows=milk.rows[order]),
        "milk_inline": read_dataset(data / "milk_inline.csv"),
    }
    yield "\n| Table | What `train` reports: R² and grade |"
    yield "|---|---|"
    models = Parallel(-1)(map(delayed(train), cases.values()))
    for title, model in zip(cases, models, strict=True):
        reports = [f"{target.figures['r2']:.2f} {target.grade}" for target in model.targets]
        yield f"| {title} | {', '.join(reports)} |"
