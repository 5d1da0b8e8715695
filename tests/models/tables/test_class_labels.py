import numpy as np
import pytest

from milkspec_head.errors import MilkspecError
from milkspec_models.tables.reading import read_dataset


@pytest.fixture
def read(tmp_path):
    def read(cells, title="kind", **options):
        lines = [f"sample_id;{title};fat_pct;410;435"]
        lines += [f"s{n};{cell};{3 + n / 10};0.{n + 11};0.{n + 31}" for n, cell in enumerate(cells)]
        (tmp_path / "milks.csv").write_text("\n".join(lines), "utf-8")
        return read_dataset(tmp_path / "milks.csv", **{"classify": ()} | options)

    return read


def test_text_is_classes_in_any_letter_case_and_none_is_one(read):
    dataset = read(["Starch", "none", "n/a", "STARCH", "", "None"] * 3, targets=["kind"])
    assert dataset.classes == {"kind": ("none", "Starch")}
    assert dataset.labels["kind"].tolist() == [1, 0, 1, 0] * 3


def test_numbers_are_classes_only_when_asked_and_are_then_named_so(read):
    cells = ["10", "5", "5,0", "05"] * 3
    assert not read(cells, targets=["kind"]).classes
    dataset = read(cells, classify=["kind"])
    assert dataset.classes == {"kind_class": ("5", "10")}
    assert dataset.labels["kind_class"].tolist() == [1, 0, 0, 0] * 3


def test_a_threshold_reads_a_milk_target_under_any_name(read):
    dataset = read(["0", "5", "", "20"] * 4, "Added water (%)", classify=["added_water_pct > 0"])
    assert dataset.classes == {"added_water_pct_above_0": ("no", "yes")}
    assert dataset.labels["added_water_pct_above_0"].tolist() == [0, 1, 1] * 4


def test_classes_may_come_from_the_lab_and_one_with_no_spectrum_is_dropped(read, tmp_path):
    kinds = ["cow", "goat"] * 6 + ["camel"]
    lab = tmp_path / "lab.csv"
    lab.write_text("sample_id,animal\n" + "".join(f"s{n},{k}\n" for n, k in enumerate(kinds)))
    dataset = read(["x"] * 12, targets=["animal"], lab=lab)
    assert (
        np.array(dataset.classes["animal"])[dataset.labels["animal"].astype(int)].tolist()
        == (kinds[:12])
    )


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        (["2%", "whole"] * 6, {"targets": ["kind"]}, "line 3.* not a number.*classify="),
        (["3 g", "4 g"] * 6, {"targets": ["kind"]}, "is not a number"),
        (["cow", "goat"] * 6, {"targets": ["kind"], "classify": None}, "is not a number"),
        (["cow", "goat"] * 6, {"targets": ["kind", "fat_pct"]}, "once for each kind"),
        (["cow"] * 12, {"targets": ["kind"]}, "is 'cow' in every sample"),
        ([f"cow {n}" for n in range(60)], {"targets": ["kind"]}, "limit is 50 classes"),
    ],
)
def test_what_is_no_set_of_classes_is_refused(read, cells, options, words):
    with pytest.raises(MilkspecError, match=words):
        read(cells, **options)
