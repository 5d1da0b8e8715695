"""The options of every command that reads or writes the records."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from milkspec.cli.options.home import HomePath
from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError

if TYPE_CHECKING:
    from milkspec.records.store import Store


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DatabaseOptions:
    """For a command that has its home from `BrokerOptions`."""

    database: Annotated[str | None, Parameter(env_var="MILKSPEC_DATABASE")] = None
    "A postgresql:// URL. By default the records are an SQLite file in the home."

    def open_store(self, home: Home) -> "Store":
        from milkspec.records.store import Store  # slow, and `measure` seldom needs it

        return Store(home, self.database)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StoreOptions(DatabaseOptions):
    """For a command that needs no broker."""

    home: HomePath = None

    def open_home(self) -> Home:
        return Home.at(self.home)

    def existing_home(self) -> Home:
        home = self.open_home()
        if not home.path.is_dir():
            raise MilkspecError(f"There is no home at {home.path}: name yours with --home.")
        return home

    def open_records(self) -> "Store":
        """For a command that has nothing to do in a home that does not exist."""
        return self.open_store(self.open_home() if self.database else self.existing_home())
