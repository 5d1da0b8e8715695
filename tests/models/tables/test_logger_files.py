"""The forms in which other people's loggers and spectrometers save their readings."""

import numpy as np
import pytest

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from milkspec_models.columns import as_inputs
from milkspec_models.model import Inputs
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.reading import read_dataset, read_samples
from tests.models.tables.sheets import (
    FAT_PCT,
    IDS,
    SPECTRA,
    as_rows,
    bands,
    milks,
    noted,
    refused,
    save,
)

LETTERS = "ABCDEFGHRISJTUVWKL"
SENSOR = Inputs("reflectance", WAVELENGTHS_NM)
LABELLED = {"sample_id": IDS, "fat_pct": FAT_PCT}


@pytest.fixture
def train(tmp_path):
    return lambda rows, **options: read_dataset(save(tmp_path / "milks.csv", rows), **options)


@pytest.fixture
def predict(tmp_path):
    def read(content, inputs=SENSOR):
        path = tmp_path / "log.txt"
        path.write_text(content) if isinstance(content, str) else save(path, content)
        return read_samples(path, inputs)

    return read


def curves(names):
    return LABELLED | bands(names, np.random.default_rng(2).random((12, len(names))).round(3))


@pytest.mark.parametrize("reduce", [False, True])
@pytest.mark.parametrize(
    ("form", "numbers", "cause"),
    [
        ("wl{}", range(1, 301), "'wl1' to 'wl300' are numbered by position"),
        ("{}", range(512), "by position"),
        ("V{}", range(3, 700), "by position"),
        ("Pin {}", range(240, 700), "by position"),
        ("V{}", range(200, 800), "by position"),
        ("Channel {}", range(300, 500), "by position"),
        ("{}", range(150, 700), "by position"),
        ("{}", range(240, 1024), "look like positions"),
        ("pixel{}", (200, 410, 610), "by position"),
        ("{}", range(1800, 899, -4), "wavenumbers"),
        ("{:.2f}", np.arange(925.92, 2590, 3.858), "wavenumbers"),
        ("Raman shift {}", range(400, 1800, 4), "wavenumbers"),
        ("{} cm-1", (1745, 1548, 1040), "wavenumbers"),
        ("{}", range(4000, 399, -8), "wavenumbers"),
        ("X{}.5", range(925, 5010, 15), "wavenumbers"),
        ("{} cm⁻¹", range(900, 1800, 4), "wavenumbers"),
        ("{}", range(10_000, 3_999, -20), "wavenumbers"),
    ],
)
def test_positions_and_wavenumbers_never_pass_for_nanometres(train, form, numbers, cause, reduce):
    with refused(cause):
        train(curves([form.format(n) for n in numbers]), layout=Layout(reduce=reduce))


@pytest.mark.parametrize(
    ("form", "axis_nm"),
    [
        ("{}", range(400, 1001)),
        ("X{}", range(350, 900)),
        ("{}", range(800, 199, -1)),
        ("{}", range(2500, 399, -4)),
        ("band{}", range(400, 1000, 5)),
        ("{}", (1e7 / np.arange(4000, 10_000, 16)).round(2)),
    ],
)
def test_a_spectrometers_wavelengths_need_no_unit(train, form, axis_nm):
    dataset = train(curves([form.format(nm) for nm in axis_nm]))
    assert dataset.inputs.wavelengths_nm == tuple(sorted(axis_nm))
    assert noted(dataset, "The headings give no unit, and were read as")


def test_a_caption_says_what_the_numbers_in_the_header_are(train):
    falling, rising = (as_rows(curves(range(900, 1801, 10)[::way])) for way in (-1, 1))
    with refused('add a line "Wavelength \\(nm\\)" above the header'):
        train(falling)
    dataset = train([["Wavelength (nm)"], *falling])
    assert len(dataset.inputs.wavelengths_nm) == 91
    assert not noted(dataset, "no unit")
    with refused("wavenumbers"):
        train([["X units", "1/cm"], *rising])


def test_wavelengths_past_either_end_are_left_and_named(train):
    dataset = train(curves([f"{nm} nm" for nm in range(100, 3000, 50)]))
    assert dataset.inputs.wavelengths_nm == tuple(range(200, 2601, 50))
    assert dataset.column_reports[0].unused_number_columns[:3] == ["100 nm", "150 nm", "2650 nm"]


@pytest.mark.parametrize("form", ["{0}", "{1}", "cal_{0}", "{1}{0}"])
def test_numbers_in_other_headings_are_no_bands(train, form):
    names = list(map(form.format, WAVELENGTHS_NM, LETTERS))
    others = ["T1", "yield 2023", "yield 2024", "Laser 785 nm", "NDVI 680 810", "Room 900"]
    others += [f"px{n}" for n in range(1, 9)]
    dataset = train(LABELLED | bands(names) | dict.fromkeys(others, FAT_PCT) | {"note": IDS})
    np.testing.assert_array_equal(dataset.rows, SPECTRA)
    assert dataset.column_reports[0].unused_number_columns == others


