from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from milkspec_export.source import export_source
from milkspec_head.errors import MilkspecError
from milkspec_models.learners.paper import make_estimator
from milkspec_models.model import budget
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply
from tests.export.programs import (
    Fitted,
    around_thresholds,
    as_model,
    other_stages,
    paper_learners,
    spectra,
)
from tests.export.runners import run_source

LANGUAGES = ["python", "micropython", "c", "javascript", "rust"]


def plain_fit(estimator, x, y):
    return estimator.fit(x, y)


@pytest.mark.parametrize(
    ("language", "features"),
    [(language, "fusion") for language in LANGUAGES]
    + [(language, features) for language in ("python", "c") for features in ("raw", "derived")],
)
def test_the_papers_learners_agree_on_training_rows_and_new_ones(language, features, tmp_path):
    fitted = paper_learners(features)
    rows = np.vstack([fitted.rows, spectra(50, seed=5)[0]])
    outputs = run_source(fitted.model, language, rows, tmp_path)
    assert fitted.errors(outputs, rows).max() < 1e-5


@pytest.mark.parametrize("language", ["python", "c", "javascript", "rust"])
@pytest.mark.parametrize("as_arrays", [False, True])
def test_both_sides_of_thresholds_that_sit_on_training_values(
    language, as_arrays, tmp_path, monkeypatch
):
    if as_arrays:
        monkeypatch.setattr(budget, "_CODED_NODES", 0)
    estimators = [make_estimator(key, 6) for key in ("xgb", "rf", "ada", "gb")]
    fitted = Fitted(estimators, "raw", fit=plain_fit)
    rows = np.vstack([fitted.rows, around_thresholds(fitted.model)])
    assert fitted.errors(run_source(fitted.model, language, rows, tmp_path), rows).max() < 1e-5


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_other_stage_and_formula(language, tmp_path):
    model = other_stages()
    rows = np.vstack([model.examples, spectra(20, seed=5)[0], np.zeros(18), -np.ones(18)])
    outputs = run_source(model, language, rows, tmp_path)
    np.testing.assert_allclose(outputs, model.program.run(rows), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("language", ["python", "c"])
def test_the_papers_sizes(language, paper_sized, tmp_path):
    rows = np.vstack([paper_sized.rows[::4], around_thresholds(paper_sized.model, splits=5)])
    outputs = run_source(paper_sized.model, language, rows, tmp_path)
    assert paper_sized.errors(outputs, rows).max() < 1e-5


def test_trees_too_deep_for_a_parser(tmp_path):
    def as_a_chain(forest, x, y):
        return forest.fit(x, 3.0 ** np.argsort(np.argsort(x[:, 0])))

    fitted = Fitted([RandomForestRegressor(1, random_state=0)], "raw", fit=as_a_chain)
    assert budget.tree_depths(fitted.model.program.steps[0].stage).max() > 40
    outputs = run_source(fitted.model, "micropython", fitted.rows, tmp_path)
    np.testing.assert_allclose(outputs, fitted.model.program.run(fitted.rows), rtol=1e-12)


@pytest.mark.parametrize("language", LANGUAGES)
def test_bad_input_is_refused_and_names_stay_text(language, tmp_path):
    names = ['"""\nimport os #', "*/ ??/ \\", "{{ 7 }} </script>", "matière grasse 🥛", "__proto__"]
    program = Program(2)
    (value,) = program.add(Apply("exp"), [1])
    model = as_model(program, [value] * 5, np.zeros((1, 2)), names)
    model = replace(model, inputs=replace(model.inputs, wavelengths_nm=(410,), features=("'\"",)))
    rows = [[1, 0], [np.nan, 0], [1, np.inf], [1], [1, 2, 3], [1, 1e9]]
    assert run_source(model, language, rows, tmp_path) == [[1.0] * 16] + [None] * 5


def test_predict_names_the_values():
    fitted = paper_learners("fusion")
    module = {}
    exec(export_source(fitted.model, "python"), module)
    expected = fitted.model.predict(fitted.rows[:1]).values[0]
    names = [target.name for target in fitted.model.targets]
    assert module["predict"](fitted.rows[0]) == pytest.approx(
        dict(zip(names, expected, strict=True))
    )


def test_an_unknown_language_is_told_the_known_ones():
    with pytest.raises(MilkspecError, match="choose python, c"):
        export_source(other_stages(), "cobol")
