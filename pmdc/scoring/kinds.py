"""The kinds of reward model that a config can name."""

from typing import Annotated

from pmdc.config.base import by_kind
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.classifier import ClassifierSpec
from pmdc.scoring.confidence import ConfidenceSpec
from pmdc.scoring.dpo import DpoSpec
from pmdc.scoring.length import LengthSpec
from pmdc.scoring.plugin import PythonSpec
from pmdc.scoring.process import ProcessSpec

AnyRewardModel = Annotated[
    RewardModelSpec,
    by_kind(
        ClassifierSpec,
        DpoSpec,
        ConfidenceSpec,
        ProcessSpec,
        PythonSpec,
        LengthSpec,
    ),
]
