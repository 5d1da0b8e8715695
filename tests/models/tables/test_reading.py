import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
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
    save_workbook,
)

LETTERS = "ABCDEFGHRISJTUVWKL"
COLOURS = ["violet", "blue", "green", "yellow", "orange", "red", "deep red", "NIR", "far"]
PAPER_NAMES = [f"as{region}_{slot}" for region in ("UV", "VIS", "IR") for slot in range(6)]
NAMINGS = [
    *([form.format(nm) for nm in WAVELENGTHS_NM] for form in ("{}", "{} nm", "A{}", "{:.2E}")),
    *([form.format(nm) for nm in WAVELENGTHS_NM] for form in ("raw_{}", "{}.0", "{} (nm)")),
    [f"{nm / 1000} µm" for nm in WAVELENGTHS_NM],
    [f"AS7265{n // 6 + 1}_{letter}_raw" for n, letter in enumerate(LETTERS)],
    [f"{letter} ({nm}nm)" for letter, nm in zip(LETTERS, WAVELENGTHS_NM, strict=True)],
    PAPER_NAMES,
    list(LETTERS),
    *([form.format(letter) for letter in LETTERS] for form in ("calibrated{}", "{} (raw)")),
    *(
        [
            form.format(nm, n + 1, LETTERS[n], n // 6 + 1, COLOURS[n // 2])
            for n, nm in enumerate(WAVELENGTHS_NM)
        ]
        for form in (
            "Ch{1}_{0}nm",
            "AS7265x_{2}_{0}",
            "AS7265{3} {0}",
            "{0} nm ({4})",
            "{4}_{0}",
            "TSL2591.X{0}.nm",
            "{0} nm at 280 ms",
            "Intensity at {0} nm (µW/cm²)",
        )
    ),
]
SENSOR = Inputs("reflectance", WAVELENGTHS_NM)
LABELLED = {"sample_id": IDS, "fat_pct": FAT_PCT}
COUNTS = LABELLED | bands(spectra=(SPECTRA * 10_000).round())


@pytest.fixture
def train(tmp_path):
    return lambda rows, **options: read_dataset(save(tmp_path / "milks.csv", rows), **options)


@pytest.fixture
def predict(tmp_path):
    def read(rows, inputs=SENSOR, **layout):
        return read_samples(save(tmp_path / "new.csv", rows), inputs, layout=Layout(**layout))

    return read


@given(
    names=st.sampled_from(NAMINGS),
    order=st.permutations(range(20)),
    case=st.sampled_from([str, str.upper, str.lower]),
    separator=st.sampled_from([",", ";", "\t", None]),
    mark=st.sampled_from(".,"),
    above=st.sampled_from([[], [["Intake, June; final"], []], [["Gain", 640], ["Sample", "all"]]]),
    gap=st.integers(1, 13),
)
def test_no_way_of_saving_changes_the_dataset(
    tmp_path_factory, names, order, case, separator, mark, above, gap
):
    header, *body = as_rows({"Sample ID": IDS, "Fat %": FAT_PCT, **bands(names)})
    if separator:
        body = [[str(cell).replace(".", mark) for cell in row] for row in body]
    rows = [[row[column] for column in order] for row in [list(map(case, header)), *body]]
    rows = [*above, *rows[:gap], [""] * 20, *rows[gap:]]
    path = tmp_path_factory.getbasetemp() / "saved"
    save(path, rows, delimiter=separator) if separator else save_workbook(path, Milks=rows)

    dataset = read_dataset(path)
    assert dataset.inputs.wavelengths_nm == WAVELENGTHS_NM
    assert dataset.labels["fat_pct"].tolist() == FAT_PCT
    for read in (dataset, read_samples(path, SENSOR)):
        assert list(read.sample_ids) == IDS
        np.testing.assert_array_equal(read.rows, SPECTRA)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([f"ch{number}" for number in range(1, 19)], "numbered by position"),
        (range(18), "numbered by position"),
        ("ABCDEFGHIJKLMNOPQR", "letters are not the sensor's channels"),
        (
            [f"{letter}{nm}" for letter, nm in zip(sorted(LETTERS), WAVELENGTHS_NM, strict=True)],
            "'I610', but that channel is at 645 nm",
        ),
        ([*WAVELENGTHS_NM[:17], "410 nm"], "410 nm twice, in columns 3 and 20"),
    ],
)
def test_an_order_of_channels_is_never_guessed(train, names, message):
    with refused(message):
        train(LABELLED | bands(names))


