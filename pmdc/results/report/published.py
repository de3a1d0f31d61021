"""One run's view of the published database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from pmdc.core.errors import InputError
from pmdc.results.database import in_order, query, reading
from pmdc.results.schemas import HISTORY
from pmdc.stats.estimation.tables import BASES, BEST_OF_N, GOLD, POOLED, POOLED_BEST_OF_N

TableRow = dict[str, Any]


class Published:
    """The database as one run sees it."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, run_id: str | None) -> None:
        """`run_id` may be the start of an id. None is the latest run, if there is one."""
        self._connection = connection
        self._read: dict[str, pl.DataFrame] = {}
        self._tables = set(self.query("SELECT table_name FROM information_schema.tables").to_series())
        self.runs = in_order(self.query("FROM runs")).to_dicts()  # the latest last
        self.run = self._find(run_id)

    def has(self, table: str) -> bool:
        return table in self._tables

    def query(self, sql: str, *parameters: object) -> pl.DataFrame:
        return query(self._connection, sql, list(parameters))

    def of_run(self, table: str) -> pl.DataFrame:
        """This run's rows. Where there is no run or no such table, a frame with no columns."""
        if self.run is None or not self.has(table):
            return pl.DataFrame()
        if table not in self._read:
            sql = f'SELECT * EXCLUDE (run_id) FROM "{table}" WHERE run_id = ?'
            self._read[table] = self.query(sql, self.run["run_id"])
        return self._read[table]

    def labelled(self, table: str) -> pl.DataFrame:
        """This run's `pairs` or `gold_pairs` that have a verdict."""
        pairs = self.of_run(table)
        return (pairs if pairs.width else HISTORY[table].to_frame()).drop_nulls("outcome")

    def of_runs(self, columns: str, table: str, runs: Sequence[TableRow]) -> list[TableRow]:
        """With `run_id`."""
        sql = f'SELECT run_id, {columns} FROM "{table}" WHERE run_id IN ({", ".join("?" * len(runs))})'
        return self.query(sql, *(run["run_id"] for run in runs)).to_dicts()

    def latest(self, table: str, by: str, most: int) -> list[TableRow]:
        """The newest rows of a table that belongs to no run."""
        if not self.has(table):
            return []
        return self.query(f'FROM "{table}" ORDER BY "{by}" DESC, rowid LIMIT ?', most).to_dicts()

    def seen_by(self, run: TableRow) -> "Published":
        other = copy(self)
        other.run, other._read = run, {}
        return other

    @property
    def runs_so_far(self) -> list[TableRow]:
        """This one comes last."""
        return self.runs[: self.run["position"]] if self.run else []

    def last_ranked(self, *, of_another_night: bool = False) -> "Published | None":
        """The last run before this one that has a ranking."""
        for run in reversed(self.runs_so_far[:-1]):
            if of_another_night and self.run and run["night"] == self.run["night"]:
                continue
            if (earlier := self.seen_by(run)).ranking.height:
                return earlier
        return None

    @property
    def ranking(self) -> pl.DataFrame:
        return self.of_run("ranking")

    def standings(self, method: str) -> list[TableRow]:
        return standings(self.ranking, method)

    @property
    def method(self) -> str:
        """The ranking that the answer rests on."""
        return self.decided["basis"] if self.is_pooled else self.own_method

    @property
    def own_method(self) -> str:
        """The same measure, from this run's labels alone."""
        return next((each for each in BASES if self.standings(each)), "bradley_terry")

    @property
    def is_pooled(self) -> bool:
        return self.decided.get("basis") in (POOLED, POOLED_BEST_OF_N)

    @property
    def by_best_of_n(self) -> bool:
        return self.method in (BEST_OF_N, POOLED_BEST_OF_N)

    @property
    def has_gold(self) -> bool:
        return bool(self.decided.get("on_gold") or self.standings(GOLD))

    @property
    def decided(self) -> TableRow:
        """Its row of `decisions`. A run of the first release has none, and others may lack later columns."""
        rows = self.of_run("decisions")
        return rows.row(0, named=True) if rows.height else {}

    @property
    def decision(self) -> TableRow | None:
        """As the JSON has it."""
        row = self.decided
        return {key: row[key] for key in ("verdict", "model", "basis", "verified")} if row else None

    @property
    def models(self) -> list[str]:
        """The run's models, best first, less any that were dropped."""
        entered = [row["model"] for row in self.of_run("models").to_dicts() if row["problem"] is None]
        return list(dict.fromkeys([row["model"] for row in self.standings(self.method)] + entered))

    @property
    def domains(self) -> list[TableRow]:
        """Each model in each domain, by the answer's ranking."""
        return self.of_run("pooled_domain_ranking" if self.is_pooled else "domain_ranking").to_dicts()

    def _find(self, run_id: str | None) -> TableRow | None:
        runs = self.runs[::-1]
        if run_id is None:
            return runs[0] if runs else None
        exact = [run for run in runs if run["run_id"] == run_id]
        found = exact or [run for run in runs if run["run_id"].startswith(run_id)]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(run["run_id"] for run in (found or runs)[:5])
        if found:
            raise InputError(f"Several runs start with {run_id!r}. Name one of them, such as {listed}.")
        remedy = f"The latest are {listed}." if runs else "`pmdc run` makes the first."
        raise InputError(f"There is no run {run_id!r}. {remedy}")


def standings(ranking: pl.DataFrame, method: str) -> list[TableRow]:
    rows = ranking.filter(ranking["method"] == method).to_dicts() if ranking.height else []
    return sorted(rows, key=lambda row: (row["rank"], row["model"]))


@contextmanager
def open_published(database: Path, run_id: str | None) -> Iterator[Published]:
    with reading(database) as connection:
        yield Published(connection, run_id)
