"""The demo from start to end: train, push, show what arrives, and then serve the console."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import islice

from milkspec.connection import Broker, Connection
from milkspec.demo.comparison import ResultPrinter
from milkspec.demo.heads import DemoHead, demo_head
from milkspec.demo.milks import Milks, simulated_milks
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.suppliers import WATERED, WATERED_PCT
from milkspec.fleet.arrivals import arriving_results
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import ModelStore
from milkspec.output.terminal import progress, say
from milkspec.records.collector import Collector
from milkspec.records.store import Store
from milkspec_head.messages import MAX_ID_CHARACTERS, topic_of
from milkspec_models.model import Board, Model
from milkspec_models.training import train

_FIRST_RESULTS = 3


@dataclass(frozen=True)
class Demo:
    home: Home
    broker: Broker
    board: Board
    table: Milks | None
    """Without one, the milk is simulated."""
    pause_s: float
    present: Callable[[Model], None]

    def run(self, samples: int) -> None:
        """End once that many results have arrived and are stored."""
        milks = self.table or simulated_milks()
        with (
            Connection(self.broker) as connection,
            Store(self.home) as store,
            Collector(self.home, store, connection),
            demo_head(
                self.home,
                connection,
                self._name,
                self.board,
                [self._train(milks)],
                bool(self.table),
            ) as head,
        ):
            self._compare(connection, head, milks, samples)

    def serve(self, port: int | None) -> None:
        """End only when interrupted."""
        from milkspec.console.server import Address
        from milkspec.console.service import serving
        from milkspec.console.state import ConsoleState
        from milkspec.demo.deliveries import DeliverySimulator

        home, simulated = self.home, simulated_milks()
        milks = self.table or simulated
        with ExitStack() as stack:
            connection = stack.enter_context(Connection(self.broker))
            console = ConsoleState(home, stack.enter_context(Store(home)))
            # Simulated heads are kept out of Home Assistant, where they would outlast the demo.
            served = serving(console, self.broker, Address(port=port), home_assistant=False)
            url = stack.enter_context(served)
            model = self._train(milks)
            head = stack.enter_context(
                demo_head(home, connection, self._name, self.board, [model], bool(self.table))
            )
            self._compare(connection, head, milks, _FIRST_RESULTS)

            say("\nTwo more emulated heads now measure five weeks of simulated deliveries.")
            plain = train(simulated.training, learners=["pls"], features=["raw"], board=self.board)
            better = train(simulated.training, board=self.board) if self.table else model
            ModelStore(home).add(better, "Full calibration")
            ModelStore(home).add(plain, "Quick calibration")
            deliveries = DeliverySimulator(console, head, self.table.tubes if self.table else None)
            stack.enter_context(deliveries.with_history(connection, [plain, better]))
            say(f"\nTry supplier 101, then {WATERED}, whose milk has {WATERED_PCT} % water.")
            say("One tube cannot show that, but the Suppliers page adds up the evidence from many.")
            say(f"The demo's records are kept in {home.path}, apart from any real ones.")
            print(f"The console is at {url} until Ctrl-C.", flush=True)
            deliveries.go_on()

    @property
    def _name(self) -> str:
        return f"demo-{self.board}-1"

    def _train(self, milks: Milks) -> Model:
        with progress("Training") as advance:
            model = train(milks.training, board=self.board, progress=advance)
        self.present(model)
        return model

    def _compare(self, connection: Connection, head: DemoHead, milks: Milks, count: int) -> None:
        runtime = "cpython" if self.board == "pi" else "micropython"
        say(f"{self._name} runs on {runtime} with the model live.")
        say(f"Results arrive through {self.broker}:\n")
        printer = ResultPrinter(milks.known_by)
        with connection.listen(topic_of(self._name, "result")) as inbox:
            arriving = arriving_results(self.home, inbox, say, timeout_s=60)
            for number, tube in enumerate(islice(milks.tubes, count)):
                time.sleep(self.pause_s if number else 0)
                label = " ".join(tube.name.split())[:MAX_ID_CHARACTERS]
                bottle = None if tube.reflectance is None else label
                asked = head.measure(tube.reflectance, supplier=label, sample_id=bottle)
                result = next(r for r in arriving if r["sequence"] == asked["sequence"])
                known = tube.known
                if isinstance(head.holder, DairyHolder):
                    poured = head.holder.poured[result["journal"], result["sequence"]]
                    known = asdict(poured.composition)
                print(printer.describe(result, known), flush=True)
        print(printer.summary(), flush=True)