def test_counts_are_not_taken_for_a_header(predict):
    with refused("where its header should be"):
        predict((SPECTRA * 1000 + 200).astype(int).tolist())


def test_a_line_that_lost_a_value_is_refused(predict):
    rows = as_rows(milks())
    del rows[3][7]
    with refused("line 4 has 19 cells but the header names 20"):
        predict(rows)


def test_other_columns_are_kept_as_text_and_are_no_inputs(train):
    dataset = train(milks() | {"T": range(12), "lot 2024": IDS, "fold": [1, 2] * 6})
    assert dataset.inputs == SENSOR
    assert list(dataset.columns) == ["T", "lot 2024", "fold"]
    assert dataset.columns["fold"] == ("1", "2") * 6


@pytest.mark.parametrize(
    ("title", "target", "written", "meant"),
    [
        ("FATNESS", "fat_pct", 3.4, 3.4),
        ("Fat (g/100 mL)", "fat_pct", 3.4, 3.4),
        ("% fat", "fat_pct", 3.4, 3.4),
        ("Protein, g/kg", "protein_pct", 32, 3.2),
        ("Solids-Not-Fat (g/100 mL)", "snf_pct", 8.3, 8.3),
        ("Fat B", "fat_pct", 3.4, 3.4),
        ("Fat ‰", "fat_pct", 34, 3.4),
        ("Tru. Prot. % m/m", "protein_pct", 3.2, 3.2),
        ("NFS", "snf_pct", 8.3, 8.3),
        ("Sp. Gr.", "density_g_ml", 1.0287, 1.0287),
        ("Dens. at 20 °C", "density_g_ml", 1028.7, 1.0287),
        ("Fr. Point", "freezing_point_c", -549, -0.549),
        ("Add. water", "added_water_pct", 8, 8),
        ("DENSITY", "density_g_ml", 1.0287, 1.0287),
        ("Density (kg/m³)", "density_g_ml", 1028.7, 1.0287),
        ("FREEZING", "freezing_point_c", -0.549, -0.549),
        ("Freezing Point (°C)", "freezing_point_c", -0.549, -0.549),
        ("freezing_depression", "freezing_point_c", 0.549, -0.549),
        ("FPD m°C", "freezing_point_c", 549, -0.549),
        ("FP (0.01 °C)", "freezing_point_c", 54.9, -0.549),
        ("FP", "freezing_point_c", -54.9, -0.549),
        ("Fat (%)", "fat_pct", 38, 38),
        ("Added Water Amount (%)", "added_water_pct", 38, 38),
    ],
)
def test_targets_are_found_by_their_usual_names_and_units(train, title, target, written, meant):
    spread = np.linspace(0.99, 1.01, 12)
    table = {title: (written * spread).round(7), **bands()}
    for asked in ([], [target], [title]):
        dataset = train(table, targets=asked)
        assert list(dataset.labels) == [target]
        np.testing.assert_allclose(dataset.labels[target], meant * spread, 1e-6)
    assert noted(dataset, "Converted") == (written != meant)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"density": range(102, 114)}, "'102' in column 'density' is not from 0.9 to 1.2 g/mL"),
        ({"freezing": [-0.52] * 11 + [0.52]}, "line 13: '0.52'"),
        ({"fat": [*FAT_PCT[:11], -999]}, "line 13: '-999'"),
        ({"fat": np.divide(FAT_PCT, 100)}, "look like fractions"),
        ({"protein": np.multiply(FAT_PCT, 10)}, "too much for milk in percent: add the unit"),
        ({"fat": FAT_PCT, "Fat %": FAT_PCT}, "keep one, such as with meanings={'Fat %': 'ignore'}"),
        ({"water": FAT_PCT, "Freezing (°H)": FAT_PCT}, "no lab values of milk"),
        ({"fat": [3.5] * 12}, "fat_pct is 3.5 in every sample"),
        ({"fat": FAT_PCT[:9] + [""] * 3}, "has 9 samples .* at least 10"),
    ],
)
def test_doubtful_lab_values_are_refused(train, labels, message):
    with refused(message):
        train(labels | bands())


