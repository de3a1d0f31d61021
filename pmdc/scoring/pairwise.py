"""Models that compare two responses, and give neither a score of its own.

With logit(a, b) the log-odds for a when it is shown first, margin(a, b) = (logit(a, b) - logit(b, a)) / 2.
A response's score is its mean margin over its prompt's distinct responses, itself included. Two are then
ordered as the model orders them; more get the scores whose gaps fit its margins by least squares.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from pmdc.core.arrays import Floats
from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.data.prompts import Prompt
from pmdc.scoring.architectures import PAIRRM, native_architecture
from pmdc.scoring.base import Preflight, RewardModel, Score
from pmdc.scoring.encoding import Reader, token_id
from pmdc.scoring.loading import stored_tensors
from pmdc.scoring.local import LocalSpec
from pmdc.scoring.pair_formats import PairRmFormat, RlhflowFormat
from pmdc.scoring.rivals import Contest
from pmdc.scoring.tokenized import Pins

Shown = tuple[str, str, str]  # a prompt's key, the first response and the second


class PairwiseSpec(LocalSpec):
    """A model that is shown every two responses to a prompt, in both orders."""

    reads_rivals: ClassVar[bool] = True
    scores_texts: ClassVar[bool] = False

    kind: str = "pairwise"
    format: Literal["pairrm", "rlhflow"]  # never guessed: models of one architecture differ in it

    def reader(self, pins: Pins, config: Any) -> Reader:
        is_pairrm = native_architecture(config.architectures) is PAIRRM
        if is_pairrm != (self.format == "pairrm"):
            raise ModelError(f"{self.model} is {'' if is_pairrm else 'not '}a PairRM. Correct `format`.")
        encoder = (PairRmFormat if is_pairrm else RlhflowFormat)(self, self.load_tokenizer(pins), config)
        return Reader(encoder, encoder.read)

    def build(self, pins: Pins, config: Any, reader: Reader) -> RewardModel:
        from pmdc.scoring.engine import heads
        from pmdc.scoring.scorer import EngineScorer

        if self.format == "pairrm":
            logit, model = _pairrm_head(pins), self.load_model(pins, config, "AutoModel")
            head = heads.Head(lambda output: output.last_hidden_state)
        else:
            letters = [token_id(reader.encoder.tokenizer, letter, "format: rlhflow") for letter in "AB"]
            logit, model = _first_less_second, self.load_model(pins, config, "AutoModelForCausalLM")
            head = heads.token_logits(model, letters)
        return Pairwise(EngineScorer([(model, head)], reader, logit, self.batch_tokens))


def _first_less_second(logits: Floats) -> float:
    return float(logits[0, 0] - logits[0, 1])


def _pairrm_head(pins: Pins) -> Callable[[Floats], float]:
    """Each candidate's state is joined to the source's and goes through two layers with a tanh between."""
    tensors = stored_tensors(pins["model"], "head_layer.")
    try:
        w1, b1, w2 = (
            tensors[f"head_layer.{key}"].double().numpy() for key in ("1.weight", "1.bias", "4.weight")
        )
    except KeyError as key:
        raise ModelError(f"{pins['model'].name} lacks {key}. Save or copy it again with its head.") from None

    def logit(states: Floats) -> float:
        first, second = (w2 @ np.tanh(w1 @ np.concatenate([states[0], own]) + b1) for own in states[1:])
        return float((first - second).mean())

    return logit


class Pairwise(RewardModel):
    """Turns a scorer of ordered pairs into one of responses."""

    def __init__(self, pairs: RewardModel) -> None:
        self._pairs = pairs
        self.device = getattr(pairs, "device", None)

    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        rows = _with_rivals(prompts, responses)
        shown = _shown(rows)
        logits = dict(zip(shown, self._pairs.score_rows(*_columns(shown)), strict=True))
        return [_mean_margin(key, own, contest, logits) for key, own, contest in rows]

    def preflight(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Preflight:
        return self._pairs.preflight(*_columns(_shown(_with_rivals(prompts, responses))))


def _with_rivals(prompts: Sequence[Prompt], responses: Sequence[str]) -> list[tuple[str, str, Contest]]:
    """A prompt that does not bring its responses has those that came with it in this call."""
    keys, together = [digest(prompt.messages) for prompt in prompts], defaultdict(list)
    for key, response in zip(keys, responses, strict=True):
        together[key].append(response)
    return [
        (key, response, prompt if isinstance(prompt, Contest) else Contest.of(prompt, together[key]))
        for key, prompt, response in zip(keys, prompts, responses, strict=True)
    ]


def _shown(rows: Sequence[tuple[str, str, Contest]]) -> dict[Shown, Contest]:
    return {
        (key, first, second): replace(contest, responses=(second,))
        for key, own, contest in rows
        for rival in contest.responses
        if rival != own
        for first, second in ((own, rival), (rival, own))
    }


def _columns(shown: dict[Shown, Contest]) -> tuple[list[Contest], list[str]]:
    return list(shown.values()), [first for _, first, _ in shown]


def _mean_margin(key: str, own: str, contest: Contest, logits: dict[Shown, Score]) -> Score:
    pairs = [
        (logits[key, own, rival], logits[key, rival, own]) for rival in contest.responses if rival != own
    ]
    if not pairs:
        return Score(None, "its prompt has no other response to compare it with")
    passes = [score for pair in pairs for score in pair]
    # A rival that cannot be read is left out, so that it does not fail the whole prompt.
    margins = [(a.value - b.value) / 2 for a, b in pairs if a.value is not None and b.value is not None]
    if not margins or any(score.retry for score in passes):
        return max((score for score in passes if score.value is None), key=lambda score: score.retry)
    truncated = digest(own) if any(score.truncated_key for score in passes) else None
    tokens = sum(first.tokens or 0 for first, _ in pairs)
    return Score(sum(margins) / (len(margins) + 1), tokens=tokens, truncated_key=truncated)
