"""The texts of earlier nights' pairs, which the user's files may no longer hold."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from pmdc.core.arrays import Ints
from pmdc.data.frames import PROMPTS, RESPONSES
from pmdc.data.panel import Panel
from pmdc.data.pool.ids import IDS
from pmdc.generation.file import FileSpec
from pmdc.generation.stage import mix
from pmdc.stages.inputs import pool_of
from pmdc.stages.run import Run
from pmdc.stats.estimation.night import Night
from pmdc.store.history import Part, part_in


def keep_texts(folder: Path, panel: Panel, prompts: pl.DataFrame) -> None:
    """With all the responses of each prompt, since best of n and pairwise models need them."""
    responses = panel.responses.join(prompts, on="prompt_id", how="semi", maintain_order="left")
    Part(folder, "texts").write({"prompts": prompts, "responses": responses})


class OldTexts:
    """Several nights' texts as one panel with no models. A night whose files are damaged is left out.

    Files of scores and labels go by id, so a prompt whose ids now stand for other texts gets a new id.
    """

    def __init__(self, run: Run, nights: Mapping[str, tuple[Path, Night]]) -> None:
        self.pairs: dict[str, tuple[Ints, Ints]] = {}  # each night's first and second
        self.prompts: dict[str, slice] = {}
        numbered = {"number": pl.Int64()}
        prompts, responses = ([pl.DataFrame(schema={**each, **numbered})] for each in (PROMPTS, RESPONSES))
        number = position = 0
        for name, (folder, night) in nights.items():
            part = part_in(folder)
            asked, given = (part.read(table) if part else None for table in ("prompts", "responses"))
            if asked is None or given is None:
                continue
            prompts.append(asked.with_columns(number=pl.int_range(number, number + asked.height)))
            responses.append(given.with_columns(number=pl.col("prompt_id").rle_id().cast(pl.Int64) + number))
            self.pairs[name] = night.first + position, night.second + position
            self.prompts[name] = slice(number, number + asked.height)
            number, position = number + asked.height, position + given.height
        asked, given = pl.concat(prompts, how="diagonal"), pl.concat(responses, how="diagonal")
        is_reused = pl.col("number").is_in(_with_reused_ids(run, asked, given).implode())
        new_id = pl.when(is_reused).then(pl.format("{} #{}", "prompt_id", "number")).otherwise("prompt_id")
        self._asked, self._given = asked.with_columns(prompt_id=new_id), given.with_columns(prompt_id=new_id)
        grouped = given.with_columns(prompt_id=pl.col("number").cast(pl.String))  # a prompt may recur
        self.panel = Panel((), np.zeros((0, given.height)), np.zeros(0), self._asked, grouped)

    def to_score(self, positions: Ints, *, apart: bool) -> tuple[pl.DataFrame, pl.DataFrame, Ints]:
        """Prompts and responses for a contestant, and the place among them of each of these positions.

        With `apart`, a prompt's responses of different nights are not each other's rivals.
        """
        asked, given = self._asked, self._given[positions]
        if apart:
            asked, given = (
                each.with_columns(prompt_id=pl.col("number").cast(pl.String)) for each in (asked, given)
            )
        responses = given.unique(IDS).sort(IDS).drop("number")
        prompts = asked.unique("prompt_id", keep="last").join(responses, on="prompt_id", how="semi")
        places = given.select(IDS).join(responses.with_row_index(), on=IDS, maintain_order="left")["index"]
        return prompts.sort("prompt_id").drop("number"), responses, places.to_numpy().astype(np.int64)


def _with_reused_ids(run: Run, prompts: pl.DataFrame, responses: pl.DataFrame) -> pl.Series:
    """The numbers of the prompts that share an id with another text, of a later night or of today's files."""
    if prompts.is_empty():
        return prompts["number"]
    pool = pool_of(run).join(prompts, on="prompt_id", how="semi", maintain_order="left")
    files = {name: spec for name, spec in run.config.candidates.items() if isinstance(spec, FileSpec)}
    offered = mix(pool, {name: spec.responses_to(pool) for name, spec in files.items()})

    def outdated(old: pl.DataFrame, now: pl.DataFrame, ids: list[str], key: str) -> pl.Series:
        rows = pl.concat([old.select(*ids, key, "number"), now.select(*ids, key)], how="diagonal")
        return rows.filter(pl.col(key) != pl.col(key).last().over(ids))["number"].drop_nulls()

    return pl.concat(
        [
            outdated(prompts, pool, ["prompt_id"], "prompt_key"),
            outdated(responses, offered, [*IDS], "text_key"),
        ]
    )
