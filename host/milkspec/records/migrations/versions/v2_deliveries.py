"""Deliveries, suppliers and corrections become records of their own."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _mark_logs_confirmed()


def _mark_logs_confirmed() -> None:
    for log in ("holds", "adjustments"):
        op.add_column(
            log, sa.Column("confirmed", sa.Boolean, nullable=False, server_default=sa.true())
        )
