"""A growing table kept as immutable, checksummed Parquet shards."""

import io
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.digests import digest_bytes
from pmdc.core.files import read_json, write_bytes, write_json

PARQUET: dict[str, Any] = {"statistics": False, "compression_level": 1}  # twice as quick, and 7% larger

_SMALL_SHARD_BYTES = 1 << 20
_MOST_SMALL_SHARDS = 8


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
        self._hashes: dict[Path, pl.Series] = {}  # of the first column of each shard's keys
        self._appending = threading.Lock()

    def read(self) -> pl.DataFrame:
        return self._latest(self._every_row())

    def read_besides(self, known: Collection[str]) -> tuple[pl.DataFrame, list[str]]:
        """The rows of the shards that are not `known`, and the names of all. Hold the store's lock."""
        shards = self._shards()
        rows = self._latest(self._read([shard for shard in shards if shard.name not in known]))
        return rows, [shard.name for shard in shards]

    def find(self, leading: pl.Series) -> pl.DataFrame:
        """The rows whose key begins with one of these. It decodes only the shards that hold any."""
        return self._latest(self._every_row(leading))

    def _every_row(self, leading: pl.Series | None = None) -> pl.DataFrame:
        if not self.folder.exists():
            return self.schema.to_frame()
        where = None
        if leading is not None:
            leading = leading.cast(self.schema[self._key[0]]).unique()
            where = pl.col(self._key[0]).is_in(leading.implode(), nulls_equal=True)
        while True:
            try:
                shards = self._shards()
                return self._read(shards if leading is None else self._holding(shards, leading), where)
            except FileNotFoundError:
                continue  # a run merged shards while we were listing them

    def _holding(self, shards: Sequence[Path], leading: pl.Series) -> list[Path]:
        for shard in shards:
            if shard not in self._hashes and (content := self._content(shard)):
                self._hashes[shard] = pl.read_parquet(content, columns=self._key[:1]).to_series().hash()
        shards = [shard for shard in shards if shard in self._hashes]
        if not shards:
            return []
        held = pl.concat([self._hashes[shard] for shard in shards]).is_in(leading.hash().implode())
        ends = np.cumsum([len(self._hashes[shard]) for shard in shards])
        return [shards[at] for at in np.unique(np.searchsorted(ends, held.arg_true().to_numpy(), "right"))]

    def _content(self, shard: Path) -> bytes | None:
        """None where it is damaged."""
        content = shard.read_bytes()
        if digest_bytes(content) == shard.stem.partition("-")[2]:
            return content
        self._on_damage(shard)
        return None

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
        if (stored := self._every_row(rows[self._key[0]])).is_empty():
            return rows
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
        frames = [pl.read_parquet(content) for content in map(self._content, shards) if content]
        # Diagonal, so that a column added by a later version reads as null in older shards.
        rows = pl.concat([self.schema.to_frame(), *frames], how="diagonal").select(self.schema.names())
        return rows if where is None else rows.filter(where)

    def _latest(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.unique(self._key, keep="last", maintain_order=True)
