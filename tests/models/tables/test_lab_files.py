"""The forms in which dairy labs and their analysers write results."""

import numpy as np
import pytest

from milkspec.calibration.headings import parse_meanings
from milkspec.calibration.lab_files import read_lab_file
from milkspec_models.tables.column_report import ColumnsError
from milkspec_models.tables.lab import parse_lab_value
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.reading import read_dataset
from milkspec_models.tables.targets import milk_target
from tests.models.tables.sheets import FAT_PCT, IDS, SPECTRA, bands, refused, save, save_workbook

BOTTLES = list(range(301, 313))


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def read_values(text, known_ids=(), **layout):
        (tmp_path / "lab.csv").write_text(text, encoding="utf-8")
        lab = read_lab_file(tmp_path / "lab.csv", (), Layout(**layout), known_ids)
        notes.extend(lab.notes)
        return lab.samples

    return read_values


@pytest.fixture
def join(tmp_path):
    def read_both(spectra, lab, **layout):
        lab_path = save(tmp_path / "lab.csv", lab)
        path = save(tmp_path / "milks.csv", spectra | bands())
        return read_dataset(path, lab=lab_path, layout=Layout(**layout))

    return read_both


def test_an_analysers_abbreviations(read):
    assert read("ID;FAT;Prot.Cru.;Lact.;SnF;FrzPoint\nK1;3,9;3,3;4,8;8,8;0,527\n") == {
        "K1": {"fat_pct": 3.9, "protein_pct": 3.3, "snf_pct": 8.8, "freezing_point_c": -0.527}
    }


@pytest.mark.parametrize(
    "title",
    ["Fat kg", "Fat/Protein", "FPR", "fat_pct_low", "Fat yield", "Water", "FFA", "F", "pH", "TS"],
)
def test_a_related_quantity_is_not_a_target(title):
    assert milk_target(title) is None


@pytest.mark.parametrize("title", ["Density", "CLR", "LR", "Lactometer reading (°L)"])
def test_lactometer_degrees_become_density(read, notes, title):
    assert read(f"ID,{title}\na,27.4\nb,31\n") == {
        "a": {"density_g_ml": 1.0274},
        "b": {"density_g_ml": 1.031},
    }
    assert "from lactometer degrees to g/mL: 27.4 is 1.0274" in notes[0]


def test_a_corrected_lactometer_reading_is_preferred(read):
    assert read("ID,LR,CLR\na,27,28.5\n") == {"a": {"density_g_ml": 1.0285}}


@pytest.mark.parametrize(
    ("title", "cells", "message"),
    [
        ("Density", [1029.1, "1.031", 1027.5], "line 3: .* like g/mL, but the rest .* is in kg/m³"),
        ("CLR", [28, 1.029, 30], "like g/mL, but the rest .* is in lactometer degrees"),
        ("CLR", [28, 0, 30], "'0' .* is not from 5 to 60 lactometer degrees"),
        ("FPD", [-521, -0.525, -530], "like °C, but the rest .* is in m°C"),
    ],
)
def test_a_value_in_another_unit_than_its_column_is_refused(tmp_path, title, cells, message):
    path = save_workbook(
        tmp_path / "lab.xlsx", Lab=[["ID", title], *zip("abc", cells, strict=True)]
    )
    with refused(message):
        read_lab_file(path)


def test_a_row_of_units_gives_the_units(read):
    text = "ID,Fat,Protein,SNF,Cells,FPD\nUnit,%,g/kg,kg,x1000/mL,m°C\na,4,33,1.2,210,525\n"
    assert read(text) == {"a": {"fat_pct": 4, "protein_pct": 3.3, "freezing_point_c": -0.525}}


def test_degrees_hortvet_are_never_taken_for_celsius(read):
    text = "ID,Fat,Freezing point\n,[%],[°H]\na,4,-0.545\n"
    assert read(text) == {"a": {"fat_pct": 4}}
    with refused("Hortvet"):
        read(text, meanings={"Freezing point": "freezing_point_c"})


def test_a_first_sample_without_values_is_no_row_of_units(read):
    with refused("line 2: 'pending'"):
        read("ID,Fat\na,pending\nb,4\n")


def test_columns_that_are_lined_up_with_spaces(read):
    text = "Sample ID   Fat %   Added water\nA1          3.91    0.0\n"
    assert read(text) == {"A1": {"fat_pct": 3.91, "added_water_pct": 0}}
    with refused("line 3 has 2 cells but the header on line 1 names 3"):
        read(text + "A2                  5.0  \n")


