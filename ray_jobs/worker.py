"""The driver's side of one actor: the model that it holds, and its unanswered calls."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ray

from ray_jobs.actor import ModelActor
from ray_jobs.replicas import Replicas, Work


@dataclass(frozen=True)
class Call:
    """Without `work`, it starts the actor or loads a model."""

    answer: Any  # Ray's reference to it
    work: Work | None = None
    number: int | None = None
    arguments: tuple[Any, ...] = ()


class Worker:
    """Waits for room on the cluster, and then runs one model after another."""

    def __init__(self, shape: tuple[int, float, object], variables: Mapping[str, str]) -> None:
        remote: Any = ray.remote(ModelActor)
        self._actor = remote.options(num_cpus=shape[0], num_gpus=shape[1]).remote()
        self.shape = shape
        self.calls = deque([Call(self._actor.start.remote(variables))])  # oldest first
        self.node: str | None = None  # until the cluster has made room
        self.model: Replicas[Any] | None = None
        self.next_model: Replicas[Any] | None = None  # whose files it is fetching
        self.base: str | None = None  # that it keeps loaded
        self.loads = 0
        self.answered_at = time.monotonic()

    @property
    def is_loading(self) -> bool:
        return bool(self.model and self.calls and not self.calls[0].work)

    def load(self, model: Replicas[Any], base: str | None) -> None:
        self.calls.append(Call(self._actor.load.remote(model.load, base)))
        self.model, self.next_model, self.base = model, None, base
        self.loads += 1

    def prefetch(self, model: Replicas[Any]) -> None:
        loaded = self.model.reuse.checkpoints if self.model else ()
        if checkpoints := [each for each in model.reuse.checkpoints if each not in loaded]:
            self._actor.prefetch.remote(checkpoints)
        self.next_model = model

    def send(self, work: Work) -> None:
        number = work.unsent.popleft()
        arguments = work.arguments(number)
        self.calls.append(Call(self._actor.run.remote(work.task, *arguments), work, number, arguments))

    def kill(self) -> None:
        if ray.is_initialized():  # or the call would start a session with Ray's defaults
            ray.kill(self._actor)
