"""Alembic runs this. `upgrade.bring_up_to_date` passes the transaction to work in."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
