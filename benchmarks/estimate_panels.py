"""The labelled pools that the studies of the estimate replay: public ones, and hard cases from a seed."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from pmdc.data.frames import PROMPTS, RESPONSES
from pmdc.data.panel import Panel
from pmdc.stats.estimation.pair_index import PairIndex, random_numbers
from pmdc.stats.replay.pool import LabelledPool

IDS = ["prompt_id", "response_id"]


def panel_of(scores: np.ndarray, width: int, domains: int = 1) -> Panel:
    """Of prompts that have `width` responses each."""
    number = pl.first()
    prompts = pl.select(pl.int_range(scores.shape[1] // width)).select(
        prompt_id=number.cast(pl.String).str.zfill(7), domain=(number % domains).cast(pl.String)
    )
    responses = pl.select(pl.int_range(scores.shape[1])).select(
        prompt_id=(number // width).cast(pl.String).str.zfill(7),
        response_id=(number % width).cast(pl.String).str.zfill(3),
        response=number.cast(pl.String),
        text_key=number.cast(pl.String),
    )
    return Panel(
        tuple(f"m{model}" for model in range(len(scores))),
        scores,
        np.zeros(len(scores)),
        pl.concat([PROMPTS.to_frame(), prompts.with_columns(prompt_key="prompt_id")], how="diagonal"),
        pl.concat([RESPONSES.to_frame(), responses], how="diagonal"),
    )


def oracle_of(panel: Panel, quality: np.ndarray, flipped: float = 0.0, seed: int = 0) -> Callable:
    """Prefers the higher quality, except on a fixed share of the pairs."""
    index = PairIndex(panel)

    def ask(first, second):
        lead = np.sign(quality[first] - quality[second]).astype(int)
        if flipped:
            lead[random_numbers(index.keys(first, second), seed, "flip") < flipped] *= -1
        return np.array(["tie", "a", "b"])[lead].tolist()

    return ask


def pool_of(scores: np.ndarray, quality: np.ndarray, width: int, flipped: float = 0.0) -> LabelledPool:
    panel = panel_of(scores, width)
    return LabelledPool(panel, oracle_of(panel, quality, flipped))


@cache
def public(folder: Path) -> tuple[np.ndarray, np.ndarray, int]:
    """Scores, qualities and responses a prompt, from scores.parquet and labels.parquet."""
    if not folder.is_dir():
        print(f"Skipped: there is no data set at {folder}.")
        sys.exit(0)
    scores = pl.read_parquet(folder / "scores.parquet")
    wide = scores.pivot("model", index=IDS, values="score", sort_columns=True)
    table = wide.join(pl.read_parquet(folder / "labels.parquet"), on=IDS).sort(IDS)
    width = table.height // table["prompt_id"].n_unique()
    return (
        table.drop(*IDS, "quality").to_numpy().T.astype(float),
        table["quality"].to_numpy().astype(float),
        width,
    )


def checkpoints(scores: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Copies of one model, each with noise of 3% of its spread."""
    return scores + 0.03 * scores.std() * random.normal(size=(count, len(scores)))


def varied(case: str, folder: Path, seed: int) -> LabelledPool:
    """A public pool with another roster or oracle."""
    scores, quality, width = public(folder)
    random = np.random.default_rng(seed)
    if case == "six of the models":
        scores = random.permutation(scores)[:6]
    elif case == "six checkpoints":
        scores = checkpoints(random.choice(scores), 6, random)
    elif case == "one good, nine clones":
        accuracy = pool_of(scores, quality, width).accuracy
        scores = np.vstack([scores[accuracy.argmax()], checkpoints(scores[accuracy.argmin()], 9, random)])
    panel = panel_of(scores, width)
    return LabelledPool(panel, oracle_of(panel, quality, 0.2 * (case == "a fifth flipped"), seed))


def simulated(case: str, seed: int) -> LabelledPool:
    """Of 600 prompts with four responses, or 60 for "small, right or wrong"."""
    random = np.random.default_rng(seed)
    size = 240 if case == "small, right or wrong" else 2400
    quality = random.normal(size=size)
    errors = random.normal(size=(8, size))
    if case == "small, right or wrong":
        quality += np.repeat(1.5 * random.normal(size=size // 4), 4)
        return pool_of(quality + errors[:4] * [[1], [2], [4], [9]], 1.0 * (quality > 0), 4)
    if case == "shared blind spot":
        fooled = np.repeat(random.random(size // 4) < 0.12, 4)
        scores = np.where(fooled, -3 * quality, quality) + errors * np.linspace(0.3, 1, 8)[:, None]
        scores[0] = quality + 0.9 * errors[0]
        return pool_of(scores, quality, 4)
    if case == "checkpoints, flipped":
        return pool_of(checkpoints(quality + errors[0], 6, random), quality, 4, flipped=0.2)
    shared = 0.4 * random.normal(size=(8, 3)) @ random.normal(size=(3, size))
    scores = quality + shared + errors * np.linspace(0.5, 1.5, 8)[:, None]
    return pool_of(scores, quality, 4, flipped=0.2 * (case == "correlated, flipped"))
