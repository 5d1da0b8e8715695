"""Which results or deliveries a list, a summary or an export is about."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, FunctionElement, Table, Text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from milkspec.records.record import Source
from milkspec.records.schema import deliveries, results
from milkspec.records.suppliers import id_of
from milkspec_head.messages import SAMPLE
from milkspec_head.verdict import PASS

# Each delivery with its last test. A query that reads no test column skips an outer join.
DELIVERIES = deliveries.outerjoin(results, results.c.id == deliveries.c.test)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Whatever is left out selects everything. `since` is included, and `until` is not."""

    head: str | None = None
    kind: str | None = None
    supplier: str | None = None
    """However it is spelt, and with the IDs that are merged into it."""
    milk: str | None = None
    sample_id: str | None = None
    sequence: int | None = None
    verdict: str | None = None
    source: Source | None = None
    model: str | None = None
    departed: bool = False
    since: datetime | None = None
    until: datetime | None = None

    def conditions(self, indexed: bool = True) -> list[ColumnElement[bool]]:
        """On results. Pass `indexed=False` beside a condition that has a better index."""
        return self._conditions(results, indexed)

    def delivery_conditions(self, indexed: bool = True) -> list[ColumnElement[bool]]:
        """On `DELIVERIES`. What a delivery lacks, such as a verdict, is its standing test's."""
        return self._conditions(deliveries, indexed)

    def _conditions(self, table: Table, indexed: bool) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if self.sequence is not None:
            conditions.append(results.c.sequence == min(max(self.sequence, 0), 2**31 - 1))
        if self.departed:
            conditions.append(results.c.departure.is_not(None))
            indexed = indexed and bool(self.supplier or self.sample_id)
        for name, value in self._narrowest_first():
            column = table.c.get(name, results.c[name])
            # Deliveries are reached through their own indexes, and then each finds its test.
            use_index = indexed and column.table is table
            wanted = id_of(value) if name == "supplier" else _searchable(value)
            conditions.append((column if use_index else Unindexed(column)) == wanted)
            indexed = indexed and not use_index
        if self.since:
            conditions.append(table.c.time >= self.since)
        if self.until:
            conditions.append(table.c.time < self.until)
        return conditions

    def _narrowest_first(self) -> list[tuple[str, str]]:
        names = ("sample_id", "supplier", "kind", "head", "verdict", "source", "model", "milk")
        given = [(name, value) for name in names if (value := getattr(self, name)) is not None]
        return sorted(given, key=lambda pair: pair in (("kind", SAMPLE), ("verdict", PASS)))


def equals(name: str, text: str, indexed: bool) -> ColumnElement[bool]:
    column = results.c[name]
    return (column if indexed else Unindexed(column)) == _searchable(text)


def _searchable(text: str) -> str:
    # No stored text has a control character, and PostgreSQL refuses to look for this one.
    return text.replace("\0", "\n")


class Unindexed(FunctionElement[str]):
    """A text column whose index SQLite must not use, as it takes any that fits, however wide.

    PostgreSQL is shown the bare column, since its statistics choose better than we can.
    """

    type = Text()
    inherit_cache = True


@compiles(Unindexed)
def _write_unindexed(element: Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    return f"+{column}" if compiler.dialect.name == "sqlite" else column
