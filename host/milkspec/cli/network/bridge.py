"""`milkspec bridge`"""

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.fleet.bridge import relay
from milkspec.fleet.links import cable_link
from milkspec.output.terminal import say
from milkspec_head.ports.linux import stop_on_signal


def bridge(port: str, *, head: str | None = None, options: BrokerOptions = BrokerOptions()) -> None:
    """Put a head that is on a USB cable on the broker, backlog and all, until Ctrl-C.

    Args:
        port: Such as /dev/ttyACM0.
        head: The head's name. Not needed if only one is enrolled.
    """
    home = options.open_home()
    name = home.choose_head(head)
    with cable_link(port) as link, options.connect(name) as connection:
        say(f"Relaying {name} between {port} and {connection.broker}")
        relay(link, connection, name, home.signer_of(name), stop_on_signal())
