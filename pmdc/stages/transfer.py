"""The stages of the weak-to-strong protocol that touch the database."""

import polars as pl

from pmdc.config.schema import Config, PoolConfig
from pmdc.core.errors import InputError
from pmdc.results.publication import publish
from pmdc.results.report.page import write_report
from pmdc.stages.run import Run
from pmdc.training.transfer import tables
from pmdc.training.transfer.study import Study


def transfer_only(config: Config) -> Config:
    """A tournament in the same file takes no part, so a fault in it stops nothing."""
    if config.transfer is None:
        raise InputError(
            f"{config.file} has no `transfer` section. Add one, as in\n"
            "transfer:\n  data: {chat: {path: chat.jsonl}, code: {path: code.jsonl}}\n"
            "  teacher: {model: sentence-transformers/all-MiniLM-L6-v2}\n"
            "  student: {model: distilbert/distilbert-base-uncased}"
        )
    return config.model_copy(update={"pool": PoolConfig(), "candidates": {}, "reward_models": {}})


def study_of(run: Run) -> Study:
    settings = run.config.transfer
    assert settings
    return run.once("study", lambda: Study(settings, run.services))


def publish_study(run: Run) -> dict[str, pl.DataFrame]:
    study, store = study_of(run), run.services.store
    found = tables.tables_of(study)
    tables.keep(study, found)
    publish(store)
    write_report(store.database, None, store.report)
    return found
