"""`records`, `summary`, `audit` and `schema`."""

import csv
import io
import json
import zlib
from datetime import datetime, timedelta

import jsonschema
import pytest
from python_calamine import CalamineWorkbook
from sqlalchemy import update

from milkspec.output import spreadsheet
from milkspec.output.csv_file import write_csv
from milkspec.records import schema
from milkspec.records.record import Arrival
from milkspec.records.writer import SetAside
from milkspec_models.model.file import model_id
from tests.heads import quick_model
from tests.records import MORNING, arrival, report, rows
from tests.support import ROOT, free_port

SUPPLIERS = ["=1+1", "007", 'görevli, "B"', "{=A1}", "http://a.example"]


@pytest.fixture
def week(store):
    store.add(
        [
            arrival(n, supplier=name, litres=10, time=MORNING + timedelta(days=n - 1))
            for n, name in enumerate(SUPPLIERS, 1)
        ]
    )


def test_records_are_csv_in_local_time_and_text_stays_text(milkspec, week):
    table = rows(milkspec("records", "--zone", "Asia/Kolkata"))
    assert [row["supplier"] for row in table] == ["'=1+1", *SUPPLIERS[1:]]
    assert [(row["head"], row["sequence"]) for row in table] == [("desk", n) for n in "12345"]
    assert table[0]["time"] == "2027-01-04 11:30:00+05:30"
    days = ("--since", "2027-01-05", "--until", "2027-01-06", "--zone", "UTC")
    assert [row["sequence"] for row in rows(milkspec("records", *days))] == ["2", "3"]
    assert json.loads(milkspec("records", "--json", "--supplier", "007").out)["sequence"] == 2


def test_a_spreadsheet_keeps_text_and_runs_on_to_more_sheets(milkspec, week, tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "SHEET_ROWS", 3)
    milkspec("records", "--out", tmp_path / "r.XLSX", "--zone", "Asia/Kolkata")
    book = CalamineWorkbook.from_filelike(io.BytesIO((tmp_path / "r.XLSX").read_bytes()))
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    ]
    table = [dict(zip(sheet[0], row, strict=True)) for sheet in sheets for row in sheet[1:]]
    assert [row["supplier"] for row in table] == SUPPLIERS and len(sheets) == 2
    assert (table[0]["time"], table[0]["litres"]) == (datetime(2027, 1, 4, 11, 30), 10)


def test_a_target_of_the_users_own_gets_its_columns(milkspec, store):
    store.add([arrival(1), arrival(2, values={"lactose_pct": 4.7})])
    assert [row["other_lactose_pct"] for row in rows(milkspec("records"))] == ["", "4.7"]


def test_summaries(milkspec, week):
    shifts = rows(milkspec("summary", "--zone", "Asia/Kolkata", "--evening-from", "11:00"))
    assert [shifts[0][name] for name in ("day", "shift", "litres")] == [
        "2027-01-04",
        "evening",
        "10.0",
    ]
    assert len(rows(milkspec("summary", "suppliers", "--since", "2027-01-06T00:00Z"))) == 3


def test_a_summary_says_when_some_rows_are_not_real(milkspec, week, store):
    assert milkspec("summary").err == ""
    store.add([arrival(6, flags=["simulated"], supplier="007")])
    mixed = milkspec("summary", "suppliers", "--supplier", "007")
    assert [row["source"] for row in rows(mixed)] == ["real", "simulated"]
    assert "--source real" in mixed.err


def test_whatever_the_records_lack_is_said(milkspec, week, store):
    store.add(reports=report(first=7, last=9), refused=[SetAside("t", "why", b"\x1b[2J")])
    said = milkspec("summary").err
    assert "still to arrive: 3" in said and "lost: 1" in said and "set aside: 1" in said
    assert [row["state"] for row in rows(milkspec("records", "--gaps"))] == ["lost", "awaited"]
    assert rows(milkspec("records", "--set-aside"))[0]["payload"] == r"b'\x1b[2J'"


