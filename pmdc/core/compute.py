"""Where models run. The library asks for workers here; `ray_jobs` supplies them on Ray."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from pydantic import Field, field_validator

from pmdc.core.sections import Section

Model = TypeVar("Model")
Model_co = TypeVar("Model_co", covariant=True)
Shard = TypeVar("Shard")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Reuse:
    """What a model may share with those before and after it in a worker, which holds one at a time."""

    code: str | None = None  # whose code it runs; only equal ones share a process, and None shares with none
    base: str | None = None  # of weights that stay loaded after it, for the next model with this base
    checkpoints: tuple[Any, ...] = ()  # that it loads, to be fetched while another model runs


class Placement(Section):
    """A model's share of the cluster. These keys change no result, so they belong in no fingerprint."""

    gpus: float | None = Field(default=None, ge=0)  # each replica's; None: one where the cluster has any
    cpus: int | None = Field(default=None, ge=1)
    replicas: int | None = Field(default=None, ge=1)  # None: fill the cluster

    @field_validator("gpus")
    @classmethod
    def _whole_above_one(cls, gpus: float | None) -> float | None:
        if gpus is not None and gpus > 1 and gpus != int(gpus):
            raise ValueError("give a fraction of one GPU, or a whole number of them")
        return gpus

    def reuse(self) -> Reuse:
        return Reuse()


class ThisWorker:
    """Set in a worker's process once it has loaded a model."""

    device: str | None = None  # "cpu", or the GPUs that it was given


class Workers(Protocol[Model_co]):
    """Copies of one loaded model. Tasks, shards and results must be picklable."""

    def call(self, task: Callable[[Model_co], Result]) -> Result: ...

    def map(
        self, task: Callable[[Model_co, Shard], Result], shards: Sequence[Shard]
    ) -> Iterator[tuple[Shard, Result]]:
        """Each shard with its result, as they finish. Copies may load at once, but run only when read."""
        ...


class Compute(Protocol):
    """A supplier of workers for models."""

    def workers(
        self, label: str, load: Callable[[], Model], placement: Placement
    ) -> AbstractContextManager[Workers[Model]]:
        """`load` runs once in each worker, which uses the GPUs that torch can see there."""
        ...

    def start(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Begins `work`, which uses workers, beside other such work. What it returns waits for the result."""
        ...


@dataclass(frozen=True)
class LocalWorker(Generic[Model]):
    """One loaded model in the calling process."""

    model: Model

    def call(self, task: Callable[[Model], Result]) -> Result:
        return task(self.model)

    def map(
        self, task: Callable[[Model, Shard], Result], shards: Sequence[Shard]
    ) -> Iterator[tuple[Shard, Result]]:
        return ((shard, task(self.model, shard)) for shard in shards)


class InProcess:
    """Runs models in the calling process."""

    @contextmanager
    def workers(
        self, label: str, load: Callable[[], Model], placement: Placement
    ) -> Iterator[Workers[Model]]:
        yield LocalWorker(load())

    def start(self, work: Callable[[], Result]) -> Callable[[], Result]:
        return work
