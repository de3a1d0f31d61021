import pytest

from pmdc.core.compute import Placement
from ray_jobs.placement import request_for

GPU_NODES = [{"CPU": 32, "GPU": 4}, {"CPU": 16, "GPU": 1}, {"CPU": 8}]


@pytest.mark.parametrize(
    ("nodes", "keys", "cpus", "gpus", "replicas"),
    [
        ([{"CPU": 2}], {}, 2, 0, 1),
        ([{"CPU": 2}], {"replicas": 2}, 1, 0, 2),
        ([{"CPU": 32}, {"CPU": 32}], {}, 8, 0, 8),
        (GPU_NODES, {}, 1, 1, 5),
        (GPU_NODES, {"gpus": 0.3}, 1, 0.3, 15),
        (GPU_NODES, {"gpus": 2}, 1, 2, 2),
        (GPU_NODES, {"gpus": 0}, 8, 0, 7),
        (GPU_NODES, {"replicas": 2}, 1, 1, 2),
    ],
)
def test_replicas_fill_the_cluster(nodes, keys, cpus, gpus, replicas):
    request = request_for(Placement(**keys), nodes, nodes is GPU_NODES)
    assert (request.cpus, request.gpus, min(request.fitting, keys.get("replicas", 99))) == (
        cpus,
        gpus,
        replicas,
    )


def test_a_replica_cannot_span_nodes():
    assert request_for(Placement(gpus=5), GPU_NODES, True).fitting == 0
