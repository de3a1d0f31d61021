"""From the config's candidate sources to one table of responses."""

from collections.abc import Callable, Mapping
from json.encoder import encode_basestring_ascii

import polars as pl

from pmdc.core.digests import digest_bytes
from pmdc.core.errors import InputError
from pmdc.core.messages import quoted
from pmdc.data.frames import CANDIDATES, RESPONSES, ROLLOUTS
from pmdc.data.pool.ids import IDS, derived_ids, looks_derived
from pmdc.data.pool.joining import to_prompts
from pmdc.data.tables.limits import RESPONSES_PER_PROMPT


def text_keys(rows: pl.DataFrame) -> pl.Series:
    """`digest(prompt_key, response)`, with the JSON written by hand for speed."""

    def of(keys: list[str], texts: list[str]) -> pl.Series:
        spelt = zip(keys, map(encode_basestring_ascii, texts), strict=True)
        return pl.Series([digest_bytes(f'["{key}",{text}]'.encode()) for key, text in spelt], dtype=pl.String)

    parts = (
        of(part["prompt_key"].to_list(), part["response"].to_list()) for part in rows.iter_slices(20_000)
    )
    return pl.concat([pl.Series(dtype=pl.String), *parts], rechunk=True)


def mix(
    prompts: pl.DataFrame,
    candidates: Mapping[str, pl.DataFrame],
    keys_of: Callable[[pl.DataFrame], pl.Series] = text_keys,
) -> pl.DataFrame:
    """A table of `frames.RESPONSES`."""
    if not candidates:
        return RESPONSES.to_frame()
    rows = united({name: to_prompts(rows, prompts) for name, rows in candidates.items()})
    rows = rows.with_columns(
        prompt_key=pl.col("prompt_id").replace_strict(prompts["prompt_id"], prompts["prompt_key"])
    )
    return rows.with_columns(text_key=keys_of(rows)).select(*RESPONSES, pl.col("^step$"))


def united(candidates: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Sorted by its final ids. A response that several sources offer is credited to the first."""
    rows = _offered(candidates).select(*CANDIDATES, "source", pl.col("^step$"))
    text = ["prompt_id", "response"]
    if rows["response_id"].has_nulls():
        named = rows.drop_nulls("response_id")
        unnamed = (
            rows.filter(pl.col("response_id").is_null())
            .unique(text, keep="first")
            .join(named, on=text, how="anti")
        )
        rows = pl.concat([named, unnamed.with_columns(response_id=derived_ids(unnamed["response"]))])
    if rows.select(pl.struct(IDS).hash().n_unique()).item() == rows.height:
        return rows.sort(IDS)
    rows = rows.unique([*IDS, "response"], keep="first").sort(*IDS, "source")
    clashes = rows.filter(pl.struct(IDS).is_duplicated())
    if clashes.height:
        first, second = clashes.head(2).iter_rows(named=True)
        raise InputError(
            f"The candidate sources '{first['source']}' and '{second['source']}' give different texts for "
            f"response {quoted(first['response_id'])} of prompt {quoted(first['prompt_id'])}. "
            "Make the ids distinct, or add `columns: {response_id: null}` to one source, so that its ids "
            "are derived from its texts."
        )
    return rows


def rollouts_in(candidates: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A table of `frames.ROLLOUTS`: every row of the trainers' files, under the ids that `mix` gives."""
    if not any("rollout_id" in rows.columns for rows in candidates.values()):
        return ROLLOUTS.to_frame()
    return _offered(candidates).drop_nulls("rollout_id").select(*ROLLOUTS).sort("source", "step", *IDS)


def _offered(candidates: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    offered = (rows.with_columns(source=pl.lit(name)) for name, rows in candidates.items())
    rows = pl.concat([RESPONSES.to_frame().drop("text_key"), *offered], how="diagonal")
    if "rollout_id" not in rows.columns:
        return rows
    # Each rollout is a response. The earliest of those that share an id keeps it, so later steps rename none.
    own, shared = pl.col("rollout_id"), pl.col("response_id")
    earliest = own.sort_by("step", maintain_order=True).drop_nulls().first().over(IDS)
    # A long run may repeat a few texts more often than a prompt can have responses. They then play once.
    is_crowded = (pl.len().over("prompt_id") > RESPONSES_PER_PROMPT) & looks_derived(shared)
    return rows.with_columns(response_id=pl.when((own != earliest) & ~is_crowded).then(own).otherwise(shared))
