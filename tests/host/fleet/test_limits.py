"""limits.toml as people write it, and what reaches each head."""

from contextlib import ExitStack
from dataclasses import asdict, replace

import pytest

from milkspec.cli import main
from milkspec.connection import Broker, Connection
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.fleet.enrolment import DEFAULTS, enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.limits import kept_limits, milk_kinds, read_limits
from milkspec.fleet.limits_file import MAX_MILK_KINDS, parse_limits
from milkspec.fleet.remote import reach
from milkspec.simulator.samples import simulated_samples
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_head.rules import limits_for
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.tables.reading import read_dataset
from tests.heads import Bench, quick_model

FAT = "[fat_pct]\nmin = 3\nresolution = 1\n"
FIRST_PRESETS = """format = 1
fat_pct = { min = 3.2, resolution = 0.4 }
snf_pct = { min = 8.3, resolution = 0.3 }
freezing_point_c = { max = -0.505, resolution = 0.02 }
added_water_pct = { max = 6.5, resolution = 4.0 }
"""


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def parsed(text):
    return parse_limits(text.encode(), "limits.toml")


def test_limits_with_no_kinds_keep_their_id_and_serve_every_kind():
    limits = parsed(FIRST_PRESETS)
    assert limits["id"] == "061860dd"
    assert limits_for(limits, "buffalo") == limits_for(limits, None) == limits["targets"]


def test_a_kind_has_the_shared_limits_but_for_what_it_changes(home):
    presets = read_limits(home)["id"]
    assert milk_kinds(home) == ["cow", "buffalo", "mixed"]
    assert [kept_limits(home, presets, milk)["fat_pct"]["min"] for milk in (None, "buffalo")] == [
        3.2,
        5,
    ]
    own = parsed(f'milk = "Goat"\n{FAT}[Goat.Fat_pct]\nmin = 2.5\n[camel]\n')
    assert limits_for(own, None) == {"fat_pct": {"min": 2.5, "resolution": 1}}
    assert limits_for(own, "camel") == own["targets"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no limits"),
        ("format = 1\n[buffalo]", "has no limits"),
        (f'# mine\nformat = "1"\n{FAT}', "line 2: write format = 1"),
        (f"{FAT}\n# min = 2\n[snf_pct]\nmin = '8'\nresolution = 1", "line 7: min needs a plain"),
        (f'{FAT}[goat]\nfat_pct = {{ min = "2" }}', "line 5: min needs a plain"),
        ("[fat]\nmin = 3\nresolution = 1", "line 1: fat is not one of"),
        (f"{FAT}[goat.fat]\nmin = 3", "line 4: fat is not one of"),
        (f"{FAT}[goat.snf_pct]\nmin = 8", "line 4: .* `resolution`"),
        (f"{FAT}[white]", "line 4: name a kind"),
        (f"milk = 3\n{FAT}", "line 1: milk must be"),
        ("[fat_pct]\nminimum = 3\nresolution = 1", "line 2: minimum is not"),
        ("[fat_pct]\nmin = 3,2\nresolution = 1", "line 2"),
        ("[freezing_point_c]\nmax = 0.505\nresolution = 0.02", "from -1 to 0"),
        ("[density_g_ml]\nmin = 1028\nresolution = 1", "from 0.9 to 1.2"),
        (f"format = 2\n{FAT}", "newer format"),
    ],
)
def test_limits_that_would_misjudge_are_refused(text, words):
    with pytest.raises(MilkspecError, match=rf"limits\.toml.*{words}"):
        parsed(text)


def test_the_largest_file_fits_a_boards_message():
    ends = {"density_g_ml": (1.0275, 1.0345), "freezing_point_c": (-0.575, -0.505)}
    tables = "".join(
        "{} = {{ min = {}, max = {}, resolution = 0.025 }}\n".format(
            name, *ends.get(name, (3.25, 9.25))
        )
        for name in MILK_TARGET_NAMES
    )
    kinds = ["cow", *(letter * 20 for letter in "abcde")]
    assert len(kinds) == MAX_MILK_KINDS
    limits = parsed(tables + "".join(f"[{kind}]\n{tables}" for kind in kinds))
    bench = Bench(max_message_bytes=DEFAULTS["pico"]["max_message_bytes"])
    assert bench.remote.configure(limits=limits)["milks"] == kinds


def test_a_model_judges_only_the_kinds_that_its_table_had_enough_of(tmp_path):
    kinds = [""] * 20 + ["Buffalo "] * 20 + ["mixed"] * 3
    lines = [",".join(map(str, ["fat_pct", "Kind of milk", *WAVELENGTHS_NM]))]
    for kind, sample in zip(kinds, simulated_samples(0), strict=False):
        lines.append(",".join(map(str, [sample.labels["fat_pct"], kind, *sample.reflectance])))
    (table := tmp_path / "table.csv").write_text("\n".join(lines))
    learnt = read_dataset(table).milk_kinds()
    bench = Bench().set_up()
    bench.push(replace(quick_model(), training={"milk_kinds": learnt}))
    for milk in ("cow", "buffalo", "mixed"):
        assert ("milk_not_learnt" in bench.remote.measure(milk=milk)["flags"]) == (milk == "mixed")


def test_an_only_head_keeps_another_files_limits_but_follows_the_homes(home, mosquitto, capsys):
    def send(*arguments):
        assert main(["limits", "--home", str(home.path), *map(str, arguments)]) == 0
        return capsys.readouterr().out

    enrol_head(home, "desk", broker=asdict(Broker.from_url(mosquitto.url)))
    home.limits_file.write_text(FAT.replace("3", "4"))
    (other := home.path / "other.toml").write_text(FAT)
    with cpython_head(home, "desk", Holder()):
        assert "its own" not in send("--head", "desk") + send(home.limits_file, "--head", "desk")
        assert "as its own" in send(other, "--head", "desk")
        assert "keeps its own" in send()
        assert "its own" not in send("--all") + send()


def test_a_head_that_was_given_its_own_limits_keeps_them(home, mosquitto, capsys):
    def send(*arguments, fat=None):
        if fat:
            home.limits_file.write_text(FAT.replace("3", str(fat)))
        assert main(["limits", "--home", str(home.path), *map(str, arguments)]) == 0
        return [kept_limits(home, head.status()["limits"])["fat_pct"]["min"] for head in heads]

    broker, heads = Broker.from_url(mosquitto.url), []
    with ExitStack() as stack:
        connection = stack.enter_context(Connection(broker))
        for name in ("annex", "desk"):
            enrol_head(home, name, broker=asdict(broker))
            stack.enter_context(cpython_head(home, name, Holder()))
            heads.append(stack.enter_context(reach(home, connection, name)))
        assert send("--head", "annex", fat=6) == [6, 3.2]
        assert send(fat=4) == [6, 4]
        assert "annex: keeps its own limits" in capsys.readouterr().out
        assert send("--head", "desk") == [6, 4]
        assert send("--all") == [4, 4]
        assert send(fat=5) == [5, 5]
        (other := home.path / "other.toml").write_text(FAT)
        assert send(other, "--head", "desk") == send() == [5, 3]
