"""A reward model that the user writes in Python."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from pmdc.core.compute import Placement, Reuse
from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.core.memo import Memo
from pmdc.core.sections import ConfigPath
from pmdc.core.user_code import Target, load_target, source_file
from pmdc.data.prompts import Prompt
from pmdc.scoring import probes
from pmdc.scoring.base import Preflight, RewardModel, RewardModelSpec, Score

_PREFLIGHT_ROWS = 8


class PythonSpec(RewardModelSpec, Placement):
    """Names the user's class, its arguments and the files that it reads."""

    kind: str = "python"
    target: Target = Field(alias="class")
    args: dict[str, JsonValue] = Field(default_factory=dict)
    depends_on: tuple[ConfigPath, ...] = ()  # files and folders whose content changes its scores

    def fingerprint(self, memo: Memo) -> str:
        contents = []
        for path in (source_file(self.target), *self.depends_on):
            if not path.exists():
                raise ModelError(f"{path} does not exist. Correct `class` or `depends_on`.")
            files = sorted(path.rglob("*")) if path.is_dir() else [path]
            contents.append(
                [memo.file_digest(file) for file in files if file.is_file() and file.suffix != ".pyc"]
            )
        return digest(self.kind, self.target.rpartition(":")[2], self.args, contents)

    def reuse(self) -> Reuse:
        return Reuse(self.target.rpartition(":")[0])

    def load(self) -> RewardModel:
        try:
            return Plugin(load_target(self.target)(**self.args).score, self.target)
        except (Exception, SystemExit) as error:
            raise ModelError(
                f"Cannot load {self.target} ({type(error).__name__}: {error}). It must be a class that takes "
                "`args` as keywords and has a method score(prompts, responses)."
            ) from error


class Plugin(RewardModel):
    """Calls the user's `score`, and halves a batch that raises until the failing row is alone."""

    def __init__(self, score: Any, name: str) -> None:
        self._call, self._name = score, name

    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        try:
            returned = self._call([[dict(turn) for turn in p.messages] for p in prompts], list(responses))
        except Exception as error:
            if half := len(prompts) // 2:
                first = self.score_rows(prompts[:half], responses[:half])
                return first + self.score_rows(prompts[half:], responses[half:])
            problem = f"score() raised {type(error).__name__}: {error}"
            return [Score(None, problem, retry=True)] * len(prompts)  # the cause is unknown, so it may pass
        try:
            values = np.array(returned.tolist() if hasattr(returned, "tolist") else returned, dtype=float)
        except (TypeError, ValueError):
            values = np.empty(())
        if values.shape not in ((len(prompts),), (len(prompts), 1)):
            raise ModelError(
                f"{self._name} must return one number for each of {len(prompts)} rows, "
                f"not {repr(returned)[:80]}."
            )
        numbers = values.ravel().tolist()
        return [Score(v) if math.isfinite(v) else Score(None, f"score() gave {v}") for v in numbers]

    def preflight(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Preflight:
        prompts = prompts[:_PREFLIGHT_ROWS] or probes.PROMPTS
        responses = responses[:_PREFLIGHT_ROWS] or probes.RESPONSES
        together = self.score_rows(prompts, responses)
        if all(score.retry for score in together):
            raise ModelError(
                f"{self._name} fails on every row tried: {together[0].problem}. Mend that method."
            )
        drift = probes.batching_drift(self, prompts, responses, together)
        facts = {"class": self._name, "drift": f"{drift:.2g}, between a batch and single rows"}
        return Preflight(2 * drift, facts)
