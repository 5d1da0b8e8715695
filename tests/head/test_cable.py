"""The cable's protocol, and the bridge that puts it on a broker."""

import os
import threading
import time
import tty
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from milkspec.connection import Broker, Connection
from milkspec.emulator.clock import VirtualClock
from milkspec.fleet.bridge import relay
from milkspec.fleet.links import CableLink, cable_link
from milkspec_head.ports import cable
from milkspec_head.ports.linux import ReconnectingSerial
from milkspec_head.signing import Signer
from tests.support import wait_until

SIGNER = Signer(bytes(32))
FIRST, SECOND = (SIGNER.seal("result", {"sequence": number}) for number in (1, 2))


class Line:
    def __init__(self):
        self.clock, self.inbound = VirtualClock(), b""
        self.transport = cable.CableTransport(self, self.clock, 200)

    def read(self, size):
        piece, self.inbound = self.inbound[:size], self.inbound[size:]
        return piece

    def write(self, data):
        pass

    def say(self, *lines):
        self.inbound += b"\n".join(lines) + b"\n"
        return [m for _ in range(len(self.inbound) + 1) for m in self.transport.receive()]


def test_a_late_acknowledgement_does_not_confirm_another_result():
    line = Line()
    line.say(cable.HELLO)
    line.transport.publish("result", SECOND)
    line.say(cable.acknowledgement(FIRST))
    assert not line.transport.ready()
    line.say(cable.acknowledgement(SECOND))
    assert line.transport.ready()


def test_a_result_that_the_line_lost_starts_a_new_session():
    line = Line()
    line.say(cable.HELLO)
    line.transport.publish("result", FIRST)
    for _ in range(3):
        line.clock.sleep_us(cable.SILENCE_S * 600_000)
        line.say(cable.PING)
    assert (line.transport.session, line.transport.ready()) == (2, True)


def test_a_line_that_never_falls_silent_does_not_hold_the_head():
    for noise in (b"\n", b"x", b"@\n"):
        line = Line()
        line.inbound = noise * 100_000
        assert list(line.transport.receive()) == []
        assert len(line.inbound) > 90_000


@given(st.lists(st.binary(max_size=400) | st.sampled_from([b"@", b"@ack", b" - ", b"\r"])))
def test_a_command_gets_through_after_any_noise(noise):
    heard = Line().say(b"".join(noise) + cable.frame("command", FIRST, retain=False))
    assert heard[-1] == ("command", FIRST, False)


class SmallConsole:
    """A head behind an ESP32's console, which keeps 259 bytes and drops the rest."""

    def __init__(self):
        self.kept, self.answers, self.heard, self.polls = b"", b"", [], 0
        inside = SimpleNamespace(read=self._take, write=self._answer)
        self._transport = cable.CableTransport(inside, VirtualClock(), 4096)

    def write(self, data):
        self.kept = (self.kept + data)[:259]

    def read(self, size):
        self.polls += 1
        if self.polls % 40 == 1:  # between times it is busy, for longer than a fixed pace allows
            self.heard += self._transport.receive()
        answers, self.answers = self.answers, b""
        return answers

    def _take(self, size):
        piece, self.kept = self.kept[:size], self.kept[size:]
        return piece

    def _answer(self, data):
        self.answers += data


def test_the_host_sends_only_as_fast_as_a_slow_head_reads():
    console, chunk = SmallConsole(), b"0123456789" * 140
    link = CableLink(console)
    console.polls = 0
    link.send("model/chunk", chunk)
    wait_until(lambda: link.receive(0) or console.heard)
    assert console.heard == [("model/chunk", chunk, False)]


def test_firmware_that_gives_no_such_answers_is_sent_no_more_than_it_reads():
    written = []
    link = CableLink(SimpleNamespace(read=lambda size: b"", write=written.append))
    started = time.monotonic()
    link.send("model/chunk", bytes(1400))
    assert 1400 < len(b"".join(written)) < 260 + 3000 * (time.monotonic() - started)


def test_a_pis_serial_port_can_be_pulled_and_put_back(tmp_path, capsys):
    port = ReconnectingSerial(str(tmp_path / "port"))
    for _ in range(2):
        assert [port.read(9), port.read(9), port.write(b"x")] == [None] * 3
        scanner, far_end = os.openpty()
        (tmp_path / "port").symlink_to(os.ttyname(far_end))
        port.read(9)
        os.write(scanner, b"F17\n")
        assert wait_until(lambda: port.read(9)) == b"F17\n"
        (tmp_path / "port").unlink()
        os.close(scanner)
        os.close(far_end)
    assert capsys.readouterr().err.count("\n") == 2


def test_a_bridge_puts_only_signed_commands_on_the_boards_console(mosquitto):
    console, far_end = os.openpty()
    tty.setraw(far_end)
    os.set_blocking(console, False)
    stop, signed, heard = threading.Event(), SIGNER.seal("command", {"id": "a"}), bytearray()

    def has_arrived():
        connection.publish("milkspec/usb/command", b"\x03unsigned")
        connection.publish("milkspec/usb/command", signed)
        with open(console, "rb", buffering=0, closefd=False) as file:
            heard.extend(file.read(4096) or b"")
        return heard.count(signed) > 1

    with (
        cable_link(os.ttyname(far_end)) as link,
        Connection(Broker.from_url(mosquitto.url)) as connection,
    ):
        bridge = threading.Thread(target=relay, args=(link, connection, "usb", SIGNER, stop))
        bridge.start()
        try:
            wait_until(has_arrived)
        finally:
            stop.set()
            bridge.join()
    assert b"unsigned" not in heard
