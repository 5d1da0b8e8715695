"""Deliveries, suppliers and corrections become records of their own."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

from milkspec_head.suppliers import supplier_key

revision = "2"
down_revision = "1"

Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _widen_results()
    _join_retests()
    _register_suppliers()
    _make_deliveries()
    _make_corrections()
    _follow_boots_and_collectors()
    _mark_logs_confirmed()
    _make_supplier_screen()


def _widen_results() -> None:
    op.drop_index("results_once")
    texts = ("milk", "can", "entered_supplier", "entered_milk", "boot")
    columns: tuple[sa.Column[Any], ...] = (
        sa.Column("delivery", Key),
        *(sa.Column(name, sa.Text) for name in texts),
        sa.Column("entered_litres", sa.Double),
        sa.Column("uptime_s", sa.BigInteger),
        sa.Column("head_time", sa.BigInteger),
        sa.Column("time_is_estimate", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("range_only", sa.Text, nullable=False, server_default=""),
        sa.Column("undecided", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    for column in columns:
        op.add_column("results", column)
    op.execute(
        """UPDATE results SET
            delivery = CASE WHEN kind = 'sample' THEN id END,
            entered_supplier = supplier,
            entered_litres = litres,
            head_time = CASE WHEN NOT time_is_arrival THEN time END,
            time_is_estimate = time_is_arrival"""
    )
    op.create_index("results_by_number", "results", ["head", "sequence"])
    op.create_index("results_by_delivery", "results", ["delivery"])
    named = sa.text("can IS NOT NULL")
    op.create_index(
        "results_cans", "results", ["head", "can"], sqlite_where=named, postgresql_where=named
    )


def _join_retests() -> None:
    """Tests that counted as one delivery still do, so that no litres change."""
    links = sa.text(
        """SELECT retest.id, test.id FROM results AS retest JOIN results AS test
            ON test.head = retest.head AND test.sequence = retest.retest_of
            AND test.journal = retest.journal
        WHERE retest.retest_of < retest.sequence AND test.superseded
            AND test.source = retest.source AND retest.kind = 'sample'
            AND coalesce(test.supplier = retest.supplier, TRUE)
        ORDER BY retest.sequence"""
    )
    first_of: dict[int, int] = {}
    for retest, test in op.get_bind().execute(links).all():
        first_of[retest] = first_of.get(test, test)
    _run("UPDATE results SET delivery = :new WHERE id = :old", first_of)


def _register_suppliers() -> None:
    """Each supplier is shown by the spelling that was used most."""
    suppliers = op.create_table(
        "suppliers",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("milk", sa.Text),
        sa.Column("listed", sa.Boolean, nullable=False),
        sa.Column("merged_into", sa.Text),
        sa.Column("merged_time", sa.BigInteger),
        sa.Column("merged_who", sa.Text),
        sa.Column("merged_why", sa.Text),
    )
    spellings = sa.text(
        """SELECT supplier, max(CASE WHEN verified THEN 1 ELSE 0 END) AS signed
        FROM results WHERE supplier IS NOT NULL
        GROUP BY supplier ORDER BY signed DESC, count(*) DESC, min(id)"""
    )
    ids: dict[str, str] = {}
    respelt = {}
    for typed, signed in op.get_bind().execute(spellings).all():
        key = supplier_key(typed)
        if key and signed:
            ids.setdefault(key, typed.strip())
        if (shown := ids.get(key, typed.strip() or None)) != typed:
            respelt[typed] = shown
    op.bulk_insert(suppliers, [{"key": key, "id": ids[key], "listed": False} for key in ids])
    _run("UPDATE results SET supplier = :new WHERE supplier = :old", respelt)


def _make_deliveries() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", Key, primary_key=True, autoincrement=False),
        sa.Column("head", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("supplier", sa.Text),
        sa.Column("litres", sa.Double),
        sa.Column("milk", sa.Text),
        sa.Column("void", sa.Boolean, nullable=False),
        sa.Column("corrected", sa.Boolean, nullable=False),
        sa.Column("test", Key, nullable=False),
        sa.Column("changed", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.execute(
        """INSERT INTO deliveries
            (id, head, source, time, supplier, litres, void, corrected, test, changed, revision)
        SELECT delivery, head, source, began, supplier, litres, superseded, FALSE, id, ended, 1
        FROM (
            SELECT id, delivery, head, source, supplier, litres, superseded,
                min(time) OVER can AS began, max(time) OVER can AS ended,
                row_number() OVER (PARTITION BY delivery ORDER BY sequence DESC) AS from_last
            FROM results WHERE delivery IS NOT NULL WINDOW can AS (PARTITION BY delivery)
        ) AS tests WHERE from_last = 1"""
    )
    op.execute(
        """UPDATE results SET supplier = deliveries.supplier, litres = deliveries.litres
        FROM deliveries WHERE deliveries.id = results.delivery AND results.superseded"""
    )
    op.execute("INSERT INTO counters (name, value) VALUES ('revision', 1)")
    op.create_index("deliveries_by_time", "deliveries", ["time"])
    op.create_index("deliveries_by_revision", "deliveries", ["revision"])
    for name in ("head", "supplier"):
        op.create_index(f"deliveries_by_{name}", "deliveries", [name, "time"])


def _make_corrections() -> None:
    op.create_table(
        "corrections",
        sa.Column("number", Key, primary_key=True),
        sa.Column("result", Key, sa.ForeignKey("results.id"), nullable=False, index=True),
        sa.Column("supplier", sa.Text),
        sa.Column("litres", sa.Double),
        sa.Column("milk", sa.Text),
        sa.Column("void", sa.Boolean),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("change", "who", "why")),
        sa.Column("time", sa.BigInteger, nullable=False),
    )


def _follow_boots_and_collectors() -> None:
    op.create_table(
        "boots",
        sa.Column("boot", sa.Text, primary_key=True),
        sa.Column("head", sa.Text, primary_key=True),
        sa.Column("journal", sa.Text, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("first", "highest")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("missing", "given_up")),
        sa.Column("has_gaps", sa.Boolean, nullable=False, index=True),
        sa.Column("started", sa.BigInteger),
        sa.Column("uptime_s", sa.BigInteger),
    )
    op.create_table(
        "collectors",
        sa.Column("computer", sa.Text, primary_key=True),
        sa.Column("process", sa.Integer),
        sa.Column("alive", sa.BigInteger, nullable=False),
        sa.Column("problem", sa.Text),
    )
    is_live = sa.Column("is_live", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("heads", is_live)
    op.add_column("heads", sa.Column("twins_seen", sa.BigInteger))


def _run(statement: str, changes: Mapping[Any, Any]) -> None:
    if changes:
        rows = [{"old": old, "new": new} for old, new in changes.items()]
        op.get_bind().execute(sa.text(statement), rows)


def _mark_logs_confirmed() -> None:
    for log in ("holds", "adjustments"):
        op.add_column(
            log, sa.Column("confirmed", sa.Boolean, nullable=False, server_default=sa.true())
        )


def _make_supplier_screen() -> None:
    def about_a_supplier() -> list[sa.Column[Any]]:
        return [
            *(sa.Column(name, sa.Text, nullable=False) for name in ("head", "source", "supplier")),
            sa.Column("milk", sa.Text),
            sa.Column("time", sa.BigInteger, nullable=False),
            sa.Column("evidence", sa.Double, nullable=False),
            sa.Column("alert", sa.Text),
        ]

    op.create_table(
        "screen_checkpoints",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("head", "source")),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.Column("is_current", sa.Boolean, nullable=False),
        sa.Column("state", sa.LargeBinary),
    )
    delivery = sa.Column("delivery", Key, primary_key=True, autoincrement=False)
    op.create_table("screen_points", delivery, *about_a_supplier())
    for name in ("head", "supplier"):
        op.create_index(f"screen_points_by_{name}", "screen_points", [name, "time"])
    op.create_table(
        "standings",
        sa.Column("number", Key, primary_key=True),
        *about_a_supplier(),
        sa.Column("since", sa.BigInteger),
        sa.Column("deliveries", sa.Integer, nullable=False),
        sa.Column("change_pct", sa.Double),
        sa.Column("is_lifelong", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("outcome", "finding")),
    )
