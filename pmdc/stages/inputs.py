"""The checks that find bad input before any work. Each stage makes its own, and a command makes them all."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from pmdc.config.schema import Config
from pmdc.core.digests import digest
from pmdc.core.errors import InputError
from pmdc.core.messages import counted
from pmdc.core.sections import Section, nearest
from pmdc.data.benchmark import read_benchmark
from pmdc.data.pool.prompts import read_pool
from pmdc.data.pool.source import FileSource
from pmdc.diagnostics.probes.custom import check_perturbations
from pmdc.llm.access import check_keys, check_prices, sections_in
from pmdc.oracles.base import OracleSpec
from pmdc.oracles.judging import Judging
from pmdc.oracles.labels import LabelsSpec
from pmdc.oracles.reference import ReferenceSpec
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.recorded import RecordedSpec
from pmdc.stages.fitted import without_fitted
from pmdc.stages.mismatches import find_mismatches
from pmdc.stages.retired import without_retired
from pmdc.stages.reuse import basis_of, reused
from pmdc.stages.run import Run
from pmdc.stages.tracking import check_tracking
from pmdc.stages.webhook import webhook_url
from pmdc.stats.estimation.pair_index import NO_DOMAIN

logger = logging.getLogger(__name__)


def check_roster(config: Config, fewest_models: int = 2) -> None:
    """The checks that read no file."""
    faults = {
        "pool": not config.pool.sources
        and "name your prompts, as in `pool: {sources: [{path: prompts.jsonl}]}`",
        "candidates": not config.candidates
        and "name a source of responses, as in `rollouts: {kind: file, path: responses.jsonl}`",
        "reward_models": len(config.reward_models) < fewest_models
        and f"a tournament needs at least two models, and this has {len(config.reward_models)}. "
        "Enter another with `pmdc add`, or the baseline `longest: {kind: length}`",
        "oracle": not config.oracle and "say who judges, as in `oracle: {kind: reference}`",
        "selection.k": not config.selection.k
        and not (config.estimate.budget or config.gold)
        and "with the duels off and no `estimate.budget` there is nothing to rank by. Raise one of them",
    }
    if lines := [f"{config.file}: {key}: {fault}." for key, fault in faults.items() if fault]:
        raise InputError("\n".join(lines))


def check_names(config: Config, models: list[str]) -> None:
    for name in models:
        if name not in config.reward_models:
            hint = f"Did you mean '{nearest(name, config.reward_models)}'? " if config.reward_models else ""
            raise InputError(
                f"{config.file} has no reward model '{name}'. {hint}`pmdc add` enters a new one."
            )


def check_inputs(run: Run) -> None:
    config = run.config
    _check_access(run, config)
    for name in config.candidates:
        check_source(run, name)
    for name in config.reward_models:
        check_model(run, name)
    check_oracle(run)
    check_gold(run)
    if config.diagnostics:
        check_perturbations(config.diagnostics)
    playable_prompts(run)
    check_domains(run)
    benchmark_of(run)
    file_notes(run)


def check_domains(run: Run) -> None:
    """A domain that the pool lacks could never be cleared."""
    for name in run.config.decision.domains:
        known = pool_of(run)["domain"].fill_null(NO_DOMAIN).unique().sort().to_list()
        if name not in known:
            hint = (
                f"Did you mean '{nearest(name, known)}'?" if known != [NO_DOMAIN] else "Give them a `domain`."
            )
            raise InputError(f"{run.config.file}: decision.domains: no prompt is in '{name}'. {hint}")


def file_notes(run: Run) -> list[str]:
    """On files that may not belong together. Raises InputError for those that cannot."""

    def find() -> list[str]:
        files = [name for name, spec in run.config.candidates.items() if spec.kind == "file"]
        notes = [*_pool(run)["notes"], *(note for name in files for note in check_source(run, name))]
        found = find_mismatches(run, pool_of(run), pool_basis(run), _files_of_numbers(run))
        return list(dict.fromkeys([*found, *notes]))

    return run.once("file notes", find)


def _files_of_numbers(run: Run) -> Iterator[RecordedSpec | LabelsSpec]:
    for section in sections_in(run.config):
        if isinstance(section, RecordedSpec):
            try:
                _check_file_or_model(run, section)
            except InputError:
                continue  # the model's own check says so, and the other models are still ranked
        if isinstance(section, RecordedSpec | LabelsSpec):
            yield section


def check_source(run: Run, name: str) -> list[str]:
    _check_access(run, spec := run.config.candidates[name])
    return _checked(run, ("source", name), spec, lambda: spec.check(pool_of(run)))


def check_model(run: Run, name: str) -> None:
    _check_access(run, spec := run.config.reward_models[name])
    _check_file_or_model(run, spec)


def _check_file_or_model(run: Run, spec: RewardModelSpec) -> None:
    _checked(
        run, ("model", spec.model_dump_json(serialize_as_any=True)), spec, lambda: spec.check(pool_of(run))
    )


def _checked(run: Run, name: object, spec: Section, check: Callable[[], None]) -> list[str]:
    """A file that has passed with this pool is not read again. Returns the notes on it."""
    if not isinstance(spec, FileSource):
        run.once(name, check)
        return []

    def find() -> dict[str, list[str]]:
        check()
        return {"notes": spec.notes}

    return reused(run, name, [pool_basis(run), basis_of(run, spec)], find)["notes"]


def check_oracle(run: Run) -> None:
    _check_access(run, oracle_of(run))
    _checked(run, "oracle", oracle_of(run), lambda: _check_judging(run, oracle_of(run)))


def _check_judging(run: Run, oracle: OracleSpec) -> None:
    pool = pool_of(run)
    try:
        Judging(oracle, run.services).check(pool)
    except InputError as error:
        if pool["reference"].count() or not any(
            isinstance(each, ReferenceSpec) for each in sections_in(oracle)
        ):
            raise
        # The oracle sees the prompts, and not the columns that they came from.
        raise InputError(f"{error}\n{run.config.pool.sources[0].parts()[0].lacks('reference')}") from None


def check_gold(run: Run) -> None:
    if gold := run.config.gold:
        _check_access(run, gold)
        _checked(run, "gold", gold.oracle, lambda: _check_judging(run, gold.oracle))


def oracle_of(run: Run) -> OracleSpec:
    assert run.config.oracle, "check_roster comes first"
    return run.config.oracle


def pool_of(run: Run) -> pl.DataFrame:
    """Every prompt of the user's files."""
    prompts: pl.DataFrame = _pool(run)["prompts"]
    return prompts


