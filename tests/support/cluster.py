"""A real Ray cluster of several nodes on this machine, on loopback, whose GPUs are only logical."""

from contextlib import contextmanager

from pmdc.core.environment import environment
from ray_jobs.settings import driver_settings, private_settings, starting_nodes

NODE = {"object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}


@contextmanager
def cluster_of(*nodes, head_cpus=0):
    """Each node is its CPUs and GPUs."""
    with driver_settings(), private_settings() as folder, environment(RAY_TMPDIR=str(folder)):
        from ray.cluster_utils import Cluster

        with starting_nodes(folder):
            head = {"num_cpus": head_cpus, "include_dashboard": False, **NODE}
            cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            with starting_nodes(folder):
                for cpus, gpus in nodes:
                    cluster.add_node(num_cpus=cpus, num_gpus=gpus, **NODE)
            yield cluster
        finally:
            cluster.shutdown()
