"""How the models of a run share a real cluster's workers."""

import asyncio
import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pmdc.config.cluster import RayConfig
from pmdc.core.compute import Placement
from ray_jobs.compute import RayCompute
from ray_jobs.session import session
from tests.support.cluster import NODE, cluster_of
from tests.support.processes import wait_for
from tests.support.rewards import python_model
from tests.support.tournaments import PMDC, Folder

pytestmark = pytest.mark.slow

TOKEN = "hf_0123456789abcdefghij"


def workers_in(*logs):
    return {line.split()[0] for log in logs if log.exists() for line in log.read_text().splitlines()}


def test_models_run_side_by_side_on_workers_that_stay_warm(tmp_path):
    logs, gate = [tmp_path / f"log-{number}" for number in range(4)], tmp_path / "gate"
    with cluster_of((1, 1), (1, 1)) as cluster:
        folder = Folder(tmp_path)
        folder.enter(**{log.name: python_model(salt=log.name, log=log, gate=gate) for log in logs})
        with folder.start("run", "--json", env=os.environ | {"RAY_ADDRESS": cluster.address}) as run:
            try:
                wait_for(lambda: sum(log.exists() for log in logs) == 2)  # neither has left its preflight
                gate.touch()
                out, err = run.communicate(timeout=240)
            finally:
                run.kill()
    assert run.returncode == 0 and json.loads(out)["work"]["scored"]["log-3"] == 120, err
    assert len(workers_in(*logs)) == 2
    assert folder.sql("SELECT DISTINCT device FROM models WHERE kind = 'python'").item() == "1 x GPU"


def test_a_cluster_with_no_gpu_yet_is_asked_for_them_and_used_as_they_come(tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    with cluster_of(head_cpus=2) as cluster:
        folder = Folder(tmp_path, prompts=100, ray={"address": cluster.address, "wait_seconds": 200})
        folder.enter(ours=python_model(log=log, gate=gate, free_rows=60) | {"gpus": 1, "replicas": 2})
        with session(cluster.address), folder.start("run") as run:
            from ray._private.state import actors

            try:
                # Actors that wait for room are what an autoscaler adds nodes for.
                wait_for(lambda: [each["State"] for each in actors().values()] == ["PENDING_CREATION"] * 2)
                assert not log.exists()
                for nodes in (1, 2):
                    cluster.add_node(num_cpus=1, num_gpus=1, **NODE)
                    wait_for(lambda nodes=nodes: len(workers_in(log)) == nodes)
                gate.touch()
                _, err = run.communicate(timeout=240)
            finally:
                run.kill()
    assert run.returncode == 0 and "CPUs" not in err, err


def test_a_model_that_takes_a_clusters_cpus_for_want_of_gpus_says_so(tmp_path):
    with cluster_of(head_cpus=1) as cluster:
        folder = Folder(tmp_path, ray={"address": cluster.address})
        folder.enter(unsure=python_model(), sure=python_model(salt="sure") | {"gpus": 0})
        outcome = folder.spawn("run")
    assert re.findall(r"(\w+) runs on CPUs", outcome.err) == ["unsure"]
    assert folder.sql("SELECT DISTINCT device FROM models WHERE kind = 'python'").item() == "cpu"


def test_workers_get_the_hub_token_and_only_the_gpus_that_they_asked_for(monkeypatch):
    def seen(placement):
        with compute.workers("model", lambda: None, placement) as workers:
            return workers.call(lambda _: (os.environ["HF_TOKEN"], os.environ["CUDA_VISIBLE_DEVICES"]))

    monkeypatch.delenv("HF_TOKEN", raising=False)
    with cluster_of((2, 1)) as cluster:
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        with closing(RayCompute(RayConfig(address=cluster.address))) as compute, ThreadPoolExecutor() as pool:
            assert list(pool.map(seen, [Placement(gpus=0, cpus=1), Placement()])) == [
                (TOKEN, ""),
                (TOKEN, "0"),
            ]
        written = [path for path in Path(os.environ["RAY_TMPDIR"]).rglob("*") if path.is_file()]
        assert written and [path for path in written if TOKEN.encode() in path.read_bytes()] == []


def test_the_documented_job_runs_on_the_cluster_that_it_was_submitted_to(tmp_path):
    """Through Ray's own job manager, which is what its dashboard hands a submission to."""
    from ray._private.worker import global_worker
    from ray.dashboard.modules.job.job_manager import JobManager

    async def submit(entrypoint):
        manager = JobManager(global_worker.gcs_client, str(tmp_path))
        job = await manager.submit_job(entrypoint=entrypoint)
        while not (status := await manager.get_job_status(job)).is_terminal():
            await asyncio.sleep(0.2)
        return status, manager.get_job_logs(job)

    page = (Path(__file__).parents[2] / "docs" / "cluster.md").read_text()
    folder, log = Folder(tmp_path), tmp_path / "log"
    folder.enter(ours=python_model(log=log) | {"gpus": 1})
    entrypoint = re.search(r"ray job submit .* -- pmdc (.*)", page)[1]
    entrypoint = re.sub(r"/\S+\.yaml", str(folder.config_file), f"{shlex.join(PMDC)} {entrypoint}")
    with cluster_of((1, 1)) as cluster, session(cluster.address):
        status, said = asyncio.run(asyncio.wait_for(submit(entrypoint), 240))
        (node,) = cluster.worker_nodes
        assert status == "SUCCEEDED", said
        assert int(log.read_text().split()[1]) == node.all_processes["raylet"][0].process.pid
