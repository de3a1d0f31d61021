"""The public functions, which the commands also call. This alone may reach up to `pipelines`, lazily."""

import os
import uuid
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pmdc.config.loading import ConfigSource, read_config
from pmdc.core.errors import InputError, explaining_os_errors
from pmdc.results.comparison import Comparison
from pmdc.results.public import Database, RunResult, describe_run, work_of
from pmdc.results.report.published import open_published
from pmdc.stages.alerts import alerting_on_failure, alerting_on_kill, read_config_or_alert
from pmdc.stages.compare import check_comparison
from pmdc.store.store import Store

if TYPE_CHECKING:
    import dagster


def run(config: ConfigSource, night: str | None = None) -> RunResult:
    """Bring the tournament up to date, as `pmdc run` does.

    `config` is a file, or the same keys as a dict, whose paths are relative to the working directory.
    Bad input raises InputError. A run that drops a model, or ranks none, is returned with its `problems`.
    """
    from pipelines.graph import TOURNAMENT_JOB
    from pipelines.launching import materialize
    from pipelines.services import open_run

    loaded = read_config_or_alert(config, Path.cwd())
    with (
        alerting_on_failure(loaded.webhook),
        explaining_os_errors(),
        open_run(loaded, night, str(uuid.uuid4())) as started,
        alerting_on_kill(loaded, started.id),
    ):
        materialize(started, TOURNAMENT_JOB)
    store = started.services.store
    with open_published(store.database, started.id) as published:
        report = store.report if published.run is published.runs[-1] else store.report_of(started.id)
        spent = asdict(started.services.spend.spent)
        return RunResult(
            **describe_run(published), work=work_of(published), spent=spent, report=report, store=store.folder
        )


def compare(
    config: ConfigSource,
    *models: str,
    budget: int | None = None,
    challengers: int = 1,
    night: str | None = None,
    best_of: int | None = None,
) -> Comparison:
    """Decide between challengers and the incumbent, which is named last, as `pmdc compare` does."""
    from pipelines.jobs import COMPARE
    from pipelines.launching import execute
    from pipelines.services import open_run

    loaded, names = check_comparison(
        read_config(config, Path.cwd()), list(models), budget, challengers, best_of
    )
    with explaining_os_errors(), open_run(loaded, night) as started:
        return Comparison(
            **execute(started, COMPARE, models=names, budget=budget, challengers=challengers, best_of=best_of)
        )


def open(store: str | os.PathLike[str] = ".pmdc") -> Database:
    """The published tables of the store in this folder."""
    database = Store(Path(store).expanduser().absolute()).database
    if not database.is_file():
        raise InputError(
            f"There is no result at {database} yet. Name a store's folder, or play the tournament."
        )
    return Database(database)


def definitions(
    config: ConfigSource, prefix: str | None = None, *, deps: Mapping[str, Any] | None = None
) -> "dagster.Definitions":
    """The tournament's assets, jobs, schedule and sensors, to merge into a Dagster project of your own.

    `deps` has, for a reward model's name, your asset that makes it, or that asset's key.
    """
    from pipelines.definitions import embedded_definitions

    source = config if isinstance(config, Mapping) else Path(config).expanduser().absolute()
    return embedded_definitions(partial(read_config, source, Path.cwd()), prefix, deps or {})
