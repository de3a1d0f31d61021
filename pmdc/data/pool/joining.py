"""Joining files that give texts, ids or steps to the pool and its responses."""

from dataclasses import dataclass
from itertools import product

import polars as pl

from pmdc.data.pool.ids import ID_LENGTH, IDS, at_step, derived_id, derived_ids, looks_derived
from pmdc.data.pool.options import without_options
from pmdc.data.prompts import Message, Prompt
from pmdc.data.tool_use import split_tools

_prompt_id, _response_id = map(pl.col, IDS)
_MATCHED_AT_ONCE = 1 << 20


def bare_id(messages: list[Message]) -> str:
    """The id that a prompt derives in a file that leaves out its tools and its options."""
    *earlier, last = split_tools(messages)[0]
    return derived_id([*earlier, last | {"content": without_options(last["content"])}])


def to_prompts(frame: pl.DataFrame, prompts: pl.DataFrame) -> pl.DataFrame:
    """Its rows that are for these prompts. Unlike a join, this copies nothing where all are."""
    return frame.filter(_prompt_id.is_in(prompts["prompt_id"].implode()))


def adopt_prompt_ids(frame: pl.DataFrame, prompts: pl.DataFrame) -> pl.DataFrame:
    """A row whose prompt id was derived from a text takes the id of each prompt with that text."""
    known = prompts["prompt_id"].implode()
    unknown = frame.filter(~_prompt_id.is_in(known)).select(_prompt_id, pl.col("^alias$")).unique()
    unknown = unknown.filter(looks_derived(_prompt_id))
    if unknown.is_empty():
        return frame
    by_text = prompts.select(text=pl.col("prompt_key").str.head(ID_LENGTH), adopted="prompt_id")
    found = unknown.join(by_text, left_on="prompt_id", right_on="text").select("prompt_id", "adopted")
    if (unknown := unknown.join(found, on="prompt_id", how="anti")).height:
        by_text = pl.concat([by_text, by_bare_text(prompts)])
        for name in unknown.columns:
            more = unknown.select("prompt_id", text=name).join(by_text, on="text").drop("text")
            found = pl.concat([found, more.join(found, on="prompt_id", how="anti")])
    joined = frame.join(
        found.unique().sort("adopted"), on="prompt_id", how="left", maintain_order="left_right"
    )
    return joined.with_columns(prompt_id=pl.coalesce("adopted", "prompt_id")).drop("adopted")


def by_bare_text(prompts: pl.DataFrame) -> pl.DataFrame:
    """Without the texts that would stand for several prompts."""
    rows = prompts.filter(pl.col("prompt").str.contains(r"\ATools:\n|\n\nA\. "))
    ids = pl.Series(
        [bare_id(Prompt.from_row(row).messages) for row in rows.iter_rows(named=True)], dtype=pl.String
    )
    rows = rows.with_columns(text=ids).filter(pl.col("prompt_key").n_unique().over("text") == 1)
    return rows.select("text", adopted="prompt_id")


@dataclass(frozen=True)
class Matched:
    """A file of scores or labels, held against the responses."""

    rows: pl.DataFrame  # for each response in order, its `value` and any `text_hash`; null where it has none
    strays: pl.DataFrame  # the file's rows that are for no response


def match(frame: pl.DataFrame, prompts: pl.DataFrame, responses: pl.DataFrame) -> Matched:
    """A response takes the row of its own rollout, or else of its id, or else of its text."""
    adopted = adopt_prompt_ids(frame, prompts)
    keyed = _keyed(adopted, may_repeat=adopted is not frame)
    found = pl.repeat(None, responses.height, dtype=pl.UInt32, eager=True)
    _find(found, responses.with_row_index("at"), keyed)
    if found.has_nulls() and "step" in responses.columns and "rollout_id" not in frame.columns:
        _find_repeats(found, responses.with_row_index("at").with_columns(row=found))
    if found.has_nulls() and keyed.select(looks_derived(pl.col("base")).any()).item():
        wanted = (
            responses.with_row_index("at").filter(found.is_null()).join(keyed, on="prompt_id", how="semi")
        )
        _find(found, wanted.with_columns(response_id=derived_ids(wanted["response"])), keyed)
    is_taken = pl.repeat(False, keyed.height, eager=True).scatter(found.drop_nulls(), True)
    strays = keyed.filter("own", ~is_taken)
    if "rollout_id" in frame.columns:  # a repeat whose text is there is no stray
        strays = strays.join(
            keyed.filter(is_taken), on=["prompt_id", "base"], how="anti", maintain_order="left"
        )
    return Matched(keyed.select(pl.col("value", "^text_hash$").gather(found)), strays.select(IDS))


def _find(found: pl.Series, wanted: pl.DataFrame, keyed: pl.DataFrame) -> None:
    """Fills in the row of `keyed` for each response that has none yet."""
    # Joining on a hash and then comparing is three times as quick as joining on two texts.
    hashes = keyed.select("row", hash=pl.struct(IDS).hash())
    keys = (at_step(_response_id), _response_id) if "step" in wanted.columns else (_response_id,)
    for key, part in product(keys, wanted.iter_slices(_MATCHED_AT_ONCE)):
        asked = part.select("at", "prompt_id", response_id=key)
        hits = asked.with_columns(hash=pl.struct(IDS).hash()).join(hashes, on="hash")
        alike = (hits[name] == keyed[name].gather(hits["row"]) for name in IDS)
        hits = hits.filter(*alike, found.gather(hits["at"]).is_null())
        found.scatter(hits["at"], hits["row"])


def _find_repeats(found: pl.Series, responses: pl.DataFrame) -> None:
    """A later rollout with the id and the text of an earlier one takes its row."""
    own_id = _response_id.str.replace(r"@-?\d+(#\d+)?$|#\d+$", "")
    later = responses.filter(pl.col("row").is_null()).select("at", "prompt_id", own_id, "response")
    hits = later.join(responses.drop_nulls("row").select(*IDS, "response", "row"), on=[*IDS, "response"])
    found.scatter(hits["at"], hits["row"])


def _keyed(frame: pl.DataFrame, *, may_repeat: bool) -> pl.DataFrame:
    """Unique by its ids. Besides its `own` rows, the rollouts of one text stand under that text's id."""
    rows = frame.select(*IDS, pl.col("^text_hash$"), value=pl.nth(len(IDS)), base=_response_id, own=True)
    if has_rollouts := "rollout_id" in frame.columns:
        together = rows.filter(looks_derived(_response_id) | (pl.len().over(IDS) == 1))
        together = together.with_columns(pl.col("value").mean().over(IDS), own=False)
        rows = pl.concat([rows.with_columns(response_id=frame["rollout_id"]), together])
    if may_repeat or has_rollouts:
        rows = rows.unique(IDS, keep="first", maintain_order=True)
    return rows.with_row_index("row")


def adopt_ids(frame: pl.DataFrame, prompts: pl.DataFrame, responses: pl.DataFrame) -> pl.DataFrame:
    """The ids of the responses that have a score or a label in `frame`, and that value."""
    values = match(frame, prompts, responses).rows["value"].alias(frame.columns[len(IDS)])
    return responses.select(*IDS, values).drop_nulls()
