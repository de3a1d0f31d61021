"""The actor that holds one loaded model at a time: a generator, a reward model, a judge or a trainer."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ray

from pmdc.core.compute import ThisWorker
from pmdc.core.errors import PmdcError
from pmdc.core.warm import keep_for
from ray_jobs.errors import explain
from ray_jobs.tuning import tune_worker


class ModelActor:
    """Holds a model, and returns its exceptions, so that anything Ray raises is a worker's death."""

    def __init__(self) -> None:
        # A session that the caller started would print whatever goes to the worker's usual log.
        node: Any = ray._private.worker.global_worker.node
        with Path(node.get_logs_dir_path(), f"pmdc-{os.getpid()}.txt").open("a") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        self._model: Any = None
        self._gpus = len(ray.get_runtime_context().get_accelerator_ids().get("GPU", ()))
        if not self._gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves it all of the node's
        tune_worker()

    def start(self, variables: Mapping[str, str]) -> str:
        """Answers with its node as soon as the cluster has made room for it.

        Secrets come here, straight from the driver: the head keeps a constructor's arguments, and logs and
        shows a `runtime_env`.
        """
        os.environ.update(variables)
        return ray.get_runtime_context().get_node_id()

    def load(self, load: Callable[[], Any], base: str | None) -> str | PmdcError:
        """Answers with the device."""
        try:
            self._unload(base)
            self._model = load()
            ThisWorker.device = self._device()
        except Exception as error:
            return explain(error, "It did not load")
        return ThisWorker.device

    def prefetch(self, checkpoints: Sequence[Any]) -> None:
        from pmdc.llm.prefetch import prefetch

        threading.Thread(target=prefetch, args=[checkpoints], daemon=True).start()

    def run(self, task: Callable[..., Any], *shard: Any) -> Any:
        try:
            return task(self._model, *shard)
        except Exception as error:
            return explain(error, "It failed")

    def _unload(self, next_base: str | None) -> None:
        held, self._model = self._model is not None, None
        keep_for(next_base)
        if held:
            gc.collect()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()

    def _device(self) -> str:
        torch = sys.modules.get("torch")
        if not self._gpus or (torch and not torch.cuda.is_available()):
            return "cpu"
        return f"{self._gpus} x {torch.cuda.get_device_name() if torch else 'GPU'}"
