"""What each replica of a model asks of the cluster, and how many fit."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pmdc.core.compute import Placement

# One forward pass gains little from more threads than this, so a larger node holds several replicas.
_MOST_THREADS = 8

Node = Mapping[str, float]


@dataclass(frozen=True)
class Request:
    """The resources of each replica, and how many fit."""

    cpus: int
    gpus: float
    fitting: int  # replicas that the cluster could hold if it were idle

    def __str__(self) -> str:
        return _describe({"CPU": self.cpus, "GPU": self.gpus})


def request_for(placement: Placement, nodes: Collection[Node], has_gpus: bool) -> Request:
    gpus = placement.gpus
    if gpus is None:
        gpus = int(has_gpus)
    cpus = placement.cpus or (1 if gpus else _threads(placement.replicas, nodes))
    fitting = sum(_replicas_on(node, cpus, gpus) for node in nodes)
    return Request(cpus, gpus, fitting)


def describe_nodes(nodes: Collection[Node]) -> str:
    return "; ".join(sorted({_describe(node) for node in nodes}))


def _threads(replicas: int | None, nodes: Collection[Node]) -> int:
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1] or [1]
    smallest = min(cores)
    if replicas is None:
        return smallest // math.ceil(smallest / _MOST_THREADS)
    return max((n for n in range(1, smallest + 1) if sum(node // n for node in cores) >= replicas), default=1)


def _replicas_on(node: Node, cpus: int, gpus: float) -> int:
    by_cpu = int(node.get("CPU", 0) // cpus)
    if not gpus:
        return by_cpu
    # A fraction cannot span two GPUs.
    by_gpu = node.get("GPU", 0) // gpus if gpus >= 1 else node.get("GPU", 0) * int(1 / gpus + 1e-9)
    return min(by_cpu, int(by_gpu))


def _describe(node: Node) -> str:
    return f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs"
