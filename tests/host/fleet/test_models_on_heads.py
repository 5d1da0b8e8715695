"""Models have names, and a push or a rollback says only what is so."""

from dataclasses import replace

import pytest

from milkspec.cli import main
from milkspec.fleet.deployment import deployment_of, push_model, refusal_of, send
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import ModelStore
from milkspec_head.errors import MilkspecError
from milkspec_models.model.file import load_model, model_id, save_model
from tests.heads import Bench, quick_model


@pytest.fixture
def home(tmp_path):
    enrol_head(Home(tmp_path), "desk")
    return Home(tmp_path)


def test_a_second_push_from_this_home_is_refused_while_one_runs(home):
    bench, refusals = Bench(**home.settings_of("desk")), []

    def second(share):
        with pytest.raises(MilkspecError, match="Another push") as refusal:
            push_model(home, bench.remote, quick_model(1))
        refusals.append(refusal)

    live = push_model(home, bench.remote, quick_model(), progress=second)
    assert refusals and live == model_id(quick_model()) == bench.remote.status()["model"]


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_push_crossed_by_another_computer_ends_and_claims_nothing(is_whole):
    bench = Bench()
    ours, theirs = (deployment_of(quick_model(seed), "pi", "packed") for seed in (0, 1))

    def cross(share):
        if is_whole and share == 1:
            send(bench.remote, theirs, 1024)
        if not is_whole or share == 1:
            bench.remote.ask("offer", manifest=theirs.manifest)

    with pytest.raises(MilkspecError, match="Another computer"):
        send(bench.remote, ours, 512, cross)


def test_the_second_of_two_people_who_roll_back_is_refused():
    bench, first = Bench().set_up(), model_id(quick_model())
    bench.push(quick_model(1))
    assert bench.remote.roll_back(first) == first
    with pytest.raises(MilkspecError, match="have changed"):
        bench.remote.roll_back(first)
    assert bench.remote.status()["model"] == first


def test_names_are_unique_and_a_pushed_model_outlasts_its_removal(home):
    store = ModelStore(home)
    old = store.add(quick_model(), "Spring", pushed=True)
    new = store.add(quick_model(1), "spring")
    assert [entry.name for entry in store.entries()] == ["spring (2)", "Spring"]
    assert store.add(quick_model(), "another").name == "Spring"
    with pytest.raises(MilkspecError, match="Another model"):
        store.rename(new.id, " SPRING ")
    with pytest.raises(MilkspecError, match="live on desk"):
        store.remove(old.id, [{"head": "desk", "model": old.id}])
    for entry in (old, new):
        store.remove(entry.id, [])
    assert store.entries() == [] and store.name_of(old.id) == "Spring"
    assert home.model_file(old.id).exists() and not home.model_file(new.id).exists()


def test_a_model_from_before_names_is_listed_and_kept(home):
    home.private_folder("models")
    save_model(quick_model(), home.model_file(model_id(quick_model())))
    (entry,) = ModelStore(home).entries()
    assert entry.name == entry.id and entry.pushed and entry.simulated


def test_the_host_knows_which_heads_would_refuse_a_model(home):
    model = replace(quick_model(), inputs=replace(quick_model().inputs, holder="B"))
    assert "holder B" in refusal_of(model, home.settings_of("desk"))
    assert refusal_of(quick_model(), home.settings_of("desk")) is None


def test_by_default_a_model_fits_every_enrolled_head(home, tmp_path):
    table, out = str(tmp_path / "milk.csv"), tmp_path / "milk.milkspec"
    enrol_head(home, "small", "pico")
    main(["simulate", "--samples", "60", "--out", table])
    quick = ["--target", "fat_pct", "--learner", "ridge", "--features", "log", "--no-report"]
    assert main(["train", table, "--out", str(out), "--home", str(home.path), *quick]) == 0
    assert load_model(out).board == "pico"
