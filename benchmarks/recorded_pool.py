"""A made-up tournament of recorded models, of any size, and a timed `pmdc run` on it."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from turns import PMDC

_WORDS = 80  # in a response, on average: about 500 characters


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float  # the peak
    result: dict


def write_pool(folder: Path, prompts: int, responses: int, models: int, first: int = 0) -> None:
    """`first` numbers the first prompt, and seeds the rest."""
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(first), prompts * responses
    vocabulary = np.array([f"w{number:04d}" for number in range(5000)])
    phrases = pl.Series(
        [" ".join(random.choice(vocabulary, size)) for size in random.integers(1, 40, min(4 * rows, 50_000))]
    )
    parts = [phrases.gather(random.integers(len(phrases), size=rows)) for _ in range(_WORDS // 20)]
    number = pl.int_range(rows, eager=True)
    ids = pl.select(
        prompt_id=pl.format("p{}", first + number // responses),
        response_id=pl.format("r{}", number % responses),
    )
    quality = random.normal(size=rows)
    pool = ids.gather_every(responses).select(
        "prompt_id",
        prompt=pl.format("{}: {}?", "prompt_id", parts[0].head(prompts)),
        domain=pl.format("domain {}", pl.int_range(prompts) % 8),
    )
    pool.write_parquet(folder / "prompts.parquet")
    ids.with_columns(response=pl.concat_str(parts, separator=". ")).write_parquet(
        folder / "responses.parquet"
    )
    ids.with_columns(quality=quality).write_parquet(folder / "labels.parquet")
    scores = (
        ids.with_columns(
            model=pl.lit(f"m{model}"), score=quality + (0.5 + model / 8) * random.normal(size=rows)
        )
        for model in range(models)
    )
    pl.concat(scores).write_parquet(folder / "scores.parquet")


def write_config(folder: Path, models: int, **sections: object) -> None:
    config = {
        "pool": {"sources": [{"path": "prompts.parquet"}]},
        "candidates": {"rollouts": {"kind": "file", "path": "responses.parquet"}},
        "reward_models": {
            f"m{model}": {"kind": "recorded", "path": "scores.parquet", "model": f"m{model}"}
            for model in range(models)
        },
        "estimate": {"budget": 200},
        "oracle": {"kind": "labels", "path": "labels.parquet"},
    }
    (folder / "tournament.yaml").write_text(json.dumps(config | sections))


def timed_run(folder: Path, *arguments: str) -> Timed:
    started = time.perf_counter()
    with subprocess.Popen([PMDC, "run", "--json", *arguments], cwd=folder, stdout=subprocess.PIPE) as run:
        printed = run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"pmdc run failed: {printed.decode()}")
    return Timed(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, json.loads(printed))
