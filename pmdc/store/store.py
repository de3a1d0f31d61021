"""The store's folder: its format version, its lock and its records."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from pmdc.core.errors import InputError
from pmdc.core.files import UNFINISHED, read_json, write_json
from pmdc.core.memo import Memo
from pmdc.store.record import Record

FORMAT = 2

_ABANDONED_SECONDS = 60

logger = logging.getLogger(__name__)


class Store:
    """The folder that keeps all that a tournament computed or bought."""

    def __init__(self, folder: Path) -> None:
        """Writes nothing, so that a store of a newer format is refused untouched."""
        self.folder = folder
        self.memo = Memo(folder / "memo")
        self.damaged: list[Path] = []
        self._records: dict[Path, Record] = {}
        self._used: set[Path] = set()
        self._format = self._check_format()

    @property
    def database(self) -> Path:
        return self.folder / "tournament.duckdb"

    @property
    def report(self) -> Path:
        """The latest run's."""
        return self.folder / "report.html"

    @property
    def reports(self) -> Path:
        return self.folder / "reports"

    def report_of(self, run_id: str) -> Path:
        return self.reports / f"{run_id}.html"

    def record(self, family: str, fingerprint: str, schema: pl.Schema, key: Sequence[str]) -> Record:
        """The rows of `family`, such as "scores", that the maker with this fingerprint produced."""
        folder = self.folder / family / fingerprint
        if folder not in self._records:
            self._records[folder] = Record(folder, schema, key, self._set_aside)
        return self._records[folder]

    @property
    def records_in_use(self) -> list[str]:
        """As family/fingerprint."""
        return sorted(folder.relative_to(self.folder).as_posix() for folder in {*self._records, *self._used})

    def note_use(self, *folders: Path) -> None:
        """Of those that were not opened as records, so that `pmdc gc` keeps them."""
        self._used.update(folders)

    def is_busy(self) -> bool:
        try:
            with FileLock(self.folder / "lock", blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Held by whatever appends to a record. A second writer waits for the first."""
        if self._format != FORMAT:  # format 1 reads as it is, but its pmdc would misread the runs from now on
            write_json(self._format_file, {"format": FORMAT})
            self._format = FORMAT
        # Re-entrant, so that one Dagster run can hold two tournaments that share a store.
        lock = FileLock(self.folder / "lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Another run is using %s. Waiting for it to finish.", self.folder)
            lock.acquire()
        try:
            self._records.clear()
            self._remove_drafts()
            yield
            for record in self._records.values():
                record.merge_small_shards()
        finally:
            lock.release()

    @property
    def _format_file(self) -> Path:
        return self.folder / "format.json"

    def _check_format(self) -> int | None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"The store {self.folder} is a file. Set `store` to a folder.")
        if not self._format_file.exists():
            return None
        stated = read_json(self._format_file)
        version = stated.get("format") if isinstance(stated, dict) else None
        if not isinstance(version, int):
            raise InputError(
                f"{self._format_file} is damaged. If this version of pmdc wrote the store, "
                f'put {{"format": {FORMAT}}} in it.'
            )
        if version > FORMAT:
            raise InputError(
                f"The store {self.folder} has format {version}, and this pmdc reads up to {FORMAT}. "
                "Upgrade pmdc, or set `store` to another folder."
            )
        return version

    def _remove_drafts(self) -> None:
        for draft in self.folder.glob(f".*{UNFINISHED}*"):
            with suppress(OSError):
                draft.unlink()
        for draft in self.folder.glob(f"*/*/.*{UNFINISHED}"):
            with suppress(OSError):
                # People's labels are saved without the lock, so a young draft may be in use.
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()

    def _set_aside(self, shard: Path) -> None:
        kept = shard.with_suffix(".damaged")
        with suppress(OSError):
            shard.rename(kept)
        self.damaged.append(kept)
        family = shard.relative_to(self.folder).parts[0]
        logger.warning("A shard of %s is damaged and was set aside as %s. Its work is redone.", family, kept)
