"""Tells a rerun with nothing to do, which only publishes the last run's rows again.

The inputs are noted before a run, since files and people's labels may change while it lasts, and the store
after it. Anything that a later run might mend leaves a run unsettled.
"""

import os
from collections.abc import Callable, Iterator

import polars as pl

from pmdc.core.code import code_version
from pmdc.core.digests import digest
from pmdc.core.files import read_json, write_json
from pmdc.oracles.label_queue import read_labels
from pmdc.oracles.labels import LabelsSpec
from pmdc.oracles.reference import ReferenceSpec
from pmdc.results.publication import is_as_published
from pmdc.stages.candidates import sources_of
from pmdc.stages.gold import gold_of
from pmdc.stages.inputs import file_notes
from pmdc.stages.ranking import ranking_of
from pmdc.stages.run import Run
from pmdc.stages.scores import scores_of
from pmdc.stages.verdicts import verdicts_of
from pmdc.stages.versions import state_of
from pmdc.store.history import Part, part_in

_NOT_READ = {"memo", "runs", "outputs", "tables", "reports", "dagster_home", "checkpoints", "trained"}


def look_back(run: Run, is_in_history: Callable[[str], bool]) -> Part | None:
    """Call it before any stage, once the versions are fresh. Returns the run that this one would repeat."""
    store = run.services.store
    labels = sorted((key, label.outcome) for key, label in read_labels(store).items())
    inputs = digest(code_version(), state_of(run.config, store.memo), run.night, labels, file_notes(run))
    noted = read_json(store.folder / "memo" / "settled.json") or {}
    part = part_in(store.folder / "runs" / noted["run"]) if noted.get("inputs") == inputs else None
    is_same = (
        part
        and is_in_history(part.name)
        and is_as_published(store)
        and noted["store"] == _store_state(run, part)
    )
    run.once("inputs", lambda: inputs)
    return run.once(
        "repeats", lambda: part if part and is_same and all(map(part.is_whole, part.checksums)) else None
    )


def repeated_run(run: Run) -> Part | None:
    """None too for a run that did not look back."""
    return run.once("repeats", lambda: None)


def settle(run: Run) -> None:
    """After a run that looked back has published."""
    store = run.services.store
    part = part_in(store.folder / "runs" / run.id)
    if part and (repeated_run(run) or _is_final(run)):
        noted = {"run": run.id, "inputs": run.once("inputs", str), "store": _store_state(run, part)}
        write_json(store.folder / "memo" / "settled.json", noted)


def _is_final(run: Run) -> bool:
    config, ranking = run.config, ranking_of(run)
    asked = [
        (config.oracle, verdicts_of(run).pairs),
        (config.gold and config.gold.oracle, gold_of(run).pairs),
    ]
    return not (
        config.diagnostics
        or run.services.store.damaged
        or ranking.problems
        or ranking.is_provisional
        or any(source.note for source in sources_of(run).values())
        or any(
            scores.unscored and config.reward_models[name].scores_texts
            for name, scores in scores_of(run).items()
        )
        or any(
            pairs.filter(pl.col("outcome").is_in(["refused", "invalid"])).height
            for oracle, pairs in asked
            if oracle and not isinstance(oracle, LabelsSpec | ReferenceSpec)
        )
    )


def _store_state(run: Run, part: Part) -> str:
    """Of all the records, and of the outputs that this run's stages left."""
    root = run.services.store.folder
    folders = [path for path in root.glob("*/") if path.name not in _NOT_READ]
    folders += [root / name for name in part.records if name.startswith("outputs/")]
    return digest(sorted(state for folder in folders if folder.is_dir() for state in _states_in(str(folder))))


def _states_in(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _states_in(entry.path)
            else:
                yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
