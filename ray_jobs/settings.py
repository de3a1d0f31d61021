"""Ray's process-wide settings for the length of a session, and the caller's own again after it.

Left to its defaults, a new Ray head listens on the network, and queries the clouds' metadata addresses even
with usage statistics off. Ray reads most of its variables once, when it is imported, so the environment
reaches only the processes that it starts; in this process we set what it read.
"""

import faulthandler
import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from pmdc.core.environment import environment

_LONGEST_TEMP_FOLDER = 10  # Ray's socket paths, which lie below it, must fit in 107 bytes

logger = logging.getLogger(__name__)


@contextmanager
def driver_settings() -> Iterator[None]:
    """Imports Ray, and keeps it from printing, reporting usage, or taking over hooks and signals."""
    with ExitStack() as undo:
        ray_logger = logging.getLogger("ray")
        undo.callback(ray_logger.setLevel, ray_logger.level)
        undo.enter_context(environment("PYTHONBREAKPOINT", "RAY_CLIENT_MODE", RAY_USAGE_STATS_ENABLED="0"))
        excepthook, record_factory = sys.excepthook, logging.getLogRecordFactory()
        from ray._private import auto_init_hook, ray_constants, worker

        sys.excepthook = excepthook
        logging.setLogRecordFactory(record_factory)
        if not faulthandler.is_enabled():
            undo.callback(faulthandler.disable)
        for owner, name, value in (
            (ray_logger, "handlers", [logging.NullHandler()]),
            (auto_init_hook, "enable_auto_connect", False),  # it starts a session with Ray's defaults
            (ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),  # it resets SIGTERM at shutdown
            (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            (ray_constants, "RAY_LOGGING_CONFIG_ENCODING", None),  # it configures the root logger
            (worker, "print_to_stdstream", lambda notice, **_: logger.debug("\n".join(notice["lines"]))),
        ):
            undo.enter_context(patch.object(owner, name, value))
        yield


@contextmanager
def private_settings() -> Iterator[Path]:
    """Loopback only, behind a new token. Goes inside `driver_settings`, and yields the session's folder."""
    from ray._private import ray_constants

    variables = environment(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # gives the node a loopback address
        RAY_ENABLE_AUTO_CONNECT="0",
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        RAY_USAGE_STATS_REPORT_URL="",  # a head that `ray.init` did not start reports even an opt-out
        RAY_worker_niceness="0",  # by default any other process starves the workers
        RAY_LOG_MONITOR_MANY_FILES_THRESHOLD="0",  # else it lists the logs ten times a second
    )
    try:
        with variables, patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False), _watched_folder() as folder:
            _reread_authentication()
            (folder / "ray_bootstrap_config.yaml").write_text("{}")
            yield folder
    finally:
        _reread_authentication()


@contextmanager
def starting_nodes(folder: Path) -> Iterator[str]:
    """Starts no dashboard process and no autoscaler. Yields the real home.

    Even with the dashboard off, its process is the one that asks the clouds and reports usage. Should a
    later Ray start it another way, a ray_bootstrap_config.yaml in its home still keeps it from asking.
    """
    from ray._private.node import Node

    home = str(Path.home())
    with (
        environment(HOME=str(folder)),
        patch.object(Node, "start_api_server"),
        patch.object(Node, "start_monitor"),
    ):
        yield home


def _reread_authentication() -> None:
    raylet: Any = sys.modules["ray._raylet"]  # its type stubs lack both classes
    raylet.Config.initialize("")
    raylet.AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _watched_folder() -> Iterator[Path]:
    parent = tempfile.gettempdir()
    folder = tempfile.mkdtemp(prefix="pmdc-", dir=parent if len(parent) <= _LONGEST_TEMP_FOLDER else "/tmp")
    command = [sys.executable, "-P", str(Path(__file__).with_name("watchdog.py")), str(os.getpid()), folder]
    watchdog = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield Path(folder)
    finally:
        watchdog.communicate(b"\n")  # closing the pipe is not enough: the caller's forks hold it open
