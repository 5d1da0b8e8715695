"""`milkspec retire`"""

from pathlib import Path

from milkspec.fleet.home import Home
from milkspec.fleet.membership import retire_head
from milkspec.output.terminal import say

RESTART_MOSQUITTO = "The broker's logins have changed: restart Mosquitto, or `milkspec serve`."


def retire(name: str, *, home: Path | None = None) -> None:
    """Stop trusting a head that is lost, stolen or no longer used. Its past results still audit.

    If you still have the head, first let it send its backlog.

    Args:
        name: The head's name.
        home: The host's folder. By default $MILKSPEC_HOME, or one in your user data.
    """
    logins_changed = retire_head(Home.at(home), name)
    say(f"Retired {name}. Its stored results are kept, and its key is no longer accepted.")
    if logins_changed:
        say(RESTART_MOSQUITTO)
