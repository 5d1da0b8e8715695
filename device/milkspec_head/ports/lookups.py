"""DNS and NTP lookups that do not block, unlike getaddrinfo and ntptime.

Either of those can block a board for seconds when the router is up and the internet is not.
"""

import os
import socket
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from milkspec_head.interfaces import Clock

_REPEAT_US = 3_000_000
_NTP_TO_UNIX_S = 2_208_988_800


def socket_address(ip: str, port: int) -> "Any":
    return socket.getaddrinfo(ip, port, socket.AF_INET)[0][-1]  # immediate for an address in digits


def is_ip(host: str) -> bool:
    return host.replace(".", "").isdigit()


class Lookup:
    """One query over UDP, repeated until `parse` accepts a reply."""

    def __init__(self, clock: "Clock", question: bytes, parse: "Callable[[bytes], Any]") -> None:
        self._clock = clock
        self._question = question
        self._parse = parse
        self._socket: Any = None
        self._asked_at_us = -_REPEAT_US

    def poll(self, server_ip: str, port: int) -> "Any":
        """The answer if it has come, else None."""
        try:
            if self._clock.now_us() - self._asked_at_us >= _REPEAT_US:
                self._asked_at_us = self._clock.now_us()
                self._close()
                self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
                self._socket.setblocking(False)
                self._socket.sendto(self._question, socket_address(server_ip, port))
            answer = self._parse(self._socket.recv(512)) if self._socket else None
        except (OSError, IndexError):
            return None
        if answer is not None:
            self._close()
        return answer

    def _close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None


def name_lookup(clock: "Clock", host: str) -> Lookup:
    """For the IPv4 address of `host` (RFC 1035, section 4.1)."""
    labels = b"".join(bytes([len(label)]) + label for label in host.encode().split(b"."))
    question = os.urandom(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"

    def parse(reply: bytes) -> "str | None":
        at = len(question)
        for _ in range(reply[7] if reply[:2] == question[:2] else 0):
            while 0 < reply[at] < 0xC0:
                at += 1 + reply[at]
            at += 2 if reply[at] else 1  # a name ends in a pointer or in an empty label
            length = reply[at + 8] << 8 | reply[at + 9]
            if reply[at : at + 2] == b"\0\1" and length == 4:
                return ".".join(str(reply[at + 10 + i]) for i in range(4))
            at += 10 + length
        return None

    return Lookup(clock, question, parse)


def time_lookup(clock: "Clock") -> Lookup:
    """For Unix time in seconds (RFC 4330, section 4)."""
    nonce = os.urandom(8)

    def parse(reply: bytes) -> "int | None":
        if len(reply) < 48 or reply[24:32] != nonce or reply[1] == 0 or reply[0] >> 6 == 3:
            return None
        return (int.from_bytes(reply[40:44], "big") - _NTP_TO_UNIX_S) % 2**32  # past 2036 too

    return Lookup(clock, b"\x23" + bytes(39) + nonce, parse)