def test_a_second_series_at_the_same_wavelengths(train):
    spread = bands([f"{nm} SD" for nm in WAVELENGTHS_NM], SPECTRA / 100)
    np.testing.assert_array_equal(train(milks() | spread).rows, SPECTRA)
    with refused("410 nm twice"):
        train(LABELLED | bands([f"{nm} mean" for nm in WAVELENGTHS_NM]) | spread)


def test_the_account_names_what_a_model_does_not_read(predict):
    (column_report,) = predict(milks(), Inputs("reflectance", WAVELENGTHS_NM[:16])).column_reports
    assert column_report.sentences() == [
        "In log.txt, took 'sample_id' as named; '410' to '860' as 16 bands.",
        "Did not use the numbers in 'fat_pct', '900' and '940' of log.txt.",
    ]


def test_a_channel_that_is_named_a_little_off_is_that_channel(train, predict):
    names = [{560: 565, 705: 700}.get(nm, nm) for nm in WAVELENGTHS_NM]
    table = LABELLED | bands(names)
    for dataset in (train(table), predict(table)):
        assert dataset.inputs.wavelengths_nm == WAVELENGTHS_NM
        np.testing.assert_array_equal(dataset.rows, SPECTRA)
        assert noted(dataset, "Read '565' as the sensor's channel at 560 nm")
    np.testing.assert_array_equal(predict(table, Inputs("reflectance", tuple(names))).rows, SPECTRA)
    np.testing.assert_array_equal(as_inputs(table, WAVELENGTHS_NM, ()), SPECTRA)
    another_sensor = (415, 445, 480, 515, 555, 590, 630, 680)
    assert train(curves(another_sensor)).inputs.wavelengths_nm == another_sensor


@pytest.mark.parametrize("separator", [",", ", ", "\t", " "])
@pytest.mark.parametrize(
    "stamp",
    [
        *("", "07:30:{:02}.250 -> ", "07:30:{:02}.250 > ", "7:30:{:02} AM -> ", "07:30:{:02}\t"),
        *("[2025-03-14 07:30:{:02}] ", "[   1.2{:02}] ", "2025-03-14T07:30:{:02}.250Z ", "> "),
    ],
)
def test_a_serial_monitors_log_reads_as_its_table(predict, stamp, separator):
    lines = ["Triad example", separator.join(LETTERS)]
    for spectrum in SPECTRA:
        lines += ["Press a key", separator.join(map(str, spectrum)) + separator]
    dataset = predict("".join(f"{stamp.format(n)}{line}\r\n" for n, line in enumerate(lines)))
    np.testing.assert_array_equal(dataset.rows, SPECTRA)
    assert noted(dataset, "Left out 12 lines of log.txt") and noted(dataset, "3: 'Press a key'")


@pytest.mark.parametrize("tag", ["DATA: ", "\x1b[0;32mI (1204) triad: ", "07:30:00,250 - INFO - "])
def test_a_loggers_tag_is_no_part_of_the_first_band(predict, tag):
    lines = [",".join(map(str, row)) for row in (LETTERS, *SPECTRA)]
    dataset = predict("\n".join(["Ready", *(tag + line for line in lines)]))
    np.testing.assert_array_equal(dataset.rows, SPECTRA)


@pytest.mark.parametrize(
    ("form", "between"),
    [("{}nm: {}", " | "), ("{}:{}", ","), ("c{}={}", " "), ('"{}":{}', ","), ("R{}[{}]", " ")],
)
def test_lines_that_name_each_value_read_as_a_table(predict, form, between):
    lines = [between.join(map(form.format, WAVELENGTHS_NM, spectrum)) for spectrum in SPECTRA]
    np.testing.assert_array_equal(predict("\n".join(["Ready", *lines])).rows, SPECTRA)
    with refused("line 13 names different values from line 1"):
        predict("\n".join([*lines, lines[0][:120]]))


@pytest.mark.parametrize(
    ("names", "second"),
    [
        (WAVELENGTHS_NM, ["a.u."] * 18),
        (LETTERS, WAVELENGTHS_NM),
        ([f"Ch{n}" for n in range(18)], [f"{nm} nm" for nm in WAVELENGTHS_NM]),
    ],
)
def test_a_second_row_of_the_header_is_no_sample(predict, names, second):
    header, *body = as_rows(LABELLED | bands(names))
    dataset = predict([header, ["", "%", *second], *body])
    assert list(dataset.sample_ids) == IDS
    np.testing.assert_array_equal(dataset.rows, SPECTRA)


@pytest.mark.parametrize(
    ("head", "form", "names"),
    [
        ("# a tube\n", "{} 512 {}", WAVELENGTHS_NM),
        ("", "{},523{}", WAVELENGTHS_NM),
        ("", "{}nm = {}", WAVELENGTHS_NM),
        ("Channel;Value\n", "{};{}", LETTERS),
        ("", "{} {}", WAVELENGTHS_NM[:6]),
        ("time,head,sample,nm,value\n", "1,desk,S1,{},{}", WAVELENGTHS_NM),
        ("S1,,S2,\nnm,Abs,nm,Abs\n", "{0},{1},{0},{1}", range(800, 400, -1)),
        ("Wavelength (nm),201,202\n", "{0}.5,{1},{1}", range(400, 900, 5)),
    ],
)
def test_bands_that_run_down_the_file_are_named_as_the_cause(predict, head, form, names):
    with refused("run down the file"):
        predict(head + "\n".join(form.format(name, 0.25) for name in names))


