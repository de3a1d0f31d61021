"""A transformers model on the run's own workers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from pydantic import Field

from pmdc.core.compute import Placement, Reuse, Workers
from pmdc.core.memo import Memo
from pmdc.core.sections import ModelName
from pmdc.llm.chat import Call, ChatSpec, Connection, Reply, size_in_bytes
from pmdc.llm.checkpoints import Checkpoint, resolve_once
from pmdc.llm.faults import Fault
from pmdc.llm.services import Services

_FEWEST_SHARDS, _MOST_BATCHES = 16, 8

logger = logging.getLogger(__name__)


class TransformersSpec(ChatSpec, Placement):
    """The config keys of a language model that pmdc loads itself."""

    kind: str = "transformers"
    model: ModelName
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    top_p: float = Field(default=1.0, gt=0, le=1)
    batch_size: int = Field(default=128, ge=1)  # at most: memory may allow fewer

    def model_identity(self, memo: Memo) -> object:
        return [self.kind, resolve_once(self.model, self.revision, memo).digest]

    def sampling(self) -> object:
        return [self.sent_temperature, self.top_p, self.dtype]

    def reuse(self) -> Reuse:
        return Reuse("pmdc")

    @contextmanager
    def connect(self, label: str, services: Services) -> Iterator[Connection]:
        load = partial(_load, self, resolve_once(self.model, self.revision, services.store.memo))
        with services.compute.workers(label, load, self) as workers:
            rows, warnings = workers.call(_describe)
            for warning in warnings:
                logger.warning("%s: %s", label, warning)
            yield LocalConnection(workers, rows)


def _load(spec: TransformersSpec, checkpoint: Checkpoint) -> Any:
    from pmdc.llm.decoding import Decoder  # imports torch

    return Decoder(checkpoint, spec.dtype, spec.max_tokens, spec.top_p, spec.batch_size)


def _describe(decoder: Any) -> tuple[int, list[str]]:
    return decoder.generator.limits.rows, decoder.warnings


def _answer(decoder: Any, calls: list[Call]) -> list[Reply]:
    return list(decoder.answer(calls))


class LocalConnection(Connection):
    """Gathers calls into shards of similar length. They cost nothing, so the cap does not count them."""

    def __init__(self, workers: Workers[Any], batch_size: int) -> None:
        self.capacity = 128 * batch_size
        self._workers = workers
        self._batch_size = batch_size
        self._queued: list[Call] = []
        self._running: Iterator[tuple[list[Call], list[Reply]]] = iter(())

    def send(self, call: Call) -> None:
        self._queued.append(call)

    def receive(self) -> list[tuple[Call, Reply | Fault]]:
        while (finished := next(self._running, None)) is None:
            # Samples of one prompt end up side by side, and share its forward pass.
            calls = sorted(
                self._queued, key=lambda call: (-size_in_bytes(call.messages), repr(call.messages))
            )
            self._queued = []
            # Continuous batching needs more calls than it runs at once, and other replicas need their share.
            size = self._batch_size * min(
                max(len(calls) // self._batch_size // _FEWEST_SHARDS, 1), _MOST_BATCHES
            )
            self._running = self._workers.map(
                _answer, [calls[i : i + size] for i in range(0, len(calls), size)]
            )
        return list(zip(*finished, strict=True))
