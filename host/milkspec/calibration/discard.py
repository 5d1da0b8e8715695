"""Ending a rehearsal, so that nothing simulated can label real milk afterwards."""

from sqlalchemy import delete

from milkspec.calibration.lab_values import simulated_lab_mark
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import ModelStore
from milkspec.records import schema
from milkspec.records.selection import Selection
from milkspec.records.store import Store


def has_real_readings(store: Store) -> bool:
    """A real sensor's results are marked simulated while it runs a simulated model."""
    statuses = (head.status for head in store.heads() if head.verified and head.status)
    has_real_sensor = any(not s["simulated"] and s["last_sequence"] for s in statuses)
    return has_real_sensor or any(store.records(Selection(source="real"), limit=1))


def discard_rehearsal(home: Home, store: Store) -> None:
    """Delete the simulated plan, lab values and models, unless the home has real readings.

    Results are always kept, marked as simulated.
    """
    if has_real_readings(store):
        return
    with store.writing() as connection:
        connection.execute(delete(schema.lab_values))
        connection.execute(delete(schema.mixes))
    simulated_lab_mark(home).unlink(missing_ok=True)
    models = ModelStore(home)
    for entry in models.entries():
        if entry.simulated:
            models.remove(entry.id, statuses=())
