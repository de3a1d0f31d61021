"""The kinds of reward model that a config can name."""

from typing import Annotated

from pmdc.config.base import by_kind
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.length import LengthSpec

AnyRewardModel = Annotated[RewardModelSpec, by_kind(LengthSpec)]
