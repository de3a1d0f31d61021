"""Scores responses with one reward model, computing only what the store lacks."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.compute import Placement, ThisWorker, Workers
from pmdc.core.errors import ModelError
from pmdc.core.progress import progress
from pmdc.data.prompts import Prompt
from pmdc.llm.services import Services
from pmdc.llm.spend import Usage
from pmdc.scoring.base import Preflight, RewardModel, RewardModelSpec, Score, Scored
from pmdc.scoring.shards import Batch, Rows, rows_of_pool, rows_of_texts, with_rivals
from pmdc.store.record import Record

_STORED = pl.Schema(
    {
        "key": pl.String,
        "score": pl.Float64,
        "problem": pl.String,
        "tokens": pl.Int32,
        "truncated_key": pl.String,
        "reader_version": pl.Int32,
        "device": pl.String,
    }
)
_SHARDS_OF_A_SMALL_JOB = 16  # so that it too spreads over replicas, and shows progress
_FEWEST_ROWS = 32
_TURNS: dict[Path, threading.Lock] = {}  # so that models which share a record score no text twice

logger = logging.getLogger(__name__)


class Contestant:
    """A reward model with its stored scores."""

    def __init__(self, name: str, spec: RewardModelSpec, services: Services) -> None:
        self.name = name
        self.spec = spec
        self._services = services

    @cached_property
    def fingerprint(self) -> str:
        return self.spec.fingerprint(self._services.store.memo)

    def score(self, prompts: pl.DataFrame, responses: pl.DataFrame) -> Scored:
        """Of the pool's responses."""
        given = self.spec.given_scores(prompts, responses, self._services.store, dry=False)
        return given or self.score_rows(self.rows(prompts, responses), recheck=True)

    def start(self, prompts: pl.DataFrame, responses: pl.DataFrame) -> Callable[[], Scored]:
        """Begins `score` beside other models. What it returns waits for the scores."""
        _ = self._record  # opened on this thread, with the fingerprint and the revisions that go with it
        self.spec = self.spec.model_copy()  # a later look at the config's entry may find newer ones
        return self._services.compute.start(partial(self.score, prompts, responses))

    def stored(self, prompts: pl.DataFrame, responses: pl.DataFrame) -> tuple[Scored, Rows | None]:
        """What `score` would give without running a model or writing, and the rows that this leaves out."""
        if given := self.spec.given_scores(prompts, responses, self._services.store, dry=True):
            return given, None
        rows = self.rows(prompts, responses)
        stored, earlier = self._read(rows)
        missing = rows.without(stored)
        new = len(missing.without(earlier))
        if self.spec.is_free:
            model, batches = self.spec.load(), missing.batches(self.spec.rows_per_shard)
            stored = pl.concat([stored, *(_frame(batch, *_score(model, batch)) for batch in batches)])
            missing = rows.without(stored)
        return _aligned(rows, stored, new, self._last_preflight() or Preflight()), missing

    def rows(self, prompts: pl.DataFrame, responses: pl.DataFrame) -> Rows:
        rows = rows_of_pool(prompts, responses, self.spec.reads_reference)
        return with_rivals(rows) if self.spec.reads_rivals else rows

    def score_texts(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Scored:
        """Of texts that are not the pool's."""
        return self.score_rows(rows_of_texts(prompts, responses, self.spec.reads_reference), recheck=False)

    def score_rows(self, rows: Rows, *, recheck: bool) -> Scored:
        """With `recheck`, a model that has to be loaded is tried again: it may be on another device now."""
        with _TURNS.setdefault(self._record.folder, threading.Lock()):
            return self._score_missing(rows, recheck)

    def _score_missing(self, rows: Rows, recheck: bool) -> Scored:
        (stored, earlier), preflight = self._read(rows), self._last_preflight()
        missing = rows.without(stored)
        if not len(missing) and (preflight or not len(rows)):
            return _aligned(rows, stored, 0, preflight or Preflight())
        parts, postponed = [stored], []
        with self.spec.open(self.name, self._services) as workers:
            # Asked for first, so that the other replicas load during the preflight.
            results = workers.map(_score, missing.batches(self._shard_size(len(missing))))
            if recheck or not preflight:
                preflight = self._try(workers, rows, preflight)
            with progress(f"Scoring {self.name}", len(missing)) as advance:
                for batch, (scores, device) in results:
                    parts.append(_frame(batch, scores, device))
                    self._record.append(parts[-1])
                    postponed += [score.problem for score in scores if score.retry]
                    advance(len(scores))
        found = pl.concat(parts)
        confirmed = found.join(earlier, on=["key", "score"]).height
        return _aligned(rows, found, len(missing) - len(postponed) - confirmed, preflight, postponed)

    def forecast(self, batch: Batch) -> Usage:
        return self.spec.forecast(self._services, batch.prompts, batch.responses)

    def preflight(self, rows: Rows) -> Preflight:
        """Loads the model and tries it on a few of `rows`. Stores nothing."""
        with self.spec.open(self.name, self._services) as workers:
            return _preflight(workers, rows)

    @property
    def _record(self) -> Record:
        return self._services.store.record("scores", self.fingerprint, _STORED, ["key"])

    def _read(self, rows: Rows) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The stored rows that stand, and the outdated scores, which are no new work if confirmed."""
        stored = self._record.find(rows.keys)
        outdated = self.spec.outdated().fill_null(False)
        return stored.filter(~outdated), stored.filter(outdated).drop_nulls("score")

    def _last_preflight(self) -> Preflight | None:
        about = self._record.read_about()
        return Preflight(about["noise"], about["facts"]) if about else None

    def _try(self, workers: Workers[RewardModel], rows: Rows, earlier: Preflight | None) -> Preflight:
        preflight = _preflight(workers, rows)
        if earlier:
            preflight = Preflight(max(preflight.noise, earlier.noise), preflight.facts)
        elif preflight.facts:
            logger.info("Preflight of %s\n%s", self.name, describe_facts(preflight.facts))
        if slow := preflight.facts.get("slow path"):
            logger.warning("%s: %s", self.name, slow)
        self._record.write_about(asdict(preflight))
        return preflight

    def _shard_size(self, rows: int) -> int:
        if not isinstance(self.spec, Placement):
            return self.spec.rows_per_shard
        return min(self.spec.rows_per_shard, max(rows // _SHARDS_OF_A_SMALL_JOB, _FEWEST_ROWS))


def check_usable(scored: Scored) -> None:
    values = scored.values[~np.isnan(scored.values)]
    if not len(values):
        raise ModelError(f"It scored none of the {len(scored.values):,} responses: {scored.problem}.")
    if np.ptp(values) <= scored.preflight.noise:
        raise ModelError(
            f"Its scores are constant: all {len(values):,} responses get {values[0]:g}. "
            "Check that it reads the response and that its raw output is used (`pmdc check`)."
        )


def describe_facts(facts: dict[str, Any]) -> str:
    width = max(map(len, facts), default=0)
    return "\n".join(f"  {name:<{width}}  {value}" for name, value in facts.items())


def _preflight(workers: Workers[RewardModel], rows: Rows) -> Preflight:
    sample = rows.sample()
    return workers.call(lambda model: model.preflight(sample.prompts, sample.responses))


def _score(model: RewardModel, batch: Batch) -> tuple[list[Score], str | None]:
    """With the device that computed them."""
    return model.score_rows(batch.prompts, batch.responses), model.device or ThisWorker.device


def _frame(batch: Batch, scores: Sequence[Score], device: str | None) -> pl.DataFrame:
    rows = [
        (key, score.value, score.problem, score.tokens, score.truncated_key, score.reader_version, device)
        for key, score in zip(batch.keys, scores, strict=True)
        if not score.retry
    ]
    return pl.DataFrame(rows, _STORED, orient="row")


def _aligned(
    rows: Rows, stored: pl.DataFrame, new: int, preflight: Preflight, postponed: Sequence[str | None] = ()
) -> Scored:
    found = rows.frame.select("key", "prompt").join(stored, on="key", how="left", maintain_order="left")
    truncated = found["truncated_key"].count()
    if truncated:
        # Responses that the model saw as one text get one score, whichever batch each fell in.
        seen = pl.coalesce("truncated_key", "key")
        found = found.with_columns(pl.col("score").first().over("prompt", seen))
    problems = [*postponed, *found["problem"].drop_nulls().head(1)]
    values = found["score"].to_numpy()
    device = ", ".join(found["device"].drop_nulls().unique().sort()) or None
    return Scored(values, new, preflight, truncated, len(postponed), next(iter(problems), None), device)
