"""Scores and drift of trained checkpoints: measured on the workers, and kept in the store."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats
from pmdc.core.compute import Placement
from pmdc.core.digests import digest
from pmdc.core.progress import progress
from pmdc.data.prompts import Prompt
from pmdc.llm.checkpoints import resolve
from pmdc.llm.services import Services
from pmdc.store.record import Record
from pmdc.training.pairs import Pair, by_prompt
from pmdc.training.recipe import Base, Job, classifier
from pmdc.training.stage import bare_workers

Texts = dict[str, tuple[Prompt, str]]  # by key

_SCORES = pl.Schema({"key": pl.String, "score": pl.Float64})
_DRIFTS = pl.Schema({"key": pl.String(), "distance": pl.List(pl.Float64), "cka": pl.List(pl.Float64)})
_DRIFT_PROMPTS = 48


class _Task(NamedTuple):
    folder: Path
    base: Base
    texts: Texts
    for_drift: Texts


class Measurer:
    """Measures what the store lacks, and counts in `scored` the texts that it had to score."""

    def __init__(self, services: Services, placement: Placement) -> None:
        self._services, self._placement = services, placement
        self.scored = 0

    def measure(self, label: str, wanted: Sequence[tuple[Job, list[Pair], list[Pair]]]) -> None:
        """For each model: the pairs to score, and those to measure its drift on."""
        tasks, jobs = {}, {job.out: job for job, _, _ in wanted}
        for job, pairs, drift_pairs in wanted:
            known, for_drift = set(self._scores(job).read()["key"]), _one_each(drift_pairs)
            texts = {key: text for key, text in _texts(pairs).items() if key not in known}
            for_drift = {} if digest(list(for_drift)) in self._drifts(job).read()["key"] else for_drift
            if texts or for_drift:
                tasks[job.out] = _Task(job.out, job.recipe.base, texts, for_drift)
        if not tasks:
            return
        starting = bare_workers(label, self._services.compute, self._placement)
        with starting as workers, progress(label, len(tasks)) as advance:
            for task, (scores, drift) in workers.map(_measure, list(tasks.values())):
                job, key = jobs[task.folder], digest(list(task.for_drift))
                self._scores(job).append(pl.DataFrame([list(task.texts), scores], _SCORES, orient="col"))
                if drift:
                    self._drifts(job).append(pl.DataFrame([(key, *drift)], _DRIFTS, orient="row"))
                self.scored += len(scores)
                advance(1)

    def gaps(self, job: Job, pairs: list[Pair]) -> Floats:
        """The first response's lead; NaN where either could not be scored."""
        scores = dict(self._scores(job).read().iter_rows())
        sides = [[scores[_key(pair, text)] for text in (pair.first, pair.second)] for pair in pairs]
        return np.asarray(np.array(sides, dtype=np.float64) @ [1.0, -1.0])

    def drift(self, job: Job, pairs: list[Pair]) -> dict[str, list[float]]:
        """Its `distance` and `cka`, as `measure_drift` gives them."""
        return self._drifts(job).find(pl.Series([digest(list(_one_each(pairs)))])).row(0, named=True)

    def _scores(self, job: Job) -> Record:
        return self._record("transfer_scores", job, _SCORES)

    def _drifts(self, job: Job) -> Record:
        return self._record("transfer_drifts", job, _DRIFTS)

    def _record(self, family: str, job: Job, schema: pl.Schema) -> Record:
        store = self._services.store
        # By the weights too, since a GPU that trains a deleted model again may not repeat them.
        weights = resolve(str(job.out), None, store.memo).digest
        return store.record(family, digest(job.recipe.key, weights), schema, ["key"])


def _key(pair: Pair, response: str) -> str:
    return digest(pair.prompt.messages, response)


def _texts(pairs: Iterable[Pair]) -> Texts:
    return {_key(pair, text): (pair.prompt, text) for pair in pairs for text in (pair.first, pair.second)}


def _one_each(pairs: list[Pair]) -> Texts:
    """One response for each of a few prompts."""
    firsts = [members[0] for members in by_prompt(pairs).values()][:_DRIFT_PROMPTS]
    return {_key(pair, pair.first): (pair.prompt, pair.first) for pair in firsts}


def _measure(_: None, task: _Task) -> tuple[list[float | None], list[list[float]]]:
    from pmdc.training.drift import drift_of  # which loads torch

    scores, (folder, base, texts, for_drift) = [], task
    if texts:
        rows = classifier(folder, base.learner).load().score_rows(*zip(*texts.values(), strict=True))
        scores = [score.value for score in rows]
    return scores, drift_of(folder, base, *zip(*for_drift.values(), strict=True)) if for_drift else []
