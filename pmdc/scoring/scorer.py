"""A reward model that runs on the engine: its scoring and its preflight."""

import math
from collections.abc import Callable, Sequence
from importlib.metadata import distributions
from itertools import pairwise
from typing import Any

import numpy as np

from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.data.prompts import Prompt
from pmdc.llm.hardware import slow_path
from pmdc.scoring import probes
from pmdc.scoring.base import Preflight, RewardModel, Score
from pmdc.scoring.encoding import Reader, Unscorable, describe, describe_positions, try_encoding
from pmdc.scoring.engine.devices import describe_device, describe_dtype
from pmdc.scoring.engine.heads import Head
from pmdc.scoring.engine.rows import TokenRow
from pmdc.scoring.engine.runner import Engine, Failure, Values
from pmdc.scoring.loading import loading

_PREFLIGHT_TOKENS = {"cpu": 320, "cuda": 8_192}
_ROWS_PER_PART = {"cuda": 64}
_LONGEST_EAGER_ROW = 2_048  # eager attention holds every pair of tokens in memory
_MOST_DRIFT = 0.5  # of the scores' standard deviation
_KERNEL_PACKAGES = ("torch", "transformers", "flash-attn")


class EngineScorer(RewardModel):
    """Encodes rows, runs them through one model or several, and reduces the outputs to a score."""

    def __init__(
        self,
        models: Sequence[tuple[Any, Head]],
        reader: Reader,
        reward: Callable[..., float],
        batch_tokens: int | None,
    ) -> None:
        """`reward` is given each model's values at a row's positions."""
        self._encoder, self._read, self._reward = reader.encoder, reader.read, reward
        self._vocabulary = min(len(model.get_input_embeddings().weight) for model, _ in models)
        self._probes = []
        for row in self._encode(probes.PROMPTS, probes.RESPONSES):
            if isinstance(row, Unscorable):
                raise probes.cannot_encode(row)
            self._probes.append(row)
        with loading(models[0][0].name_or_path):
            self.engines = [Engine(model, head, self._probes, batch_tokens) for model, head in models]
        self.device = describe_device(models[0][0])
        self._probe_scores = self._rewards([engine.probe_values for engine in self.engines])

    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        items, started = [], []
        for part in self._parts(prompts):
            items += self._encode(prompts[part], responses[part])
            rows = [row for row in items[part] if isinstance(row, TokenRow)]
            started.append((rows, [engine.start(rows) for engine in self.engines]))
        values: dict[TokenRow, list[Values | Failure]] = {}
        for rows, finishers in started:
            for row, *outcomes in zip(rows, *(finish() for finish in finishers), strict=True):
                values.setdefault(row, outcomes)  # so that equal rows of two parts score equally
        return [self._score(r, values[r]) if isinstance(r, TokenRow) else Score(None, str(r)) for r in items]

    def _parts(self, prompts: Sequence[Prompt]) -> list[slice]:
        """A GPU works on one part while the next is tokenised. A part ends where a prompt does."""
        engine = self.engines[0]
        size = _ROWS_PER_PART.get(engine.model.device.type) if engine.chosen.shares_prefixes else None
        cuts = [0]
        for index in range(1, len(prompts)):
            if size and index - cuts[-1] >= size and prompts[index] != prompts[index - 1]:
                cuts.append(index)
        return [slice(start, stop) for start, stop in pairwise([*cuts, len(prompts)])]

    def preflight(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Preflight:
        items = self._encode(prompts, responses)
        usable = [item for item in items if isinstance(item, TokenRow)]
        rows = list(dict.fromkeys(self._probes + self._within_budget(usable)))
        outcomes = zip(rows, *(engine.run(rows) for engine in self.engines), strict=True)
        scored = {row: self._score(row, values).value for row, *values in outcomes}
        fast = {row: value for row, value in scored.items() if value is not None}
        probes.check_varied(self._probe_scores, "Check its head, `chat_template` and `pooling`.")
        if not fast:
            raise ModelError("It scored no preflight row. Give it more memory, or set `dtype: float32`.")
        with loading(self.engines[0].model.name_or_path):
            exact = np.array(self._rewards([engine.unrounded(list(fast)) for engine in self.engines]))
        drift, spread = float(np.nanmax(np.abs(exact - list(fast.values())))), float(np.nanstd(exact))
        if not drift < _MOST_DRIFT * spread:
            raise ModelError(
                f"Rounding moves its scores by {drift:.3g}, against a standard deviation of {spread:.3g}, "
                "so its preferences would be mostly noise. Set `dtype: float32`."
            )
        # Either score of a pair can drift, and no float32 result is finer than its last bit.
        noise = 2 * max(drift, float(np.finfo(np.float32).eps) * max(map(abs, fast.values())))
        facts = self._facts(usable[0] if usable else rows[0]) | {
            "drift": f"{drift:.2g} ({drift / spread:.2g} of the standard deviation, on {len(fast)} rows)",
            "tie rate": round(probes.tie_rate(list(fast.values())), 4),
            "truncated in sample": f"{sum(item.truncated for item in usable)} of {len(items)}",
            "unscorable in sample": f"{len(items) - len(usable) + len(scored) - len(fast)} of {len(items)}",
        }
        return Preflight(noise, facts)

    def _encode(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[TokenRow | Unscorable]:
        def encode(prompt: Prompt, response: str) -> TokenRow:
            encoded, positions = self._read(prompt, response)
            if not positions:
                raise Unscorable("it has no token to score")
            if max(encoded.ids) >= self._vocabulary:  # on a GPU this would kill the process
                raise Unscorable(f"token {max(encoded.ids)} is outside the model's vocabulary")
            return TokenRow(encoded.ids, tuple(positions), encoded.type_ids, encoded.truncated)

        return try_encoding(encode, prompts, responses)

    def _score(self, row: TokenRow, outcomes: Sequence[Values | Failure]) -> Score:
        tokens, key = len(row.ids), digest(row.ids, row.read) if row.truncated else None
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                return Score(None, outcome.reason, retry=outcome.out_of_memory, tokens=tokens)
        value = self._reward(*outcomes)
        if not math.isfinite(value):
            return Score(None, f"the model gave {value}; try `dtype: float32`", tokens=tokens)
        return Score(value, tokens=tokens, truncated_key=key)

    def _rewards(self, by_engine: Sequence[Sequence[Values]]) -> list[float]:
        return [self._reward(*values) for values in zip(*by_engine, strict=True)]

    def _within_budget(self, rows: Sequence[TokenRow]) -> list[TokenRow]:
        budget = _PREFLIGHT_TOKENS[self.engines[0].model.device.type]
        chosen: list[TokenRow] = []
        for row in rows:
            if len(row.ids) <= (min(budget, _LONGEST_EAGER_ROW) if chosen else _LONGEST_EAGER_ROW):
                chosen.append(row)
                budget -= len(row.ids)
        return chosen

    def _facts(self, row: TokenRow) -> dict[str, Any]:
        engine = self.engines[0]
        installed = [(name, next(iter(distributions(name=name)), None)) for name in _KERNEL_PACKAGES]
        return {
            **describe(self._encoder, row.ids),
            "pooled token": describe_positions(self._encoder, row.ids, row.read),
            "dtype": describe_dtype(engine.model),
            "device": self.device,
            **({"slow path": slow} if (slow := slow_path(engine.model)) else {}),
            "forward pass": engine.chosen.name,
            **{f"not used: {name}": reason for name, reason in engine.rejected.items()},
            "kernels": ", ".join(f"{name} {package.version}" for name, package in installed if package),
        }
