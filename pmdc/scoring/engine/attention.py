"""Causal attention over a packed batch. Tensors here are (tokens, heads, width)."""

import functools
import logging
import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pmdc.llm.engine.attention import varlen
from pmdc.llm.hardware import is_out_of_memory
from pmdc.scoring.engine.devices import send
from pmdc.scoring.engine.rows import PackedBatch, TokenRow

_CPU_BLOCK, _GPU_BLOCK = 192, 512  # most queries a call
_KEY_STEP = 32  # oneDNN is slower on a count of keys that is not a multiple of this

logger = logging.getLogger(__name__)


class PackedAttention:
    """Attention for every layer of one forward pass, which share its indices and masks."""

    def __init__(self, pack: PackedBatch) -> None:
        self._pack = pack
        self._longest_query = max(b - a for a, b in pairwise(pack.query_bounds))
        self._longest_row = max(b - a for a, b in pairwise(pack.key_bounds))
        self._indices: dict[torch.device, tuple[Tensor, Tensor, Tensor]] = {}
        self._masks: dict[object, Tensor] = {}

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int | None, softcap: float | None = None
    ) -> Tensor:
        can_flash = q.is_cuda and q.dtype != torch.float32 and softcap is None
        if can_flash and varlen_works(q.device, q.dtype, *q.shape[1:], k.shape[1]):
            return self.varlen(q, k, v, scale, window)
        return self.blockwise(q, k, v, scale, window, softcap)

    def varlen(self, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int | None) -> Tensor:
        keys, query_bounds, key_bounds = self._on(q.device)
        bounds, longest = (query_bounds, key_bounds), (self._longest_query, self._longest_row)
        return varlen(q, k.index_select(0, keys), v.index_select(0, keys), bounds, longest, scale, window)

    def blockwise(
        self, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int | None, softcap: float | None
    ) -> Tensor:
        """A block of queries at a time, against only the keys it may see."""
        tokens, heads, width = q.shape
        key_heads = k.shape[1]
        group = heads // key_heads
        block = _GPU_BLOCK if q.is_cuda else _CPU_BLOCK
        keys = self._on(q.device)[0]
        # The heads that share a key head become rows of one matrix, which multiplies faster.
        q = q.unflatten(1, (key_heads, group)).transpose(0, 1).reshape(1, key_heads, tokens * group, width)
        k, v = (x.index_select(0, keys).transpose(0, 1)[None] for x in (k, v))
        masks = self._mask(q, block, group, window)
        by_products = q.is_cpu and q.dtype == torch.bfloat16
        parts = []
        for first, last, first_key, last_key in self._blocks(block, window):
            queries = q[:, :, first * group : last * group]
            spare = min((first_key - last_key) % _KEY_STEP, len(keys) - last_key) if by_products else 0
            seen_k, seen_v = (x[:, :, first_key : last_key + spare] for x in (k, v))
            mask = masks[(first - last) * group :, first_key - last_key - _KEY_STEP : spare - _KEY_STEP]
            if softcap is not None:
                logits = (queries @ seen_k.mT).mul_(scale / softcap).tanh_().mul_(softcap).add_(mask)
                part = logits.softmax(-1, dtype=torch.float32).to(v.dtype) @ seen_v
            elif by_products:
                own_keys = k[0, :, last_key - (last - first) : last_key]
                part = _by_products(queries[0], seen_k[0], seen_v[0], own_keys, mask, scale)[None]
            else:
                if q.is_cuda:
                    mask = mask.clone()  # CUDA's kernels need it aligned in memory
                part = scaled_dot_product_attention(queries, seen_k, seen_v, mask, scale=scale)
            parts.append(part[0].unflatten(1, (last - first, group)).transpose(0, 1))
        return torch.cat(parts).flatten(1, 2)

    def _blocks(self, block: int, window: int | None) -> Iterator[tuple[int, int, int, int]]:
        segments = zip(pairwise(self._pack.query_bounds), pairwise(self._pack.key_bounds), strict=True)
        for (start, end), (key_start, key_end) in segments:
            count = math.ceil((end - start) / block)
            for first, last in pairwise(start + (end - start) * n // count for n in range(count + 1)):
                earliest = key_end - (end - first) - window + 1 if window else key_start
                yield first, last, max(key_start, earliest), key_end - (end - last)

    def _mask(self, like: Tensor, block: int, group: int, window: int | None) -> Tensor:
        """For the longest row's last block and hidden keys after it. Every block's mask is part of it."""
        key = (like.device, like.dtype, group, window)
        if key not in self._masks:
            queries = torch.arange(-block, 0, device=like.device).repeat_interleave(group)
            distance = queries[:, None] - torch.arange(-self._longest_row, _KEY_STEP, device=like.device)
            hidden = (distance < 0) | (distance >= (window or self._longest_row))
            self._masks[key] = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
        return self._masks[key]

    def _on(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        if device not in self._indices:
            self._indices[device] = (
                send(self._pack.keys, device),
                send(self._pack.query_bounds, device, torch.int32),
                send(self._pack.key_bounds, device, torch.int32),
            )
        return self._indices[device]


def _by_products(q: Tensor, k: Tensor, v: Tensor, own_keys: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Faster than torch's kernel in bfloat16 on a CPU."""
    # The logits are rounded here, so what nearby keys have in common goes first. Softmax ignores it.
    centred = torch.sub(k, own_keys.mean(1, keepdim=True), out=k.new_empty(k.shape))
    logits = torch.baddbmm(mask, q, centred.mT, alpha=scale)
    return torch.bmm(torch.softmax(logits, -1, out=logits), v)


@functools.cache
def varlen_works(device: torch.device, dtype: torch.dtype, heads: int, width: int, key_heads: int) -> bool:
    """Whether the kernel exists for these shapes and agrees with the blockwise one, windowed or not."""
    ids = tuple(range(150))
    lines = (ids, ids[:140] + ids[:3], ids[:9] + ids[:40], (7,))
    pack = PackedBatch.of([TokenRow(line, (len(line) - 1,)) for line in lines])
    attention = PackedAttention(pack)
    generator = torch.Generator().manual_seed(0)
    q, k, v = (
        torch.randn(len(pack.tokens), count, width, generator=generator).to(device, dtype)
        for count in (heads, key_heads, key_heads)
    )
    scale = width**-0.5
    try:
        for window in (None, 5):
            expected = attention.blockwise(q.float(), k.float(), v.float(), scale, window, None)
            found = attention.varlen(q, k, v, scale, window).float()
            torch.testing.assert_close(found, expected, atol=0.05, rtol=0)
    except Exception as error:  # also an old GPU, or a build without the kernel
        if is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        logger.warning("Variable-length attention failed its self-check (%s). Using a slower kernel.", cause)
        return False
    return True
