import pytest

from milkspec.calibration.headings import load_meanings, remember_meanings
from milkspec.calibration.lab_values import lab_values
from milkspec.cli import main
from milkspec.cli.options.table import TableOptions
from milkspec.fleet.home import Home
from milkspec.records.store import Store
from tests.models.tables.sheets import FAT_PCT, IDS, bands, refused, save

VERSION_1 = '{"format": 1, "meanings": {"Fett %": "fat_pct", "#": "sample_id"}}'


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def lab(tmp_path, home, capsys):
    def run(columns, *options):
        path = save(tmp_path / "lab.csv", columns)
        return main(["lab", str(path), "--home", str(home.path), *options]), capsys.readouterr().err

    return run


def test_a_heading_is_explained_once(lab, home, tmp_path):
    monday = {"Muestra": ["m"], "Grasa %": [3.7], "Lactosa": [4.8]}
    status, said = lab(monday)
    assert status == 1 and "--column HEADING=NAME" in said
    status, said = lab(monday, "--target", "Grasa %")
    assert "No limit applies to 'Grasa %'" in said and "--column 'Grasa %=NAME'" in said

    status, said = lab(monday, "--column", "Grasa %=fat_pct")
    assert "'Muestra' as the sample ID; 'Grasa %' as fat_pct" in said
    assert "Did not use the numbers in 'Lactosa'" in said
    assert lab({"Muestra": IDS, "GRASA (%)": FAT_PCT})[0] == 0
    with Store(home) as store:
        stored = lab_values(store)
    assert (stored["m"]["fat_pct"], stored["S2"]) == (3.7, {"fat_pct": FAT_PCT[1]})

    spectra = save(tmp_path / "milks.csv", {"sample_id": IDS, **bands()})
    dataset = TableOptions(home=home.path, lab=tmp_path / "lab.csv").read_dataset(spectra)
    assert dataset.labels["fat_pct"].tolist() == FAT_PCT


def test_a_meaning_that_does_not_suit_the_file_is_not_remembered(lab, home):
    columns = {"ID": ["m"], "Fat": [3.7], "Zellen": [210]}
    assert "no column 'Eiweiss'" in lab(columns, "--column", "Eiweiss=protein")[1]
    assert "'210' in column 'Zellen' is not from" in lab(columns, "--column", "Zellen=protein")[1]
    assert load_meanings(home) == {}


def test_a_new_meaning_replaces_the_old_and_a_blank_heading_is_forgotten(home):
    (home.private_folder() / "headings.json").write_text(VERSION_1)
    remember_meanings(home, {"FETT (%)": "ignore", "column 1": "sample_id"})
    assert load_meanings(home) == {"#": "sample_id", "FETT (%)": "ignore"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is damaged"), (VERSION_1.replace("fat_", ""), "is damaged"), ('{"format": 2}', "newer")],
)
def test_meanings_that_cannot_be_read_are_never_passed_over(home, text, message):
    (home.private_folder() / "headings.json").write_text(text)
    with refused(message):
        load_meanings(home)
