"""The shard runner: serves every open model from one pool of warm workers, on a thread of its own.

Dead workers are replaced here and not by Ray's `max_restarts`, under which a shard would wait for ever on an
actor whose node is gone while other workers stand idle.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import ActorDiedError, ActorUnavailableError, RayError

from pmdc.core.compute import Model, Placement
from pmdc.core.errors import PmdcError, TransientError
from ray_jobs.errors import keeps_dying, no_room
from ray_jobs.placement import Node, request_for
from ray_jobs.policy import choose_loads, choose_prefetches, surplus, wanted_workers
from ray_jobs.replicas import Replicas
from ray_jobs.worker import Worker

_MOST_DEATHS = 3  # on one shard, or in a row while loading
_SHARDS_IN_FLIGHT = 2  # for each worker, so that it never waits for the driver
_POLL_SECONDS = 0.1
_NODES_SECONDS = 1  # between looks at the cluster

logger = logging.getLogger(__name__)


class Scheduler:
    """`variables` are for the workers' environment. Only a cluster that is not private may grow."""

    def __init__(self, wait_seconds: float, may_grow: bool, variables: Mapping[str, str]) -> None:
        self._wait_seconds, self._may_grow, self._variables = wait_seconds, may_grow, variables
        self._models: list[Replicas[Any]] = []
        self._workers: list[Worker] = []
        self._nodes: dict[str, Node] = {}
        self._has_gpus = False  # now or earlier: a cluster may scale them away between two models
        self._looked_at = 0.0
        self._is_closed = False
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._serve, name="pmdc-scheduler", daemon=True)
        self._thread.start()

    @contextmanager
    def open(self, label: str, load: Callable[[], Model], placement: Placement) -> Iterator[Replicas[Model]]:
        model = Replicas(label, load, placement, self._lock, self._changed)
        try:
            with self._lock, _calling_ray():
                if self._is_closed:
                    raise _stopped()
                self._models.append(model)
                self._look_at_cluster()
                if not model.request.fitting and not self._may_grow:
                    raise no_room(model.request, self._nodes.values())
            yield model
        finally:
            with self._lock:
                self._drop(model, _stopped())
            self._changed.set()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._drop_all(_stopped())
        self._changed.set()
        self._thread.join()

    def _serve(self) -> None:
        while not self._is_closed:
            try:
                self._step()
            except Exception as error:
                with self._lock:
                    self._drop_all(error)

    def _step(self) -> None:
        with self._lock:
            self._changed.clear()
            if self._workers or any(model.shards for model in self._models):
                with _calling_ray():
                    self._assign()
            oldest = {worker.calls[0].answer: worker for worker in self._workers if worker.calls}
        if not oldest:
            self._changed.wait(_POLL_SECONDS)
            return
        with _calling_ray():
            for answer in ray.wait(list(oldest), timeout=_POLL_SECONDS)[0]:
                with self._lock:
                    if oldest[answer] in self._workers:
                        self._receive(oldest[answer])

    def _assign(self) -> None:
        now = time.monotonic()
        if now - self._looked_at > _NODES_SECONDS and any(model.shards for model in self._models):
            self._look_at_cluster()
        for model in list(self._models):
            self._check_served(model, now)
        for worker, model in choose_loads(self._models, self._workers, now):
            with self._on_behalf_of(model):
                self._load(worker, model)
        for worker, model in choose_prefetches(self._models, self._workers):
            worker.prefetch(model)
        for model in list(self._models):
            with self._on_behalf_of(model):
                self._send_shards(model)
        wanted = wanted_workers(self._models, self._workers, self._may_grow, now)
        for worker in surplus(self._models, self._workers, wanted, now):
            self._kill(worker)
        for shape, count in wanted.items():
            lacking = count - sum(worker.shape == shape for worker in self._workers)
            self._workers += [Worker(shape, self._variables) for _ in range(lacking)]

    def _look_at_cluster(self) -> None:
        self._nodes, self._looked_at = _live_nodes(), time.monotonic()
        self._has_gpus |= any(node.get("GPU") for node in self._nodes.values())
        for model in self._models:
            placement = model.placement
            if model.is_placed:  # so that one model's scores come from one kind of device
                placement = Placement(cpus=model.request.cpus, gpus=model.request.gpus)
            model.request = request_for(placement, self._nodes.values(), self._has_gpus)

    def _check_served(self, model: Replicas[Any], now: float) -> None:
        """Waiting behind the run's other models is no fault."""
        if model.shards:
            model.busy_at = now
        ahead = [worker for worker in self._workers if worker.model and worker.model.shards]
        if not model.shards or any(worker.model is model or model.request.fitting for worker in ahead):
            model.served_at = now
        elif now - model.served_at > self._wait_seconds:
            self._drop(model, no_room(model.request, self._nodes.values()))

    def _load(self, worker: Worker, model: Replicas[Any]) -> None:
        if not model.is_placed and self._may_grow and model.placement.gpus is None and not model.request.gpus:
            logger.warning(
                "%s runs on CPUs, because the cluster has no GPU now. "
                "Set `gpus: 1` to ask for one and wait, or `gpus: 0` if CPUs are right.",
                model.label,
            )
        model.is_placed, base = True, model.reuse.base
        is_shared = worker.base == base or sum(other.reuse.base == base for other in self._models) > 1
        worker.load(model, base if is_shared else None)

    def _send_shards(self, model: Replicas[Any]) -> None:
        own, work = [worker for worker in self._workers if worker.model is model], model.work
        ready = [worker for worker in own if not worker.is_loading]
        while work.unsent and ready:
            worker = min(ready, key=lambda each: len(each.calls))
            # The last shards go to whichever worker is free first.
            if len(worker.calls) >= (_SHARDS_IN_FLIGHT if len(work.unsent) >= len(own) else 1):
                return
            worker.send(work)

    def _receive(self, worker: Worker) -> None:
        try:
            result = ray.get(worker.calls[0].answer)
        except RayError as error:
            self._replace_dead(worker, error)
            return
        call, model, worker.answered_at = worker.calls.popleft(), worker.model, time.monotonic()
        if not model:
            worker.node = result
        elif isinstance(result, PmdcError):
            self._kill(worker)  # whatever went wrong may have spoilt the process, or its GPU's context
            if call.work or worker.loads == 1:
                self._drop(model, result)
            else:  # an earlier model may be at fault, so it is tried in a new process
                model.code = object()
        elif call.work:
            call.work.unfinished -= 1
            call.work.answers.put((call.arguments, result))
        else:
            del model.work.deaths[None, True], model.work.deaths[None, False]
            if model.request.gpus and result == "cpu":
                logger.warning(
                    "%s was given a GPU that torch cannot use, and runs on the CPU. "
                    "Install a CUDA build of PyTorch on that node, or set `gpus: 0`.",
                    model.label,
                )

    def _replace_dead(self, worker: Worker, error: RayError) -> None:
        """Gives its shards back, and fails a model of which too many have died."""
        peers = sum(each.shape == worker.shape for each in self._workers) - 1
        self._kill(worker)
        for call in reversed(worker.calls):
            if call.work and call.number is not None:
                call.work.unsent.appendleft(call.number)
        shard, is_lost = worker.calls[0].number, _is_lost(worker, error)
        served = [each.model for each in self._workers]
        waiting = [m for m in self._models if m.shape == worker.shape and m.shards and m not in served]
        for model in [worker.model] if worker.model else waiting:
            model.work.deaths[shard, is_lost] += 1
            # Several workers may die together before they have loaded, which is one accident.
            model.most_peers = max(model.most_peers, peers)
            if model.work.deaths[shard, is_lost] < _MOST_DEATHS + (model.most_peers if shard is None else 0):
                logger.warning("A worker of %s died. Another takes over its work.", model.label)
            else:
                self._drop(model, keeps_dying(error, is_lost))

    @contextmanager
    def _on_behalf_of(self, model: Replicas[Any]) -> Iterator[None]:
        """What cannot be pickled, say, fails only its own model."""
        try:
            yield
        except RayError:
            raise
        except Exception as error:
            self._drop(model, error)

    def _drop(self, model: Replicas[Any], error: Exception) -> None:
        if model in self._models:
            self._models.remove(model)
            model.fail(error)
        for worker in [each for each in self._workers if each.model is model]:
            worker.model = None
            if worker.calls or model.code != model.reuse.code:
                self._kill(worker)

    def _drop_all(self, error: Exception) -> None:
        for model in list(self._models):
            self._drop(model, error)
        for worker in list(self._workers):
            self._kill(worker)

    def _kill(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.kill()


def _live_nodes() -> dict[str, Node]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def _is_lost(worker: Worker, error: RayError) -> bool:
    """Whether the cluster lost the worker, as opposed to the model having killed it."""
    if isinstance(error, ActorDiedError) and not error.actor_init_failed:
        return error.preempted or worker.node not in _live_nodes()
    return isinstance(error, ActorUnavailableError)


def _stopped() -> TransientError:
    return TransientError("The Ray session was shut down while the model was in use. Run again.")


@contextmanager
def _calling_ray() -> Iterator[None]:
    if not ray.is_initialized():  # any call would start a session with Ray's defaults
        raise _stopped()
    try:
        yield
    except RayError as error:
        raise TransientError(f"The Ray cluster stopped answering ({error}). Check its head node.") from error
