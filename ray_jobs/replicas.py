"""One model's side of the shard runner: the shards that it has waiting, and their results."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Generic

from pmdc.core.compute import Model, Placement, Result, Shard
from ray_jobs.placement import Request


@dataclass(eq=False)
class Work:
    """One `call` or `map`."""

    task: Callable[..., Any]
    arguments: Callable[[int], tuple[Any, ...]]  # of a shard, by its number
    unsent: deque[int]
    unfinished: int
    answers: SimpleQueue[tuple[tuple[Any, ...], Any] | Exception] = field(default_factory=SimpleQueue)
    deaths: Counter[tuple[int | None, bool]] = field(default_factory=Counter)  # by shard, and if it was lost


class Replicas(Generic[Model]):
    """`pmdc.core.compute.Workers`, served by whichever workers the scheduler lends it."""

    request: Request  # which the scheduler keeps up to date with the cluster

    def __init__(
        self,
        label: str,
        load: Callable[[], Model],
        placement: Placement,
        lock: threading.Lock,
        changed: threading.Event,
    ) -> None:
        self.label, self.load, self.placement = label, load, placement
        self.reuse = placement.reuse()
        self.code: object = self.reuse.code or object()
        self.work = Work(print, lambda _: (), deque(), 0)
        self.expected = 0  # shards of a `map` whose results nobody has asked for yet
        self.is_placed = False  # from then on its replicas' resources are fixed
        self.most_peers = 0  # workers of its shape that stood beside one that died
        self.opened_at = self.busy_at = self.served_at = time.monotonic()
        self._failure: Exception | None = None
        self._lock, self._changed = lock, changed

    @property
    def shape(self) -> tuple[int, float, object]:
        """Models of one shape can take over each other's workers."""
        return self.request.cpus, self.request.gpus, self.code

    @property
    def shards(self) -> int:
        return max(self.work.unfinished, self.expected)

    def call(self, task: Callable[[Model], Result]) -> Result:
        ((_, result),) = self._results(Work(task, lambda _: (), deque([0]), 1), self.expected)
        return result  # type: ignore[no-any-return]

    def map(
        self, task: Callable[[Model, Shard], Result], shards: Sequence[Shard]
    ) -> Iterator[tuple[Shard, Result]]:
        with self._changing():
            self.expected = len(shards)
        work = Work(task, lambda number: (shards[number],), deque(range(len(shards))), len(shards))
        return ((shard, result) for (shard,), result in self._results(work, 0))

    def fail(self, error: Exception) -> None:
        """For the scheduler, which holds the lock."""
        self._failure = error
        self.work.answers.put(error)
        self.work.unsent.clear()
        self.work.unfinished = self.expected = 0

    def _results(self, work: Work, expected: int) -> Iterator[tuple[tuple[Any, ...], Any]]:
        count = work.unfinished
        with self._changing():
            self.work, self.expected = work, expected
        for _ in range(count):
            if isinstance(answer := work.answers.get(), Exception):
                raise answer
            yield answer

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            if self._failure:
                raise self._failure
            if not self.shards:
                self.served_at = time.monotonic()
            yield
        self._changed.set()
