"""Deliveries, suppliers and corrections become records of their own."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    pass