def pool_basis(run: Run) -> str:
    return run.once(
        "pool basis", lambda: digest(basis_of(run, *run.config.pool.sources), _reads_columns(run))
    )


def _pool(run: Run) -> dict[str, Any]:
    def read() -> dict[str, Any]:
        prompts = read_pool(sources := run.config.pool.sources, with_columns=_reads_columns(run))
        return {"prompts": prompts, "notes": [note for source in sources for note in source.notes]}

    return reused(run, "pool", pool_basis(run), read)


def _reads_columns(run: Run) -> bool:
    return any(getattr(section, "reads_columns", False) for section in sections_in(run.config))


def playable_prompts(run: Run) -> pl.DataFrame:
    prompts = without_retired(pool_of(run), run.services.store)
    if prompts.is_empty():
        raise InputError("Every prompt of the pool was retired by `pmdc export`. Add new prompts.")
    if retired := pool_of(run).height - prompts.height:
        logger.info("Left out %s.", counted(retired, "retired prompt"))
    return without_fitted(prompts, run.config, run.services.store)


def benchmark_of(run: Run) -> dict[str, float] | None:
    source, models = run.config.benchmark, list(run.config.reward_models)
    return run.once("benchmark", lambda: read_benchmark(source, models)) if source else None


def check_access(section: Section, config: Config) -> None:
    """Keys, prices and addresses, which a forecast does not need."""
    check_keys(section)
    check_prices(section, config.cap)
    if section is config and config.webhook:
        webhook_url(config.webhook)
    if section is config and config.mlflow:
        check_tracking(config.mlflow)


def _check_access(run: Run, section: Section) -> None:
    if not run.dry:
        check_access(section, run.config)
