"""The first release made these three tables on first use, so its databases may lack them."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, MetaData, Table, Text

revision = "1"
down_revision = None

Key = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    metadata = MetaData()
    Table(
        "mixes",
        metadata,
        Column("number", Key, primary_key=True),
        Column("sample_id", Text, nullable=False, unique=True),
        Column("milk", Text, nullable=False),
        *(Column(f"{x}_ml", Integer, nullable=False) for x in ("milk", "skim", "cream", "water")),
    )
    Table(
        "lab_values",
        metadata,
        Column("number", Key, primary_key=True),
        Column("sample_id", Text, nullable=False, index=True),
        Column("record", Key),
        Column("target", Text, nullable=False),
        Column("value", Double, nullable=False),
        Column("replaced", Boolean, nullable=False),
        Column("origin", Text, nullable=False),
        Column("time", BigInteger, nullable=False),
    )
    Table(
        "holds",
        metadata,
        Column("number", Key, primary_key=True),
        Column("head", Text, nullable=False, index=True),
        Column("cleared", Boolean, nullable=False),
        Column("who", Text, nullable=False),
        Column("why", Text, nullable=False),
        Column("journal", Text, nullable=False),
        Column("sequence", Integer, nullable=False),
        Column("time", BigInteger, nullable=False),
    )
    metadata.create_all(op.get_bind())
