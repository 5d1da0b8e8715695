"""Whether results are being stored. Each collector writes a heartbeat to the database."""

import os
import socket
from datetime import datetime, timedelta

from sqlalchemy import select, update

from milkspec.records.database import Database, upsert
from milkspec.records.record import now
from milkspec.records.schema import collectors

HEARTBEAT_S = 10
_SILENCE = timedelta(seconds=2.5 * HEARTBEAT_S)


def note_collecting(database: Database, problem: str | None) -> None:
    row = {"computer": socket.gethostname(), "process": os.getpid(), "problem": problem}
    with database.writing() as connection:
        upsert(connection, collectors, [row | {"alive": now()}])


def note_stopped(database: Database) -> None:
    ours = update(collectors).filter_by(computer=socket.gethostname(), process=os.getpid())
    with database.writing() as connection:
        connection.execute(ours.values(process=None))


def last_heartbeat(database: Database) -> datetime | None:
    """Of a collector on this computer."""
    with database.reading() as connection:
        query = select(collectors.c.alive).filter_by(computer=socket.gethostname())
        alive: datetime | None = connection.scalar(query)
    return alive


def collecting_problem(database: Database) -> str | None:
    """In words, why the records may lack recent results; None while all are being stored."""
    with database.reading() as connection:
        known = connection.execute(select(collectors).order_by(collectors.c.alive.desc())).all()
    for collector in known:
        if abs(now() - collector.alive) < _SILENCE and _runs(collector.computer, collector.process):
            problem: str | None = collector.problem
            return problem
    since = f" since {known[0].alive.astimezone():%Y-%m-%d %H:%M}" if known else ""
    if known and _runs(known[0].computer, known[0].process):
        return (
            f"The collector has stored nothing{since}, so later results are missing here and "
            "wait on the heads. See its log, and check that the disk is not full."
        )
    return (
        f"No collector has been running{since}, so results made meanwhile are missing here and "
        "wait on the heads. Start `milkspec serve` or `milkspec collect` to fetch them."
    )


def _runs(computer: str, process: int | None) -> bool:
    """Of a process on another computer, only its heartbeat can tell."""
    if process is None or computer != socket.gethostname() or os.name != "posix":
        return process is not None
    try:
        os.kill(process, 0)  # sends nothing
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
