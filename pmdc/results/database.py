"""Reads tournament.duckdb."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import duckdb
import polars as pl

from pmdc.core.errors import InputError, PmdcError
from pmdc.core.nights import sort_keys

Connection = duckdb.DuckDBPyConnection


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
        connection = stack.enter_context(closing(connect()))
        try:
            attach(connection, path, "READ_ONLY")
        except duckdb.Error:
            # Someone has it open for writing, which DuckDB's own shell does by default.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            try:
                attach(connection, shutil.copyfile(path, copy), "READ_ONLY")
            except (duckdb.Error, OSError) as error:
                raise PmdcError(f"Cannot open {path} ({error}). `pmdc run` builds it again.") from error
        yield connection


def query(connection: Connection, sql: str, params: Sequence[object] = ()) -> pl.DataFrame:
    rows: pl.DataFrame = connection.sql(sql, params=list(params)).pl()
    return rows


def connect() -> Connection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def attach(connection: Connection, path: Path, options: str) -> None:
    literal = str(path).replace("'", "''")
    connection.execute(f"ATTACH '{literal}' AS tournament ({options})")
    connection.execute("USE tournament")
    connection.execute("SET enable_progress_bar = false")  # it would write to standard output
