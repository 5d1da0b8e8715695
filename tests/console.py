"""A console in this process, with a real broker and emulated heads behind it."""

import re
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import httpx

from milkspec.connection import Broker, Connection
from milkspec.console.access import Access
from milkspec.console.server import Address
from milkspec.console.service import serving
from milkspec.console.state import ConsoleState
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.remote import reach
from milkspec.records.store import Store
from milkspec.simulator.appearance import reflectance_of
from milkspec.simulator.milk import Milk
from milkspec.simulator.mixing import Composition
from tests.heads import quick_model
from tests.support import Mosquitto, wait_until

PASSWORD = {"password": "a long enough one", "again": "a long enough one"}
MILK = Milk(Composition(4.5, 3.4, 9.2, 1.031, -0.55))
SOUND, WATERED = reflectance_of(MILK), reflectance_of(MILK.diluted(60))


class Site:
    """Each of `heads` is running and has the quick model."""

    def __init__(self, folder, heads=("desk",)):
        self.home = Home(folder / "home")
        self.mosquitto = Mosquitto(folder)
        self.broker = Broker.from_url(self.mosquitto.url)
        self.holders = {name: Holder() for name in heads}
        self.power = {name: ExitStack() for name in heads}
        self.console = ExitStack()

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.mosquitto)
            self.store = stack.enter_context(Store(self.home))
            stack.enter_context(self.console)
            self.serve()
            for name in self.holders:
                stack.enter_context(self.power[name])
                enrol_head(self.home, name, broker=asdict(self.broker))
                self.switch_on(name)
                with self.remote(name) as remote:
                    push_model(self.home, remote, quick_model())
            # Pages show the status that a head publishes, which comes a moment after its reply.
            wait_until(lambda: all(self.state.screen(own).status["model"] for own in self.holders))
            self.client = stack.enter_context(client_of(self.url))
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._running.close()

    def serve(self, port=0):
        self.state = ConsoleState(self.home, self.store)
        self.access = Access(self.home)
        console = serving(self.state, self.broker, Address(port=port), access=self.access)
        self.url = self.console.enter_context(console)

    def switch_on(self, name="desk", state="ready"):
        self.power[name].enter_context(cpython_head(self.home, name, self.holders[name]))
        wait_until(lambda: self.state.screen(name).state == state)

    @contextmanager
    def remote(self, name="desk"):
        """Another host than the console, as the commands are."""
        with Connection(self.broker) as connection, reach(self.home, connection, name) as remote:
            yield remote

    def measure(self, tube=SOUND, name="desk", **details):
        """Return the stored record."""
        self.holders[name].tubes.append(tube)
        with self.remote(name) as remote:
            result = remote.measure(**details)
        return wait_until(lambda: self.store.find(name, result["journal"], result["sequence"]))


@contextmanager
def logged_in(home):
    """A console that is left to find or start the home's own broker."""
    access = Access(home)
    with Store(home) as store:
        state = ConsoleState(home, store)
        with serving(state, None, Address(port=0), access=access) as url, client_of(url) as client:
            assert client.post("password", data=PASSWORD | {"code": access.code}).is_redirect
            yield state, client


def client_of(url, **options):
    hooks = {"response": [_names_no_option]}
    return httpx.Client(base_url=url, timeout=60, trust_env=False, event_hooks=hooks, **options)


def _names_no_option(answer):
    """Somebody on a phone cannot type an option, so no page or refusal may advise one."""
    if answer.headers.get("content-type", "").startswith(("text/html", "text/plain")):
        words = re.sub(r"<(code|style)>.*?</\1>|<[^>]*>", "", answer.read().decode(), flags=re.S)
        assert not re.search(r" --[a-z]|`milkspec (?!serve`)", words), words
