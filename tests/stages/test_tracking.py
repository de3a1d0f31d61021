"""Against a real MLflow: its SQLite store, and its server on loopback."""

import json
import os
import socket
import subprocess
import sys
import urllib.request
from contextlib import closing, suppress

import pytest

from tests.support.processes import free_port, wait_for
from tests.support.tournaments import Folder, recorded

# It would otherwise report usage, and its server would fetch a catalogue of models.
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path / "tournament", prompts=60, incumbent="poor", estimate={"budget": 60})


def logged(uri, experiment):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_a_run_and_a_comparison_are_logged(folder):
    folder.configure(mlflow={"tracking_uri": "sqlite:///mlflow.db", "experiment": "rewards"})
    folder.enter(**{"../odd (name)": recorded("late")})
    before = dict(os.environ)
    result = folder.run("--night", "2026-03-01")
    compared = [folder.pmdc("compare", "good", "--json").json for _ in range(2)][-1]
    assert {key for key in os.environ if key.startswith("MLFLOW")} == {
        key for key in before if "MLFLOW" in key
    }

    comparison, run = logged(f"sqlite:///{folder.path / 'mlflow.db'}", "rewards")
    assert (run.info.run_name, run.info.status) == ("2026-03-01", "FINISHED")
    assert (run.data.tags["pmdc.run_id"], run.data.tags["pmdc.verdict"]) == (result["run_id"], "ship")
    good = next(row for row in result["rankings"]["pooled_accuracy"] if row["model"] == "good")
    assert [run.data.metrics[f"pooled_accuracy/good{end}"] for end in ("", "/low")] == [
        good["value"],
        good["low"],
    ]
    assert sum(key.startswith("accuracy/") for key in run.data.metrics) == 4 * 3
    assert comparison.data.metrics["lead/good"] == compared["difference"]
    assert "Question" not in json.dumps(run.to_dictionary(), default=str)


@pytest.mark.slow
def test_a_server_that_the_environment_names_gets_the_figures(folder, tmp_path, monkeypatch):
    uri = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += [
        "--gunicorn-opts",
        "--timeout 120",
        "--workers",
        "1",
        "--backend-store-uri",
        f"sqlite:///{tmp_path / 'server.db'}",
    ]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")

    def is_up():
        assert server.poll() is None
        with suppress(OSError), urllib.request.urlopen(f"{uri}/health") as reply:
            return reply.status == 200

    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            wait_for(is_up)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
            folder.configure(mlflow=None)
            outcome = folder.spawn("run", "--json")
            (run,) = logged(uri, "pmdc")
        finally:
            os.killpg(server.pid, 9)
    assert run.data.tags["pmdc.run_id"] == outcome.json["run_id"] and "mlflow" not in outcome.err.lower()


def test_a_server_that_is_down_is_a_warning_that_shows_no_password(folder, monkeypatch):
    with closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2-x@127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        folder.configure(mlflow={})
        outcome = folder.pmdc("run")
    assert outcome.status == 0 and "MLflow did not take" in outcome.err and "hunter2" not in outcome.err


@pytest.mark.parametrize(
    ("keys", "message"), [({}, "does not say where"), ({"tracking_uri": "http://a:b@127.0.0.1"}, "password")]
)
def test_a_wrong_section_is_refused_before_any_work(folder, keys, message):
    folder.configure(mlflow=keys)
    outcome = folder.pmdc("run")
    assert outcome.status == 2 and message in outcome.err
