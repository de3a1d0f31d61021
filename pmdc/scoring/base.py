"""What a kind of reward model provides."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, ClassVar

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats
from pmdc.core.compute import InProcess, Placement, Workers
from pmdc.core.errors import InputError
from pmdc.core.memo import Memo
from pmdc.core.messages import counted
from pmdc.core.sections import Section
from pmdc.data.pool.completions import read_completions
from pmdc.data.pool.conversations import as_prompt, turns
from pmdc.data.prompts import Message, Prompt
from pmdc.llm.chat import estimate_tokens
from pmdc.llm.services import Services
from pmdc.llm.spend import Usage
from pmdc.store.store import Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Score:
    """What a model made of one response."""

    value: float | None  # finite, or None with a `problem`
    problem: str | None = None
    retry: bool = False  # the problem may pass, so it is not stored
    tokens: int | None = None
    truncated_key: str | None = None  # digest of what the model saw, where that was not the whole row
    reader_version: int | None = None  # of the rules by which a server's reply was read


@dataclass(frozen=True)
class Preflight:
    """What a trial on a few rows showed."""

    noise: float = 0.0  # the raw gap up to which two scores may differ by rounding alone
    facts: dict[str, Any] = field(default_factory=dict)  # JSON values, shown by `pmdc check`


@dataclass(frozen=True)
class Scored:
    """One model's scores for a table of responses."""

    values: Floats  # in the order of the responses; NaN where there is no score
    new: int  # computed or imported by this call
    preflight: Preflight = field(default_factory=Preflight)
    truncated: int = 0
    postponed: int = 0  # rows that the next run will try again
    problem: str | None = None  # of one row that has no score
    device: str | None = None  # on which pmdc computed them; several are joined by commas

    @property
    def unscorable(self) -> int:
        return int(np.isnan(self.values).sum())


class RewardModel(ABC):
    """A loaded reward model. Called, it is a reward function for TRL's trainers."""

    __name__ = "reward"  # under which a trainer logs its rewards
    reads_reference = False
    device: str | None = None  # where the model itself knows it

    @abstractmethod
    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        """A row that cannot be scored gets a `problem`; it does not fail its neighbours."""

    def preflight(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Preflight:
        """Tries the model on a few rows, and raises ModelError if its scores cannot be trusted."""
        return Preflight()

    def score(self, prompts: Sequence[str | list[Message]], responses: Sequence[str]) -> Floats:
        """One score for each prompt and response; NaN for a row that cannot be scored."""
        if isinstance(prompts, str) or isinstance(responses, str) or len(prompts) != len(responses):
            raise InputError("score() takes two lists of equal length: the prompts and their responses.")
        try:
            parsed = [
                Prompt.from_text(p) if isinstance(p, str) else Prompt(as_prompt(turns(list(p))))
                for p in prompts
            ]
        except ValueError as error:
            raise InputError(f"score() cannot read a prompt: {error}.") from error
        return np.array([score.value for score in self.score_rows(parsed, responses)], dtype=np.float64)

    def __call__(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """One reward for each completion, or None. Each is a text or messages, and so is each prompt."""
        rows = read_completions(prompts, completions, columns, with_reference=self.reads_reference)
        scores = self.score_rows([prompt for prompt, _ in rows.values()], [text for _, text in rows.values()])
        by_row = dict(zip(rows, scores, strict=True))
        rewards = [by_row[row].value if row in by_row else None for row in range(len(prompts))]
        if lacking := rewards.count(None):
            why = next((score.problem for score in scores if score.problem), "it has no prompt or no text")
            logger.warning("%s gave no reward to %s: %s.", self.__name__, counted(lacking, "completion"), why)
        return rewards


class RewardModelSpec(Section, ABC):
    """An entry of `reward_models`. One that also derives from Placement runs on Ray."""

    reads_reference: ClassVar[bool] = False  # its scores depend on a prompt's reference or criteria
    reads_rivals: ClassVar[bool] = False  # or on the prompt's other responses
    scores_texts: ClassVar[bool] = True  # False where it can score only the pool's responses
    is_free: ClassVar[bool] = False  # so that even `pmdc plan` runs it
    rows_per_shard: ClassVar[int] = 256

    kind: str

    @abstractmethod
    def fingerprint(self, memo: Memo) -> str:
        """Changes exactly when scores would. Imports no torch, and raises ModelError for a missing model."""

    @abstractmethod
    def load(self) -> RewardModel: ...

    def load_as(self, name: str | None = None) -> RewardModel:
        """For the user's own process. By default it is named after its checkpoint, or else its kind."""
        model = self.load()
        model.__name__ = name or PurePath(getattr(self, "model", None) or self.kind).name
        model.reads_reference = self.reads_reference
        return model

    def check(self, prompts: pl.DataFrame | None = None) -> None:
        """Raises InputError where its files are wrong, or do not belong with the pool's `prompts`."""

    def given_scores(
        self, prompts: pl.DataFrame, responses: pl.DataFrame, store: Store, *, dry: bool
    ) -> Scored | None:
        """Of a kind that looks its scores up by id, and so needs no model."""
        return None

    def outdated(self) -> pl.Expr:
        """Which stored rows to work out again, although the fingerprint stands. Columns are as in Score."""
        return pl.lit(False)

    def forecast(self, services: Services, prompts: Sequence[Prompt], responses: Sequence[str]) -> Usage:
        """The tokens and paid calls that scoring these rows would take, less the replies already stored."""
        rows = zip(prompts, responses, strict=True)
        chats = ([*prompt.messages, Message(role="assistant", content=text)] for prompt, text in rows)
        return Usage(input_tokens=sum(map(estimate_tokens, chats)))

    def open(self, label: str, services: Services) -> AbstractContextManager[Workers[RewardModel]]:
        if isinstance(self, Placement):
            return services.compute.workers(label, self.load, self)
        return InProcess().workers(label, self.load, Placement())
