from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from milkspec.report.predictions import prediction_table
from milkspec_head.errors import MilkspecError
from milkspec_models.classifier import _fit
from milkspec_models.learners.catalogue import CLASSIFIERS, Candidate, saveable
from milkspec_models.learners.convert import to_program
from milkspec_models.learners.reductions import fit_reduction
from milkspec_models.model.file import load, load_model, model_id, save_model
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.training import train
from milkspec_models.validation.class_metrics import class_figures, class_grade
from milkspec_models.validation.splits import deal_by_class, find_grouping
from tests.calibration import planted

QUICK = {"learners": ["lda", "knn"], "features": ["whitened"]}


def with_classes(dataset, codes, names=("lean", "rich")):
    return replace(dataset, labels={"kind": np.array(codes, float)}, classes={"kind": names})


def lean_or_rich(seed=0):
    dataset = planted(120, seed)
    return with_classes(dataset, dataset.labels["fat"] > 4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("key", saveable(CLASSIFIERS))
def test_stages_pick_the_class_that_scikit_learn_picks(key, count):
    random, learner = np.random.default_rng(count), CLASSIFIERS[key]
    x, new_x = random.normal(size=(60, 4)), random.normal(size=(400, 4))
    classes = (x + 0.5 * random.normal(size=x.shape))[:, :count].argmax(axis=1)
    # The networks at these places have each of the three activations.
    for chosen in learner.grid[1:4] if key == "mlp" else learner.grid[-1:]:
        estimator = _fit(Candidate(key, "raw", settings=chosen), x, classes)
        scores = to_program(Program(4, outputs=(0, 1, 2, 3)), estimator).run(new_x)
        assert scores.argmax(axis=1).tolist() == estimator.predict(new_x).tolist()


def test_figures_are_scikit_learns():
    random = np.random.default_rng(0)
    reference = random.choice(3, 90, p=[0.6, 0.3, 0.1])
    predicted = np.where(random.random(90) < 0.7, reference, 0)
    groups = [f"g{n // 9}" for n in range(90)]
    found = class_figures(reference, predicted, "abc", groups)
    assert found["confusion"] == metrics.confusion_matrix(reference, predicted).tolist()
    expected = {
        "accuracy": metrics.accuracy_score(reference, predicted),
        "macro_f1": metrics.f1_score(reference, predicted, average="macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score(reference, predicted),
        "baseline_accuracy": np.mean(reference == 0),
        "baseline_macro_f1": metrics.f1_score(reference, 0 * reference, average="macro"),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    errors = (reference != predicted).reshape(10, 9).sum(axis=1)
    assert [own["errors"] for own in found["by_group"]] == sorted(errors, reverse=True)


@pytest.mark.parametrize(("size", "grade"), [(2, "reliable"), (10, "screening")])
def test_a_few_groups_without_an_error_are_not_reliable(size, grade):
    reference = np.arange(80) // 40
    groups = [str(n // size) for n in range(80)]
    assert class_grade(class_figures(reference, reference, "ab", groups)) == grade


def test_the_commonest_class_is_unusable_however_accurate():
    reference = (np.arange(200) < 6).astype(int)
    found = class_figures(reference, 0 * reference, "ab", list(map(str, range(200))))
    assert (found["accuracy"], class_grade(found)) == (0.97, "unusable")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 6)), min_size=2, max_size=30))
def test_folds_keep_groups_whole_and_spread_each_class(kinds_and_sizes):
    kinds, sizes = np.transpose(kinds_and_sizes)
    groups = np.repeat(np.arange(len(kinds)), sizes)
    folds = deal_by_class(groups, kinds[groups], 5)
    assert len(set(zip(groups, folds, strict=True))) == len(kinds)
    for kind in set(kinds):
        assert len(set(folds[kinds[groups] == kind])) == min(5, sum(kinds == kind))


def test_a_saved_classifier_names_new_samples_and_flags_strange_ones(tmp_path):
    trained, path = train(lean_or_rich(), **QUICK), tmp_path / "kind.model"
    save_model(trained, path)
    model, new = load(path), lean_or_rich(seed=1)
    assert model_id(model) == model_id(trained)
    assert model.targets[0].grade != "unusable"

    new.rows[0, ::2] *= 3
    new.rows[1] = np.nan
    header, rows = prediction_table(model, new)
    assert header == ["sample_id", "kind", "flags"]
    assert rows[0][2] == "unknown_sample"
    assert rows[1][1] == ""
    truth = np.array(["lean", "rich"])[new.labels["kind"].astype(int)]
    assert np.mean(truth == [row[1] for row in rows]) > 0.85
    with pytest.raises(MilkspecError, match="predicts classes"):
        load_model(path)


@pytest.mark.parametrize("seed", range(3))
def test_repeats_of_a_sample_teach_nothing_about_a_random_class(seed):
    dataset, random = planted(120, seed), np.random.default_rng(seed)
    repeats = np.repeat(dataset.rows[::4], 4, axis=0) * random.normal(1, 1e-4, dataset.rows.shape)
    codes = np.repeat(random.permutation(30) % 2, 4)
    model = train(with_classes(replace(dataset, rows=repeats), codes), **QUICK)
    assert model.targets[0].grade == "unusable"


def test_classes_that_are_groups_are_refused_but_sorted_rows_are_not():
    dataset = with_classes(planted(120), np.arange(120) // 20, tuple("abcdef"))
    with pytest.raises(MilkspecError, match="one group holds all of 'a'"):
        find_grouping(replace(dataset, groups=tuple(map(str, dataset.labels["kind"]))))
    assert len(set(find_grouping(replace(dataset, groups=None)).groups)) > 12


def test_smoothing_is_a_moving_average_of_fifteen_bands():
    dataset, everything = planted(20, wavelengths_nm=range(400, 1000, 5)), np.arange(20)
    fold = Fold(dataset.training_data(everything), dataset.inputs.wavelengths_nm)
    program = fit_reduction("smooth", fold, everything % 2)
    averaged = np.array([np.convolve(row, np.ones(15), "valid") for row in dataset.rows])
    expected = (averaged - averaged.mean(axis=0)) / averaged.std(axis=0)
    np.testing.assert_allclose(program.run(dataset.rows), expected, atol=1e-9)


def test_what_cannot_be_saved_or_imported_says_so(monkeypatch):
    with pytest.raises(MilkspecError, match="ada cannot be saved"):
        train(lean_or_rich(), learners=["ada"])
    monkeypatch.setattr("milkspec_models.extras.find_spec", lambda name: None)
    with pytest.raises(MilkspecError, match=r"pip install .*\[deep\]"):
        train(lean_or_rich(), features=["vceae"])