def test_missing_labels(train):
    table = milks() | {"protein": ["", *FAT_PCT[1:10], "n/a", 3], "snf": ["", 8, 9] + [""] * 9}
    table["fat_pct"][0] = ""
    dataset = train(table)
    assert list(dataset.sample_ids) == IDS[1:]
    assert list(dataset.labels) == ["fat_pct", "protein_pct"]
    assert np.isnan(dataset.labels["protein_pct"]).nonzero()[0].tolist() == [9]
    assert noted(dataset, "1 sample with no lab value: 'S1'")
    assert noted(dataset, "Left out snf_pct")
    with refused("snf_pct has 2 lab values"):
        train(table, targets=["fat", "snf"])


def test_missing_constant_and_saturated_bands(train):
    table = milks() | {"410": [""] * 12, "435": [7] * 12}
    table["460"][:4] = [65535, 4294967296.0, "4.29E+09", ""]
    for nm in WAVELENGTHS_NM[5:]:
        table[str(nm)][11] = ""
    dataset = train(table)
    expected = SPECTRA[:11, 2:].copy()
    expected[:4, 0] = np.nan
    np.testing.assert_array_equal(dataset.rows, expected)
    assert dataset.inputs.wavelengths_nm == WAVELENGTHS_NM[2:]
    for words in ("410 nm: missing", "435 nm: the same", "3 saturated values", "missing: 'S12'"):
        assert noted(dataset, words)


def twice():
    first = milks() | {"group": ["Hill", "Vale"] * 6}
    second = first | {"fat_pct": [""] * 12, "group": ["hill", ""] * 6} | bands(spectra=SPECTRA / 2)
    return as_rows(first) + as_rows(second)[:0:-1]


def test_replicates_are_averaged_and_kept(train):
    rows = twice()
    rows[1][2] = 65535
    dataset = train(rows)
    expected = SPECTRA * 0.75
    expected[0, 0] = SPECTRA[0, 0] / 2
    np.testing.assert_allclose(dataset.rows, expected)
    np.testing.assert_array_equal(dataset.replicates[3], [SPECTRA[3], SPECTRA[3] / 2])
    assert dataset.labels["fat_pct"].tolist() == FAT_PCT
    assert dataset.groups == ("Hill", "Vale") * 6


@pytest.mark.parametrize(("column", "cell"), [(1, "9"), (-1, "Vale")])
def test_replicates_that_disagree_are_named(train, column, cell):
    rows = twice()
    rows[-1][column] = cell
    with refused(f"lines 2 and 25 are both sample 'S1' but have .* and '{cell}'"):
        train(rows)


def test_groups(train):
    table = milks() | {"Farm": ["", *"aabbccddeef"]}
    assert train(table).groups is None
    assert train(table, group="farm").groups[:3] == ("sample S1", "a", "a")
    with refused("no column 'herd'"):
        train(table, group="herd")
    with refused("no group for 6 samples"):
        train(milks() | {"group": ["a", "", "b", "", "c", ""] * 2})


