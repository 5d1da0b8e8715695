"""Keeps a board on Wi-Fi, finds its broker and sets its clock, a little at each call."""

import network

from milkspec_head.ports.lookups import is_ip, name_lookup, socket_address, time_lookup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.interfaces import Settings
    from milkspec_head.ports.board import BoardClock
    from milkspec_head.ports.lookups import Lookup

DNS_PORT = 53
NTP_PORT = 123
_REJOIN_US = 30_000_000
_NAME_KEPT_US = 600_000_000
_CLOCK_KEPT_US = 24 * 3600 * 1_000_000


class Wifi:
    def __init__(self, settings: "Settings", clock: "BoardClock") -> None:
        self._settings = settings
        self._clock = clock
        self._station = network.WLAN(network.STA_IF)
        self._station.active(True)
        self._join_at_us = self._set_clock_at_us = 0
        self._time = time_lookup(clock)
        self._names: dict[str, tuple[Lookup, str | None, int]] = {}

    def poll(self) -> None:
        now_us = self._clock.now_us()
        if not self._station.isconnected():
            if now_us >= self._join_at_us:
                self._join_at_us = now_us + _REJOIN_US
                self._join()
        elif self._settings["time_server"] and now_us >= self._set_clock_at_us:
            server_ip = self._resolve(self._settings["time_server"])
            unix_s = self._time.poll(server_ip, NTP_PORT) if server_ip else None
            if unix_s:
                self._clock.set_utc(unix_s, True)
                self._set_clock_at_us = now_us + _CLOCK_KEPT_US

    def locate_broker(self) -> "Any":
        broker = self._settings["broker"]
        ip = self._resolve(broker["host"]) if self._station.isconnected() else None
        return socket_address(ip, broker["port"]) if ip else None

    def _join(self) -> None:
        try:
            self._station.disconnect()  # an ESP32 refuses to connect while it is still trying
            self._station.connect(
                self._settings["wifi"]["name"], self._settings["wifi"]["password"]
            )
        except OSError as error:
            print("No Wi-Fi:", error)

    def _resolve(self, host: str) -> "str | None":
        """The host's address. The last answer is used until a new one arrives."""
        if is_ip(host):
            return host
        lookup, ip, ask_at_us = self._names.get(host) or (name_lookup(self._clock, host), None, 0)
        now_us = self._clock.now_us()
        if now_us >= ask_at_us and (found := lookup.poll(self._station.ifconfig()[3], DNS_PORT)):
            ip, ask_at_us = found, now_us + _NAME_KEPT_US
        self._names[host] = (lookup, ip, ask_at_us)
        return ip
