"""On a real Ray cluster of three nodes on this machine, whose GPUs are only logical."""

import json
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest

from pmdc.config.cluster import RayConfig
from pmdc.core.compute import Placement
from pmdc.core.errors import TransientError
from ray_jobs.compute import RayCompute
from tests.support.cluster import NODE, cluster_of
from tests.support.processes import wait_for
from tests.support.rewards import hashed, python_model
from tests.support.tournaments import Folder


@pytest.fixture
def cluster():
    with cluster_of((1, 1), (1, 1)) as cluster:
        yield cluster


@pytest.mark.slow
def test_work_spreads_over_nodes_and_survives_their_death(cluster, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    folder = Folder(tmp_path, prompts=100, ray={"address": cluster.address, "wait_seconds": 8})
    folder.enter(
        spread=python_model(log=log, gate=gate, free_rows=90),
        huge=python_model(salt="huge") | {"gpus": 2},
        fatal=python_model("Fatal") | {"replicas": 1},
    )

    def calls():
        return (
            [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []
        )

    def stored_scores():
        shards = folder.store.glob("scores/*/*.parquet")
        return {(shard.parent, *row) for shard in shards for row in pl.read_parquet(shard).rows()}

    def stuck_workers():
        rows = {}
        for worker, node, count in calls():
            rows[worker, node] = rows.get((worker, node), 0) + count
        return [worker for worker, count in rows.items() if count > 90]

    with folder.start("run", "--json") as run:
        try:
            (worker, its_node), (_, other_node) = wait_for(
                lambda: len(stuck_workers()) == 2 and stuck_workers()
            )
            assert its_node != other_node
            finished = stored_scores()
            os.kill(worker, signal.SIGKILL)
            (node,) = (
                n for n in cluster.worker_nodes if n.all_processes["raylet"][0].process.pid == other_node
            )
            cluster.remove_node(node, allow_graceful=False)
            gate.touch()
            out, err = run.communicate(timeout=240)
        finally:
            run.kill()

    result = json.loads(out)
    assert (run.returncode, result["work"]["scored"]["spread"]) == (1, 400), err
    assert finished and finished <= stored_scores()
    preflight, interrupted = 2 * 8, 2 * 2 * 32  # each of the two workers has two shards in flight
    assert 0 < sum(count for *_, count in calls()) - 400 - preflight <= interrupted
    scores = folder.sql("FROM scores JOIN responses USING (prompt_id, response_id) WHERE model = 'spread'")
    assert scores["score"].to_list() == [hashed(response, "") for response in scores["response"]]

    assert {row["model"] for row in result["rankings"]["bradley_terry"]} == {"good", "fair", "poor", "spread"}
    assert (
        "needs 1 CPUs and 2 GPUs" in result["dropped"]["huge"]
        and "none is large enough" in result["dropped"]["huge"]
    )
    assert "workers keep dying" in result["dropped"]["fatal"]


@pytest.mark.slow
def test_losing_node_after_node_is_passing_and_the_next_try_works(cluster, tmp_path):
    def stall(_):
        (tmp_path / str(os.getppid())).touch()
        time.sleep(600)

    def run(task):
        with compute.workers("model", lambda: 7, Placement(replicas=1)) as workers:
            return workers.call(task)

    def stalled_nodes():
        pids = {node: node.all_processes["raylet"][0].process.pid for node in cluster.worker_nodes}
        return [node for node, pid in pids.items() if (tmp_path / str(pid)).exists()]

    with closing(RayCompute(RayConfig(address=cluster.address))) as compute, ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, stall)
        for lost in range(3):
            cluster.remove_node(wait_for(stalled_nodes)[0], allow_graceful=False)
            if lost < 2:
                cluster.add_node(num_cpus=1, num_gpus=1, wait=False, **NODE)
        with pytest.raises(TransientError, match="keeps losing its workers"):
            running.result()
        assert run(lambda model: model) == 7


def test_a_cluster_that_does_not_answer_costs_only_the_models_that_need_it(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        folder = Folder(tmp_path, ray={"address": f"127.0.0.1:{closed.getsockname()[1]}"})
        folder.enter(hashed=python_model())
        result = folder.run(status=1)
    assert "No Ray cluster answers" in result["dropped"]["hashed"]
    assert len(result["rankings"]["bradley_terry"]) == 3
