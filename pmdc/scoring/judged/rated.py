"""A judge that grades one response at a time: by a rating, a checklist or its steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import ClassVar

from pmdc.backends.anthropic import AnthropicSpec
from pmdc.backends.asker import Ask, Asker
from pmdc.backends.local import TransformersSpec
from pmdc.backends.meter import Usage
from pmdc.backends.openai import OpenAISpec
from pmdc.digests import digest
from pmdc.oracles.llm.grading import Grade
from pmdc.oracles.llm.settings import GraderSpec
from pmdc.prompts import Prompt
from pmdc.scoring.base import Preflight, RewardModel, Score
from pmdc.scoring.judged.base import JudgedSpec, unscored
from pmdc.services import Services
from pmdc.store.memo import Memo


class RaterSpec(GraderSpec, JudgedSpec):
    rows_per_shard: ClassVar[int] = 1024  # calls drain at the end of a shard; each reply is kept as it comes

    def fingerprint(self, memo: Memo) -> str:
        # Raising `max_tokens` reopens the rows that were cut off. The others' replies are in the store.
        return digest("rated", self.judge_identity(memo), self.max_tokens)

    @contextmanager
    def working(self, label: str, services: Services) -> Iterator[RewardModel]:
        self.check_access()
        asker = self.asker(label, services)
        with asker.connected():
            yield Rater(self, asker)

    def forecast(self, services: Services, prompts: Sequence[Prompt], responses: Sequence[str]) -> Usage:
        return self.asker(self.kind, services).forecast(self.inquiries(prompts, responses))

    def inquiries(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Callable[[Ask], Grade]]:
        return [partial(self._grade_one, *row) for row in zip(prompts, responses, strict=True)]

    def _grade_one(self, prompt: Prompt, response: str, ask: Ask) -> Grade:
        return self.grade(prompt, [response], ask)[0]


class Rater(RewardModel):
    def __init__(self, spec: RaterSpec, asker: Asker) -> None:
        self._spec = spec
        self._asker = asker

    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        inquiries = self._spec.inquiries(prompts, responses)
        return [
            Score(grade.value)
            if grade and not grade.failure
            else unscored(grade, settled=bool(self._asker.settled(inquiry)), stopped=self._asker.stopped)
            for inquiry, grade in zip(inquiries, self._asker.run(inquiries, quiet=True), strict=True)
        ]

    def preflight(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Preflight:
        """Makes no call, so that checking a config is free."""
        return Preflight(facts={"judge": self._spec.model, "method": self._spec.method, "calls": "not tried"})


class OpenAIRater(OpenAISpec, RaterSpec):
    pass


class AnthropicRater(AnthropicSpec, RaterSpec):
    pass


class TransformersRater(TransformersSpec, RaterSpec):
    pass
