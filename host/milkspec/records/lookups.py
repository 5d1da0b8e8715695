"""What the records say before a can is measured: whose it is, and whether an entry looks wrong.

This is plain SQL, so that `milkspec measure` need not wait for SQLAlchemy to load for each can.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import Any, Protocol

from milkspec.fleet.home import RECORDS_FILE, Home
from milkspec_head.deliveries import MAX_USUAL_LITRES
from milkspec_head.errors import MilkspecError
from milkspec_head.suppliers import supplier_key

_RECENT_DELIVERIES = 20
_MIN_DELIVERIES = 3  # to know a supplier's usual litres
# A second can may be far smaller than the first, but a typing error multiplies by about ten.
_MAX_TIMES_USUAL, _MIN_TIMES_USUAL = 3, 1 / 8
_SPARE_LITRES = 10
_ORDINARY_LITRES = 200  # never questioned, if the supplier has no history
_ABSURD_TIMES_USUAL = 8

# An ID whose only deliveries are void, or were corrected to another's, was typed by mistake.
IS_KNOWN = """(suppliers.listed OR EXISTS (
    SELECT 1 FROM deliveries WHERE deliveries.supplier = suppliers.id AND NOT deliveries.void
))"""
_FIND_SUPPLIER = f"""
    SELECT suppliers.id, suppliers.name, suppliers.milk
    FROM suppliers AS typed JOIN suppliers ON suppliers.key = coalesce(typed.merged_into, typed.key)
    WHERE typed.key = :key AND {IS_KNOWN}"""


class Records(Protocol):
    """A `Database` is one."""

    def rows(self, query: str, **values: object) -> Sequence[Sequence[Any]]: ...


@dataclass(frozen=True)
class _SQLiteFile:
    connection: sqlite3.Connection

    def rows(self, query: str, **values: object) -> Sequence[Sequence[Any]]:
        return self.connection.execute(query, values).fetchall()


class NoRecords:
    """In place of records that cannot be read, since milk is taken in all the same."""

    def rows(self, query: str, **values: object) -> Sequence[Sequence[Any]]:
        return []


@contextmanager
def home_records(home: Home) -> Iterator[Records]:
    """The home's SQLite file as it stands. It is neither made nor upgraded."""
    file = home.path.absolute() / RECORDS_FILE
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True)) as connection:
            yield _SQLiteFile(connection)
    except sqlite3.Error as error:
        raise MilkspecError(f"Cannot read {file} ({error}).") from error


@dataclass(frozen=True)
class Supplier:
    id: str
    """As it is shown everywhere, however it was typed."""
    name: str | None = None
    milk: str | None = None
    """The kind that they usually bring."""

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id


@lru_cache(4096)
def key_of(typed: str) -> str:
    # No stored text has a control character, and PostgreSQL refuses to look for this one.
    return supplier_key(typed.replace("\0", "\1"))


def find_supplier(records: Records, typed: str) -> Supplier | None:
    """None for an ID that nobody has listed, and that has no delivery but void ones."""
    rows = records.rows(_FIND_SUPPLIER, key=key_of(typed))
    return Supplier(*rows[0]) if rows else None


def question(records: Records, typed: str | None, litres: float | None) -> str | None:
    """A question for the operator before measuring, or None if the delivery looks ordinary."""
    supplier = find_supplier(records, typed) if typed else None
    doubts = []
    if typed and not supplier and records.rows("SELECT 1 FROM suppliers LIMIT 1"):
        doubts.append(f"No supplier has the ID {typed.strip()}.")
    if litres and (doubt := _doubt_of_litres(records, supplier, litres)):
        doubts.append(doubt)
    return " ".join(doubts) or None


def are_absurd_litres(records: Records, supplier: Supplier | None, litres: float) -> bool:
    """Whether they are so far out that they are refused where nobody can be asked."""
    own = _recent_litres(records, supplier) if supplier else []
    ordinary = _ORDINARY_LITRES if len(own) >= _MIN_DELIVERIES else MAX_USUAL_LITRES
    usual = median(own or _recent_litres(records) or [0])
    return litres > max(ordinary, _ABSURD_TIMES_USUAL * usual)


def reason_not_to_retest(records: Records, head: str, sequence: int) -> str | None:
    """A head knows nothing of corrections, so it goes on offering a can whose delivery is void."""
    if sequence.bit_length() > 31:  # no result has such a number, and SQLite could not look for it
        return None
    rows = records.rows(
        "SELECT deliveries.void FROM results JOIN deliveries ON deliveries.id = results.delivery "
        "WHERE results.head = :head AND results.sequence = :sequence AND results.verified "
        "ORDER BY results.id DESC LIMIT 1",
        head=head,
        sequence=sequence,
    )
    if not (rows and rows[0][0]):
        return None
    return (
        f"The delivery of result {sequence} is void, so a retest would count in no total. "
        "Measure the milk as another can."
    )


def _doubt_of_litres(records: Records, supplier: Supplier | None, litres: float) -> str | None:
    own = _recent_litres(records, supplier) if supplier else []
    if len(own) >= _MIN_DELIVERIES:
        usual = median(own)
        most = max(_MAX_TIMES_USUAL * usual, usual + _SPARE_LITRES)
        if _MIN_TIMES_USUAL * usual <= litres <= most:
            return None
        return f"{supplier} usually brings about {usual:,.4g} L, not {litres:,g} L."
    others = own or _recent_litres(records) or [0]
    if litres <= max(_ORDINARY_LITRES, _MAX_TIMES_USUAL * median(others)):
        return None
    return f"{litres:,g} L is a lot for one delivery."


def _recent_litres(records: Records, supplier: Supplier | None = None) -> list[float]:
    whose = "supplier = :id AND" if supplier else ""
    rows = records.rows(
        f"SELECT litres FROM deliveries WHERE {whose} NOT void AND source != 'unverified' "
        f"ORDER BY time DESC LIMIT {_RECENT_DELIVERIES}",
        id=supplier and supplier.id,
    )
    return [litres for (litres,) in rows if litres]
