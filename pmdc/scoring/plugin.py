"""A reward model that the user writes in Python."""

import importlib
import importlib.util
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, JsonValue, ValidationInfo

from pmdc.compute import Placement
from pmdc.config.base import ConfigPath, config_folder
from pmdc.digests import digest
from pmdc.errors import ModelError
from pmdc.prompts import Prompt
from pmdc.scoring import probes
from pmdc.scoring.base import Preflight, RewardModel, RewardModelSpec, Score
from pmdc.store.memo import Memo

_PREFLIGHT_ROWS = 8


def _locate_class(target: str, info: ValidationInfo) -> str:
    source, _, name = target.rpartition(":")
    if not source or not name.isidentifier():
        raise ValueError("write it as rewards.py:ClassName or package.module:ClassName")
    return f"{config_folder(info) / Path(source).expanduser()}:{name}" if source.endswith(".py") else target


class PythonSpec(RewardModelSpec, Placement):
    kind: str = "python"
    target: Annotated[str, AfterValidator(_locate_class)] = Field(alias="class")
    args: dict[str, JsonValue] = Field(default_factory=dict)
    depends_on: tuple[ConfigPath, ...] = ()  # files and folders whose content changes its scores

    def fingerprint(self, memo: Memo) -> str:
        contents = []
        for path in (self._source(), *self.depends_on):
            if not path.exists():
                raise ModelError(f"{path} does not exist. Correct `class` or `depends_on`.")
            files = sorted(path.rglob("*")) if path.is_dir() else [path]
            contents.append(
                [memo.file_digest(file) for file in files if file.is_file() and file.suffix != ".pyc"]
            )
        return digest(self.kind, self.target.rpartition(":")[2], self.args, contents)

    def load(self) -> RewardModel:
        source, _, name = self.target.rpartition(":")
        try:
            module = _run_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
            return Plugin(getattr(module, name)(**self.args).score, self.target)
        except (Exception, SystemExit) as error:
            raise ModelError(
                f"Cannot load {self.target} ({type(error).__name__}: {error}). It must be a class that takes "
                "`args` as keywords and has a method score(prompts, responses)."
            ) from error

    def _source(self) -> Path:
        source = self.target.rpartition(":")[0]
        if source.endswith(".py"):
            return Path(source)
        # Found without importing its parent packages, which may import torch.
        package, *inner = source.split(".")
        found = importlib.util.find_spec(package) if package else None
        candidates = [Path(found.origin)] if found and found.origin and not inner else []
        for folder in (found and found.submodule_search_locations) or ():
            candidates += [Path(folder, *inner).with_suffix(".py"), Path(folder, *inner, "__init__.py")]
        for path in filter(Path.is_file, candidates):
            return path
        raise ModelError(f"There is no module '{source}'. Install it, or give `class` as file.py:ClassName.")


def _run_file(path: Path) -> Any:
    name = f"pmdc_plugin_{digest(str(path))}"
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it
    # Compiled here, as Python's cache would miss an edit that kept the size and the second.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


class Plugin(RewardModel):
    def __init__(self, score: Any, name: str) -> None:
        self._call, self._name = score, name

    def score_rows(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> list[Score]:
        try:
            returned = self._call([[dict(turn) for turn in p.messages] for p in prompts], list(responses))
        except Exception as error:
            if len(prompts) <= 1:  # the cause is unknown, so it may pass
                return [Score(None, f"score() raised {type(error).__name__}: {error}", retry=True)] * len(
                    prompts
                )
            half = len(prompts) // 2
            return self.score_rows(prompts[:half], responses[:half]) + self.score_rows(
                prompts[half:], responses[half:]
            )
        try:
            values = np.array(
                returned.tolist() if hasattr(returned, "tolist") else returned, dtype=np.float64
            )
        except (TypeError, ValueError):
            values = np.empty(())
        if values.shape not in ((len(prompts),), (len(prompts), 1)):
            raise ModelError(
                f"{self._name} must return one number for each of {len(prompts)} rows, not {repr(returned)[:80]}."
            )
        return [
            Score(v) if math.isfinite(v) else Score(None, f"score() gave {v}")
            for v in values.ravel().tolist()
        ]

    def preflight(self, prompts: Sequence[Prompt], responses: Sequence[str]) -> Preflight:
        prompts, responses = (
            prompts[:_PREFLIGHT_ROWS] or probes.PROMPTS,
            responses[:_PREFLIGHT_ROWS] or probes.RESPONSES,
        )
        together = self.score_rows(prompts, responses)
        if all(score.retry for score in together):
            raise ModelError(
                f"{self._name} fails on every row tried: {together[0].problem}. Mend that method."
            )
        drift = probes.batching_drift(self, prompts, responses, together)
        return Preflight(
            2 * drift, {"class": self._name, "drift": f"{drift:.2g}, between a batch and single rows"}
        )
