"""Attention for a continuous batch, whose rows lie end to end.

Without the flash-attn package, transformers gives every query the keys of all the rows and masks the others,
so a step costs the square of the batch size. Here each row sees only its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

BY_ROW = "pmdc_flash"  # for "flash" in the name, transformers passes the rows' bounds in place of a mask


@contextmanager
def attention_kernel(model: Any, name: str) -> Iterator[None]:
    config = model.config.get_text_config()
    before, config._attn_implementation = config._attn_implementation, name
    try:
        yield
    finally:
        config._attn_implementation = before


def varlen(
    q: Tensor, k: Tensor, v: Tensor, bounds: tuple[Tensor, Tensor], longest: tuple[int, int],
    scale: float, window: int | None,
) -> Tensor:  # fmt: skip
    """One FlashAttention call on (tokens, heads, width), which lines a row's last query up with its last key.

    `bounds` and `longest` are those of the queries, then of the keys.
    """
    from torch.nn.attention.varlen import varlen_attn

    q, k, v = (x.contiguous() for x in (q, k, v))
    sides, grouped = (window - 1 if window else -1, 0), q.shape[1] != k.shape[1]
    if not window and longest[0] == 1 and len(q) == len(bounds[0]) - 1:
        sides = (-1, -1)  # the same for one query a row, and only so does torch take its decoding kernel
    out = varlen_attn(q, k, v, *bounds, *longest, scale=scale, window_size=sides, enable_gqa=grouped)
    assert isinstance(out, Tensor)
    return out


def _has_varlen(q: Tensor) -> bool:
    return q.is_cuda


def _by_row(module: Any, q: Tensor, k: Tensor, v: Tensor, mask: None, **given: Any) -> tuple[Tensor, None]:
    """From (1, heads, tokens, width) to (1, tokens, heads, width)."""
    scale, window = given.get("scaling") or q.shape[-1] ** -0.5, given.get("sliding_window")
    if "cu_seq_lens_q" not in given:  # the pass by which transformers learns the cache's shapes
        return _one_row(q, k, v, scale, window)[None], None
    bounds = given["cu_seq_lens_q"], given["cu_seq_lens_k"]
    if _has_varlen(q):
        q, k, v = (x[0].transpose(0, 1) for x in (q, k, v))
        longest = given["max_length_q"], given["max_length_k"]
        return varlen(q, k, v, bounds, longest, scale, window)[None], None
    queries, keys = ([b - a for a, b in pairwise(each.tolist())] for each in bounds)
    rows = zip(q.split(queries, 2), k.split(keys, 2), v.split(keys, 2), strict=True)
    return torch.cat([_one_row(*row, scale, window) for row in rows if row[0].shape[2]])[None], None


def _one_row(q: Tensor, k: Tensor, v: Tensor, scale: float, window: int | None) -> Tensor:
    (_, heads, queries, width), (_, key_heads, keys, _) = q.shape, k.shape
    is_whole = not window or keys <= window
    if queries == 1 and is_whole:  # the heads that share a key head become rows of one matrix
        out = scaled_dot_product_attention(q.reshape(1, key_heads, -1, width), k, v, scale=scale)
        return out.reshape(1, heads, -1)
    seen = None
    if queries < keys or not is_whole:
        seen = q.new_ones(queries, keys, dtype=torch.bool).tril_(keys - queries)
        seen.triu_(keys - queries - (window or keys) + 1)
    out = scaled_dot_product_attention(q, k, v, seen, is_causal=seen is None, scale=scale, enable_gqa=True)
    return out[0].transpose(0, 1)


AttentionInterface.register(BY_ROW, _by_row)
