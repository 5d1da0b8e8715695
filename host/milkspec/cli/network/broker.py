"""`milkspec broker`"""

from milkspec.broker.embedded import embedded_broker
from milkspec.output.terminal import say
from milkspec_head.ports.linux import stop_on_signal


def broker(*, port: int = 1883) -> None:
    """Run the embedded broker until Ctrl-C. It has no logins, so it listens on loopback only.

    Args:
        port: The TCP port.
    """
    stop = stop_on_signal()
    with embedded_broker(port) as address:
        say(f"Listening on {address}")
        stop.wait()
