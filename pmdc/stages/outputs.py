"""What each stage leaves in the store for the stages after it."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import polars as pl

from pmdc.config.schema import Config
from pmdc.core.digests import digest
from pmdc.core.errors import PmdcError
from pmdc.scoring.mix import members_of
from pmdc.store.history import Part, keep_output, kept_output
from pmdc.store.store import Store

POOL, SELECTION, VERDICTS, GOLD, RANKING = "prompt_pool", "contested_pairs", "verdicts", "gold", "ranking"

_INCIDENTAL = {"new": 0, "also_judged": 0, "also_scored": {}, "traceback": None}


@dataclass(frozen=True, kw_only=True)
class Output:
    """A stage's result. Its fields are Polars frames and JSON values."""

    new: int = 0  # rows that this run computed, bought or imported
    also_judged: int = 0  # pairs that it put to the oracle beside those
    also_scored: dict[str, int] = field(default_factory=dict)  # by model, beside the pool's responses
    problem: str | None = None  # why the stage has nothing to give
    transient: bool = False  # the problem may pass
    traceback: str | None = None  # of the problem, a worker's included


OutputT = TypeVar("OutputT", bound=Output)


def stages_of(config: Config) -> list[list[str]]:
    """In order. A stage may read every list before its own."""
    candidates = [f"candidates/{name}" for name in config.candidates]
    scores = [f"scores/{name}" for name in config.reward_models]
    return [[POOL], candidates, scores, [SELECTION], [VERDICTS], *[[GOLD]] * bool(config.gold), [RANKING]]


class Outputs:
    """One night's outputs. Without a store they are held in memory only."""

    def __init__(self, config: Config, store: Store | None, night: str | None, run_id: str) -> None:
        self._stages = stages_of(config)
        self._members = {  # a mix also reads these, of its own list
            f"scores/{name}": [f"scores/{member}" for member in members_of(spec)]
            for name, spec in config.reward_models.items()
        }
        self._store = store
        self._night = night if config.has_draws else None  # else every night has the same outputs
        self._run_id = run_id
        self._held: dict[str, Any] = {}
        self._parts: dict[str, Part | None] = {}

    def save(self, stage: str, output: OutputT, basis: str | None = None) -> OutputT:
        """`basis` stands for all that it was made from, besides the stages before it."""
        self._held[stage] = output
        if self._store:
            values = {each.name: getattr(output, each.name) for each in fields(output)}
            tables = {name: values.pop(name) for name in list(values) if type(values[name]) is pl.DataFrame}
            about = {"values": values, "run_id": self._run_id, "inputs": self._inputs(stage)}
            about |= {"basis": basis} if basis and not output.problem else {}
            self._parts[stage] = keep_output(self._store, self._night, stage, tables, about)
        return output

    def reuse(
        self, stage: str, kind: type[OutputT], basis: str | None, **held: pl.DataFrame
    ) -> OutputT | None:
        """The stored output, if it was made from the same. `held` has tables of it that are at hand."""
        part = self._part(stage)
        if not (basis and part and part.about.get("basis") == basis and self.is_current(stage)):
            return None
        tables: dict[str, Any] = {name: part.read(name) for name in part.checksums if name not in held}
        if any(rows is None for rows in tables.values()) or not all(map(part.is_whole, held)):
            return None
        output = kind(**part.about["values"] | tables | held)
        self._held[stage] = output = (
            output if part.about["run_id"] == self._run_id else replace(output, new=0)
        )
        return output

    def load(self, stage: str, kind: type[OutputT]) -> OutputT:
        """Raises PmdcError where it is missing, or was made from other outputs than those now stored."""
        if stage not in self._held:
            part = self._part(stage)
            tables: dict[str, Any] = {name: part.read(name) for name in part.checksums} if part else {}
            if not part or not self.is_current(stage) or any(rows is None for rows in tables.values()):
                raise PmdcError(self._lack())
            output = kind(**part.about["values"], **tables)
            self._held[stage] = (
                output
                if part.about["run_id"] == self._run_id
                else replace(output, new=0, also_judged=0, also_scored={})
            )
        held: OutputT = self._held[stage]
        return held

    def is_current(self, stage: str) -> bool:
        part = self._part(stage)
        return part is not None and part.about["inputs"] == self._inputs(stage)

    def version(self, stage: str) -> str | None:
        """A digest of its content, and of what that was made from."""
        if not (part := self._part(stage)):
            return None
        return digest(part.checksums, part.about["values"] | _INCIDENTAL, part.about["inputs"])

    @property
    def records(self) -> set[str]:
        """The folders of the store that the stages used or wrote, perhaps in other processes."""
        parts = filter(None, (self._part(stage) for step in self._stages for stage in step))
        return {folder for part in parts for folder in (*part.records, f"outputs/{part.folder.name}")}

    def _part(self, stage: str) -> Part | None:
        if self._store and stage not in self._parts:
            self._parts[stage] = kept_output(self._store, self._night, stage)
        return self._parts.get(stage)

    def _inputs(self, stage: str) -> str:
        position = next(at for at, step in enumerate(self._stages) if stage in step)
        read = [*self._stages[:position], self._members.get(stage, [])]
        return digest([(each, self.version(each)) for step in read for each in step])

    def _lack(self) -> str:
        lacking = ([stage for stage in step if not self.is_current(stage)] for step in self._stages)
        night = f" for the night {self._night}" if self._night else ""
        if stages := next(filter(None, lacking), None):
            state = "missing" if self._part(stages[0]) is None else "out of date"
            return (
                f"What this stage reads is {state}{night}, beginning with {', '.join(stages)}. "
                "Materialise that and what follows it first, or run `pmdc run`."
            )
        return f"A stored output{night} is damaged. `pmdc run` makes it again, and pays for nothing twice."
