"""Publishes tournament.duckdb. Even a reader would block a writer, so a copy is updated and swapped in.

The copy takes only what has changed. A file that anything else has touched is built again from the store.
"""

import logging
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from pmdc.core.code import code_version
from pmdc.core.digests import digest
from pmdc.core.errors import PmdcError
from pmdc.core.files import read_json, replacing, write_json
from pmdc.data.pairs import VERDICTS
from pmdc.oracles.reference import superseded
from pmdc.results.database import query, reading
from pmdc.results.draft import Draft, editing, log_of
from pmdc.results.regrading import regrade_published
from pmdc.results.schemas import CHOICES, CURRENT, HISTORY, PAIR_IDS
from pmdc.store.history import Part, kept_parts, part_in
from pmdc.store.record import Record
from pmdc.store.store import Store

_NOTED = "memo/database.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rows:
    """A table of `CURRENT`, or one model's scores, which are made only if the file lacks this version."""

    version: str | None  # None matches nothing
    make: Callable[[], pl.DataFrame]


@dataclass(frozen=True)
class Current:
    """The latest run's texts and scores."""

    tables: Mapping[str, Rows]
    scores: Mapping[str, Rows]  # by model


@dataclass
class _Contents:
    """The versions of what a file holds."""

    tables: dict[str, str | None] = field(default_factory=dict)
    scores: dict[str, str | None] = field(default_factory=dict)
    runs: dict[str, str] = field(default_factory=dict)
    others: str | None = None  # of all the tables that belong to no run
    verdicts: list[str] = field(default_factory=list)  # the shards


def published_verdicts(store: Store) -> Record:
    """Every pair's latest verdict, under the pair's ids."""
    return store.record("verdicts", "published", VERDICTS, PAIR_IDS)


def is_as_published(store: Store) -> bool:
    """Whether the file is the one that this version of pmdc left."""
    return store.database.exists() and _noted(store).get("file") == _state_of(store.database)


def publish(store: Store, current: Current | None = None) -> None:
    """Without `current`, the texts and scores stay as they are. Hold the store's lock."""
    with replacing(store.database) as path:
        contents = None
        if is_as_published(store):
            with suppress(duckdb.Error):  # it is damaged, or else building it will meet the same fault
                shutil.copyfile(store.database, path)
                contents = _update(store, path, _Contents(**_noted(store)["contents"]), current)
        if contents is None:
            path.unlink(missing_ok=True)
            try:
                contents = _update(store, path, None, current or _as_published(store))
            except duckdb.Error as error:
                raise OSError(str(error).splitlines()[0]) from error
        _set_aside_edits(store.database)
    write_json(store.folder / _NOTED, {"file": _state_of(store.database), "contents": vars(contents)})


def _update(store: Store, path: Path, held: _Contents | None, current: Current | None) -> _Contents:
    is_new, held = held is None, held or _Contents()
    runs = {folder.name: _files_in(folder) for folder in store.folder.glob("runs/*/")}
    changed = [run for run in runs | held.runs if runs.get(run) != held.runs.get(run)]
    parts = filter(None, (part_in(store.folder / "runs" / run) for run in changed))
    history = _tables_of(store, sorted(parts, key=lambda part: part.kept_at), HISTORY)
    others = digest(sorted(map(_files_in, store.folder.glob("tables/*/"))))
    if is_new:
        regrade_published(published_verdicts(store), history["pairs"])
    verdicts, shards = published_verdicts(store).read_besides(held.verdicts)

    with editing(path, is_new=is_new) as draft:
        draft.remove("run_id", [run for run in changed if run in held.runs], HISTORY)
        if current:
            _update_current(draft, held, current)
        draft.add_runs(history)
        draft.overwrite("verdicts", verdicts, PAIR_IDS)
        if others != held.others:
            draft.replace_others(_tables_of(store, kept_parts(store, "tables"), CHOICES))
    runs |= {run: _files_in(store.folder / "runs" / run) for run in changed if run in runs}  # once restored
    return _Contents(held.tables, held.scores, runs, others, shards)


