"""`pmdc.core.compute.Compute` on Ray."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from pmdc.config.cluster import RayConfig
from pmdc.core.compute import Model, Placement, Result, Workers
from pmdc.core.errors import PmdcError
from ray_jobs.session import is_connected, session

if TYPE_CHECKING:
    from ray_jobs.scheduler import Scheduler

_MOST_OPEN_MODELS = 32  # each holds its rows' keys in the driver
_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class _SharedSession:
    """Ray allows a process one session, so runs that overlap share it, and the last to leave ends it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: set[object] = set()
        self._session = ExitStack()  # empty while the session is the caller's own
        self.is_private = False

    def join(self, user: object, address: str) -> None:
        with self._lock:
            if not is_connected():
                self._end()
                logger.info("Starting Ray." if address == "local" else f"Joining Ray at {address}.")
                self._session.enter_context(session(address))
                self.is_private = address == "local"
            self._users.add(user)

    def leave(self, user: object) -> None:
        with self._lock:
            self._users.discard(user)
            if not self._users:
                self._end()

    def _end(self) -> None:
        self.is_private = False
        self._session.close()


_SESSION = _SharedSession()


class RayCompute:
    """Uses the caller's Ray session, or else starts one when workers are first asked for, until `close`."""

    def __init__(self, cluster: RayConfig) -> None:
        self._cluster = cluster
        self._threads = ThreadPoolExecutor(_MOST_OPEN_MODELS, "pmdc-model")
        self._lock = threading.Lock()
        self._scheduler: Scheduler | None = None
        self._is_closed = False

    def workers(
        self, label: str, load: Callable[[], Model], placement: Placement
    ) -> AbstractContextManager[Workers[Model]]:
        return self._connected().open(label, load, placement)

    def start(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Until Ray runs, the caller waits: starting it changes HOME and the warning filters for a while."""
        started = self._threads.submit(work)
        while not self._scheduler and not wait([started], _POLL_SECONDS).done:
            pass
        return started.result

    def close(self) -> None:
        self._is_closed = True
        try:
            with self._lock:
                if self._scheduler:
                    self._scheduler.close()
            self._threads.shutdown(cancel_futures=True)  # each first stores what its workers had finished
        finally:
            _SESSION.leave(self)

    def _connected(self) -> "Scheduler":
        with self._lock:
            if self._is_closed:
                raise PmdcError("The run was stopped.")
            _SESSION.join(self, self._cluster.address or os.environ.get("RAY_ADDRESS") or "local")
            if not self._scheduler:
                from ray_jobs.scheduler import Scheduler  # imports Ray

                is_shared = not _SESSION.is_private  # a private session's workers inherit the environment
                variables = _hub_access() if is_shared else {}
                self._scheduler = Scheduler(self._cluster.wait_seconds, is_shared, variables)
            return self._scheduler


def _hub_access() -> dict[str, str]:
    """The user's token, with the hub that it is for."""
    from huggingface_hub import get_token

    variables = {"HF_TOKEN": get_token(), "HF_ENDPOINT": os.environ.get("HF_ENDPOINT")}
    return {name: value for name, value in variables.items() if value}