def test_full_width_letters_are_ordinary_ones(train, tmp_path):
    def wide(text):
        return "".join(chr(ord(letter) + 0xFEE0) for letter in text)

    table = milks() | {"milk_kind": ["cow", wide("Cow")] * 6, "group": ["a", wide("A"), "b"] * 4}
    lab = save(tmp_path / "lab.csv", {"ID": map(wide, IDS), "Fat": FAT_PCT})
    dataset = train(table, lab=lab)
    assert dataset.milk_kinds() == ["cow"]
    assert dataset.groups == ("a", "a", "b") * 4
    assert dataset.labels["fat_pct"].tolist() == FAT_PCT


def test_features_by_name_and_glob_need_no_bands(train, predict):
    table = LABELLED | bands(["G_mean", "g_mean", "G_p95", "R500"], SPECTRA[:, :4])
    dataset = train(table, features=["G_*", "r500"])
    assert dataset.inputs == Inputs("unstated", (), ("G_mean", "G_p95", "R500"))
    np.testing.assert_array_equal(dataset.rows, SPECTRA[:, [0, 2, 3]])
    backwards = dict(reversed(table.items()))
    np.testing.assert_array_equal(predict(backwards, dataset.inputs).rows, dataset.rows)
    assert len(train(table | {"fold": range(12)}, features=["*"]).inputs.features) == 4
    with refused("matches 'B_"):
        train(table, features=["B_*"])
    with refused("both a feature and a target"):
        train(table, features=["fat_pct"])


def test_a_lab_file_is_joined_by_sample_id(train, tmp_path):
    spectra = {"sample_id": [f"{n:03}" for n in range(12)], "protein_pct": FAT_PCT, **bands()}
    lab = [["Sample No.", "Fat %", "group"], *([n, 1 + n, n % 3] for n in range(12, 0, -1))]
    dataset = train(spectra, lab=save_workbook(tmp_path / "lab.xlsx", Lab=lab))
    assert list(dataset.labels) == ["fat_pct"]
    assert dataset.labels["fat_pct"].tolist() == list(range(2, 13))
    np.testing.assert_array_equal(dataset.rows, SPECTRA[1:])
    assert dataset.groups[:3] == ("1", "2", "0")
    assert noted(dataset, "No spectrum for 1 sample of lab.xlsx: '12'")
    with refused("use the same IDs in both"):
        train(milks(), lab=tmp_path / "lab.xlsx")
    with refused("milks.csv has no sample IDs"):
        train(bands(), lab=tmp_path / "lab.xlsx")


def test_ids_that_differ_only_in_case_do_not_share_a_lab_value(train, tmp_path):
    lab = save(tmp_path / "lab.csv", LABELLED)
    dataset = train(milks() | {"sample_id": ["s1", "s3", *IDS[2:]]}, lab=lab)
    assert list(dataset.sample_ids) == ["s1", *IDS[2:]]


def test_what_the_inputs_are(train):
    assert train(milks()).inputs.kind == "reflectance"
    assert train(LABELLED | bands(PAPER_NAMES)).inputs.kind == "unstated"
    assert train(LABELLED | bands(PAPER_NAMES), kind="reflectance").inputs.kind == "reflectance"
    unstated = train(COUNTS)
    assert unstated.inputs.kind == "unstated"
    assert noted(unstated, "a head will refuse this model: state it with kind=")
    stated = train(COUNTS, kind="counts", exposure=DEFAULT_EXPOSURE)
    assert stated.inputs == Inputs("counts", WAVELENGTHS_NM, exposure=DEFAULT_EXPOSURE)
    assert not stated.notes
    assert not stated.simulated


def test_a_table_can_describe_itself(train, predict):
    about = {"inputs": "counts", "simulated": "true", "holder": "B", **DEFAULT_EXPOSURE}
    table = COUNTS | {title: [value] * 12 for title, value in about.items()}
    dataset = train(table)
    assert dataset.inputs == Inputs("counts", WAVELENGTHS_NM, (), DEFAULT_EXPOSURE, "B")
    assert dataset.simulated
    with refused("holds counts but the model reads reflectance"):
        predict(table)
    with refused("gain 16, but 64 is the model's"):
        predict(table | {"gain": [16] * 12}, dataset.inputs)
    with refused("says that it holds counts"):
        train(table, kind="reflectance")
    with refused("differ in 'gain'"):
        train(table | {"gain": [16, 64] * 6})


