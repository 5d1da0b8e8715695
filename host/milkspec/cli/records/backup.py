"""`milkspec backup`"""

from pathlib import Path

from milkspec.cli.options.records import StoreOptions
from milkspec.output.terminal import say
from milkspec.records.backup import Contents, save_backup
from milkspec_head.errors import MilkspecError
from milkspec_models.wording import counted


def backup(file: Path, /, *, options: StoreOptions = StoreOptions()) -> None:
    """Write the whole home to one file: keys, settings, models and records.

    Results may go on arriving meanwhile. Whoever has the file can command your heads.

    Args:
        file: The zip file to write. Only an earlier backup is written over.
    """
    home = options.open_home()
    if not home.path.is_dir():
        raise MilkspecError(f"There is no home at {home.path}: name yours with --home.")
    with options.open_store(home) as store:
        contents = save_backup(home, store.engine.url, file)
    say(f"Wrote {file}, with {described(contents)}.")
    say("It holds the heads' keys: keep it private, and away from this computer.")


def described(contents: Contents) -> str:
    heads = counted(len(contents.heads), "head")
    if contents.results is None:
        return f"{heads} and no records (they are in PostgreSQL: use pg_dump and pg_restore)"
    return f"{heads} and {counted(contents.results, 'result')}"
