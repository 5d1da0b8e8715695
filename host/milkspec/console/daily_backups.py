"""A backup a day in the home's `backups` folder, for as long as the console runs."""

import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from sqlalchemy import URL

from milkspec.backup import BACKUPS_FOLDER, save_backup
from milkspec.fleet.home import Home
from milkspec.terminal import say
from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import DRAFT_SUFFIX

KEPT = 5
_FIRST_S = 60  # after a power cut, the heads' backlog comes first
_EVERY_S = 600
_STOP_S = 5
_ABANDONED_S = 3600


class DailyBackups:
    def __init__(self, home: Home, database: URL) -> None:
        self._home = home
        self._database = database
        self.problem: str | None = None
        """Why the last try failed, if it did."""

    def kept(self) -> list[Path]:
        """Newest first."""
        return sorted(self._home.path.glob(f"{BACKUPS_FOLDER}/daily-*.zip"), reverse=True)

    def make_if_due(self, today: date) -> None:
        path = self._home.path / BACKUPS_FOLDER / f"daily-{today}.zip"
        if path.exists() or not self._home.heads():
            return
        try:
            self._home.private_folder(BACKUPS_FOLDER)
            self._remove_old_drafts()
            save_backup(self._home, self._database, path)
            # Today's stays even if a wrong clock has dated the others later.
            for old in [other for other in self.kept() if other != path][KEPT - 1 :]:
                old.unlink()
            self.problem = None
        except (MilkspecError, OSError) as error:
            if not self.problem:
                say(f"Today's backup failed. {error}")
            self.problem = str(error)

    def _remove_old_drafts(self) -> None:
        """A power cut during a backup leaves files as large as the records."""
        for folder in (self._home.path, self._home.path / BACKUPS_FOLDER):
            for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
                if time.time() - draft.stat().st_mtime > _ABANDONED_S:
                    (shutil.rmtree if draft.is_dir() else os.remove)(draft)

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def keep() -> None:
            wait_s = _FIRST_S
            while not stop.wait(wait_s):
                self.make_if_due(date.today())
                wait_s = _EVERY_S

        thread = threading.Thread(target=keep, name="backups", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(_STOP_S)  # a longer backup is given up, and its draft removed later
