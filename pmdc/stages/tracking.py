"""Logs each run's and comparison's figures to MLflow. No prompt or response goes there."""

import logging
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import Any

from pmdc.config.nightly import MlflowConfig
from pmdc.config.schema import Config
from pmdc.core.digests import digest
from pmdc.core.environment import environment
from pmdc.core.errors import InputError
from pmdc.core.secrets import redact
from pmdc.results.comparison_text import headline_of
from pmdc.results.report.answer import answer_of
from pmdc.results.report.changes import changes_of
from pmdc.results.report.published import TableRow, open_published
from pmdc.store.store import Store

_URI = "MLFLOW_TRACKING_URI"
_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # its own would hold a finished run up for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_CONFIGURE_LOGGING": "false",
}
_LONGEST_PART, _LONGEST_TAG = 100, 5_000

logger = logging.getLogger(__name__)


def check_tracking(mlflow: MlflowConfig) -> None:
    if not find_spec("mlflow"):
        raise InputError("`mlflow` is set, but MLflow is not installed. Run `pip install 'pmdc[mlflow]'`.")
    if not (mlflow.tracking_uri or os.environ.get(_URI)):
        raise InputError(f"`mlflow` does not say where to log. Set `mlflow.tracking_uri`, or {_URI}.")


def track_run(config: Config, store: Store, run_id: str) -> None:
    if not config.mlflow:
        return
    with open_published(store.database, run_id) as published:
        run, decided, answer = published.run, published.decided, answer_of(published)
        assert run
        metrics = {key: run.get(key) for key in ("prompts", "responses", "judged", "gold", "calls", "cost")}
        metrics |= {f"pooled_{key}": decided.get(key) for key in ("nights", "labels")}
        for row in published.ranking.to_dicts():
            metrics |= _interval(row, "value", row["method"], row["model"])
        for row in published.domains:
            metrics |= _interval(row, "value", "domain", row["domain"], row["model"]) if row["labels"] else {}
        for row in published.of_run("challenges").to_dicts():
            metrics |= _interval(row, "difference", "lead", row["model"])
        tags = {key: run[key] for key in ("run_id", "night", "status")}
        tags |= {key: decided.get(key) for key in ("verdict", "model", "basis", "verified", "incumbent")}
        note = [answer.headline, *answer.cautions, *answer.details, *changes_of(published).sentences]
    _log(config.mlflow, run["night"] or run_id[:8], run["started_at"], metrics, tags, note)


def track_comparison(config: Config, rows: Sequence[TableRow]) -> None:
    """Its rows of `comparisons`."""
    if not config.mlflow:
        return
    for row in rows:
        metrics = {"labels": row["labels"]} | _interval(row, "difference", "lead", row["challenger"])
        tags = {key: row[key] for key in ("comparison_id", "verdict", "basis", "verified", "incumbent")}
        name, note = (
            f"{row['challenger']} against {row['incumbent']}",
            [f"{headline_of(row)}.", row["reason"]],
        )
        _log(config.mlflow, name, row["compared_at"], metrics, tags | {"model": row["challenger"]}, note)


def _interval(row: TableRow, value: str, *names: str) -> dict[str, Any]:
    key = "/".join(map(_spelt, names))
    return {key: row[value], f"{key}/low": row["low"], f"{key}/high": row["high"]}


def _spelt(name: str) -> str:
    """In the characters that a metric's name may have. Two names stay two."""
    spelt = re.sub(r"[^\w .-]|^\.|[. ]$", "_", name)[:_LONGEST_PART]
    return spelt if spelt == name else f"{spelt}_{digest(name)[:6]}"


def _log(
    mlflow: MlflowConfig,
    name: str,
    at: datetime,
    metrics: Mapping[str, Any],
    tags: Mapping[str, Any],
    note: Sequence[str],
) -> None:
    """The results are published by now, so a failure is only a warning."""
    started = int(1000 * at.replace(tzinfo=UTC).timestamp())
    tags = {f"pmdc.{key}": str(value) for key, value in tags.items() if value is not None}
    tags["mlflow.note.content"] = "\n\n".join(note)[:_LONGEST_TAG]
    settings = {key: os.environ.get(key, value) for key, value in _DEFAULTS.items()}
    try:
        with environment(**settings, MLFLOW_DISABLE_TELEMETRY="true"):
            from mlflow import MlflowClient
            from mlflow.entities import Metric

            client = MlflowClient(mlflow.tracking_uri or os.environ[_URI])
            found = client.get_experiment_by_name(mlflow.experiment)
            experiment = found.experiment_id if found else client.create_experiment(mlflow.experiment)
            logged = client.create_run(experiment, started, tags, name).info.run_id
            known = {
                key: value for key, value in metrics.items() if value is not None and math.isfinite(value)
            }
            client.log_batch(logged, [Metric(key, value, started, 0) for key, value in known.items()])
            client.set_terminated(logged, end_time=int(1000 * time.time()))
    except Exception as error:  # each of its stores raises its own kinds
        logger.warning("MLflow did not take the figures: %s. Check `mlflow`.", redact(str(error))[:400])
