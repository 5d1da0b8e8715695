"""A real head on flash that can lose power, reached without a network; and a quick model for it."""

import errno
import io
import json
from collections import deque
from functools import cache
from itertools import islice

import numpy as np

from milkspec.emulated_head.holder import Holder
from milkspec.emulator.readings import as_measured
from milkspec.fleet.deployment import deployment_of, send
from milkspec.fleet.enrolment import DEFAULTS, HOLDER
from milkspec.fleet.remote import RemoteHead
from milkspec.simulator.samples import simulated_samples
from milkspec_head.analyser import Analyser
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.head import Head
from milkspec_head.ports.calendar import Calendar, format_utc
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.model import Inputs, Model, Target
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Linear, Reduce, Scale

LIMITS = {"id": "test", "targets": {"fat_pct": {"min": 3.2, "resolution": 2.0}}}
SETTINGS = DEFAULTS["pico"] | {
    "head": "desk",
    "board": "pico",
    "key": "ab" * 32,
    "exposure": None,
    "holder": HOLDER,
    "limits": LIMITS,
}


@cache
def quick_model(seed=0):
    """Ridge regression for the six targets on simulated milk, with intervals and a novelty."""
    samples = list(islice(simulated_samples(seed), 400))
    bands = as_measured([sample.reflectance for sample in samples])
    labels = np.array([list(sample.labels.values()) for sample in samples])
    scale = Scale(bands.mean(axis=0), 1 / bands.std(axis=0))
    x = scale.run(bands)
    weights = np.linalg.solve(x.T @ x + 0.1 * np.eye(18), x.T @ labels)
    rmse = (x @ weights + labels.mean(axis=0) - labels).std(axis=0)
    offsets = labels.mean(axis=0)[:, None] + np.outer(rmse, [0, -1.645, 1.645])

    program = Program(18)
    scaled = program.add(scale, range(18))
    triples = program.add(Linear(np.repeat(weights, 3, axis=1), offsets.ravel()), scaled)
    farthest = program.add(Reduce("largest"), program.add(Apply("abs"), scaled))
    novelty = program.add(Scale(np.zeros(1), np.array([1 / 6])), farthest)
    program.outputs = triples + novelty
    targets = tuple(
        Target(name, "screening", float(error), "ridge")
        for name, error in zip(MILK_TARGET_NAMES, rmse, strict=True)
    )
    inputs = Inputs("reflectance", tuple(map(float, WAVELENGTHS_NM)))
    return Model(inputs, targets, program, bands, simulated=True)


def flipped(content, at, bit=0):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


class PowerCut(BaseException):
    pass


class Flash:
    """Storage that loses power at write number `cut_at`, having done the share `torn` of it."""

    def __init__(self, files=(), capacity_bytes=10**9):
        self.files = dict(files)
        self.capacity_bytes = capacity_bytes
        self.writes = 0
        self.cut_at = None
        self.torn = 0
        self.unreadable = set()

    def names(self):
        return list(self.files)

    def size(self, name):
        return len(self.files.get(name, b""))

    def reader(self, name):
        if name not in self.files:
            raise OSError(errno.ENOENT, "No such file or directory")
        if name in self.unreadable:
            raise OSError(errno.EIO, "Input/output error")
        return io.BytesIO(self.files[name])

    def free_bytes(self):
        return self.capacity_bytes - sum(map(len, self.files.values()))

    def append(self, name, data):
        cut = self._is_cut()
        kept = data[
            : max(0, min(int(len(data) * self.torn if cut else len(data)), self.free_bytes()))
        ]
        self.files[name] = self.files.get(name, b"") + kept
        self._finish(cut, kept == data)

    def replace(self, name, data):
        cut, has_room = self._is_cut(), len(data) <= self.free_bytes()
        if has_room and (not cut or self.torn == 1):
            self.files[name] = bytes(data)
        self._finish(cut, has_room)

    def remove(self, name):
        cut = self._is_cut()
        if not cut or self.torn == 1:
            del self.files[name]
        self._finish(cut, True)

    def _is_cut(self):
        self.writes += 1
        return self.writes == self.cut_at

    def _finish(self, cut, had_room):
        if cut:
            raise PowerCut
        if not had_room:
            raise OSError(errno.ENOSPC, "No space left on device")


class SettableClock:
    """The emulated chip's time, with no date until it is told one.

    It runs far faster than the host's, which is no reason to be set back.
    """

    def __init__(self, clock):
        self.now_us, self.sleep_us = clock.now_us, clock.sleep_us
        self._calendar = Calendar()

    def utc(self):
        return self._calendar.utc(self.now_us())

    def set_utc(self, unix_s):
        if self.utc() is None or self.utc() < format_utc(unix_s):
            self._calendar.set(unix_s, self.now_us())

    def is_synchronised(self):
        return False


class Pipe:
    """The head's transport. `published` is all that it has sent."""

    def __init__(self):
        self.session = 1
        self.acknowledging = True
        self.inbound = deque()
        self.published = []

    def receive(self):
        while self.inbound:
            yield self.inbound.popleft()

    def ready(self):
        return self.session != 0 and self.acknowledging

    def publish(self, topic, payload, retain=False):
        self.published.append((topic, payload, retain))

    def on(self, topic):
        return [json.loads(payload) for name, payload, _ in self.published if name == topic]


class Bench:
    """A head, and the host's link to it. `mangle` turns each command into those that arrive."""

    def __init__(self, flash=None, make_panel=None, rig=None, **settings):
        self.settings = SETTINGS | settings
        self.flash = flash or Flash()
        self.holder = rig or Holder()
        self.make_panel = make_panel
        self.mangle = lambda message: [message]
        self.sent = []
        self.remote = RemoteHead(self.settings, self, repeat_s=1)
        self.boot()

    def boot(self):
        self.flash.cut_at = None
        self.clock = SettableClock(self.holder.clock)
        self.pipe = Pipe()
        self._read = 0
        sensor, place = self.holder.sensor, self.holder.place
        self.analyser = Analyser(self.settings, sensor, self.clock, self.flash, place)
        panel = self.make_panel and self.make_panel(self.clock)
        self.head = Head(self.settings, self.analyser, self.clock, [self.pipe], panel)

    def push(self, model, form="packed"):
        return send(self.remote, deployment_of(model, "pi", form), 1024)

    def set_up(self):
        self.remote.read_white()
        self.push(quick_model())
        return self

    def settle(self):
        while self.head.step():
            pass
        self.head.step()

    def send(self, topic, payload):
        self.sent.append((topic, payload, False))
        self.pipe.inbound.extend(self.mangle(self.sent[-1]))

    def receive(self, timeout_s):
        self.head.step()
        if self._read == len(self.pipe.published):
            return None
        self._read += 1
        return self.pipe.published[self._read - 1]
