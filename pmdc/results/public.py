"""What the Python functions return. Their fields are those of the commands' JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from pmdc.core.errors import InputError
from pmdc.core.sections import nearest
from pmdc.data.frames import RANKING
from pmdc.results.database import query, reading
from pmdc.results.report.answer import answer_of, leader_of
from pmdc.results.report.changes import changes_of
from pmdc.results.report.published import Published
from pmdc.results.report.winners import domain_winners


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """One run of a tournament. Its `status` is "incomplete" where it has `problems`."""

    run_id: str
    status: Literal["complete", "incomplete"]
    night: str | None
    started_at: str
    answer: str
    decision: dict[str, Any]  # verdict, model, basis and verified
    changes: list[str]  # since the night before
    rankings: dict[str, pl.DataFrame]  # by method
    domains: list[dict[str, Any]]  # each one's winner
    duels: list[dict[str, Any]]
    problems: list[str]
    notes: list[str]
    dropped: dict[str, str]
    audit: dict[str, float | None]
    gold_audit: list[dict[str, Any]]
    best_of_n_curves: list[dict[str, Any]]
    learning_signal: list[dict[str, Any]]
    work: dict[str, Any]
    spent: dict[str, Any]
    report: Path
    store: Path


@dataclass(frozen=True)
class Database:
    """A store's published tables, read-only. It holds no file open, so it always gives the latest."""

    path: Path

    def tables(self) -> list[str]:
        """The names of its tables and views."""
        with reading(self.path) as connection:
            return [name for name in query(connection, "SHOW TABLES")["name"] if not name.startswith("_")]

    def table(self, name: str) -> pl.DataFrame:
        if name not in (names := self.tables()):
            raise InputError(f"{self.path} has no table {name!r}. Did you mean {nearest(name, names)!r}?")
        with reading(self.path) as connection:
            return query(connection, f'FROM "{name}"')


def describe_run(published: Published) -> dict[str, Any]:
    """The JSON of `pmdc ranking`, which is most of a RunResult."""
    assert published.run
    columns = pl.Schema({name: kind for name, kind in RANKING.items() if name != "method"})
    methods = dict.fromkeys(["bradley_terry", "accuracy", *published.ranking["method"]])
    decided: dict[str, Any] = {}
    if published.decision:
        methods |= dict.fromkeys(["gold_accuracy", "best_of_n", "pooled_accuracy"])
        tables = ("gold_audit", "best_of_n_curves", "learning_signal")
        decided = {"decision": published.decision} | {
            name: published.of_run(name).to_dicts() for name in tables
        }
    leader = leader_of(published.decided, published.standings(published.method))
    return {
        **{key: published.run[key] for key in ("run_id", "status", "night", "problems", "notes")},
        "started_at": f"{published.run['started_at'].isoformat()}Z",
        "answer": answer_of(published).headline,
        **decided,
        "changes": changes_of(published).sentences,
        "rankings": {method: pl.DataFrame(published.standings(method), columns) for method in methods},
        "domains": domain_winners(published.domains, leader),
        "duels": published.of_run("duels").to_dicts(),
        "dropped": dict(
            published.of_run("models").drop_nulls("problem").select("model", "problem").iter_rows()
        ),
        "audit": dict(published.of_run("audit").select("name", "value").iter_rows()),
    }


def work_of(published: Published) -> dict[str, Any]:
    """What the run newly computed or imported."""
    assert published.run
    scored = dict(published.of_run("models").select("model", "scored").iter_rows())
    return {
        "generated": published.run["generated"],
        "scored": scored,
        "judged": published.run["judged"],
        "gold": published.run["gold"],
    }
