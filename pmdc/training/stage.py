"""Trains what is not trained yet, on the workers, and shows how far they are."""

import logging
import operator
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from pmdc.core.compute import Compute, Placement, Workers
from pmdc.core.errors import PmdcError
from pmdc.core.files import read_json
from pmdc.core.progress import console, progress
from pmdc.training.recipe import Job

_NOTICE_SECONDS = 30

logger = logging.getLogger(__name__)


def train(label: str, jobs: Sequence[Job], compute: Compute, placement: Placement) -> int:
    """Leaves each job's checkpoint at its `out`, and says how many it had to train."""
    waiting = [job for job in {job.out: job for job in jobs}.values() if not summary_of(job)]
    for job in waiting:
        job.workspace.reserve()
    if waiting:
        try:
            with bare_workers(label, compute, placement) as workers, _showing_progress(label, waiting):
                for job, _ in workers.map(_train, waiting):
                    if not summary_of(job):
                        raise PmdcError(f"{job.out} was written, but cannot be read here. Check the disk.")
                    job.workspace.clear()
        except PmdcError:
            for job in waiting:
                job.workspace.clear_if_unused()
            raise
    for job in jobs:
        job.workspace.clear()
    return len(waiting)


def summary_of(job: Job) -> dict[str, Any]:
    """Empty until the job is finished."""
    return job.workspace.finished() or {}


def bare_workers(label: str, compute: Compute, placement: Placement) -> AbstractContextManager[Workers[None]]:
    """For tasks that each load a model of their own."""
    return compute.workers(label, lambda: None, placement)


def _train(_: None, job: Job) -> None:
    from pmdc.training.worker import train_here

    train_here(job)


@contextmanager
def _showing_progress(label: str, jobs: Sequence[Job]) -> Iterator[None]:
    """A worker answers only when it is done, so its progress is read from the disk."""
    sizes = [len(job.recipe.pairs) * job.recipe.base.learner.epochs for job in jobs]
    stopped = threading.Event()

    def watch() -> None:
        shown, told, is_last = 0, time.monotonic(), False
        with progress(label, sum(sizes)) as advance:
            while not is_last:
                is_last = stopped.wait(0.5)
                states = [read_json(job.workspace.progress) or {} for job in jobs]
                shares = map(_share_done, jobs, states)
                done = max(shown, round(sum(map(operator.mul, sizes, shares))))
                advance(done - shown)
                shown = done
                if not console.is_terminal and any(states) and time.monotonic() - told > _NOTICE_SECONDS:
                    told, loss = time.monotonic(), next(filter(None, states))["loss"]
                    logger.info("%s: %d of %d pairs, loss %.3f.", label, done, sum(sizes), loss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopped.set()
        watcher.join()


def _share_done(job: Job, state: dict[str, float]) -> float:
    return state["step"] / state["steps"] if state else bool(summary_of(job))
