"""The whole home to one file, and back."""

from pathlib import Path

from milkspec.cli.options.home import HomePath
from milkspec.cli.options.records import StoreOptions
from milkspec.fleet.home import Home
from milkspec.output.terminal import say
from milkspec.records.backup import Contents, restore_backup, save_backup
from milkspec_models.wording import counted


def backup(file: Path, /, *, options: StoreOptions = StoreOptions()) -> None:
    """Write keys, settings, models and records to one file.

    Results may go on arriving meanwhile. Whoever has the file can command your heads.

    Args:
        file: The zip file to write. Only an earlier backup is written over.
    """
    home = options.existing_home()
    with options.open_store(home) as store:
        contents = save_backup(home, store.engine.url, file)
    say(f"Wrote {file}, with {_described(contents)}.")
    say("It holds the heads' keys: keep it private, and away from this computer.")


def _described(contents: Contents) -> str:
    heads = counted(len(contents.heads), "head")
    if contents.results is None:
        return f"{heads} and no records (they are in PostgreSQL: use pg_dump and pg_restore)"
    return f"{heads} and {counted(contents.results, 'result')}"


def restore(file: Path, /, *, home: HomePath = None, replace: bool = False) -> None:
    """Check a backup, and make a home from it.

    The heads then send again any results that are newer than the backup.

    Args:
        file: A file from `milkspec backup`, or one of the console's daily backups.
        replace: If that folder is not empty, move it aside. It is not deleted.
    """
    target = Home.at(home)
    contents, aside = restore_backup(file, target, replace)
    made = contents.made.astimezone()
    say(f"Restored the backup of {made:%Y-%m-%d %H:%M} to {target.path}: {_described(contents)}.")
    if aside:
        say(f"What was there before is now in {aside}")
