import json

import pytest

from milkspec.cli import main
from milkspec.explanation import explain_result, in_words
from milkspec.fleet.home import Home
from milkspec.records.adjustments import LoggedAdjustment, log_adjustment
from milkspec.records.record import Arrival
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_models.model.file import model_id, save_model
from tests.heads import Bench, quick_model
from tests.support import run_milkspec


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path))
    home = Home(tmp_path)
    home.private_folder("models")
    for path in (home.model_file(model_id(quick_model())), tmp_path / "model"):
        save_model(quick_model(), path)
    main(["simulate", "--samples", "3", "--out", "milk.csv"])
    return home


@pytest.fixture
def bench():
    return Bench().set_up()


def total(account):
    return account["base"] + sum(move["amount"] for move in account["moves"])


def test_a_tables_samples_are_explained_in_words_and_add_up_to_what_predict_says(home, capsys):
    assert (
        main(["explain", "model", "milk.csv", "--sample", "sim-0002", "--target", "fat_pct"]) == 0
    )
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "Sample 'sim-0002'"
    assert lines[1].startswith("Fat ")
    assert " nm is " in lines[2]
    assert not any("Protein" in line for line in lines)

    main(["predict", "model", "milk.csv"])
    predicted = [float(line.split(",")[1]) for line in capsys.readouterr().out.splitlines()[1:]]
    main(["explain", "model", "milk.csv", "--json"])
    explained = map(json.loads, capsys.readouterr().out.splitlines())
    assert [total(one["targets"]["fat_pct"]) for one in explained] == pytest.approx(predicted)


def test_a_heads_result_is_explained_from_standard_input_and_from_the_records(home, bench, capsys):
    result = bench.remote.measure(supplier="[red]17")
    payload = json.dumps(result)
    piped = run_milkspec("explain", "--result", "-", input=payload).stdout
    assert "[red]17" in piped
    assert f"Fat {result['values']['fat_pct']:.2f}\N{NO-BREAK SPACE}%, where" in piped

    with Store(home) as store:
        store.add([Arrival(result, payload.encode(), True)])
    assert main(["explain", "--head", "desk", "--sequence", str(result["sequence"])]) == 0
    assert capsys.readouterr().out == piped


def test_an_adjustment_is_taken_from_the_records(home, bench):
    adjustment = {"id": "a1", "model": model_id(quick_model()), "targets": {"fat_pct": [1.2, 0.5]}}
    adjustment["bands"] = [[0, 1.01, 0, 0]] * 18
    bench.remote.configure(adjustment=adjustment)
    result = bench.remote.measure()
    with Store(home) as store:
        with pytest.raises(MilkspecError, match="Adjustment 'a1'"):
            explain_result(quick_model(), result, store)
        log_adjustment(store, LoggedAdjustment("desk", adjustment, "lab", "bias"))
        account = explain_result(quick_model(), result, store).targets["fat_pct"]
    moved = sum(move.amount for move in account.moves)
    assert account.base + moved == pytest.approx(result["values"]["fat_pct"], abs=0.006)


def test_an_unknown_sample_gets_its_reason_and_still_no_numbers(home, bench):
    tube = quick_model().examples.mean(axis=0)
    tube[10] = 0.1
    bench.holder.tubes.append(tube)
    with Store(home) as store:
        found = explain_result(quick_model(), bench.remote.measure(), store)
    assert found.targets == {}
    assert "most of all at 680 nm (very low)" in next(in_words(found, quick_model()))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"values": {"fat_pct": 19.0}}, "changed after it was measured: fat_pct works out as"),
        ({"model": None}, "had no model"),
        ({"model": "0" * 12}, "Or give the --home"),
        ({"model": "../model"}, "not a model's ID"),
        ({"measurement": None}, "one whole result"),
    ],
)
def test_a_result_that_cannot_be_worked_out_again_is_refused(home, bench, capsys, change, words):
    (home.path / "result.json").write_text(json.dumps(bench.remote.measure() | change))
    assert main(["explain", "--result", "result.json"]) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "Give one of"),
        ("model", "Give one of"),
        ("model milk.csv --sequence 1", "Give one of"),
        ("model milk.csv --sample nobody", "no sample 'nobody'"),
        ("model milk.csv --target sugar", "no 'sugar'"),
        ("--result milk.csv", "one whole result"),
        ("--head desk --sequence 9", "no result 9"),
    ],
)
def test_a_mistake_gets_a_sentence(home, capsys, arguments, words):
    assert main(["explain", *arguments.split()]) == 1
    assert words in capsys.readouterr().err
