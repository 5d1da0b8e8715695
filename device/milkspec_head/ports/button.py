"""A button that keeps a press until the head has time for it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_BOUNCE_MS = 20
_AWAY_MS = 200
_DOUBLE_MS = 600  # from letting go to pressing again
_TICKS = (1 << 30) - 1  # a board's count of milliseconds wraps here


class Button:
    """The port calls `on_edge` from the pin's interrupt, so that method allocates nothing,
    not even the tuple of a double assignment.

    With `late_edges`, as on an ESP32, interrupts wait while the head is inside a long call such as
    a TLS handshake, and by then the button is up again.
    """

    def __init__(
        self, is_down: "Callable[[], bool]", now_ms: "Callable[[], int]", late_edges: bool = False
    ) -> None:
        self._is_down = is_down
        self._now_ms = now_ms
        self._late_edges = late_edges
        self._down = False
        self._down_at = self._up_at = self._taken_at = now_ms()
        self._let_go_at = now_ms() - _DOUBLE_MS  # unlike `_up_at`, never by interference
        self._held_ms = self._gap_ms = 0
        self.is_double = False  # whether the last press closely followed the one before

    def on_edge(self, _: object = None) -> None:
        was_idle = not self._down and self._since(self._up_at) >= _BOUNCE_MS
        self._look()
        was_away = self._late_edges and self._since(self._taken_at) > _AWAY_MS
        if was_idle and was_away and not self._down:
            self._held_ms = self._held_ms or _BOUNCE_MS
            self.is_double = False

    def take_press(self) -> int:
        self._look()
        self._taken_at = self._now_ms()
        if self._down or self._since(self._up_at) < _BOUNCE_MS:
            return 0
        held_ms, self._held_ms = self._held_ms, 0
        return held_ms

    def _look(self) -> None:
        down = self._is_down()
        if down == self._down:
            return
        self._down = down
        if not down:
            self._up_at = self._now_ms()
            if self._since(self._down_at) >= _BOUNCE_MS:
                self._held_ms = self._since(self._down_at)
                self._let_go_at = self._up_at
                self.is_double = self._gap_ms < _DOUBLE_MS
        elif self._since(self._up_at) >= _BOUNCE_MS:  # else it bounced, and the press goes on
            self._down_at = self._now_ms()
            self._gap_ms = self._since(self._let_go_at)

    def _since(self, moment_ms: int) -> int:
        return (self._now_ms() - moment_ms) & _TICKS
