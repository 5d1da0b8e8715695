"""The board's own MQTT client and look-ups, on MicroPython."""

import io
import json
import socket
import struct
import threading
from contextlib import contextmanager, suppress

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.ports import mqtt_packets as packets
from tests.support import Mosquitto, make_certificates, run_micropython

# Time runs `speed` times too fast, so that deadlines pass without the test waiting for them.
CLIENT = """
import json, time
from milkspec_head.ports.lookups import socket_address
from milkspec_head.ports.mqtt import MqttTransport
class Clock:
    start = time.ticks_us()
    def now_us(self):
        return time.ticks_diff(time.ticks_us(), self.start) * speed
clock, problems = Clock(), []
settings = {"head": "desk", "key": "ab", "broker": broker, "max_message_bytes": 4096}
client = MqttTransport(settings, clock, lambda: socket_address("127.0.0.1", broker["port"]))
while clock.now_us() < seconds * 1000000 and not (speed == 1 and (client.ready() or problems)):
    list(client.receive())
    if client.problem and client.problem not in problems:
        problems.append(client.problem)
    time.sleep_ms(1)
print(json.dumps({"session": client.session, "problems": problems}))
"""


def connect(port, speed=1, seconds=30, **changes):
    broker = {"host": "localhost", "port": port, "tls": False, "username": None, "password": None}
    output = run_micropython(f"broker, speed, seconds = {broker | changes, speed, seconds}{CLIENT}")
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize("trouble", [None, "other authority", "other name"])
def test_tls_verifies_the_authority_and_the_name(tmp_path, trouble):
    settings = make_certificates(tmp_path, "elsewhere" if trouble == "other name" else "localhost")
    if trouble == "other authority":
        trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    with Mosquitto(tmp_path, settings) as broker:
        outcome = connect(broker.port, tls=True, authority=(tmp_path / "ca.pem").read_text())
    assert bool(outcome["session"]) == (trouble is None)
    assert trouble is None or "certificate" in outcome["problems"][0].lower()


def test_a_refused_login_is_named(tmp_path):
    with Mosquitto(tmp_path, "allow_anonymous false") as broker:
        assert "refused the login" in connect(broker.port)["problems"][0]


@contextmanager
def fake_broker(greeting):
    """Says `greeting` to the first client, and then only listens."""
    heard = bytearray()

    def serve():
        with suppress(OSError), server.accept()[0] as client:
            client.sendall(greeting)
            while piece := client.recv(4096):
                heard.extend(piece)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1], heard


WELCOME = b"\x20\x02\x00\x00" + b"\x90\x04\x00\x01\x00\x00"


@pytest.mark.parametrize(
    ("greeting", "is_pinged"), [(b"", False), (WELCOME, False), (WELCOME + b"\x40\x02\0\1", True)]
)
def test_a_broker_that_falls_silent_is_given_up_without_blocking(greeting, is_pinged):
    with fake_broker(greeting) as (port, heard):
        outcome = connect(port, speed=50, seconds=45)
    assert outcome["session"] == 0 and "no answer in time" in outcome["problems"][0]
    assert heard.endswith(packets.PING) == is_pinged


STREAM = """
from milkspec_head.ports import mqtt, mqtt_packets as packets
class Clock:
    def now_us(self): return 0
class Stream:
    room, inbound = 10**9, b""
    def write(self, data):
        if len(data) > self.room: return None
        return len(data)
    def read(self, size):
        if self.inbound is MemoryError: raise MemoryError
        piece, self.inbound = self.inbound[:size], self.inbound[size:]
        return piece or None
    def close(self): pass
broker = {"tls": False}
settings = {"head": "a", "key": "ab", "broker": broker, "max_message_bytes": 99}
client = mqtt.MqttTransport(settings, Clock(), None)
client._stream = stream = Stream()
client._reader, client.session = packets.PacketReader(stream.read, 99), 1
"""


def test_packet_ids_wrap_past_zero_and_are_still_acknowledged():
    script = """
client._packet_id = 0xFFFD
for packet_id in (b"\\xff\\xfe", b"\\xff\\xff", b"\\0\\1"):
    client.publish("result", b"x")
    waited = not client.ready()
    stream.inbound = b"\\x40\\2" + packet_id
    list(client.receive())
    print(waited and client.ready())
"""
    assert run_micropython(STREAM + script).split() == ["True"] * 3


