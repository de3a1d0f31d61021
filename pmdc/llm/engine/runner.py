"""Generates by the fastest batching that agrees with the model's own pass, in batches that fit in memory."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pmdc.core.errors import ModelError
from pmdc.llm.engine import continuous
from pmdc.llm.engine.padded import PaddedBatching
from pmdc.llm.engine.requests import Batching, Limits, Request
from pmdc.llm.hardware import free_bytes, is_out_of_memory

_CACHE_SHARE = {"cpu": 0.25, "cuda": 0.6}  # of the free memory; replicas share a host's
_MOST_CPU_TOKENS = 32_768  # a processor is busy long before its memory is full
_MOST_DRIFT = {True: 1e-3, False: 0.1}  # by whether it is float32


class Generator:
    """One loaded model, with the batching chosen for it and the limits that have fitted so far."""

    def __init__(
        self, model: Any, ends: frozenset[int], top_p: float, rows: int, *, as_on_gpu: bool = False
    ) -> None:
        self.model = model
        self.limits = self._most = Limits(rows, _cache_tokens(model))
        self.batching: Batching = PaddedBatching(model, ends, top_p)
        self.fell_back: str | None = None
        if continuous.supports(model) and (as_on_gpu or model.device.type in continuous.FASTER_ON):
            faster = continuous.ContinuousBatching(model, ends, top_p)
            if fault := self._fault(faster):
                self.fell_back = f"Continuous batching failed its self-check ({fault}). Using padded batches."
            else:
                self.batching = faster

    def run(self, requests: Sequence[Request]) -> list[list[int] | None]:
        """Each request's new tokens, or None for one that does not fit in memory even alone."""
        written: dict[Request, list[int] | None] = {}
        waiting = sorted(requests, key=lambda request: (-request.size, request.prompt))
        while waiting and not self._attempt(waiting, written):
            gc.collect()
            torch.cuda.empty_cache()
            rows = min(self.limits.rows, len(waiting))
            waiting = [request for request in waiting if request not in written]
            if rows > 1:
                tokens = min(self.limits.tokens, sum(request.size for request in waiting[:rows]))
                self.limits = Limits(rows // 2, tokens // 2)
            else:
                written[waiting.pop(0)] = None
                self.limits = self._most  # the fault was that request's
        return [written[request] for request in requests]

    def _attempt(self, requests: Sequence[Request], written: dict[Request, list[int] | None]) -> bool:
        """Whether memory sufficed. Returning frees the tensors that the error's traceback holds."""
        try:
            for request, tokens in self.batching.write(requests, self.limits):
                written[request] = tokens
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _fault(self, batching: Batching) -> str | None:
        first, second = tuple(range(5, 14)), tuple(range(20, 24))
        probes = [Request(prompt, 3, 1.0, seed) for seed, prompt in enumerate([first, first, second])]
        try:
            found = drift(self.model, batching, probes, Limits(len(probes), 256))
        except Exception as error:  # also an old GPU, or a release of transformers that has changed
            if isinstance(error, ModelError | torch.AcceleratorError):
                raise
            return f"{type(error).__name__}: {error}".partition("\n")[0]
        agrees = found <= _MOST_DRIFT[self.model.dtype == torch.float32]
        return None if agrees else f"its logits differ from the model's own by {found:.2g} of their spread"


@torch.inference_mode()
def drift(model: Any, batching: Batching, requests: Sequence[Request], limits: Limits) -> float:
    """The worst step's distance from a causal model's own pass over its tokens, in the logits' spread."""
    steps: dict[Request, list[Tensor]] = {}
    for request in requests:
        logits: list[Tensor] = []
        steps[replace(request, watch=partial(_keep, logits))] = logits
    distances = []
    for request, tokens in list(batching.write(list(steps), limits)):
        ids = torch.tensor([[*request.prompt, *tokens[:-1]]], device=model.device)
        own = model(ids, use_cache=False, logits_to_keep=len(tokens)).logits[0].float()
        found = torch.stack(steps[request][: len(tokens)])
        distances.append((found - own).square().mean(-1).sqrt() / own.std(-1))
    return float(torch.cat(distances).max())


def _keep(steps: list[Tensor], logits: Tensor) -> None:
    steps.append(logits.clone())


def _cache_tokens(model: Any) -> int:
    config, device = model.config.get_text_config(decoder=True), model.device
    width = getattr(config, "hidden_size", None) or model.get_input_embeddings().embedding_dim
    if key_heads := getattr(config, "num_key_value_heads", None):
        width = key_heads * (getattr(config, "head_dim", None) or width // config.num_attention_heads)
    token_bytes = 2 * getattr(config, "num_hidden_layers", 1) * width * model.dtype.itemsize
    tokens = max(int(_CACHE_SHARE[device.type] * free_bytes(device) / token_bytes), 1)
    return min(tokens, _MOST_CPU_TOKENS) if device.type == "cpu" else tokens
