import csv
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from milkspec.cli import main
from milkspec.report.study import write_study_report
from milkspec.report.training import write_training_report
from milkspec_models.model import Inputs
from milkspec_models.study.design import Design
from milkspec_models.study.run import run_study
from milkspec_models.study.runner import Runner
from milkspec_models.training import train
from tests.calibration import only, planted, simulated_milk

MARKUP = "=<img src=x>"
AGREEMENT = {"Predicted against reference", "Bland-Altman", "Residuals by group"}
IMPORTANCE = {"SHAP", "SHAP, sample by sample", "Permutation of the whole"}
HIDDEN_CELLS = """() => [...document.querySelectorAll('td')]
    .filter(cell => cell.getBoundingClientRect().right > 360).map(cell => cell.textContent)"""
CLIPPED_LABELS = """() => [...document.querySelectorAll('svg text')].filter(text => {
    const own = text.getBoundingClientRect(), chart = text.closest('svg').getBoundingClientRect();
    return text.textContent && (own.left < chart.left - 2 || own.right > chart.right + 2);
}).map(text => text.textContent)"""


@pytest.fixture
def open_report(browser):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def opened(path):
        page.goto(path.as_uri())
        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(HIDDEN_CELLS) == []
        assert page.evaluate(CLIPPED_LABELS) == []
        assert "nan" not in page.inner_text("body").split()
        return page

    yield opened
    page.close()


def figures(page):
    return set(page.locator("figure h4").all_inner_texts())


def downloaded(page, name):
    with page.expect_download() as download:
        page.click(f"a[download$='{name}.csv']")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_models_report_opens_in_plain_words_and_its_tables_download(open_report, tmp_path):
    dataset = only(simulated_milk(80), "added_water_pct")
    noise = np.random.default_rng(0).normal(size=80)
    noise[:5] = np.nan
    dataset = replace(
        dataset,
        labels=dataset.labels | {MARKUP: noise},
        sample_ids=tuple(MARKUP + name for name in dataset.sample_ids),
        groups=tuple(MARKUP * 5 + name for name in dataset.groups),
    )
    model = train(dataset, learners=["ridge", "pls"])
    write_training_report(model, dataset, tmp_path / "report.html", tmp_path / "milk.csv")

    page = open_report(tmp_path / "report.html")
    can, cannot = page.locator("#section-1 .points").all_inner_texts()
    assert "Added water" in can
    assert MARKUP not in can
    assert "Real milk" in cannot
    assert f"{MARKUP}: little or no better than guessing" in cannot
    assert {"Spectra", "Totals by spectral region"} | AGREEMENT | IMPORTANCE <= figures(page)

    assert "Rise in RMSE, percentage points" in page.inner_text("body")
    assert f"Made from milk.csv on {date.today():%Y}" in page.inner_text("header")
    weights = [float(row["Weight, %"]) for row in downloaded(page, "img-src-x-learners-tried")]
    assert sum(weights) == pytest.approx(100) and weights[-1] > 10

    rows = downloaded(page, "every-held-out-prediction")
    assert [row["sample_id"] for row in rows] == ["'" + name for name in dataset.sample_ids]
    errors = [float(r["added_water_pct_predicted"]) - float(r["added_water_pct"]) for r in rows]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(model.targets[0].rmse, rel=1e-4)
    assert f"{np.mean(errors) + 1.96 * np.std(errors, ddof=1):+.1f}, hold" in page.inner_text(
        "body"
    )


def test_a_table_without_bands_has_no_band_plots(open_report, tmp_path):
    names = tuple(f"{colour}_p{number}" for colour in "RGB" for number in range(6))
    dataset = replace(planted(40), inputs=Inputs("unstated", (), names))
    write_training_report(train(dataset, learners=["pls"]), dataset, tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    assert {"Totals by feature family"} | AGREEMENT | IMPORTANCE == figures(page) - {
        "Permutation of the own part"
    }


def test_a_studys_report_has_its_grid_outliers_and_cheaper_sensors(open_report, tmp_path):
    dataset = only(simulated_milk(40), "fat_pct")
    design = Design("5", ["derived"], ["knn", "ridge"], [0.1], compare=False, bands=True)
    study = run_study(dataset, design, Runner(n_jobs=1))
    write_study_report(study, dataset, tmp_path / "study.html")

    page, (target,) = open_report(tmp_path / "study.html"), study.targets
    assert "a study makes no model" in page.inner_text("#section-1")
    own = {"Derived feature families", "Error against the number of bands"}
    assert own | {"SHAP consensus of learners"} | AGREEMENT | IMPORTANCE <= figures(page)
    scores = [float(row["RMSE"]) for row in downloaded(page, "the-whole-grid")]
    assert scores == pytest.approx([row.figures["rmse"] for row in target.grid], rel=1e-5)
    assert tuple(r["sample_id"] for r in downloaded(page, "removed-outliers")) == target.outliers


def test_train_writes_its_report_beside_the_model_and_over_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["simulate", "--samples", "30", "--out", "milk.csv"])
    command = [
        "train",
        "milk.csv",
        "--out",
        "m.milkspec",
        "--target",
        "fat_pct",
        "--learner",
        "pls",
    ]
    for taken in ("milk.csv", "m.milkspec", "nowhere/report.html"):
        assert main([*command, "--report", taken]) == 1
        assert "--report" in capsys.readouterr().err
    for options, made in (
        (["--no-report"], set()),
        (["--report", "mine.html"], {"mine.html"}),
        ([], {"mine.html", "m-report.html"}),
    ):
        assert main(command + options) == 0
        assert {path.name for path in tmp_path.glob("*.html")} == made