def _update_current(draft: Draft, held: _Contents, current: Current) -> None:
    def lacking(wanted: Mapping[str, Rows], versions: Mapping[str, str | None]) -> list[str]:
        return [
            name for name, rows in wanted.items() if not rows.version or rows.version != versions.get(name)
        ]

    tables, models = lacking(current.tables, held.tables), lacking(current.scores, held.scores)
    gone = [name for name in held.scores if name in models or name not in current.scores]
    if len(gone) == len(held.scores):
        draft.empty([*tables, "scores"])
    else:
        draft.remove("model", gone, ["scores"])
        draft.empty(tables)
    for name in tables:
        draft.add(name, current.tables[name].make())
    for name in models:
        draft.add("scores", current.scores[name].make())
    held.tables = {name: rows.version for name, rows in current.tables.items()}
    held.scores = {name: rows.version for name, rows in current.scores.items()}


def _tables_of(
    store: Store, parts: Iterable[Part], schemas: Mapping[str, pl.Schema]
) -> dict[str, pl.DataFrame]:
    frames = defaultdict(list, {name: [schema.to_frame()] for name, schema in schemas.items()})
    for part in parts:
        for table in part.checksums:
            rows = part.read(table)
            rows = _recover(store, part, table) if rows is None else rows
            if rows is not None:
                frames[table].append(
                    rows.with_columns(run_id=pl.lit(part.name)) if table in HISTORY else rows
                )
    return {name: pl.concat(each, how="diagonal_relaxed") for name, each in frames.items()}


def _recover(store: Store, part: Part, table: str) -> pl.DataFrame | None:
    """The database last published has a second copy of a run's rows."""
    damaged = part.path(table)
    with suppress(PmdcError, duckdb.Error), reading(store.database) as connection:
        if table in HISTORY and query(connection, "FROM runs WHERE run_id = ?", [part.name]).height:
            rows = query(connection, f'FROM "{table}" WHERE run_id = ?', [part.name])
            rows = rows.drop("run_id", "position", strict=False)
            part.write({table: rows})
            logger.warning("%s was damaged, and has been restored from the database.", damaged)
            return rows
    logger.warning(
        "%s is damaged, so its rows of '%s' are left out. Restore it from a backup.", damaged, table
    )
    return None


def _as_published(store: Store) -> Current | None:
    def read(table: str) -> pl.DataFrame:
        with reading(store.database) as connection:
            is_there = table in query(connection, "SHOW TABLES")["name"]  # an earlier version published fewer
            return query(connection, f"FROM {table}") if is_there else CURRENT[table].to_frame()

    tables = {name: Rows(None, partial(read, name)) for name in CURRENT}
    scores = {"": tables.pop("scores")}  # all at once, under no model's name
    return Current(tables, scores) if store.database.exists() else None


def _noted(store: Store) -> dict[str, Any]:
    return read_json(store.folder / _NOTED) or {}


def _state_of(database: Path) -> Sequence[object]:
    """Verdicts of superseded checkers are regraded only when it is built anew."""
    stat = database.stat()
    return [code_version(), *superseded(), stat.st_size, stat.st_mtime_ns]


def _files_in(folder: Path) -> str:
    with os.scandir(folder) as files:
        return digest(sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files))


def _set_aside_edits(database: Path) -> None:
    """A write-ahead log beside the new file would make it unopenable, and holds someone's changes."""
    if log_of(database).exists():
        kept = database.with_name(f"edited-{time.strftime('%Y%m%d-%H%M%S')}.duckdb")
        if database.exists():
            shutil.copyfile(database, kept)
        log_of(database).replace(log_of(kept))
        logger.warning("Someone has written to %s. Their version is kept as %s.", database, kept)
