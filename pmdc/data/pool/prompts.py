"""The prompt pool."""

import json
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from pmdc.core.errors import InputError
from pmdc.core.messages import counted, quoted
from pmdc.data import frames
from pmdc.data.pool import conversations
from pmdc.data.pool.duplicates import ROW, merged
from pmdc.data.pool.exchanges import Exchange
from pmdc.data.pool.ids import ID_LENGTH
from pmdc.data.pool.references import references
from pmdc.data.pool.responses import reward_columns
from pmdc.data.pool.rows import Rows
from pmdc.data.pool.source import FileSource
from pmdc.data.prompts import Message, as_text, one_line
from pmdc.data.tables.table import Column, Table, member, spelling_key

_ABOUT = {"domain": "domains", "reference": "references", "criteria": "lists of criteria"}


class PoolSource(FileSource):
    """A source of prompts, which may give them all one domain."""

    domain: str | None = None


def read_pool(
    sources: Sequence[PoolSource], *, with_columns: bool = False, in_order: bool = False
) -> pl.DataFrame:
    """A table of `frames.PROMPTS`; with `in_order`, in the order of the files."""
    parts, with_responses = [], set()
    for source in sources:
        files = source.parts()
        read = [(rows.table, prompts_in(rows, source.domain, with_columns)) for rows in files]
        if not any(frame.height for _, frame in read):
            raise InputError(f"{source.origin}: there are no prompts in it. Add some, or remove this source.")
        parts += read
        with_responses |= {
            rows.table for rows in files if rows.is_from_trainer or rows.sides or rows.find("response")
        }
        for rows in files:
            if rows.table not in with_responses:
                rows.forget_exchanges()
    if not parts:
        raise InputError("The pool has no source. Add one under `pool: sources:`.")
    remedy = "Give each prompt an id of its own, or have ids derived with `columns: {prompt_id: null}`"
    pool = merged(
        parts, ["prompt_id"], "prompt_key", noun="prompt", remedy=remedy, expected=with_responses.__contains__
    )
    if pool.height < sum(frame.height for _, frame in parts):
        pool = _settled(pool, parts)
    spellings: dict[str, str] = {}
    for domain in pool["domain"].drop_nulls().unique().sort():
        if (other := spellings.setdefault(spelling_key(domain), domain)) != domain:
            alike = f"the pool's domains {quoted(other)} and {quoted(domain)} count as two"
            table = next(table for table, frame in parts if domain in frame["domain"])
            table.notice(f"{alike}. Spell them alike to make them one")
    return pool if in_order else pool.sort("prompt_id")


def prompt_columns(exchanges: Sequence[Exchange]) -> pl.DataFrame:
    """`prompt` and `messages`, as `frames.PROMPTS` has them."""
    spelled = {each: _spelled(each.messages) for each in set(exchanges)}
    return pl.DataFrame(
        [spelled[each] for each in exchanges], {"prompt": pl.String, "messages": pl.String}, orient="row"
    )


def _spelled(messages: list[Message]) -> tuple[str | None, str | None]:
    is_lone = len(messages) == 1 and messages[0]["role"] == "user"
    return as_text(messages) or None, None if is_lone else one_line(messages)


def _settled(pool: pl.DataFrame, parts: Sequence[tuple[Table, pl.DataFrame]]) -> pl.DataFrame:
    """A prompt that comes again with another domain or reference keeps the first that it was given."""
    rows = pl.concat(frame.select("prompt_id", *_ABOUT, part=at) for at, (_, frame) in enumerate(parts))
    first = rows.group_by("prompt_id").agg(pl.col(*_ABOUT).drop_nulls().first())
    for name in _ABOUT:
        others = rows.join(first, on="prompt_id", maintain_order="left").filter(
            pl.col(name) != pl.col(f"{name}_right")
        )
        for prompt_id, kept, other, at in (
            others.select("prompt_id", f"{name}_right", name, "part").head(1).rows()
        ):
            parts[at][0].note(
                f"{counted(others['prompt_id'].n_unique(), 'prompt')} came with two {_ABOUT[name]}, "
                f"and kept the first. Prompt {quoted(prompt_id)} has {quoted(kept)} and {quoted(other)}"
            )
    return pool.update(first, on="prompt_id", maintain_order="left")


def prompts_in(rows: Rows, domain: str | None = None, with_columns: bool = False) -> pl.DataFrame:
    """ROW and `frames.PROMPTS`, for each row that has a prompt."""
    if not rows.has_prompts:
        raise rows.lacks("prompt", ". For one prompt a line, set `format: text`")
    keys = pl.Series([each.key for each in rows.exchanges], dtype=pl.String)
    frame = prompt_columns(rows.exchanges).with_columns(
        prompt_id=rows.names("prompt_id").fill_null(keys.str.head(ID_LENGTH)),
        domain=rows.names("domain") if domain is None else pl.lit(domain),
        reference=pl.Series(references(rows), dtype=pl.String),
        criteria=pl.Series(rows.each(_criteria, rows.lists(rows.find("criteria"))), dtype=pl.String),
        prompt_key=keys,
    )
    frame = frame.select(*frames.PROMPTS).with_row_index(ROW)
    if with_columns:
        frame = frame.with_columns(columns=pl.Series(_other_cells(rows), dtype=pl.String))
    rows.table.notice_rows(frame.filter(pl.col("prompt").is_null())[ROW], "skipped {} with no prompt")
    return frame.drop_nulls("prompt")


def _other_cells(rows: Rows) -> list[str]:
    """What a row says of its prompt, as JSON, for the user's own code."""
    table, roles = rows.table, ("messages", "prompt", "response", "responses", "response_id", "label", "step")
    known = [*map(rows.find, roles), *(rows.sides or ()), *reward_columns(rows)]
    if rows.is_from_trainer:
        known.append(table.column("uid", "request_id", "advantage"))
    taken = {column.position for column in known if column and not column.path}
    columns = [Column(table, at) for at, heading in enumerate(table.headings) if heading and at not in taken]
    table.used.update(column.position for column in columns)
    cells = {column.heading: column.json_values() for column in columns}
    return [one_line({name: values[row] for name, values in cells.items()}) for row in range(table.height)]


def _criteria(cell: Any) -> str | None:
    items = cell.splitlines() if isinstance(cell, str) else conversations.as_list(cell)
    criteria = [criterion for criterion in map(_criterion, items) if criterion["text"]]
    return json.dumps(criteria, ensure_ascii=False) if criteria else None


def _criterion(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {"text": conversations.text_of(item).strip(), "weight": 1.0}
    text = member(item, ("text", "criterion", "description", "question"))
    weight = member(item, ("weight", "points"))
    try:
        number = 1.0 if weight is None else float(weight)
    except (TypeError, ValueError):
        number = math.nan
    if text is None or not math.isfinite(number):
        raise ValueError(
            f"{quoted(item)} is no criterion. Write a text, or a `text` with a number as its `weight`"
        )
    return {"text": str(text).strip(), "weight": number}
