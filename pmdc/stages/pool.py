"""The first stage: the prompts that a run plays on."""

from dataclasses import dataclass

import polars as pl

from pmdc.core.digests import digest
from pmdc.stages.draw import draw_for, keep_draw
from pmdc.stages.inputs import playable_prompts, pool_basis, pool_of
from pmdc.stages.outputs import POOL, Output
from pmdc.stages.run import Run


@dataclass(frozen=True)
class Pool(Output):
    """The whole pool, or the night's draw from it."""

    prompts: pl.DataFrame  # frames.PROMPTS
    in_files: int


def draw_prompts(run: Run) -> Pool:
    config, store = run.config, run.services.store
    draw = draw_for(run.night, playable_prompts(run), config.nightly, config.seed, store)
    if not run.dry:
        keep_draw(draw, store)
    basis = digest(pool_basis(run), draw.prompts["prompt_id"].hash().sum())
    found = run.outputs.reuse(POOL, Pool, basis, prompts=draw.prompts)
    return found or run.outputs.save(POOL, Pool(draw.prompts, pool_of(run).height), basis)


def prompts_of(run: Run) -> pl.DataFrame:
    return run.outputs.load(POOL, Pool).prompts
