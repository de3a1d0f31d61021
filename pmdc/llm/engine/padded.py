"""Padded batches through `generate`, for any model that it can run."""

import inspect
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pmdc.llm.engine.requests import Limits, Request
from pmdc.llm.engine.sampling import SeededSampler

_TOKENS_PER_ROUND = 4  # `generate` keeps finished rows in its batch, so they are dropped between rounds


class PaddedBatching:
    """One batch after another, each until its last row ends."""

    name = "padded batches"

    def __init__(self, model: Any, ends: frozenset[int], top_p: float) -> None:
        self._model, self._ends, self._top_p = model, ends, top_p
        self._seq2seq = model.config.is_encoder_decoder
        # A model without positions, such as Mamba, may not be able to go on from a padded batch's cache.
        self._resumes = not self._seq2seq and "position_ids" in inspect.signature(model.forward).parameters
        # In place of the checkpoint's own settings, such as a repetition penalty, which no fingerprint names.
        model.generation_config = transformers.GenerationConfig(
            eos_token_id=sorted(ends) or None,
            pad_token_id=0,
            decoder_start_token_id=model.generation_config.decoder_start_token_id,
            return_dict_in_generate=True,
        )

    def write(self, requests: Sequence[Request], limits: Limits) -> Iterator[tuple[Request, list[int]]]:
        while requests:
            size = max(1, min(limits.rows, limits.tokens // requests[0].size))
            batch, requests = requests[:size], requests[size:]
            yield from zip(batch, self._sample(batch), strict=True)

    def _sample(self, requests: Sequence[Request]) -> list[list[int]]:
        prompts, room = [request.prompt for request in requests], [request.room for request in requests]
        side = "right" if self._seq2seq else "left"
        padded = pad_sequence([torch.tensor(prompt) for prompt in prompts], True, -1, side)
        ids, mask = padded.clamp(min=0).to(self._model.device), (padded >= 0).long().to(self._model.device)
        sampler = SeededSampler(self._model.name_or_path, requests, self._top_p)
        outputs: list[list[int]] = [[] for _ in requests]
        live, cache = list(range(len(requests))), self._prefill(prompts, ids, mask)
        while live:
            left = min(room[row] - len(outputs[row]) for row in live)  # so that no row passes the context
            steps = min(left, _TOKENS_PER_ROUND) if self._resumes else left
            draw = partial(_draw, sampler, [requests[row] for row in live])
            result = self._generate(ids, mask, steps, cache=cache, logits_processor=[draw])
            written = result.sequences[:, 1 if self._seq2seq else ids.shape[1] :]
            going = []
            for place, (row, tokens) in enumerate(zip(live, written.tolist(), strict=True)):
                end = next((i + 1 for i, token in enumerate(tokens) if token in self._ends), None)
                outputs[row] += tokens[:end]
                if end is None and len(outputs[row]) < room[row]:
                    going.append(place)
            cache = result.cache if self._resumes else None
            if cache is not None and 0 < len(going) < len(live):
                cache.reorder_cache(ids.new_tensor(going))
            ids, mask = result.sequences[going], torch.cat([mask, torch.ones_like(written)], dim=1)[going]
            live = [live[place] for place in going]
        return outputs

    def _prefill(self, prompts: list[tuple[int, ...]], ids: Tensor, mask: Tensor) -> Any:
        """A key-value cache of all but the last token, from one pass for all the samples of a prompt."""
        distinct = list(dict.fromkeys(prompts))
        if not self._resumes or len(distinct) == len(prompts) or ids.shape[1] == 1:
            return None
        firsts = [prompts.index(prompt) for prompt in distinct]
        if (cache := self._generate(ids[firsts, :-1], mask[firsts, :-1], 1).cache) is not None:
            cache.reorder_cache(ids.new_tensor([distinct.index(prompt) for prompt in prompts]))
        return cache

    def _generate(self, ids: Tensor, mask: Tensor, steps: int, **more: Any) -> Any:
        config = self._model.generation_config
        config.max_new_tokens = steps
        return self._model.generate(ids, config, attention_mask=mask, **more)


def _draw(sampler: SeededSampler, requests: Sequence[Request], ids: Tensor, logits: Tensor) -> Tensor:
    return sampler.draw(requests, logits)