@pytest.mark.parametrize(
    ("kind", "exposure", "message"),
    [
        ("counts", {"gain": 16}, "give integration=.*, white_ma=.*, ir_ma=.* and uv_ma="),
        ("calibrated", DEFAULT_EXPOSURE | {"gain": 5}, "Set gain to one of"),
        (None, DEFAULT_EXPOSURE, "give kind='counts'"),
    ],
)
def test_the_chips_values_need_a_whole_exposure(train, kind, exposure, message):
    with refused(message):
        train(COUNTS, kind=kind, exposure=exposure)


def test_finer_spectra_are_reduced_on_request(train, predict):
    # A Gaussian mean adds the band's variance to a parabola, however uneven the steps.
    axis_nm = np.r_[350:600:1, 600:880:2.5]
    levels = np.linspace(1, 2, 12)[:, None]
    table = LABELLED | bands(axis_nm, levels * ((axis_nm - 300) / 1000) ** 2)
    assert noted(train(table), "give reduce=True")
    dataset = train(table, layout=Layout(reduce=True))
    assert dataset.inputs.wavelengths_nm == WAVELENGTHS_NM[:16]
    expected = levels * ((np.array(WAVELENGTHS_NM[:15]) - 300) ** 2 + (20 / 2.3548) ** 2) / 1e6
    np.testing.assert_allclose(dataset.rows[:, :15], expected, 2e-4)
    np.testing.assert_allclose(predict(table, dataset.inputs, reduce=True).rows, dataset.rows)
    with refused("give reduce=True"):
        predict(table, dataset.inputs)
    np.testing.assert_array_equal(predict(milks(), reduce=True).rows, SPECTRA)
    with refused("too coarse"):
        train(LABELLED | bands(range(400, 940, 30)), layout=Layout(reduce=True))


def test_a_model_takes_its_own_bands_from_any_rows(predict):
    table = {"fat_pct": ["pending"] * 12, **bands(), "435": ["broken"] * 12}
    table["410"][1] = ""
    dataset = predict(table, Inputs("reflectance", (410, 940)))
    assert dataset.sample_ids == tuple(map(str, range(1, 13)))
    np.testing.assert_array_equal(dataset.rows[2:], SPECTRA[2:, [0, -1]])
    assert np.isnan(dataset.rows[1, 0])
    del table["860"]
    with refused("no band at 860 nm, which the model needs"):
        predict(table)


def test_samples_keep_their_order_and_blank_ids_stay_apart(predict):
    dataset = predict(
        {"Tube": ["b", "", "a", "b", ""], **bands(spectra=SPECTRA[:5])}, sample_id="tube"
    )
    assert dataset.sample_ids == ("b", "line 3", "a", "line 6")
    np.testing.assert_allclose(dataset.rows[0], SPECTRA[[0, 3]].mean(axis=0))


def test_real_logs(real_data):
    oranges = read_dataset(real_data / "logs/orange_brix_letters.csv", targets=["brix"])
    first = dict(zip(oranges.inputs.wavelengths_nm, oranges.rows[0], strict=True))
    assert (first[610], first[645], first[900]) == (3573.53, 443.78, 332.72)  # R, I and K
    single = read_samples(real_data / "logs/single_reading_numeric_header.csv", SENSOR)
    assert single.rows[:, [0, -1]].tolist() == [[1486.6798, 18.45298]]
    with refused("45 cells but the header on line 1 names 42"):
        read_samples(real_data / "logs/raw_and_calibrated_same_headers.csv", SENSOR)


def test_real_spectra_reduce_to_the_published_bands(real_data):
    full = read_dataset(real_data / "milk_reflectance_full.csv", layout=Layout(reduce=True))
    np.testing.assert_allclose(
        full.rows, read_dataset(real_data / "milk_reflectance.csv").rows, 1e-5
    )
