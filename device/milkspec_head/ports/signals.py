"""Ending cleanly at Ctrl-C, or when systemd stops the program."""

import signal
import threading


def stop_on_signal() -> threading.Event:
    """An event that the signal sets, so that the work in hand can finish and the LEDs go off."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
