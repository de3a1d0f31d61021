"""The config keys of a judge, whether it is an oracle, a gate or a contestant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from pmdc.backends.asker import Ask, Asker
from pmdc.backends.chat import ChatSpec
from pmdc.backends.replies import PAID, Replies, reply_record
from pmdc.backends.served import ServedSpec
from pmdc.digests import digest
from pmdc.oracles.llm import grading, wording
from pmdc.prompts import Prompt
from pmdc.services import Services
from pmdc.store.memo import Memo

_GRADERS = {"reasoning": grading.rate, "checklist": grading.tick_checklist, "steps": grading.verify_steps}


class JudgeSpec(ChatSpec):
    show_reference: bool = True

    @property
    def heat(self) -> float | None:
        """0 by default, except at the hosted services, whose reasoning models refuse any temperature."""
        is_hosted = isinstance(self, ServedSpec) and self.is_hosted
        return self.temperature if "temperature" in self.model_fields_set or is_hosted else 0.0

    def judge_identity(self, memo: Memo) -> object:
        return [self.model_identity(memo), self.sampling(), self.show_reference, wording.VERSION]

    def asker(self, label: str, services: Services) -> Asker:
        """A model's replies are kept together, so what it answered in one role is free in another."""
        fingerprint = digest("replies", self.model_identity(services.store.memo), self.sampling())
        return Asker(label, self, Replies(reply_record(services.store, PAID, fingerprint)), services)

    def seen(self, prompt: Prompt) -> Prompt:
        return prompt if self.show_reference else replace(prompt, reference=None)


class GraderSpec(JudgeSpec):
    method: Literal["reasoning", "checklist", "steps"] = "reasoning"
    rubric: str | None = Field(default=None, min_length=1)

    def judge_identity(self, memo: Memo) -> object:
        return [super().judge_identity(memo), self.method, self.rubric and self.rubric.strip()]

    def grade(self, prompt: Prompt, responses: Sequence[str], ask: Ask) -> list[grading.Grade]:
        return _GRADERS[self.method](self.seen(prompt), responses, self.rubric, ask)
