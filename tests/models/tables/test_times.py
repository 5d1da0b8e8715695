from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_models.model import Inputs
from milkspec_models.tables.files import read_table
from milkspec_models.tables.reading import read_log
from milkspec_models.tables.table import TextTable
from milkspec_models.tables.times import read_times
from tests.models.tables.sheets import SPECTRA, bands, refused, save

MORNING = datetime(2025, 3, 14, 6, 5, tzinfo=UTC)


def parse_times(cells, zone):
    return read_times(TextTable("log", ("time",), (tuple(cells),), range(len(cells))), 0, zone)


@pytest.mark.parametrize(
    "cell",
    [
        "2025-03-14 06:05:00",
        "2025-03-14T06:05Z",
        "2025-03-14T11:35:00.000+05:30",
        "2025-03-14 06:05 UTC",
        "2025/3/14 6:05",
        "14/03/2025 06:05",
        "3/14/25 6:05:00 AM",
        "14.03.2025, 06:05",
        "14-Mar-25 6:05 a.m.",
        "March 14th, 2025 at 6:05 AM",
        "Fri, 14 Mar 2025 07:05:00 +0100",
        "Fri Mar 14 06:05:00 2025",
        "06:05 14/03/2025",
        "1741932300",
        "1741932300000",
        "45730,25347222222",
    ],
)
def test_a_moment_is_the_same_in_any_spelling(cell):
    assert parse_times([cell, ""], UTC) == [MORNING, None]


@given(
    st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%m-%d-%Y %X", "%d %B %Y %X"]),
)
def test_one_date_settles_the_order_for_the_whole_column(moments, form):
    moments = [*(moment.replace(microsecond=0, tzinfo=UTC) for moment in moments), MORNING]
    assert parse_times([f"{moment:{form}}" for moment in moments], UTC) == moments


def test_a_time_keeps_its_own_offset_or_takes_the_zone():
    zone = timezone(timedelta(hours=3))
    own, bare = parse_times(["2025-03-14 06:05+05:30", "01.02.2025 06:05"], zone)
    assert (own.hour, own.utcoffset()) == (6, timedelta(hours=5.5))
    assert bare == datetime(2025, 2, 1, 6, 5, tzinfo=zone)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2025", "01/02/2025"], "line 3: '01/02/2025' .* the day or the month first"),
        (["13/01/2025", "01/14/2025"], "line 3: .* in another order"),
        (["2025-03-14", "2025-02-30"], "line 3: .* is not a date"),
        (["2025-03-14 25:00"], "is not a date"),
        (["06:05"], "is not a date"),
        (["1.74E+09"], "is not a date"),
        (["17"], "is not a date"),
    ],
)
def test_a_doubtful_date_is_refused(tmp_path, cells, message):
    with refused(message):
        read_times(read_table(save(tmp_path / "log.csv", {"id": cells, "time": cells})), 1)


def test_a_workbook_may_keep_the_date_and_the_time_apart(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "Time", "Both"])
        naive = MORNING.replace(tzinfo=None)
        cells = {"dd/mm/yy": naive.date(), "hh:mm": naive.time(), "d/m/yy h:mm": naive}
        for column, (form, cell) in enumerate(cells.items()):
            sheet.write_datetime(1, column, cell, book.add_format({"num_format": form}))
    table = read_table(tmp_path / "log.xlsx")
    assert read_times(table, 1, UTC) == read_times(table, 2, UTC) == [MORNING]


def test_a_log_keeps_every_row_apart(tmp_path):
    about = {"sample_id": ["a", "b"] * 6, "Supplier": ["007"] * 12, "Time": [MORNING] * 12}
    inputs = Inputs("reflectance", WAVELENGTHS_NM)
    path = save(tmp_path / "log.csv", about | bands())
    dataset, suppliers, times = read_log(path, inputs)
    np.testing.assert_array_equal(dataset.rows, SPECTRA)
    assert dataset.sample_ids == ("a", "b") * 6
    assert (suppliers, times) == (("007",) * 12, [MORNING] * 12)
    with refused("no column 'supplier'"):
        read_log(save(path, bands()), inputs)
