"""The oracles that ask a language model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, Self

from pydantic import Field, model_validator

from pmdc.backends.anthropic import AnthropicSpec
from pmdc.backends.asker import Ask
from pmdc.backends.local import TransformersSpec
from pmdc.backends.meter import Usage
from pmdc.backends.openai import OpenAISpec
from pmdc.backends.replies import PAID
from pmdc.digests import digest
from pmdc.oracles.base import Link, OracleSpec, Verdict, question_key
from pmdc.oracles.llm.comparing import compare
from pmdc.oracles.llm.grading import verdict_from
from pmdc.oracles.llm.settings import GraderSpec
from pmdc.oracles.pairs import Pair
from pmdc.services import Services
from pmdc.store.memo import Memo

_SAME = "The two texts are the same."


class JudgeOracleSpec(GraderSpec, OracleSpec):
    extra_votes: int = Field(default=0, ge=0, le=20)

    @model_validator(mode="after")
    def _votes_in_both_orders(self) -> Self:
        if self.extra_votes % 2:
            raise ValueError("make `extra_votes` even: half of them are cast in each order")
        if self.extra_votes and self.method != "reasoning":
            raise ValueError(f"`method: {self.method}` shows one response at a time. Remove `extra_votes`")
        return self

    def fingerprint(self, memo: Memo) -> str:
        return digest("verdicts", self.judge_identity(memo), self.extra_votes)

    def links(self, services: Services) -> list[Link]:
        return [Judge(self, services)]

    def verdict(self, pair: Pair, ask: Ask) -> Verdict:
        if pair.text_a == pair.text_b:
            return Verdict("tie", _SAME, _SAME)
        if self.method == "reasoning":
            return compare(
                self.seen(pair.prompt), pair.text_a, pair.text_b, self.rubric, self.extra_votes, ask
            )
        return verdict_from(*self.grade(pair.prompt, [pair.text_a, pair.text_b], ask))


class Judge(Link):
    family: ClassVar[str] = PAID

    def __init__(self, spec: JudgeOracleSpec, services: Services) -> None:
        super().__init__(spec.kind, spec.fingerprint(services.store.memo))
        self._spec = spec
        self._asker = spec.asker("Judging", services)

    def keys(self, pairs: Sequence[Pair]) -> list[str | Verdict]:
        return [question_key(pair) for pair in pairs]

    def decide(self, pairs: Sequence[Pair]) -> list[Verdict | None]:
        return self._asker.run(self._inquiries(pairs))

    def foresee(self, pairs: Sequence[Pair]) -> list[Verdict | None]:
        return [self._asker.recall(inquiry) for inquiry in self._inquiries(pairs)]

    def tries_again(self, pair: Pair, failure: Verdict) -> bool:
        # Comparing also catches a good reply that a kill kept from becoming a verdict.
        return self._asker.recall(partial(self._spec.verdict, pair), retrying=True) != failure

    def forecast(self, pairs: Sequence[Pair]) -> Usage:
        return self._asker.forecast(self._inquiries(pairs))

    @property
    def stopped(self) -> str | None:
        return self._asker.stopped

    def _inquiries(self, pairs: Sequence[Pair]) -> list[Callable[[Ask], Verdict]]:
        return [partial(self._spec.verdict, pair) for pair in pairs]


class OpenAIJudge(OpenAISpec, JudgeOracleSpec):
    pass


class AnthropicJudge(AnthropicSpec, JudgeOracleSpec):
    pass


class TransformersJudge(TransformersSpec, JudgeOracleSpec):
    pass
