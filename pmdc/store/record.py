"""A growing table kept as immutable, checksummed Parquet shards."""

import io
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pmdc.core.digests import digest_bytes
from pmdc.core.files import read_json, write_bytes, write_json

PARQUET: dict[str, Any] = {"statistics": False, "compression_level": 1}  # twice as quick, and 7% larger

_SMALL_SHARD_BYTES = 1 << 20
_MOST_SMALL_SHARDS = 32


class Record:
    """Of several rows with one key, the last appended counts. Appending is thread-safe."""

    def __init__(
        self, folder: Path, schema: pl.Schema, key: Sequence[str], on_damage: Callable[[Path], None]
    ) -> None:
        self.folder = folder
        self.schema = schema
        self._key = list(key)
        self._on_damage = on_damage
        self._last_number: int | None = None
        self._appending = threading.Lock()

    def read(self, where: pl.Expr | None = None) -> pl.DataFrame:
        """`where` may look at the key's columns only."""
        return self._latest(self._every_row(where))

    def read_besides(self, known: Collection[str]) -> tuple[pl.DataFrame, list[str]]:
        """The rows of the shards that are not `known`, and the names of all. Hold the store's lock."""
        shards = self._shards()
        rows = self._latest(self._read([shard for shard in shards if shard.name not in known]))
        return rows, [shard.name for shard in shards]

    def _every_row(self, where: pl.Expr | None) -> pl.DataFrame:
        while True:
            try:
                return self._read(self._shards(), where)
            except FileNotFoundError:
                continue  # a run merged shards while we were listing them

    def append(self, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        buffer = io.BytesIO()
        rows.select(self.schema.names()).cast(self.schema).write_parquet(buffer, **PARQUET)
        content = buffer.getvalue()
        with self._appending:
            if self._last_number is None:
                self._last_number = max((int(shard.name[:9]) for shard in self._shards()), default=0)
            self._last_number += 1
            write_bytes(self.folder / f"{self._last_number:09d}-{digest_bytes(content)}.parquet", content)

    def append_new(self, rows: pl.DataFrame) -> int:
        """Appends the rows whose keys are new, and says how many they were."""
        new = self.lacking(rows)
        self.append(new)
        return new.height

    def lacking(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self._shards():
            return rows
        leading = self._key[0]
        stored = self._every_row(pl.col(leading).is_in(rows[leading].unique().implode(), nulls_equal=True))
        return rows.join(stored, on=self._key, how="anti", nulls_equal=True, maintain_order="left")

    def merge_small_shards(self) -> None:
        """Keeps reading quick after months of nights. A kill half way leaves only repeated rows."""
        small: list[Path] = []
        for shard in reversed(self._shards()):
            if shard.stat().st_size > _SMALL_SHARD_BYTES:
                break
            small.insert(0, shard)
        if len(small) > _MOST_SMALL_SHARDS:
            self.append(self._latest(self._read(small)))
            for shard in small:
                shard.unlink(missing_ok=True)

    def read_about(self) -> dict[str, Any] | None:
        """What is known of the rows' maker, such as a model's settings and noise."""
        about: dict[str, Any] | None = read_json(self.folder / "about.json")
        return about

    def write_about(self, about: dict[str, Any]) -> None:
        write_json(self.folder / "about.json", about)

    def _shards(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]" * 9 + "-*.parquet"))

    def _read(self, shards: Sequence[Path], where: pl.Expr | None = None) -> pl.DataFrame:
        frames = []
        for shard in shards:
            content = shard.read_bytes()
            if digest_bytes(content) == shard.stem.partition("-")[2]:
                frames.append(pl.read_parquet(content))
            else:
                self._on_damage(shard)
        # Diagonal, so that a column added by a later version reads as null in older shards.
        rows = pl.concat([self.schema.to_frame(), *frames], how="diagonal").select(self.schema.names())
        return rows if where is None else rows.filter(where)

    def _latest(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.unique(self._key, keep="last", maintain_order=True)
