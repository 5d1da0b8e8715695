"""Every table. A change here needs its step in migrations/versions, which a test checks."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    true,
    type_coerce,
)

from milkspec_head.targets import MILK_TARGET_NAMES

VERSION = 2

# SQLite numbers a key by itself only if it is declared as a plain integer.
Key = BigInteger().with_variant(Integer, "sqlite")
Document = JSON(none_as_null=True)


class Moment(TypeDecorator[datetime]):
    """An aware time, kept as Unix seconds, which mean the same in every database and zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else int(value.timestamp())

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


def in_seconds(moment: ColumnElement[datetime]) -> ColumnElement[int]:
    return type_coerce(moment, BigInteger)


metadata = MetaData()

versions = Table(
    "versions",
    metadata,
    Column("part", Text, primary_key=True),
    Column("version", Integer, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

# What lists and summaries read. `record.Record` says what the columns mean.
results = Table(
    "results",
    metadata,
    Column("id", Key, primary_key=True, autoincrement=False),
    Column("head", Text, nullable=False),
    Column("journal", Text, nullable=False),
    Column("sequence", Integer, nullable=False),
    Column("verified", Boolean, nullable=False),
    Column("source", Text, nullable=False),
    Column("time", Moment, nullable=False),
    Column("time_is_arrival", Boolean, nullable=False),
    Column("kind", Text, nullable=False),
    Column("supplier", Text),
    Column("litres", Double),
    Column("sample_id", Text),
    Column("retest_of", Integer),
    Column("superseded", Boolean, nullable=False),
    Column("sound", Boolean, nullable=False),
    Column("verdict", Text),
    *(Column(name + end, Double) for end in ("", "_low", "_high") for name in MILK_TARGET_NAMES),
    Column("other_readings", Document),
    Column("expected", Document),
    Column("reason", Text, nullable=False),
    Column("flags", Text, nullable=False),
    Column("departure", Text),
    Column("model", Text),
    Column("adjustment", Text),
    Column("fingerprint", BigInteger, nullable=False),
    Column("delivery", Key),
    Column("milk", Text),
    Column("can", Text),  # the ID that the head gave the delivery
    Column("entered_supplier", Text),
    Column("entered_litres", Double),
    Column("entered_milk", Text),
    Column("boot", Text),
    Column("uptime_s", BigInteger),
    Column("head_time", Moment),
    Column("time_is_estimate", Boolean, nullable=False, server_default=false()),
    Column("range_only", Text, nullable=False, server_default=""),
    Column("undecided", Boolean, nullable=False, server_default=false()),
    Index("results_by_number", "head", "sequence"),
    Index("results_by_delivery", "delivery"),
    Index("results_by_time", "time"),
    *(
        Index(f"results_by_{name}", name, "time")
        for name in ("head", "supplier", "sample_id", "kind", "verdict", "source")
    ),
)
for _name, _present, _columns in (
    ("results_retests", results.c.retest_of, ("head", "journal", "retest_of")),
    ("results_cans", results.c.can, ("head", "can")),
    ("results_departures", results.c.departure, ("time",)),
):
    Index(
        _name,
        *(results.c[column] for column in _columns),
        sqlite_where=_present.is_not(None),
        postgresql_where=_present.is_not(None),
    )

# Each result as it came, signature and all, compressed with zlib.
messages = Table(
    "messages",
    metadata,
    Column("id", Key, ForeignKey(results.c.id), primary_key=True, autoincrement=False),
    Column("arrived", Moment, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

# `deliveries.Delivery` says what the columns mean. Each has the ID of its first test to arrive.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Key, primary_key=True, autoincrement=False),
    Column("head", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("time", Moment, nullable=False),
    Column("supplier", Text),
    Column("litres", Double),
    Column("milk", Text),
    Column("void", Boolean, nullable=False),
    Column("corrected", Boolean, nullable=False),
    Column("test", Key, nullable=False),
    Column("changed", Moment, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Index("deliveries_by_time", "time"),
    Index("deliveries_by_head", "head", "time"),
    Index("deliveries_by_supplier", "supplier", "time"),
    Index("deliveries_by_revision", "revision"),
)

# Each names a test, so it holds for whichever delivery that turns out to belong to.
corrections = Table(
    "corrections",
    metadata,
    Column("number", Key, primary_key=True),
    Column("result", Key, ForeignKey(results.c.id), nullable=False, index=True),
    Column("supplier", Text),
    Column("litres", Double),
    Column("milk", Text),
    Column("void", Boolean),
    Column("change", Text, nullable=False),
    Column("who", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("time", Moment, nullable=False),
)

suppliers = Table(
    "suppliers",
    metadata,
    Column("key", Text, primary_key=True),  # the same for every spelling of the ID
    Column("id", Text, nullable=False),
    Column("name", Text),
    Column("milk", Text),
    Column("listed", Boolean, nullable=False),  # by a person, and not only by a delivery
    Column("merged_into", Text),  # a key
    Column("merged_time", Moment),
    Column("merged_who", Text),
    Column("merged_why", Text),
)

# Which of an enrolled head's results are still to come. `gaps.JournalLedger` explains the columns.
journals = Table(
    "journals",
    metadata,
    Column("head", Text, primary_key=True),
    Column("journal", Text, primary_key=True),
    Column("highest", Integer, nullable=False),
    Column("kept_from", BigInteger, nullable=False),
    Column("missing", Document, nullable=False),
    Column("given_up", Document, nullable=False),
)

# The same for each boot: see `gaps.Boot`.
boots = Table(
    "boots",
    metadata,
    Column("boot", Text, primary_key=True),
    Column("head", Text, primary_key=True),
    Column("journal", Text, nullable=False),
    Column("first", Integer, nullable=False),
    Column("highest", Integer, nullable=False),
    Column("missing", Document, nullable=False),
    Column("given_up", Document, nullable=False),
    Column("has_gaps", Boolean, nullable=False, index=True),
    Column("started", Moment),
    Column("uptime_s", BigInteger),
)

collectors = Table(
    "collectors",
    metadata,
    Column("computer", Text, primary_key=True),
    Column("process", Integer),  # null once it has been stopped
    Column("alive", Moment, nullable=False),
    Column("problem", Text),
)

# `heads.HeadState` says what the columns mean.
heads = Table(
    "heads",
    metadata,
    Column("name", Text, primary_key=True),
    Column("verified", Boolean, nullable=False, default=False),
    Column("online", Boolean),
    Column("status", Document),
    Column("heard", Moment, nullable=False),
    Column("is_live", Boolean, nullable=False, server_default=false()),
    Column("twins_seen", Moment),
)

set_aside = Table(
    "set_aside",
    metadata,
    Column("number", Key, primary_key=True, autoincrement=False),
    Column("arrived", Moment, nullable=False),
    Column("topic", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

adjustments = Table(
    "adjustments",
    metadata,
    Column("number", Key, primary_key=True),
    Column("id", Text, nullable=False, index=True),
    Column("head", Text, nullable=False),
    Column("adjustment", Document, nullable=False),
    Column("who", Text, nullable=False),
    Column("time", Moment, nullable=False),
    Column("why", Text, nullable=False),
    Column("confirmed", Boolean, nullable=False, server_default=true()),  # by the head's status
)

mixes = Table(
    "mixes",
    metadata,
    Column("number", Key, primary_key=True),
    Column("sample_id", Text, nullable=False, unique=True),
    Column("milk", Text, nullable=False),
    *(Column(f"{part}_ml", Integer, nullable=False) for part in ("milk", "skim", "cream", "water")),
)

lab_values = Table(
    "lab_values",
    metadata,
    Column("number", Key, primary_key=True),
    Column("sample_id", Text, nullable=False, index=True),
    Column("record", Key),  # for a bottle that bears its result's number, and no ID
    Column("target", Text, nullable=False),
    Column("value", Double, nullable=False),
    Column("replaced", Boolean, nullable=False, default=False),
    Column("origin", Text, nullable=False),
    Column("time", Moment, nullable=False),
)

holds = Table(
    "holds",
    metadata,
    Column("number", Key, primary_key=True),
    Column("head", Text, nullable=False, index=True),
    Column("cleared", Boolean, nullable=False),
    Column("who", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("journal", Text, nullable=False),
    Column("sequence", Integer, nullable=False),
    Column("time", Moment, nullable=False),
    Column("confirmed", Boolean, nullable=False, server_default=true()),  # by the head's status
)

# The supplier screen's. All three can be worked out again from the deliveries and the lab's values.
screen_checkpoints = Table(
    "screen_checkpoints",
    metadata,
    Column("head", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("until", Moment, nullable=False),
    Column("is_current", Boolean, nullable=False),
    Column("state", LargeBinary),
)

screen_points = Table(
    "screen_points",
    metadata,
    Column("delivery", Key, primary_key=True, autoincrement=False),
    Column("head", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("supplier", Text, nullable=False),
    Column("milk", Text),
    Column("time", Moment, nullable=False),
    Column("evidence", Double, nullable=False),
    Column("alert", Text),
    Index("screen_points_by_head", "head", "time"),
    Index("screen_points_by_supplier", "supplier", "time"),
)

# `standings.Standing` says what the columns mean.
standings = Table(
    "standings",
    metadata,
    Column("number", Key, primary_key=True),
    Column("head", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("supplier", Text, nullable=False),
    Column("milk", Text),
    Column("time", Moment, nullable=False),
    Column("evidence", Double, nullable=False),
    Column("alert", Text),
    Column("since", Moment),
    Column("deliveries", Integer, nullable=False),
    Column("change_pct", Double),
    Column("is_lifelong", Boolean, nullable=False),
    Column("outcome", Text),
    Column("finding", Text),
)
