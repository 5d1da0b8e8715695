"""Emulated heads, enrolled, running and given a model."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from numpy.typing import ArrayLike

from milkspec.connection import Connection
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.emulated_head.on_micropython import MicroPythonHead
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.remote import RemoteHead, reach
from milkspec.fleet.results import Result
from milkspec_models.model import Board, Model


@dataclass(frozen=True)
class DemoHead:
    remote: RemoteHead
    holder: Holder

    def measure(self, tube: ArrayLike | None, **details: Any) -> Result:
        if tube is not None:
            self.holder.tubes.append(tube)
        result = self.remote.measure(**details)
        if "reference_old" in result["flags"]:
            self.remote.read_white()
        return result


@contextmanager
def demo_head(
    home: Home,
    connection: Connection,
    name: str,
    board: Board,
    models: Sequence[Model] = (),
    plays_a_table: bool = False,
) -> Iterator[DemoHead]:
    """The last of `models` is live. A table is played against a steady white standard."""
    wifi = {} if board == "pi" else {"wifi": {"name": "emulated", "password": ""}}
    enrol_head(home, name, board, broker=asdict(connection.broker), **wifi)
    holder = Holder() if plays_a_table else DairyHolder(home, name)
    running: AbstractContextManager[object] = (
        cpython_head(home, name, holder) if board == "pi" else MicroPythonHead(home, name, holder)
    )
    with running, reach(home, connection, name, answer_s=30) as remote:
        remote.read_white()
        for model in models:
            push_model(home, remote, model)
        yield DemoHead(remote, holder)
