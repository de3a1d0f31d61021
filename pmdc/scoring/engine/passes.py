"""The ways of running a batch, from the fastest to the model's own forward pass on one row."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from pmdc.llm.engine.attention import attention_kernel
from pmdc.scoring.engine import fused
from pmdc.scoring.engine.attention import PackedAttention
from pmdc.scoring.engine.devices import send
from pmdc.scoring.engine.heads import Head, is_builtin
from pmdc.scoring.engine.rows import PackedBatch, TokenRow, prefix_batches, sorted_batches

# Listed, because a short self-check cannot show that an architecture's long rows would be right too:
# these mix tokens only through the attention function, and tell it their window.
PACKABLE = frozenset(
    {"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma", "gemma2", "gemma3_text"}
    | {"gpt2", "gpt_neox", "olmo2", "phi3", "granite"}
)
_PACKED = "pmdc_packed"
_CPU_HEAD_ROWS, _GPU_HEAD_ROWS = 128, 1_024  # positions whose logits are held at once


@dataclass(frozen=True)
class Pass:
    """One way to group rows into batches and run them."""

    name: str
    batches: Callable[[Sequence[TokenRow], int], list[list[TokenRow]]]
    run: Callable[[Sequence[TokenRow]], Tensor]  # one line for each wanted position of each row

    @property
    def shares_prefixes(self) -> bool:
        return self.batches is prefix_batches

    def tokens_in(self, batch: Sequence[TokenRow]) -> int:
        if self.shares_prefixes:
            return len(PackedBatch.of(batch).tokens)
        return len(batch) * max(len(row.ids) for row in batch)


def _packed_attention(
    module: Any, q: Tensor, k: Tensor, v: Tensor, mask: None, *, packed: PackedAttention, **options: Any
) -> tuple[Tensor, None]:
    scale = options.get("scaling") or q.shape[-1] ** -0.5
    q, k, v = (x[0].transpose(0, 1) for x in (q, k, v))
    return packed(q, k, v, scale, options.get("sliding_window"), options.get("softcap"))[None], None


AttentionInterface.register(_PACKED, _packed_attention)


class Passes:
    """The forward passes that can be tried for one model."""

    def __init__(self, model: Any, head: Head) -> None:
        self._model, self._head = model, head
        self._config = model.config.get_text_config()
        self._device = model.device
        self._takes_cache = is_builtin(model) and "use_cache" in inspect.signature(model.forward).parameters
        self.one_row = Pass("one row at a time", lambda rows, _: [[row] for row in rows], self._whole_model)

    def faster(self) -> list[Pass]:
        """Those that this model may be able to use, fastest first."""
        if (getattr(self._config, "rope_parameters", None) or {}).get("rope_type") == "longrope":
            return []  # it changes every row's rotation once a batch's longest row passes a threshold
        if self._head.project is None:
            can_pad = self._config.pad_token_id is not None
            return [Pass("sorted batches", sorted_batches, self._whole_model)] if can_pad else []
        passes = [Pass("sorted batches", sorted_batches, self._padded)]
        one_way = not getattr(self._config, "use_bidirectional_attention", False)
        if is_builtin(self._model) and self._config.model_type in PACKABLE and one_way:
            passes.insert(0, Pass("shared prefixes", prefix_batches, self._shared))
            if self._model.config is self._config and fused.supports(self._model.base_model):
                run = partial(self._fused, fused.FusedDecoder(self._model.base_model))
                passes.insert(0, Pass("shared prefixes, fused", prefix_batches, run))
        return passes

    def _fused(self, decoder: fused.FusedDecoder, rows: Sequence[TokenRow]) -> Tensor:
        return self._read(decoder(PackedBatch.of(rows)), rows, self._head.project)

    def _shared(self, rows: Sequence[TokenRow]) -> Tensor:
        pack = PackedBatch.of(rows)
        with attention_kernel(self._model, _PACKED):
            hidden = self._model.base_model(
                input_ids=send(pack.tokens, self._device)[None],
                position_ids=send(pack.positions, self._device)[None],
                use_cache=False,
                packed=PackedAttention(pack),
            ).last_hidden_state[0]
        return self._read(hidden[send(pack.read, hidden.device)], rows, self._head.project)

    def _padded(self, rows: Sequence[TokenRow]) -> Tensor:
        hidden = self._model.base_model(**self._inputs(rows)).last_hidden_state
        return self._read(_at_read_positions(hidden, rows), rows, self._head.project)

    def _whole_model(self, rows: Sequence[TokenRow]) -> Tensor:
        values = self._head.from_output(self._model(**self._inputs(rows)))
        if values.ndim == 3:
            return self._read(_at_read_positions(values, rows), rows)
        if len(rows) != sum(len(row.read) for row in rows):
            raise ValueError("the model gives one output for a whole row, not one for each token")
        return self._read(values.reshape(len(rows), -1), rows)

    def _inputs(self, rows: Sequence[TokenRow]) -> dict[str, Any]:
        """Padded on the right, where no position moves and a causal model cannot see it."""
        # Cut at the last position read, which is where a causal classifier's own pass then pools.
        lines = [row.needed if self._head.project else row.ids for row in rows]
        width = max(map(len, lines))

        def padded(lines: Sequence[tuple[int, ...]], filler: int) -> Tensor:
            return send([line + (filler,) * (width - len(line)) for line in lines], self._device)

        inputs: dict[str, Any] = {
            "input_ids": padded(lines, max(self._config.pad_token_id or 0, 0)),
            "attention_mask": padded([(1,) * len(line) for line in lines], 0),
        }
        if rows[0].type_ids is not None and not self._head.project:
            inputs["token_type_ids"] = padded([row.type_ids or () for row in rows], 0)
        return inputs | ({"use_cache": False} if self._takes_cache else {})

    def _read(
        self, states: Tensor, rows: Sequence[TokenRow], project: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        following = send([token for row in rows for token in row.following], states.device)
        parts, at_once = [], _GPU_HEAD_ROWS if states.is_cuda else _CPU_HEAD_ROWS
        for part, tokens in zip(states.split(at_once), following.split(at_once), strict=True):
            values = project(part) if project else part
            parts.append(self._head.reduce(values, tokens.to(values.device)) if self._head.reduce else values)
        return torch.cat(parts).float()


def _at_read_positions(states: Tensor, rows: Sequence[TokenRow]) -> Tensor:
    places = [line * states.shape[1] + position for line, row in enumerate(rows) for position in row.read]
    return states.flatten(0, 1)[send(places, states.device)]
