"""Runs a Dagster job in this process, on the instance that the UI reads."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import dagster as dg
import sqlalchemy.exc

from assets.factory import AssetFactory
from assets.ops import RunState
from assets.publishing import DATABASE, REPORT
from pipelines.event_log import event_log_kept_open
from pipelines.graph import TOURNAMENT_JOB, build_graph
from pipelines.home import dagster_home
from pipelines.jobs import (
    COMPARE,
    DIAGNOSE,
    HACKING,
    TRAIN,
    compare_job,
    diagnose_job,
    hacking_job,
    train_job,
)
from pipelines.resources import (
    COMMAND_TAG,
    CONFIG_TAG,
    NIGHT_TAG,
    fail_abandoned_runs,
    lock_tags,
    run_resource,
)
from pmdc.config.schema import Config
from pmdc.core.errors import PmdcError
from pmdc.stages.draw import drawn_nights
from pmdc.stages.run import Run
from pmdc.stages.settled import look_back, settle
from pmdc.stages.versions import refresh_versions
from pmdc.store.history import is_published

_OVERRIDES = {
    "telemetry": {"enabled": False},
    # Capturing the standard streams would take the terminal from the progress bars.
    "compute_logs": {
        "module": "dagster.core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
    # With no level given, the caller's logging settings stand.
    "python_logs": {"managed_python_loggers": ["pmdc", "ray_jobs"]},
}
_COMMANDS = {COMPARE: compare_job, DIAGNOSE: diagnose_job, HACKING: hacking_job}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_HISTORY_REMEDY = (
    "Free some space; or, if it is damaged, remove all of that folder but dagster.yaml. "
    "The tournament's results are intact."
)


def materialize(run: Run, job_name: str) -> None:
    """Raises what stopped a stage. A run that was published, even with a model dropped, has not stopped."""
    refresh_versions(run.config, run.services.store.memo, now=True)
    state, factory = RunState(run), AssetFactory(run.config)
    job = build_graph(factory).resolve_job_def(job_name)
    partition = run.night if job.partitions_def else None
    with _instance(run.config, job_name) as instance:
        if job_name == TOURNAMENT_JOB and look_back(run, instance.has_run):
            job = job.get_subset(asset_selection={factory.key(DATABASE), factory.key(REPORT)})
        if factory.nights and partition:
            nights = [*drawn_nights(run.services.store), partition]
            instance.add_dynamic_partitions(str(factory.nights.name), list(dict.fromkeys(nights)))
        options: dict[str, Any] = _options(run, instance) | {"resources": {factory.resource: state}}
        result = job.execute_in_process(_QUIET, partition_key=partition, raise_on_error=False, **options)
        for error in state.errors.values():
            raise error
        if not result.success and not is_published(run.services.store, run.id):
            *_, failure = result.filter_events(lambda event: event.is_job_event)
            cause = getattr(failure.event_specific_data, "error", None)
            if cause and cause.cls_name in ("KeyboardInterrupt", "DagsterExecutionInterruptedError"):
                raise KeyboardInterrupt
            told = cause.message.strip() if cause else failure.message
            remedy = _HISTORY_REMEDY if "sqlite" in str(told) else "The run's log in `pmdc serve` has more."
            raise PmdcError(f"Dagster failed, in {dagster_home(run.config)}: {told}\n{remedy}")
    if job_name == TOURNAMENT_JOB and result.success:
        settle(run)


def execute(run: Run, job_name: str, **options: Any) -> Any:
    """The result of `compare`, `diagnose` or `hacking`."""
    factory = AssetFactory(run.config)
    job = _COMMANDS[job_name](factory, {factory.resource: run_resource(factory, is_in_process=True)})
    with _instance(run.config, job_name) as instance:
        resources = {factory.resource: RunState(run), "io_manager": dg.mem_io_manager}
        return _result_of(job, options, resources=resources, **_options(run, instance))


def execute_training(config: Config | None, options: Mapping[str, Any]) -> Any:
    """Without a config there is no UI to show it, and no history is kept."""
    with _instance(config, TRAIN) as instance:
        return _result_of(
            train_job(), {key: each for key, each in options.items() if each is not None}, instance=instance
        )


def _result_of(job: dg.JobDefinition, options: Mapping[str, Any], **keywords: Any) -> Any:
    (op,) = job.nodes
    return job.execute_in_process(
        _QUIET | {"ops": {op.name: {"config": options}}}, **keywords
    ).output_for_node(op.name)


def _options(run: Run, instance: dg.DagsterInstance) -> dict[str, Any]:
    fail_abandoned_runs(instance, run.config)
    tags = {**lock_tags(run.config, run.id), COMMAND_TAG: run.id, CONFIG_TAG: run.config.file.name}
    return {
        "instance": instance,
        "run_id": run.id,
        "tags": tags | ({NIGHT_TAG: run.night} if run.night else {}),
    }


@contextmanager
def _instance(config: Config | None, job_name: str) -> Iterator[dg.DagsterInstance]:
    home = str(dagster_home(config)) if config else None
    try:
        with (
            dg.DagsterInstance.local_temp(home, overrides=_OVERRIDES) as instance,
            event_log_kept_open(instance),
        ):
            create_run = partial(instance.create_run_for_job, remote_job_origin=_origin(job_name))
            instance.create_run_for_job = create_run  # type: ignore[method-assign]
            yield instance
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except (sqlalchemy.exc.DatabaseError, sqlite3.DatabaseError) as error:
        reason = getattr(error, "orig", error)
        raise PmdcError(f"Dagster cannot keep its history in {home}: {reason}. {_HISTORY_REMEDY}") from error


def _origin(job_name: str) -> Any:
    """The job's place in workspace.yaml. Re-execute needs it, and `execute_in_process` records none.

    Dagster exports no class for an origin, so this is one as its database keeps it.
    """
    location = {"__class__": "RegisteredRepositoryLocationOrigin", "location_name": "pmdc"}
    repository = {
        "__class__": "ExternalRepositoryOrigin",
        "repository_location_origin": location,
        "repository_name": "__repository__",
    }
    job = {"__class__": "ExternalPipelineOrigin", "external_repository_origin": repository}
    return dg.deserialize_value(json.dumps(job | {"pipeline_name": job_name}))
