"""What the console runs besides the collector, for the pages that set up and calibrate."""

from collections.abc import Iterator
from contextlib import contextmanager

from milkspec.connection import Broker
from milkspec.console.daily_backups import DailyBackups
from milkspec.console.local_heads import LocalHeads
from milkspec.console.own_broker import OwnBroker
from milkspec.console.trainer import Trainer
from milkspec.fleet.home import Home
from milkspec.records.store import Store


class Background:
    def __init__(self, home: Home, store: Store, broker: Broker | None) -> None:
        """Without a `broker`, the home's own."""
        self.broker = OwnBroker(home, broker)
        self.local_heads = LocalHeads(home, self.broker)
        self.trainer = Trainer(home.path, store.engine.url.render_as_string(hide_password=False))
        self.backups = DailyBackups(home, store.engine.url)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.broker.running(), self.local_heads.running(), self.backups.running():
            try:
                yield
            finally:
                self.trainer.stop()
