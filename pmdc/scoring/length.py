"""The baseline that prefers the longer response."""

from collections.abc import Sequence
from typing import ClassVar

from pmdc.digests import digest
from pmdc.prompts import Prompt
from pmdc.scoring.base import RewardModel, RewardModelSpec, Score
from pmdc.store.memo import Memo


class Length(RewardModel):
    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        return [Score(float(len(response))) for response in responses]


class LengthSpec(RewardModelSpec):
    rows_per_shard: ClassVar[int] = 100_000

    kind: str = "length"

    def fingerprint(self, memo: Memo) -> str:
        return digest(self.kind)

    def load(self) -> RewardModel:
        return Length()
