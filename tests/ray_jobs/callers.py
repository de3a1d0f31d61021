"""Programs that call pmdc's Ray code, each run in a fresh process by test_session.py."""

import faulthandler
import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from pmdc.config.cluster import RayConfig
from pmdc.core.compute import Placement
from pmdc.core.errors import ModelError, TransientError
from ray_jobs.compute import RayCompute
from ray_jobs.session import is_connected, session
from tests.support.processes import is_loopback, wait_for


def process_state():
    root = logging.getLogger()
    return {
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "hooks": (sys.excepthook, logging.getLogRecordFactory(), faulthandler.is_enabled()),
        "logging": (root.level, list(root.handlers), logging.getLogger("ray").level),
        "folder": Path.cwd(),
    }


def ray_state():
    from ray import _raylet
    from ray._private import auto_init_hook, ray_constants

    logger = logging.getLogger("ray")
    return (
        ray_constants.ENABLE_RAY_CLUSTER,
        auto_init_hook.enable_auto_connect,
        _raylet.get_authentication_mode(),
        _raylet.AuthenticationTokenLoader.instance().get_raw_token(ignore_auth_mode=True),
        [(handler, handler.formatter) for handler in logger.handlers],
    )


def use(compute):
    def noisy(model):
        print("a worker's output", flush=True)
        os.write(2, b"a worker's output\n")
        return model, os.environ["HOME"], "LRU_CACHE_CAPACITY" in os.environ

    with compute.workers("model", lambda: 7, Placement()) as workers:
        assert workers.call(noisy) == (7, str(Path.home()), True)


def on_a_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def is_left_as_it_was():
    terminated = []
    signal.signal(signal.SIGTERM, lambda *_: terminated.append(True))
    logging.getLogger("ray").setLevel(logging.DEBUG)
    before = process_state()

    with closing(RayCompute(RayConfig())) as compute:
        on_a_thread(use, compute)  # the session outlives the thread that asked for it
        died = Path("died").absolute()
        with compute.workers("model", lambda: None, Placement()) as workers:
            workers.call(lambda _: died.exists() or (died.touch(), os._exit(1)))
        if (fork := os.fork()) == 0:  # as a data loader does
            time.sleep(600)
            os._exit(0)
    os.kill(fork, signal.SIGKILL)
    os.waitpid(fork, 0)

    assert process_state() == before
    assert not is_connected()
    signal.raise_signal(signal.SIGTERM)  # Python cannot see a handler that C code has replaced
    assert terminated

    first, second = RayCompute(RayConfig()), RayCompute(RayConfig())
    use(first)
    with second.workers("model", lambda: 8, Placement()) as workers:
        first.close()
        assert workers.call(lambda model: model) == 8
    on_a_thread(second.close)
    assert process_state() == before
    assert not is_connected()


def imported_ray_first():
    import ray

    before = process_state(), ray_state()
    with closing(RayCompute(RayConfig())) as compute:
        use(compute)
        processes = psutil.Process().children(recursive=True)
        ours = {os.getpid(), *(process.pid for process in processes)}
        sockets = [found for found in psutil.net_connections("inet") if found.pid in ours]
        addresses = {end.ip for found in sockets for end in (found.laddr, found.raddr) if end}
        assert addresses and all(map(is_loopback, addresses))
        commands = [each.info["cmdline"] for each in psutil.process_iter(["cmdline"]) if each.pid in ours]
        assert commands and "/dashboard.py" not in str(commands)
        (head,) = (child for child in psutil.Process().children() if child.name() == "gcs_server")
        assert Path(head.environ()["HOME"], "ray_bootstrap_config.yaml").read_text() == "{}"
        assert head.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
        address = ray.get_runtime_context().gcs_address
        with_another_token = subprocess.run(
            [sys.executable, __file__, "is_refused", address],
            env={**os.environ, "RAY_AUTH_TOKEN": "another"},
            capture_output=True,
            text=True,
        )
        assert with_another_token.returncode == 0, with_another_token.stderr
    assert (process_state(), ray_state()) == before


def is_refused(address):
    with pytest.raises(ModelError, match=r"(?i)authentication") as raised, session(address):
        pass
    assert not isinstance(raised.value, TransientError)


def has_a_session_of_its_own():
    with closing(RayCompute(RayConfig())) as compute:
        use(compute)
    import ray

    heard = []
    logging.getLogger("ray_jobs").setLevel(logging.DEBUG)
    logging.getLogger("ray_jobs").addHandler(handler := logging.Handler())
    handler.emit = lambda record: heard.append(record.getMessage())
    with session("local", log_to_driver=True):
        kept = ray.put("kept")
        with closing(RayCompute(RayConfig())) as compute:
            use(compute)
        assert ray.get(kept) == "kept"
        wait_for(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"])
        ray.get(ray.remote(lambda: print("the caller's output")).remote())
        wait_for(lambda: "the caller's output" in "".join(heard))
        assert "a worker's output" not in "".join(heard)

        using = RayCompute(RayConfig()).workers("model", lambda: None, Placement())
        workers = using.__enter__()
    with pytest.raises(TransientError, match="was shut down"):
        workers.call(print)
    using.__exit__(None, None, None)
    assert not is_connected()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
