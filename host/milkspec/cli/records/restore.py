"""`milkspec restore`"""

from pathlib import Path

from milkspec.cli.records.backup import described
from milkspec.fleet.home import Home
from milkspec.output.terminal import say
from milkspec.records.backup import restore_backup


def restore(file: Path, /, *, home: Path | None = None, replace: bool = False) -> None:
    """Check a backup, and make a home from it. The heads send any later results again.

    Args:
        file: A file from `milkspec backup`, or one of the console's daily backups.
        home: The host's folder. By default $MILKSPEC_HOME, or one in your user data.
        replace: If that folder is not empty, move it aside. It is not deleted.
    """
    target = Home.at(home)
    contents, aside = restore_backup(file, target, replace)
    made = contents.made.astimezone()
    say(f"Restored the backup of {made:%Y-%m-%d %H:%M} to {target.path}: {described(contents)}.")
    if aside:
        say(f"What was there before is now in {aside}")
