import pytest

from milkspec.cli import main
from milkspec_export.packed import pack
from milkspec_export.source import export_source
from milkspec_models.model.file import save_model
from tests.export.programs import paper_learners
from tests.support import run_milkspec


@pytest.fixture
def model():
    return paper_learners("raw").model


@pytest.fixture
def saved(model, tmp_path):
    save_model(model, tmp_path / "milk.model")
    return str(tmp_path / "milk.model")


def test_python_goes_to_standard_output(model, saved):
    assert run_milkspec("export", saved).stdout == export_source(model, "python")


def test_the_language_is_the_one_named_or_else_the_files(model, saved, tmp_path):
    assert main(["export", saved, "--out", str(tmp_path / "milk.c")]) == 0
    assert (tmp_path / "milk.c").read_text() == export_source(model, "c")
    assert main(["export", saved, "--lang", "packed", "--out", str(tmp_path / "milk.c")]) == 0
    assert (tmp_path / "milk.c").read_bytes() == pack(model)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--lang", "packed"], "--out"),
        (["--lang", "cobol"], "javascript"),
        (["--out", "milk.model"], "the model itself"),
        (["--out", "nowhere/milk.py"], "No such file"),
    ],
)
def test_mistakes(saved, options, advice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = (tmp_path / "milk.model").read_bytes()
    assert main(["export", saved, *options]) != 0
    assert advice in capsys.readouterr().err
    assert (tmp_path / "milk.model").read_bytes() == before