def test_replies_to_a_flood_do_not_pile_up_behind_a_slow_network():
    script = """
stream.inbound = (packets.publish_header("milkspec/a/command", 1, 1, False) + b"x") * 20
for stream.room in (0, 10**9):
    answered = 0
    for _ in range(20):
        for message in client.receive():
            client.publish("reply", bytes(2500))
            answered += 1
    print(answered, client.session)
"""
    assert run_micropython(STREAM + script).split() == ["1", "1", "19", "1"]


def test_tls_that_runs_out_of_heap_costs_the_connection_and_not_the_head():
    script = "stream.inbound = MemoryError\nprint(list(client.receive()), client.session)"
    assert run_micropython(STREAM + script).splitlines() == ["No broker: MemoryError()", "[] 0"]


def test_no_packets_from_a_broker_raise_or_hold_the_client():
    script = """
import random
random.seed(1)
mqtt.print = lambda *_: None
client._locate = lambda: None
for _ in range(3000):
    client._stream, client.session = stream, random.getrandbits(1)
    client._reader = packets.PacketReader(stream.read, 99)
    body = bytes(random.choice(b"\\0\\0\\1\\2\\x80\\xff") for _ in range(random.getrandbits(3)))
    stream.inbound = (bytes([random.getrandbits(8), random.getrandbits(3)]) + body) * 3
    assert not list(client.receive())
print("survived")
"""
    assert run_micropython(STREAM + script) == "survived\n"


def drip(data, sizes):
    stream, sizes = io.BytesIO(data), iter(sizes)
    return lambda wanted: stream.read(min(wanted, next(sizes, wanted))) or None


@given(st.lists(st.integers(0, 3000), max_size=5), st.lists(st.integers(0, 700)))
def test_packets_survive_any_fragmenting_and_oversized_ones_are_skipped(lengths, sizes):
    data = b"".join(packets.publish_header("t", 1, n, True) + b"x" * n for n in lengths)
    reader = packets.PacketReader(drip(data, sizes), 1005)
    found = [reader.next_packet() for _ in range(len(sizes) + 60)]
    messages = [packets.split_publish(p[1], p[2]) for p in found if p and p[0] == packets.PUBLISH]
    assert messages == [("t", b"x" * n, True) for n in lengths if n <= 1000]


@given(st.binary(max_size=300))
def test_garbage_is_refused_or_bounded(data):
    reader = packets.PacketReader(drip(data, []), 64)
    with suppress(ValueError):
        while packet := reader.next_packet():
            assert len(packet[2]) <= 64
            packets.split_publish(packet[1], packet[2])


def test_a_board_finds_its_broker_and_the_time_without_waiting():
    def answer():
        with suppress(OSError):
            while True:
                question, asker = server.recvfrom(512)
                if len(question) == 48:
                    stamp = struct.pack("!I4x", 1_800_000_000 + 2_208_988_800)
                    reply = b"\x24\x02" + bytes(22) + question[40:] + bytes(8) + stamp
                else:
                    alias = b"\xc0\x0c\0\5\0\1\0\0\0\0\0\4\1a\xc0\x0c"
                    address = b"\1a\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\1"
                    reply = question[:7] + b"\2" + question[8:] + alias + address
                server.sendto(reply, asker)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=answer, daemon=True).start()
        output = run_micropython(f"""
import sys, time
class Network:
    STA_IF = 0
    class WLAN:
        joined = None
        def __init__(self, _): pass
        def active(self, _): pass
        def disconnect(self): pass
        def connect(self, *login): self.joined = login
        def isconnected(self): return self.joined == ("dairy", "secret")
        def ifconfig(self): return ["127.0.0.1"] * 4
sys.modules["network"] = Network
from milkspec_head.ports import lookups, wifi
from milkspec_head.ports.calendar import format_utc
wifi.DNS_PORT = wifi.NTP_PORT = {server.getsockname()[1]}
class Clock:
    unix_s = None
    def now_us(self): return 0
    def set_utc(self, unix_s, _): self.unix_s = unix_s
clock = Clock()
station = wifi.Wifi({{"wifi": {{"name": "dairy", "password": "secret"}}, "time_server": "time.test",
                     "broker": {{"host": "broker.test", "port": 1883}}}}, clock)
for _ in range(5000):
    station.poll()
    if station.locate_broker() and clock.unix_s:
        break
    time.sleep_ms(2)
print(format_utc(clock.unix_s))
print(station.locate_broker() == lookups.socket_address("127.0.0.1", 1883))
""")
    assert output.split() == ["2027-01-15T08:00:00Z", "True"]