@pytest.mark.parametrize(
    "text", ["Test,S1,S2\nFat,3.9,4\nSNF,8.1,8.2\n", "ID,Test,Result\na,Fat,3.9\na,SNF,8.1\n"]
)
def test_quantities_that_run_down_the_file_are_named_as_the_cause(read, text):
    with refused("run down the file"):
        read(text)
    assert len(read("ID,Fat,Repeat\na,3.9,fat\nb,4,protein\n")) == 2


def test_an_analysers_closing_statistics_are_no_samples(read, notes):
    assert list(read("ID,Fat\na,3.9\nb,4.1\nMean,4\nStd. Dev.,0.14\nCV %,3.5\n")) == ["a", "b"]
    assert "Left out 3 lines" in notes[0]


def test_a_heading_means_what_the_user_says(read):
    text = "Проба;Nr;Жир, г/л;Fat;Yoğunluk\nx;7;38;1;29,5\n"  # noqa: RUF001
    said = ["проба=sample_id", "fat=ЖИР (г/л)", "Fat=ignore", "Yoğunluk = density"]  # noqa: RUF001
    assert read(text, meanings=parse_meanings(said)) == {
        "x": {"fat_pct": 3.8, "density_g_ml": 1.0295}
    }
    with refused("'Fett=Fett' does not say what a column means"):
        parse_meanings(["Fett=Fett"])


def test_a_refusal_says_what_was_understood(read):
    with pytest.raises(ColumnsError, match="say what a column means") as refusal:
        read("Probe,Fett\nK1,3.9\n")
    uses = [
        (u.heading, u.meaning, u.holds_numbers, u.example)
        for u in refusal.value.column_report.columns
    ]
    assert uses == [("Probe", "sample_id", False, "K1"), ("Fett", None, True, "3.9")]


@pytest.mark.parametrize(
    ("text", "known_ids"),
    [
        ("No,Date,Flasche,Fat\n1,01.03.2025,K7,3\n2,02.03.2025,K9,4\n", ()),
        ("Farmer,Bottle no.,Fat\nAsha,K7,3\nBo,K9,4\n", ()),
        ("ID,Barcode,Fat\n1,K7,3\n2,K9,4\n", ["K7", "K9"]),
        ("Bauer,Fat,Flasche\nAsha,3,K7\nBo,4,K9\n", ["k9", "k7", "k8"]),
    ],
)
def test_the_id_column_may_have_any_name(read, text, known_ids):
    assert read(text, known_ids) == {"K7": {"fat_pct": 3}, "K9": {"fat_pct": 4}}


def test_an_id_column_is_not_guessed_among_several(read):
    with refused("no sample IDs .*'HEADING': 'sample_id'"):
        read("Bauer,Flasche,Fat\nAsha,K7,3\nBo,K9,4\n")


@pytest.mark.parametrize(
    ("spectra", "lab", "layout"),
    [
        ({"": BOTTLES}, "Sample", {}),
        ({"": BOTTLES}, "Muestra", {"sample_id": "column 1"}),
        ({"Jar number": BOTTLES}, "Jar No.", {"sample_id": "Jar number"}),
        ({"": range(12), "Kanne": BOTTLES}, "", {}),
    ],
)
def test_files_are_joined_by_the_columns_that_share_ids(join, spectra, lab, layout):
    results = {"Row": range(1, 13), lab: BOTTLES[::-1], "Fat": FAT_PCT[::-1]}
    dataset = join(spectra, results, **layout)
    assert dataset.sample_ids == tuple(map(str, BOTTLES))
    assert dataset.labels["fat_pct"].tolist() == FAT_PCT
    np.testing.assert_array_equal(dataset.rows, SPECTRA)


def test_row_numbers_are_not_joined_to_numbered_samples(join):
    with refused("milks.csv has no sample IDs"):
        join({"": range(12)}, {"Sample": range(1, 13), "Fat": FAT_PCT})
    with refused("lab.csv has no sample IDs"):
        join({"sample_id": IDS}, {"Row": range(1, 13), "Fat": FAT_PCT})


def test_a_typed_value_follows_the_rules_for_a_column():
    assert parse_lab_value("CLR", "28,5", []) == ("density_g_ml", 1.0285)
    assert parse_lab_value("Density", "1,029", []) == ("density_g_ml", 1.029)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes.fromhex("d0cf11e0a1b11ae1") + "EncryptedPackage".encode("utf-16-le"), "a password"),
        (bytes.fromhex("d0cf11e0a1b11ae1") + "Workbook".encode("utf-16-le"), "old Office format"),
        (b"%PDF-1.7\n\xe2\xe3", "is a PDF"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, content, message):
    (tmp_path / "lab.xlsx").write_bytes(content)
    with refused(message):
        read_lab_file(tmp_path / "lab.xlsx")
