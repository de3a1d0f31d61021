"""Who takes which model. No Ray is started."""

import threading
from dataclasses import dataclass

from pmdc.core.compute import Placement, Reuse
from ray_jobs.placement import Request
from ray_jobs.policy import choose_loads, choose_prefetches, wanted_workers
from ray_jobs.replicas import Replicas

SHAPE, LATER = (1, 1, "pmdc"), float("inf")


@dataclass(eq=False)
class IdleWorker:
    base: str | None = None
    model: Replicas | None = None
    next_model = None
    shape, node, calls, is_loading = SHAPE, "node", (), False


def waiting(label, base=None, shards=8, fitting=4, **placement):
    model = Replicas(label, print, Placement(**placement), threading.Lock(), threading.Event())
    model.reuse, model.code, model.request = Reuse("pmdc", base), "pmdc", Request(1, 1, fitting)
    model.expected = shards
    return model


def assigned(models, workers):
    for worker, model in choose_loads(models, workers, LATER):
        worker.model, worker.base = model, model.reuse.base
    return [worker.model and worker.model.label for worker in workers]


def test_every_model_gets_a_worker_before_the_largest_gets_a_second():
    models = [
        waiting("small", shards=2),
        waiting("large", shards=50),
        waiting("single", shards=99, replicas=1),
    ]
    assert sorted(assigned(models, [IdleWorker() for _ in range(4)])) == ["large", "large", "single", "small"]


def test_an_adapter_goes_to_the_worker_that_keeps_its_base():
    models = [waiting("other"), waiting("adapter", base="llama")]
    assert assigned(models, [IdleWorker(base="llama"), IdleWorker()]) == ["adapter", "other"]


def test_a_busy_worker_reads_ahead_for_a_model_that_has_none():
    first, second = waiting("first"), waiting("second")
    worker = IdleWorker(model=first)
    assert list(choose_prefetches([first, second], [worker])) == [(worker, second)]


def test_only_a_cluster_that_may_grow_is_asked_for_more_than_fits():
    models = [waiting("two", fitting=0, replicas=2), waiting("one", fitting=0)]
    assert [wanted_workers(models, [], may_grow, LATER)[SHAPE] for may_grow in (True, False)] == [3, 0]
