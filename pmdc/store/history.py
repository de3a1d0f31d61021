"""Tables that are kept together in a part: a run's, a diagnosis's, a study's or a stage's."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from pmdc.core.digests import digest, digest_file
from pmdc.core.files import read_json, replacing, write_json
from pmdc.store.record import PARQUET
from pmdc.store.store import Store

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Part:
    """A folder of checksummed tables. Its other fields are its manifest."""

    folder: Path
    name: str
    kept_at: float = field(default_factory=time.time)
    checksums: dict[str, str] = field(default_factory=dict)  # by table
    records: list[str] = field(default_factory=list)  # that went into it, as family/fingerprint
    about: dict[str, Any] = field(default_factory=dict)

    def path(self, table: str) -> Path:
        return self.folder / f"{table}-{self.checksums[table]}.parquet"

    def read(self, table: str) -> pl.DataFrame | None:
        """None where the file is damaged or gone."""
        return pl.read_parquet(self.path(table), glob=False) if self.is_whole(table) else None

    def is_whole(self, table: str) -> bool:
        return self.path(table).is_file() and digest_file(self.path(table)) == self.checksums[table]

    def write(self, tables: Mapping[str, pl.DataFrame], like: "Part | None" = None) -> "Part":
        """Adds these tables, or replaces them. One that `like` has too shares its file."""
        for table, rows in tables.items():
            with replacing(self.folder / f"{table}.parquet") as draft, draft.open("wb") as sink:
                rows.rechunk().write_parquet(sink, **PARQUET)
            written = self.folder / f"{table}.parquet"
            self.checksums[table] = digest_file(written)
            if like and like.checksums.get(table) == self.checksums[table] and like.is_whole(table):
                with suppress(OSError):  # where files cannot be linked, it keeps its own
                    self.path(table).hardlink_to(like.path(table))
                    continue
            written.replace(self.path(table))
        write_json(
            self.folder / _MANIFEST, {key: each for key, each in asdict(self).items() if key != "folder"}
        )
        for file in set(self.folder.glob("*.parquet")) - set(map(self.path, self.checksums)):
            file.unlink()
        return self


def keep_run(
    store: Store, run_id: str, tables: Mapping[str, pl.DataFrame], records: Iterable[str] = ()
) -> None:
    """The tables have no `run_id`, so that a rerun's are the files of the run before."""
    last = max(store.folder.glob("runs/*/"), key=lambda folder: folder.stat().st_mtime_ns, default=None)
    part = Part(store.folder / "runs" / run_id, run_id, records=sorted({*records, *store.records_in_use}))
    part.write(tables, like=part_in(last) if last else None)


def is_published(store: Store, run_id: str) -> bool:
    return part_in(store.folder / "runs" / run_id) is not None


def keep_table(store: Store, table: str, part: str, frame: pl.DataFrame) -> None:
    """Replaces any earlier part of this table and name."""
    Part(store.folder / "tables" / digest(table, part), part).write({table: frame})


def kept_table(store: Store, table: str, part: str) -> Part | None:
    return part_in(store.folder / "tables" / digest(table, part))


def keep_output(
    store: Store, night: str | None, stage: str, tables: Mapping[str, pl.DataFrame], about: dict[str, Any]
) -> Part:
    """One with a `basis` may outlast many runs, so it holds on to no model's work."""
    records = [each for each in store.records_in_use if "basis" not in about or each.startswith("imports/")]
    folder = store.folder / "outputs" / digest(night, stage)
    return Part(folder, stage, records=records, about=about).write(tables)


def kept_output(store: Store, night: str | None, stage: str) -> Part | None:
    return part_in(store.folder / "outputs" / digest(night, stage))


def kept_parts(store: Store, family: str) -> list[Part]:
    """Of "runs" or "tables", oldest first."""
    return sorted(
        filter(None, map(part_in, store.folder.glob(f"{family}/*/"))), key=lambda part: part.kept_at
    )


def part_in(folder: Path) -> Part | None:
    """One whose writing was cut short has no manifest."""
    manifest = read_json(folder / _MANIFEST)
    return Part(folder, **manifest) if manifest else None