def test_every_result_of_a_real_head_is_recomputed_exactly(milkspec, day):
    audited, stored = rows(milkspec("audit")), rows(milkspec("records"))
    assert len(audited) == 17 and {row["outcome"] for row in audited} == {"agrees"}
    assert [row["fat_pct"] for row in audited] == [row["fat_pct"] for row in stored]


def test_an_audit_finds_edits_and_miscalculations_and_says_what_it_lacks(
    milkspec, day, home, store
):
    def audit(sequence):
        [row] = rows(milkspec("audit", "--sequence", sequence, status=1))
        return f"{row['outcome']}: {row['detail']}"

    with store.writing() as connection:
        connection.execute(update(schema.results).filter_by(id=4).values(fat_pct=9, litres=99))
        moved = {"source": "real", "flags": "", "time": MORNING}
        moved |= {"range_only": "fat_pct;snf_pct", "undecided": ~schema.results.c.undecided}
        connection.execute(update(schema.results).filter_by(id=8).values(moved))
        forged = zlib.compress(store.payload(5).replace(b"12.5", b"92.5"))
        connection.execute(update(schema.messages).filter_by(id=5).values(payload=forged))
    assert "fat_pct is not what the head signed. The delivery's litres is not" in audit(4)
    assert all(f"The stored {column} is not" in audit(8) for column in moved)
    assert audit(5).startswith("differs: It was altered")
    store.add([arrival(50, verified=False)])
    assert audit(50).startswith("unchecked: No head")

    honest = store.message(6)
    for number, (changes, words) in enumerate(
        [
            ({"measurement": store.message(7)["measurement"]}, "differs: fat_pct works out as"),
            ({"verdict": "retest" if honest["verdict"] == "pass" else "pass"}, "differs: The verd"),
            ({"adjustment": "a2"}, "unchecked: Adjustment 'a2'"),
            ({"limits": "../gone"}, "unchecked: Limits"),
            ({"model": model_id(quick_model(1))}, "unchecked: Model"),
        ],
        20,
    ):
        message = {key: value for key, value in honest.items() if key != "signature"}
        message |= changes | {"sequence": number}
        store.add([Arrival(message, home.signer_of("desk").seal("result", message), True)])
        assert audit(number).startswith(words)


def test_a_carriage_return_in_a_cell_starts_no_row_with_a_formula():
    text = io.StringIO()
    write_csv(["supplier"], [["a\r=1+1"], ["\r=1+1"]], text)
    cells = [cell for [cell] in csv.reader(io.StringIO(text.getvalue(), newline=""))]
    assert cells == ["supplier", "a\n=1+1", "'\n=1+1"]


def test_the_published_schema_is_current_and_real_results_meet_it(milkspec, day):
    published = json.loads((ROOT / "docs" / "result.schema.json").read_text())
    assert json.loads(milkspec("schema").out) == published, "milkspec schema > docs/result..."
    jsonschema.Draft202012Validator.check_schema(published)
    validator = jsonschema.Draft202012Validator(published)
    for result in day.pipe.on("result"):
        validator.validate(result)
    assert not validator.is_valid(result | {"verdict": "adulterated"})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["records", "--since", "03/04/2027"], "year first"),
        (["records", "--since", "2027-01-05", "--until", "2027-01-04"], "later than"),
        (["records", "--zone", "Mars/Olympus"], "not a time zone"),
        (["records", "--out", "records.pdf"], ".csv or .xlsx"),
        (["records", "--out", "absent/records.csv"], "no folder"),
        (["records", "--home", "absent"], "no home"),
        (["records", "--database", "mysql://u:secret@127.0.0.1/x"], "A database is written"),
        (["records", "--database", f"postgresql://u:secret@127.0.0.1:{free_port()}/x"], "Cannot"),
        (["records", "--database", "sqlite:///notes.txt"], "not a database"),
        (["summary", "--evening-from", "noon"], "24-hour"),
        (["audit"], "nothing was audited"),
    ],
)
def test_mistakes_get_one_sentence(milkspec, store, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("Not a database, but long enough to have a header." * 9)
    message = milkspec(*arguments, status=1).err
    assert words in message and message.count("\n") == 1 and "secret" not in message
