"""The collector and the console in one process.

with Store(home) as store, serving(ConsoleState(home, store), home.broker(), Address()) as url:
    print(url)
"""

from collections.abc import Iterator
from contextlib import contextmanager

from milkspec.connection import Broker
from milkspec.console.access import Access
from milkspec.console.app import console_app
from milkspec.console.background import Background
from milkspec.console.listener import CollectorListener
from milkspec.console.phones import Phones
from milkspec.console.server import Address, web_server
from milkspec.console.state import ConsoleState
from milkspec.service.collecting import Collecting


@contextmanager
def serving(
    console: ConsoleState,
    broker: Broker | None,
    address: Address,
    home_assistant: bool = True,
    access: Access | None = None,
) -> Iterator[str]:
    """Yield the console's URL once it answers, which it does with or without the broker.

    With no `broker` it uses the home's own, and starts that if nothing else has.
    """
    access = access or Access(console.home)
    address.check(access)
    background = Background(console.home, console.store, broker)
    phones = Phones(console.home, access, address)
    app = console_app(console, background, access, phones, address.known_as())
    with (
        address.listen() as listener,
        background.running(),
        Collecting(
            console.home,
            console.store,
            lambda: background.broker.address,
            home_assistant,
            CollectorListener(console),
            console.shifts,
        ),
        web_server(app, address, listener),
        phones.running(app, listener.getsockname()[1]),
    ):
        yield address.url(listener)
