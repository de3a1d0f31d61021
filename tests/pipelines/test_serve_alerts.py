"""What goes wrong under `pmdc serve` reaches the webhook."""

import contextlib
import signal
import subprocess

import psutil
import pytest

from tests.support.llm_server import LLMServer, Raw
from tests.support.processes import Family, free_port, wait_for
from tests.support.serving import serving
from tests.support.tournaments import Folder

pytestmark = pytest.mark.slow

NEVER = {"cron": "0 0 29 2 *"}


@pytest.fixture
def hook():
    with LLMServer(lambda request: Raw(200, {})) as server:
        yield server


def holder_of(path, family):
    for process in family.members():
        with contextlib.suppress(psutil.Error):
            if any(file.path == str(path) for file in process.open_files()):
                return process
    return None


def test_a_killed_run_and_a_broken_config_are_each_announced(tmp_path, hook):
    killed = []
    with LLMServer(lambda request: wait_for(lambda: killed, 600) and Raw()) as judge:
        folder = Folder(tmp_path, nightly=NEVER, webhook={"url": hook.url}, oracle=judge.judge())
        with serving(folder) as served:
            run_id = served.launch()
            wait_for(lambda: judge.requests, 400)
            killed.append(holder_of(folder.store / "lock", served.family).kill())
            wait_for(lambda: hook.requests, 400)
            folder.configure(selection={"kk": 1})
            wait_for(lambda: hook.requests[1:], 200)
    kill, config = (request.body for request in hook.requests)
    assert (kill["event"], kill["run_id"]) == ("failure", run_id) and "killed" in kill["text"]
    assert "kk" in config["text"]


@pytest.mark.parametrize(("victim", "said"), [("dagster-daemon", "daemon stopped"), (None, "was killed")])
def test_the_end_of_serving_is_announced(tmp_path, hook, victim, said):
    folder, family = Folder(tmp_path, nightly=NEVER, webhook={"url": hook.url}), Family()
    port = free_port()
    with folder.start("serve", "--port", port, env=family.environment, stderr=subprocess.DEVNULL) as server:
        try:
            assert str(port) in server.stdout.readline()
            children = psutil.Process(server.pid).children()
            [target] = [c for c in children if victim in " ".join(c.cmdline())] if victim else [server]
            target.send_signal(signal.SIGKILL)
            [request] = wait_for(lambda: hook.requests, 200)
        finally:
            family.survivors(seconds=0)
    assert said in request.body["text"]


def test_a_config_that_is_broken_at_the_start_is_announced(tmp_path, hook):
    assert Folder(tmp_path, webhook={"url": hook.url}, selection={"kk": 1}).pmdc("serve").status == 2
    assert "kk" in hook.requests[0].body["text"]
