"""The statements that change an unpublished copy of the database.

Runs ask about the same pairs again and again. So their texts lie once in `_pair_texts`, and the tables that
show them are views.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl

from pmdc.core.digests import digest
from pmdc.results.database import Connection, attach, connect, in_order, query
from pmdc.results.schemas import CURRENT, HISTORY, SCHEMAS, VIEWS

_WITH_TEXTS = ("pairs", "gold_pairs")
_TEXTS = ("prompt", "messages", "reference", "text_a", "text_b", "reason")
_PAIR_TEXTS = pl.Schema({"texts": pl.Int64(), "key": pl.String(), **dict.fromkeys(_TEXTS, pl.String())})
_ROWS_AT_ONCE, _WORTH_A_CHECKPOINT = 1 << 20, 50_000


class Draft:
    """A copy that nothing reads until it is whole."""

    def __init__(self, connection: Connection, path: Path) -> None:
        self._connection, self._path = connection, path

    def open(self) -> None:
        attach(self._connection, self._path, "STORAGE_VERSION 'v1.0.0'")  # so that every DuckDB from 1.0 can
        self._connection.begin()

    def close(self) -> None:
        """Frees the memory of what was written, and the space of what was dropped."""
        # Without the checkpoint, a full disk would go unnoticed.
        self._connection.execute("COMMIT; CHECKPOINT tournament; USE memory; DETACH tournament")

    def create(self) -> None:
        self._replace("_pair_texts", _PAIR_TEXTS.to_frame())
        for name, schema in SCHEMAS.items():
            if name not in _WITH_TEXTS:
                self._replace(name, schema.to_frame())
                continue
            self._replace(f"_{name}", schema.to_frame().drop(_TEXTS).with_columns(texts=pl.lit(0, pl.Int64)))
            columns = ", ".join(f'"{column}"' for column in schema)
            self._connection.execute(
                f"CREATE VIEW {name} AS SELECT {columns} FROM _{name} JOIN _pair_texts USING (texts) "
                f"ORDER BY _{name}.rowid"
            )
        self._replace("runs", in_order(HISTORY["runs"].to_frame()))
        for name, sql in VIEWS.items():
            self._connection.execute(f"CREATE VIEW {name} AS {sql}")

    def add(self, table: str, rows: pl.DataFrame) -> None:
        for part in rows.iter_slices(_ROWS_AT_ONCE):
            self._execute(f'INSERT INTO "{table}" BY NAME FROM given', part)
            if part.height == _ROWS_AT_ONCE:
                self.close()
                self.open()

    def add_runs(self, tables: Mapping[str, pl.DataFrame]) -> None:
        earlier = query(self._connection, "SELECT * EXCLUDE (position) FROM runs")
        self._replace("runs", in_order(pl.concat([earlier, tables["runs"]], how="diagonal_relaxed")))
        for name, rows in tables.items():
            if name in _WITH_TEXTS:
                self.add(f"_{name}", rows.with_columns(texts=self._numbers_of(rows)).drop(_TEXTS))
            elif name != "runs":
                self.add(name, rows)

    def overwrite(self, table: str, rows: pl.DataFrame, key: Sequence[str]) -> None:
        if rows.height:
            same = " AND ".join(f'"{table}".{column} = given.{column}' for column in key)
            self._execute(f'DELETE FROM "{table}" USING given WHERE {same}', rows.select(key))
            self.add(table, rows)

    def remove(self, column: str, values: Collection[str], tables: Iterable[str]) -> None:
        for name in tables if values else ():
            table = f"_{name}" if name in _WITH_TEXTS else name
            self._connection.execute(f'DELETE FROM "{table}" WHERE {column} IN ?', [list(values)])

    def empty(self, tables: Collection[str]) -> None:
        """Of `CURRENT`. A large one's space is freed for the rows that follow."""
        rows = sum(query(self._connection, f"SELECT count(*) FROM {name}").item() for name in tables)
        for name in tables if rows else ():
            self._replace(name, CURRENT[name].to_frame())
        if rows > _WORTH_A_CHECKPOINT:
            self.close()
            self.open()

    def replace_others(self, tables: Mapping[str, pl.DataFrame]) -> None:
        """All that belong to no run."""
        for name in query(self._connection, "SHOW TABLES")["name"]:
            if name not in (*SCHEMAS, *VIEWS) and not name.startswith("_"):
                self._connection.execute(f'DROP TABLE "{name}"')
        for name, rows in tables.items():
            self._replace(name, rows)

    def _numbers_of(self, pairs: pl.DataFrame) -> pl.Series:
        """In the order of their arrival, which lets a query of recent runs skip the older texts."""
        keys = pl.Series([digest(*row) for row in pairs.select(_TEXTS).iter_rows()], dtype=pl.String)
        rows = pairs.select(*_TEXTS, key=keys)
        if rows.is_empty():
            return pl.Series(dtype=pl.Int64)
        sql = "SELECT key, texts FROM _pair_texts SEMI JOIN (SELECT unnest(?) AS key) USING (key)"
        known = query(self._connection, sql, [keys.unique().to_list()])
        first = query(self._connection, "SELECT count(*) FROM _pair_texts").item()
        new = rows.unique("key", maintain_order=True).join(known, on="key", how="anti", maintain_order="left")
        self.add("_pair_texts", new := new.with_columns(texts=pl.int_range(first, first + new.height)))
        numbered = pl.concat([known, new.select("key", "texts")])
        return rows.select("key").join(numbered, on="key", maintain_order="left")["texts"]

    def _replace(self, table: str, rows: pl.DataFrame) -> None:
        self._execute(f'CREATE OR REPLACE TABLE "{table}" AS FROM given', rows)

    def _execute(self, sql: str, given: pl.DataFrame) -> None:
        self._connection.register("given", given.to_arrow(compat_level=pl.CompatLevel.newest()))
        self._connection.execute(sql)
        self._connection.unregister("given")


@contextmanager
def editing(path: Path, *, is_new: bool) -> Iterator[Draft]:
    try:
        with closing(connect()) as connection:
            draft = Draft(connection, path)
            draft.open()
            if is_new:
                draft.create()
            yield draft
            draft.close()
    finally:
        log_of(path).unlink(missing_ok=True)


def log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
