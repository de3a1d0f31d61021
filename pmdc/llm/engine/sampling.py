"""The next token of each row, drawn with that row's own random numbers.

Logits differ in their last bits from one batch to another. With one uniform number and a cumulative
distribution, any boundary in the long tail can move past it. With Gumbel noise only a near tie of the best
two matters, and drawing a block of the vocabulary, then a token in it, takes only a few hundred numbers.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pmdc.core.errors import ModelError
from pmdc.llm.engine.requests import Request

_BLOCK = 256
_LIKELY_NUCLEUS = 512


class SeededSampler:
    """Makes each row's drawn token the greatest, for greedy decoding to take."""

    def __init__(self, model: str, requests: Sequence[Request], top_p: float) -> None:
        self._model, self._top_p = model, top_p
        self._streams = {request: np.random.default_rng(request.seed) for request in requests}

    def draw(self, requests: Sequence[Request], logits: Tensor) -> Tensor:
        """One step of each request, in place."""
        if not logits.amax(-1).isfinite().all():
            raise ModelError(f"{self._model} gives NaN. Set `dtype: float32` or `bfloat16`.")
        for row, request in enumerate(requests):
            if request.watch:
                request.watch(logits[row])
        if not any(request.temperature for request in requests):
            return logits
        temperatures = logits.new_tensor([request.temperature for request in requests])[:, None]
        chances = torch.softmax(logits / temperatures.clamp(min=1e-4), dim=-1)
        if self._top_p < 1:
            chances *= chances >= _least_in_nucleus(chances, self._top_p)
        blocks = torch.nn.functional.pad(chances, (0, -chances.shape[1] % _BLOCK)).unflatten(1, (-1, _BLOCK))
        streams = [self._streams[request] for request in requests]
        noise = chances.new_tensor(np.stack([s.gumbel(size=_BLOCK + blocks.shape[1]) for s in streams]))
        block = (blocks.sum(-1).log() + noise[:, _BLOCK:]).argmax(-1)
        place = (blocks[range(len(block)), block].log() + noise[:, :_BLOCK]).argmax(-1)
        boost = torch.where(temperatures > 0, torch.inf, 0.0)
        return logits.scatter_add_(1, (block * _BLOCK + place)[:, None], boost)


def _least_in_nucleus(chances: Tensor, top_p: float) -> Tensor:
    best = chances.topk(min(_LIKELY_NUCLEUS, chances.shape[-1])).values  # far quicker than sorting them all
    if (best.sum(-1) < top_p).any():
        best = chances.sort(descending=True).values
    last = (best.cumsum(-1) < top_p).sum(-1, keepdim=True).clamp(max=best.shape[-1] - 1)
    return best.gather(-1, last)
