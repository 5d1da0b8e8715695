"""Real programs for tests and benchmarks."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import trustme

from milkspec.emulated_head.programs import find_program

ROOT = Path(__file__).parent.parent


def run_milkspec(*arguments, check=True, **options):
    """Run the command as a user does, in a process of its own."""
    command = [sys.executable, "-m", "milkspec", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def run_micropython(script, *arguments, heap="8M", **options):
    """Run a script's text on MicroPython, with the head's package importable; return its output."""
    command = [find_program("micropython"), "-X", f"heapsize={heap}", "-c", script, *arguments]
    environment = {**os.environ, "MICROPYPATH": f":{ROOT / 'device'}:.frozen"}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=500, env=environment, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def stay_in_one_shift():
    """Wait out the last minutes before noon or midnight, when the shift and the day change."""
    wait_until(lambda: not "11:57" <= time.strftime("%I:%M") <= "11:59", timeout_s=200)


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (answer := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return answer


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    """It and the next are free, and below the range from which outgoing connections take theirs."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with suppress(OSError), socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", port))
            second.bind(("127.0.0.1", port + 1))
            return port


class Mosquitto:
    """A broker on loopback that can be killed and started again on the same port."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = Path(folder) / "mosquitto.conf"
        # Started as root, Mosquitto would become a user who cannot read the test's folder.
        user = "user root\n" if os.geteuid() == 0 else ""
        self.config.write_text(f"{user}listener {self.port} 127.0.0.1\n{settings}\n")

    def start(self):
        command = [find_program("mosquitto"), "-c", self.config]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


def make_certificates(folder, name="localhost"):
    """An authority and a server's certificate for `name`; returns Mosquitto's settings for them."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server = authority.issue_cert(name)
    server.private_key_pem.write_to_path(folder / "server.key")
    server.cert_chain_pems[0].write_to_path(folder / "server.pem")
    return f"certfile {folder}/server.pem\nkeyfile {folder}/server.key\nallow_anonymous true"


@contextmanager
def running_milkspec(*arguments, **options):
    """A command that runs until it is stopped, which it must do cleanly."""
    command = [sys.executable, "-m", "milkspec", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                _, errors = process.communicate(timeout=30)
            finally:
                process.kill()
        assert "Traceback" not in errors, errors
