"""Scores and labels that were given for one text, and now stand under its id for another.

A file of ids and numbers does not say which texts it is about, so the store remembers the texts that each of
its numbers was first used with.
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pmdc.core.digests import digest
from pmdc.core.errors import InputError
from pmdc.core.messages import counted, quoted
from pmdc.data.pool.ids import IDS
from pmdc.data.pool.source import FileSource
from pmdc.store.record import Record
from pmdc.store.store import Store

# Polars's hashes may change with its version. Then no id is found, and the memory starts afresh.
_SCHEMA = pl.Schema({"id": pl.UInt64, "text": pl.UInt64, "value": pl.Float64})


@dataclass(frozen=True)
class Uses:
    """One file's numbers, with the texts that they are used for now."""

    replaced: pl.DataFrame  # the ids whose numbers were given for other texts
    total: int
    record: Record
    unsaved: pl.DataFrame

    def keep(self) -> None:
        self.record.append(self.unsaved)


def hashed(responses: pl.DataFrame) -> pl.DataFrame:
    """For each response, its ids and the hashes that stand for them and for its text."""
    return responses.select(*IDS, id=pl.struct(IDS).hash(), text=pl.col("response").hash())


def uses_of(name: object, values: pl.Series, responses: pl.DataFrame, store: Store) -> Uses:
    """`responses` is `hashed`, and `values` has a number or null for each."""
    record = store.record("imports", digest("texts", name), _SCHEMA, ["id"])
    rows = responses.drop(IDS).with_columns(value=values).with_row_index().drop_nulls("value")
    rows = rows.join(record.find(rows["id"]), on="id", how="left", suffix="_before", maintain_order="left")
    has_new_text, has_old_value = (
        pl.col("text") != pl.col("text_before"),
        pl.col("value") == pl.col("value_before"),
    )
    replaced = rows.filter(has_new_text, has_old_value)
    # Among few distinct values, such as right and wrong, many stay the same when all are given anew.
    if (
        replaced.height
        and rows.filter(has_new_text, ~has_old_value).height
        and rows["value"].n_unique() <= max(rows.height // 2, 11)
    ):
        replaced = replaced.clear()
    unsaved = rows.filter((has_new_text | ~has_old_value).fill_null(True)).join(replaced, on="id", how="anti")
    return Uses(responses.select(IDS)[replaced["index"]], rows.height, record, unsaved)


def replaced_note(source: FileSource, uses: Uses, noun: str) -> str:
    """Raises InputError where that is most of them."""
    prompt_id, response_id = uses.replaced.row(0)
    fault = (
        f"the texts of {counted(uses.replaced.height, 'response')} have changed under their old ids, and "
        f"their {noun}s have not. The first is {quoted(response_id)} of prompt {quoted(prompt_id)}. Give the "
        f"new texts {noun}s of their own, or new ids; or, if these {noun}s do hold, rename this file."
    )
    if uses.replaced.height > uses.total / 2:
        raise InputError(f"{source.origin}: {fault}")
    return f"{Path(source.origin).name}: {fault}"
