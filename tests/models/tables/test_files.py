import csv
import math
from contextlib import suppress

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.errors import MilkspecError
from milkspec_models.tables.files import read_table
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.limits import MAX_BYTES
from milkspec_models.tables.numbers import parse_number, parse_numbers
from milkspec_models.tables.targets import milk_target
from tests.models.tables.sheets import refused, save, save_workbook


@pytest.fixture
def read(tmp_path):
    def read_text(text, expected=bool, **layout):
        (tmp_path / "lab.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "lab.csv", Layout(**layout), expected=expected)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "id,fat\na,3.5\nb,4\n",
        "\ufeffid;fat\r\na;3,5\r\nb;4",
        "id\tfat\ra\t3,5\rb\t4\r",
        "sep=;\nid;fat\na;3,5\nb;4\n;\n;\n",
        'id, fat\n\n a , "3,5"\n   \nb, 4 %\n',
        "Morning intake, June\n\nid;fat;\na;3,5;\nb;4;\nTotal;7,5;\n",
        "Exported by,Lab\nSamples,2\nid,fat\na,3.5\n# restarted\nid,fat\nb,4,\n",
        "```\nid|fat\na|3.5\nb|4\n```\n",
    ],
)
def test_ways_of_saving_give_one_table(read, text):
    table = read(text, expected=milk_target)
    assert table.header == ("id", "fat")
    assert table.columns[0] == ("a", "b")
    assert table.numbers(1).tolist() == [3.5, 4]


def test_rows_know_their_lines(read):
    table = read('Title\n\nid,note,fat\na,"two\nlines",3\n\nb,,about 4\n')
    assert table.rows[0] == ("a", "two\nlines", "3")
    assert table.lines == (4, 7)
    with refused("lab.csv, line 7: 'about 4' in column 'fat' is not a number"):
        table.numbers(2)


def test_semicolons_inside_cells_do_not_become_the_separator(read):
    assert read("id,flags\na,x;y\nb,x;z\n").columns[1] == ("x;y", "x;z")


def test_a_name_that_other_rows_share_is_no_summary(read):
    assert len(read("supplier,fat\nMax,3\nAna,4\nMax,5\n").lines) == 3


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a;b\n1.234;x\n12,5;x\n", 1234),
        ("a;b\n1.234;x\n0.5;x\n", 1.234),
        ("a;b\n1,234;0,5\n", 1.234),
        ("a;b\n1.234;0,5\n", 1234),
        ('a,b\n"1,234",0.5\n', 1234),
        ("a,b\n1.234,7\n", 1.234),
        ("a;b\n1\u00a0234,5;7\n", 1234.5),
        ("a;b\n1'234.5;7\n", 1234.5),
        ("a,b\n−0.549,7\n", -0.549),
    ],
)
def test_other_cells_settle_the_decimal_mark(read, text, value):
    assert read(text).numbers(0)[0] == value


@pytest.mark.parametrize("text", ["a;b\n1,234;7\n", 'a,b\n"1,234",7\n', "a;b;c\n1,234;0,5;0.5\n"])
def test_a_number_that_reads_two_ways_is_refused_until_the_mark_is_given(read, text):
    with refused("line 2: '1,234' in column 'a' could have decimals or thousands: give decimal="):
        read(text).numbers(0)
    assert read(text, decimal=",").numbers(0)[0] == 1.234
    assert read(text, decimal=".").numbers(0)[0] == 1234


@pytest.mark.parametrize("cell", ["", "-", "n/a", "NA", "NaN", "#DIV/0!", "#N/A", "ovf"])
def test_words_for_no_value(cell):
    assert math.isnan(parse_number(cell))


@pytest.mark.parametrize("cell", ["inf", "1e999", "1_0", "<0.1", "3-4", "1.2.3", "12 34", "1;2"])
def test_text_is_no_number(read, cell):
    with refused("line 3: .* is not a number"):
        read(f"a,b\n1,1\n{cell},1\n2,1\n").numbers(0)


@given(st.floats(-1e9, 1e9), st.integers(0, 6), st.sampled_from(["", ",", " "]), st.booleans())
def test_a_number_survives_any_spelling(value, decimals, grouping, continental):
    cell = f"{value:,.{decimals}f}".replace(",", grouping)
    cell = cell.translate(str.maketrans(".,", ",.")) if continental else cell
    assert parse_number(cell, "," if continental else ".") == float(f"{value:.{decimals}f}")


