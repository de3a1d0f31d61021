"""tournament.duckdb. It is built anew and swapped in, because even a reader would block a writer."""

import logging
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from pmdc.core.errors import InputError, PmdcError
from pmdc.core.files import replacing
from pmdc.core.nights import sort_keys
from pmdc.data.pairs import VERDICTS
from pmdc.results.regrading import regrade_published
from pmdc.results.schemas import CHOICES, CURRENT, HISTORY, PAIR_IDS, VIEWS
from pmdc.store.history import Part, kept_parts
from pmdc.store.record import Record
from pmdc.store.store import Store

Connection = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False}

logger = logging.getLogger(__name__)


def published_verdicts(store: Store) -> Record:
    """Every pair's latest verdict, under the pair's ids."""
    return store.record("verdicts", "published", VERDICTS, PAIR_IDS)


def publish(store: Store, current: Mapping[str, Iterable[pl.DataFrame]] | None = None) -> None:
    """`current` has the rows of `tables.CURRENT`; without it they stay as they are. Hold the store's lock."""
    tables = {name: [rows] for name, rows in _kept_tables(store).items()}
    tables["runs"] = [in_order(tables["runs"][0])]
    regrade_published(published_verdicts(store), tables["pairs"][0])
    tables["verdicts"] = [published_verdicts(store).read()]
    with replacing(store.database) as draft:
        try:
            _build(draft, {**(current or _current_tables(store)), **tables})
        except duckdb.Error as error:
            raise OSError(str(error).splitlines()[0]) from error
        finally:
            _log_of(draft).unlink(missing_ok=True)
        _set_aside_edits(store.database)


def in_order(runs: pl.DataFrame) -> pl.DataFrame:
    """By night, and within a night by time, with each run's `position`. The latest comes last."""
    runs = runs.sort("started_at", "run_id")
    keys = sort_keys(runs["night"])
    ordered = runs[sorted(range(runs.height), key=keys.__getitem__)] if keys else runs
    return ordered.with_columns(position=pl.int_range(1, pl.len() + 1))


@contextmanager
def reading(path: Path) -> Iterator[Connection]:
    if not path.is_file():
        raise InputError(f"There is no result at {path} yet. Play the tournament with `pmdc run`.")
    with ExitStack() as stack:
        connection = stack.enter_context(closing(duckdb.connect(config=_SETTINGS)))
        try:
            _attach(connection, path, "READ_ONLY")
        except duckdb.Error:
            # Someone has it open for writing, which DuckDB's own shell does by default.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            try:
                _attach(connection, shutil.copyfile(path, copy), "READ_ONLY")
            except (duckdb.Error, OSError) as error:
                raise PmdcError(f"Cannot open {path} ({error}). `pmdc run` builds it again.") from error
        yield connection


def query(connection: Connection, sql: str, params: Sequence[object] = ()) -> pl.DataFrame:
    rows: pl.DataFrame = connection.sql(sql, params=list(params)).pl()
    return rows


def _attach(connection: Connection, path: Path, options: str) -> None:
    literal = str(path).replace("'", "''")
    connection.execute(f"ATTACH '{literal}' AS tournament ({options})")
    connection.execute("USE tournament")
    connection.execute("SET enable_progress_bar = false")  # it would write to standard output


def _build(path: Path, tables: Mapping[str, Iterable[pl.DataFrame]]) -> None:
    with closing(duckdb.connect(config=_SETTINGS)) as connection:
        _attach(connection, path, "STORAGE_VERSION 'v1.0.0'")  # so that every DuckDB from 1.0 can open it
        connection.begin()
        for name, frames in tables.items():
            empty = [CURRENT[name].to_frame()] if name in CURRENT else []
            for number, frame in enumerate(chain(empty, frames)):
                connection.register("new_rows", frame.to_arrow())
                start = f'INSERT INTO "{name}" BY NAME' if number else f'CREATE TABLE "{name}" AS'
                connection.execute(f"{start} SELECT * FROM new_rows")
                connection.unregister("new_rows")
        for name, sql in VIEWS.items():
            connection.execute(f"CREATE VIEW {name} AS {sql}")
        connection.commit()
        connection.execute("CHECKPOINT tournament")  # closing would hide a full disk


def _kept_tables(store: Store) -> dict[str, pl.DataFrame]:
    frames = defaultdict(list, {name: [schema.to_frame()] for name, schema in (HISTORY | CHOICES).items()})
    for part in [*kept_parts(store, "runs"), *kept_parts(store, "tables")]:
        for table in part.checksums:
            rows = part.read(table)
            rows = _recover(store, part, table) if rows is None else rows
            if rows is not None:
                frames[table].append(rows)
    return {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in frames.items()}


def _recover(store: Store, part: Part, table: str) -> pl.DataFrame | None:
    """The database last published has a second copy of a run's rows."""
    damaged = part.path(table)
    try:
        with reading(store.database) as connection:
            known = query(connection, "SELECT 1 FROM runs WHERE run_id = ?", [part.name]).height
            if known and table in HISTORY:
                rows = query(connection, f'SELECT * FROM "{table}" WHERE run_id = ?', [part.name])
                rows = rows.drop("position", strict=False)
                part.write({table: rows})
                logger.warning("%s was damaged, and has been restored from the database.", damaged)
                return rows
    except (PmdcError, duckdb.Error):
        pass
    logger.warning(
        "%s is damaged, so its rows of '%s' are left out. Restore it from a backup.", damaged, table
    )
    return None


def _current_tables(store: Store) -> dict[str, list[pl.DataFrame]]:
    if not store.database.exists():
        return {name: [] for name in CURRENT}
    with reading(store.database) as connection:
        found = query(connection, "SHOW TABLES")["name"]  # an earlier version published fewer
        return {name: [query(connection, f"FROM {name}")] if name in found else [] for name in CURRENT}


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")


def _set_aside_edits(database: Path) -> None:
    """A write-ahead log beside the new file would make it unopenable, and holds someone's changes."""
    if _log_of(database).exists():
        kept = database.with_name(f"edited-{time.strftime('%Y%m%d-%H%M%S')}.duckdb")
        if database.exists():
            shutil.copyfile(database, kept)
        _log_of(database).replace(_log_of(kept))
        logger.warning("Someone has written to %s. Their version is kept as %s.", database, kept)
