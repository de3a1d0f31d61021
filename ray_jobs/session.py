"""The only place where Ray is started or joined."""

import logging
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pmdc.core.errors import ModelError, TransientError
from ray_jobs.settings import driver_settings, private_settings, starting_nodes

_OBJECT_STORE_BYTES = 256 << 20  # only shards of text pass through it
_CONNECT_SECONDS = 10


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def session(address: str, log_to_driver: bool = False) -> Iterator[None]:
    """A private session if `address` is "local", else a connection to the user's cluster.

    A thread of its own holds it: Ray's processes die with the thread that started them, off the main thread
    Ray leaves SIGTERM alone, and there no Ctrl-C can undo the settings while a node is starting.
    """
    started: Future[None] = Future()
    finished = threading.Event()

    def hold() -> None:
        with ExitStack() as stack:
            try:
                _connect(stack, address, log_to_driver)
            except BaseException as error:
                started.set_exception(error)
            else:
                started.set_result(None)
                finished.wait()

    thread = threading.Thread(target=hold, name="pmdc-ray-session", daemon=True)
    thread.start()
    try:
        started.result()
        yield
    finally:
        finished.set()
        thread.join()


def _connect(stack: ExitStack, address: str, log_to_driver: bool) -> None:
    if address.startswith(("http://", "https://")):
        raise ModelError(
            f"{address}, from `ray.address` or RAY_ADDRESS, is a Ray dashboard, which only takes jobs. Run "
            "pmdc through `ray job submit`, name the head as host:6379, or set `ray: {address: local}`."
        )
    if address not in ("local", "auto"):
        _check_reachable(address)
    stack.enter_context(driver_settings())
    if address != "local":
        _init(stack, address, log_to_driver=log_to_driver)
        return
    folder = stack.enter_context(private_settings())
    with starting_nodes(folder) as home:
        _init(
            stack,
            address,
            log_to_driver=log_to_driver,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            runtime_env={"env_vars": {"HOME": home}},
            _temp_dir=str(folder),
        )


def _init(stack: ExitStack, address: str, **options: Any) -> None:
    import ray
    from ray.exceptions import AuthenticationError
    from ray.job_config import JobConfig

    # Unless the job is a client's, workers import from the working directory first, and the user's may
    # shadow our packages. They should only where the driver does.
    job = JobConfig(_client_job=not {"", str(Path.cwd())} & set(sys.path))
    stack.callback(ray.shutdown)
    try:
        ray.init(address, job_config=job, logging_level=logging.ERROR, **options)
    except Exception as error:
        lasting = isinstance(error, AuthenticationError | ValueError) or "Version mismatch" in str(error)
        raise (ModelError if lasting else TransientError)(
            f"Ray did not start at '{address}': {error}\n"
            "Check `ray.address` or RAY_ADDRESS, RAY_AUTH_MODE and RAY_AUTH_TOKEN, and that the cluster "
            "runs this version of Ray and Python."
        ) from error


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying a dead address for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((parts.hostname, parts.port or 6379), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise (ModelError if isinstance(error, ValueError) else TransientError)(
            f"No Ray cluster answers at {address} ({error}). "
            "Start the cluster, correct `ray.address` or RAY_ADDRESS, or set `ray: {address: local}` "
            "to run on this machine."
        ) from error
