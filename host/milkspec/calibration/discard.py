"""Ending a rehearsal, so that nothing simulated mixes with real milk afterwards."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select, update

from milkspec.calibration.lab_values import simulated_lab_mark
from milkspec.fleet.home import Home
from milkspec.fleet.key_history import forget_keys
from milkspec.fleet.model_store import ModelStore
from milkspec.records import schema
from milkspec.records.selection import Selection
from milkspec.records.store import Store


def has_real_readings(store: Store) -> bool:
    """A real sensor's results are marked simulated while it runs a simulated model."""
    statuses = (head.status for head in store.heads() if head.verified and head.status)
    has_real_sensor = any(not s["simulated"] and s["last_sequence"] for s in statuses)
    return has_real_sensor or any(store.records(Selection(source="real"), limit=1))


def discard_rehearsal(home: Home, store: Store, heads: Sequence[str]) -> None:
    """Delete the plan, the lab values, the simulated models and all that these heads measured.

    Nothing is deleted from a home that has real readings.
    """
    if has_real_readings(store):
        return
    with store.writing() as connection:
        connection.execute(delete(schema.lab_values))
        connection.execute(delete(schema.mixes))
        _delete_records_of(connection, heads)
    for head in heads:
        forget_keys(home, head)
    simulated_lab_mark(home).unlink(missing_ok=True)
    models = ModelStore(home)
    for entry in models.entries():
        if entry.simulated:
            models.remove(entry.id, statuses=())


def _delete_records_of(connection: Connection, heads: Sequence[str]) -> None:
    """Otherwise a real supplier 104 would inherit the simulated one's litres and alert."""
    results, suppliers = schema.results.c, schema.suppliers.c
    theirs = select(results.id).where(results.head.in_(heads))
    connection.execute(delete(schema.messages).where(schema.messages.c.id.in_(theirs)))
    connection.execute(delete(schema.corrections).where(schema.corrections.c.result.in_(theirs)))
    connection.execute(delete(schema.heads).where(schema.heads.c.name.in_(heads)))
    for table in reversed(schema.metadata.sorted_tables):
        if "head" in table.c:
            connection.execute(delete(table).where(table.c.head.in_(heads)))
    has_delivered = select(results.id).where(results.supplier == suppliers.id).exists()
    connection.execute(delete(schema.suppliers).where(~suppliers.listed, ~has_delivered))
    is_orphan = suppliers.merged_into.not_in(select(suppliers.key).correlate(None))
    connection.execute(update(schema.suppliers).where(is_orphan).values(merged_into=None))