@given(st.lists(st.text("0123456789.,-e_;", max_size=6), min_size=1), st.sampled_from(".,"))
def test_the_quick_path_agrees_with_the_careful_one(cells, mark):
    careful = [np.inf if (value := parse_number(c, mark)) is None else value for c in cells]
    quick = parse_numbers(cells, mark)
    np.testing.assert_array_equal(np.where(np.isinf(quick), np.inf, quick), careful)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("id,fat\n", "no rows below its header"),
        ("id,fat\nSuë,3\n".encode("cp1252"), 'not UTF-8 text: save it as "CSV UTF-8"'),
        ("id,fat\na,3\n".encode("utf-16"), "not UTF-8"),
        ("id,fat\na,3\n\0\0\0", "line 3 has a NUL"),
        ('id,fat\na,3\n"b,4\nc,5\n', "line 3 .* check its quotation marks"),
        ("id,fat\na,3\nb,3,5\n", "line 3 has 3 cells but the header on line 1 names 2"),
        ("a,b\n1,2\nb,a\n2,1\n", "line 3 starts a table with the columns in another order"),
        (b"PK\x03\x04 cut short", "damaged or is not a workbook"),
        pytest.param("1\n" * 1_000_001, "limit of 1,000,000 rows", id="rows"),
        pytest.param("a," * 10_000 + "\n" + "1,2\n" * 1_001, "10,000,000 cells", id="cells"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with refused(message):
        read(content)


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with refused("limit of 100,000,000 bytes"):
        read_table(tmp_path / "huge.csv")


def test_a_stray_cell_in_a_workbooks_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD900000", "x")
    with refused("limit of 10,000,000 cells"):
        read_table(tmp_path / "stray.xlsx")


def test_a_workbook_gives_the_sheet_with_the_table(tmp_path):
    lab = [[], ["", "June"], ["", "id", "fat", "density"], ["", 12, "3,5", 1.028]]
    path = save_workbook(tmp_path / "lab.xlsx", About=[["Made", "today"], ["By", "us"]], Lab=lab)
    table = read_table(path, expected=lambda title: bool(milk_target(title)))
    assert (table.lines, table.rows) == ((4,), [("", "12", "3,5", "1.028")])
    assert (table.numbers(2)[0], table.numbers(3)[0]) == (3.5, 1.028)
    assert "sheet 'Lab'" in table.notes[0]
    assert read_table(path, Layout(sheet="about")).header == ("Made", "today")
    with refused("no sheet 'July': choose from 'About' and 'Lab'"):
        read_table(path, Layout(sheet="July"))


def test_a_cell_merged_over_rows_belongs_to_each(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:C3", "June intake")
        sheet.write("B4", "group")
        sheet.merge_range("B5:B6", "Hill")
        sheet.write_column("C4", ["fat", 3, 4, 5])
    table = read_table(tmp_path / "merged.xlsx")
    assert table.rows == [("", "Hill", "3"), ("", "Hill", "4"), ("", "", "5")]


def test_a_workbooks_numbers_do_not_settle_what_was_typed_as_text(tmp_path):
    path = save_workbook(tmp_path / "lab.xlsx", Lab=[["density"], [1.028], [1.03], ["1,031"]])
    with refused("line 4: '1,031' .* decimal="):
        read_table(path).numbers(0)
    assert read_table(path, Layout(decimal=",")).numbers(0).tolist() == [1.028, 1.03, 1.031]


@given(st.text('ab1.,;"\t\r\n #', max_size=60))
def test_any_text_is_a_rectangle_or_a_refusal(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text, newline="")
    with suppress(MilkspecError):
        table = read_table(path)
        assert len(table.columns) == len(table.header)
        assert all(len(table.numbers(i)) == len(table.lines) for i in range(len(table.header)))


@given(
    st.lists(st.text('aë持,;"\t\n|', max_size=8).map(str.strip), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_text_survives_saving(tmp_path_factory, notes, separator, quoting):
    rows = [("id", "note", "fat", "snf"), *(("s", note, "3", "8") for note in notes)]
    path = save(
        tmp_path_factory.getbasetemp() / "t.csv", rows, delimiter=separator, quoting=quoting
    )
    assert read_table(path).rows == rows[1:]


def test_an_id_with_a_slash_is_no_unit(read):
    assert read("id,name\nK/12,Asha\n13,Bo\n").columns[0] == ("K/12", "13")
