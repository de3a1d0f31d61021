"""Which earlier nights a file of scores or labels speaks of. It changes nightly, but seldom in those rows."""

from collections.abc import Mapping, Sequence

import polars as pl

from pmdc.data.pool.ids import ID_LENGTH
from pmdc.data.pool.joining import by_bare_text

_NAMES = pl.Schema({"night": pl.String(), "name": pl.List(pl.String)})


def names_of(prompts: pl.DataFrame) -> list[str]:
    """Each id by which a file may know one of these prompts. Its own id has its text's id before it."""
    text = pl.col("prompt_key").str.head(ID_LENGTH)
    own = prompts.select(own=text + pl.col("prompt_id"), text=text)
    return [*own["own"], *own["text"], *by_bare_text(prompts)["text"]]


class Mentions:
    """The nights' prompts, less each id that today's pool gives to another text."""

    def __init__(self, names: Mapping[str, pl.Series], pool: pl.DataFrame) -> None:
        nights = pl.DataFrame({"night": list(names), "name": list(names.values())}, _NAMES).explode("name")
        text, own = pl.col("name").str.head(ID_LENGTH), pl.col("name").str.slice(ID_LENGTH)
        nights = nights.select("night", text=text, prompt_id=pl.when(own == "").then(text).otherwise(own))
        today = nights.join(pool.select("prompt_id", "prompt_key"), on="prompt_id", how="left")
        is_same = pl.col("prompt_key").str.starts_with(pl.col("text")) | (
            pl.col("prompt_id") == pl.col("text")
        )
        self._nights = today.filter(is_same.fill_null(True)).select("night", "prompt_id")

    def in_files(self, files: Sequence[pl.DataFrame]) -> dict[str, str]:
        """For each night that they speak of, a hash of those rows."""
        rows = pl.concat(
            file.select(prompt_id=name, row=pl.struct(pl.all()).hash(seed))
            for seed, file in enumerate(files)
            for name in ("prompt_id", "alias")
            if name in file.columns
        )
        found = self._nights.join(rows, on="prompt_id").group_by("night").agg(pl.col("row").sum())
        return {night: f"{total:x}" for night, total in found.iter_rows()}