def exposures(**settings):
    """Each sample twice."""
    header, *body = as_rows(LABELLED | bands(spectra=SPECTRA * 1000))
    pairs = list(zip(*settings.values(), strict=True))
    return [[*header, *settings], *([*row, *pair] for row in body for pair in pairs)]


def test_readings_at_different_exposures_are_never_averaged(train, predict):
    rows = exposures(gain=(64, 64), IntegrationTime_ms=(140, 280), Bulb=("white", "none"))
    for kind in (None, "reflectance", "counts"):
        with refused("'S1'.* differ in 'IntegrationTime_ms' and 'Bulb', so they cannot"):
            train(rows, kind=kind)
    with refused("cannot be averaged"):
        predict(rows)


@pytest.mark.parametrize("title", ["gain_idx", "ATIME", "Integration Time (sec)", "Exposure (µs)"])
def test_a_setting_is_known_by_a_word_of_its_heading(predict, title):
    with refused("cannot be averaged"):
        predict(exposures(**{title: (1, 2)}))
    assert len(predict(exposures(**{"LED temp": (25, 26), "Weight gain": (1, 2)})).rows) == 12


def test_brightness_shows_a_setting_that_has_an_unknown_heading_or_none(predict):
    def twice(factor, *cells):
        header, *body = as_rows(milks() | dict.fromkeys(cells[:1], cells[1:2] * 12))
        brighter = [[*row[:2], *np.multiply(row[2:20], factor), *cells[2:]] for row in body]
        return [header, *body, *brighter]

    assert len(predict(twice(1.3, "Lectura", 1, 2)).rows) == 12
    with refused("differ in 'Tiempo' .and 2.0 times in brightness"):
        predict(twice(2, "Tiempo", 50, 100))
    with refused("differ 4.0 times in brightness"):
        predict(twice(4))


def test_one_exposure_may_be_spelled_in_several_ways(train):
    rows = exposures(gain=("64x", 64.0), led=("White", "white"), white_ma=("25 mA", ""))
    others = {key: DEFAULT_EXPOSURE[key] for key in ("integration", "ir_ma", "uv_ma")}
    assert train(rows, kind="counts", exposure=others).inputs.exposure == DEFAULT_EXPOSURE


def test_the_chips_values_need_one_exposure_for_all_samples(train, predict):
    table = milks() | {"LED current": [12.5, 25] * 6}
    with refused("differ in 'LED current'"):
        train(table, kind="counts", exposure=DEFAULT_EXPOSURE)
    with refused("differ in 'LED current'"):
        predict(table, Inputs("counts", WAVELENGTHS_NM, exposure=DEFAULT_EXPOSURE))


@pytest.mark.parametrize("form", ["%.4f", "%10.4f"])
def test_a_table_that_numpy_saved(tmp_path, form):
    header = "   ".join(map(str, WAVELENGTHS_NM))
    np.savetxt(tmp_path / "milks.txt", SPECTRA, form, header=header)
    np.testing.assert_array_equal(read_samples(tmp_path / "milks.txt", SENSOR).rows, SPECTRA)


def test_a_blank_first_heading_gives_ids_but_not_row_numbers(predict):
    assert list(predict({"": IDS, **bands()}).sample_ids) == IDS
    assert predict({"": range(12), **bands()}).column_reports[0].unused_number_columns == [
        "column 1"
    ]


def test_wavenumbers_are_known_by_the_corner_or_the_units_row(predict):
    numbers, values = list(range(1800, 900, -50)), SPECTRA.tolist()
    for rows in (
        [["Wavenumber", *numbers], *(["a", *row] for row in values)],
        [numbers, ["cm-1"] * 18, *values],
        [list(range(9000, 7200, -100)), *values],
    ):
        with refused("look like wavenumbers"):
            predict(rows)


def test_reflectances_without_a_header_are_not_taken_for_positions(predict):
    with refused("where its header should be"):
        predict(SPECTRA.tolist())


def test_readings_from_before_a_restart_are_not_left_in_silence(predict):
    dataset = predict([*SPECTRA[:2].tolist(), list(LETTERS), *SPECTRA[2:].tolist()])
    np.testing.assert_array_equal(dataset.rows, SPECTRA[2:])
    assert noted(dataset, "2 lines of log.txt as remarks, totals or numbers above the header")


def test_a_remembered_id_heading_does_not_displace_sample_id(train):
    dataset = train(milks() | {"Tube": "ab" * 6}, layout=Layout(meanings={"Tube": "sample_id"}))
    assert list(dataset.sample_ids) == IDS
