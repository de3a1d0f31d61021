"""Which worker takes which model, and how many workers there should be. These functions change nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ray_jobs.replicas import Replicas
from ray_jobs.worker import Worker

Models = Sequence[Replicas[Any]]
Shape = tuple[int, float, object]

_ARRIVAL_SECONDS = 0.5  # models that start together open within this of each other
_PAUSE_SECONDS = 3  # an open model keeps its worker for this long between calls
_WARM_SECONDS = 30  # a worker with no model holds its resources for this long


def choose_loads(
    models: Models, workers: Sequence[Worker], now: float
) -> Iterator[tuple[Worker, Replicas[Any]]]:
    """Every model gets one worker before any gets a second. The caller loads each pair before the next."""
    while True:
        held = Counter(worker.model for worker in workers)
        bases = {worker.base for worker in workers} - {None}
        free = [worker for worker in workers if _is_free(worker, now)]
        short = [model for model in models if free and held[model] < _most_workers(model, workers, now)]
        pairs = [(worker, model) for worker in free for model in short if model.shape == worker.shape]
        if not pairs:
            return
        yield min(pairs, key=lambda pair: _cost(pair[0], pair[1], held[pair[1]], bases))


def choose_prefetches(models: Models, workers: Sequence[Worker]) -> Iterator[tuple[Worker, Replicas[Any]]]:
    """For each worker that has loaded its model, the one that it is likely to take next."""
    for worker in workers:
        if worker.model and not worker.is_loading and not worker.next_model:
            taken = {model for each in workers for model in (each.model, each.next_model)}
            bases = {each.base for each in workers} - {None}
            waiting = [m for m in models if m.shape == worker.shape and m.shards and m not in taken]
            if waiting:
                yield worker, min(waiting, key=lambda model: _cost(worker, model, 0, bases))


def wanted_workers(models: Models, workers: Sequence[Worker], may_grow: bool, now: float) -> dict[Shape, int]:
    """As many as fit. A cluster that may grow is also asked for each model's `replicas`, or else for one."""
    held = Counter(worker.model for worker in workers)
    unserved = {model.shape for model in models if model.shards and not held[model]}
    useful: Counter[Shape] = Counter()
    asked: Counter[Shape] = Counter()
    for model in models:
        shape, most = model.shape, _most_workers(model, workers, now)
        asked[shape] += min(most, model.placement.replicas or 1)
        if any(other != shape and other[:2] == shape[:2] for other in unserved) and model.request.fitting:
            most = min(most, 1)  # a second worker would take the room of that model's first
        useful[shape] += max(most, held[model])
    fitting = {model.shape: model.request.fitting for model in models}
    return {shape: min(n, max(fitting[shape], may_grow * asked[shape])) for shape, n in useful.items()}


def surplus(
    models: Models, workers: Sequence[Worker], wanted: Mapping[Shape, int], now: float
) -> list[Worker]:
    """Requests that are no longer wanted, then idle workers that are in the way or have waited long."""
    found, placed = [], Counter(worker.shape for worker in workers if worker.node)
    counted = placed.copy()
    for worker in (each for each in workers if not each.node):
        counted[worker.shape] += 1
        if counted[worker.shape] > wanted.get(worker.shape, 0):
            found.append(worker)
    short = {
        model.shape
        for model in models
        if placed[model.shape] < min(wanted[model.shape], model.request.fitting) and _has_settled(model, now)
    }
    for worker in workers:
        is_stale = not worker.model and now - worker.answered_at > _WARM_SECONDS
        if _is_free(worker, now) and (is_stale or short - {worker.shape}):
            found.append(worker)
    return found


def _most_workers(model: Replicas[Any], workers: Sequence[Worker], now: float) -> int:
    """Only one at first, or the first model to arrive would take them all."""
    running = sum(
        worker.model is model and bool(worker.calls) and not worker.is_loading for worker in workers
    )
    useful = running + max(len(model.work.unsent), model.expected)
    return min(useful, model.placement.replicas or useful) if _has_settled(model, now) else min(useful, 1)


def _has_settled(model: Replicas[Any], now: float) -> bool:
    return now - model.opened_at > _ARRIVAL_SECONDS


def _is_free(worker: Worker, now: float) -> bool:
    if not worker.node or worker.calls:
        return False
    if not (model := worker.model):
        return True
    if model.work.unsent or model.expected:
        return False
    return bool(model.work.unfinished) or now - model.busy_at > _PAUSE_SECONDS


def _cost(worker: Worker, model: Replicas[Any], held: int, bases: set[str | None]) -> tuple[Any, ...]:
    """A base's checkpoints go to the worker that keeps it, and to another only if that has nothing else."""
    base = model.reuse.base
    return (
        bool(held),
        not (base and base == worker.base),
        base in bases,
        bool(worker.model),
        model is not worker.next_model,
        -model.shards / held if held else 0,
    )
