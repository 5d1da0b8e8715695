"""A backup a day in the home's `backups` folder, for as long as the console runs."""

import logging
import os
import shutil
import time
from contextlib import AbstractContextManager
from datetime import date
from pathlib import Path

from sqlalchemy import URL

from milkspec.console.periodic import periodically
from milkspec.fleet.home import Home
from milkspec.records.backup import BACKUPS_FOLDER, save_backup
from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import DRAFT_SUFFIX

log = logging.getLogger(__name__)

KEPT = 5
_LOOK_S = 300  # also the wait after a power cut, when the heads' backlog comes first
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
                log.warning("Today's backup failed. %s", error)
            self.problem = str(error)

    def _remove_old_drafts(self) -> None:
        """A power cut during a backup leaves files as large as the records."""
        for folder in (self._home.path, self._home.path / BACKUPS_FOLDER):
            for draft in folder.glob(f".*{DRAFT_SUFFIX}"):
                if time.time() - draft.stat().st_mtime > _ABANDONED_S:
                    (shutil.rmtree if draft.is_dir() else os.remove)(draft)

    def running(self) -> AbstractContextManager[None]:
        """A backup that is still being written at the end is given up."""
        return periodically(lambda: self.make_if_due(date.today()), _LOOK_S, _STOP_S)
