"""The last stages: the run's rows of the database, and its report."""

import json
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.digests import digest
from pmdc.core.errors import PmdcError
from pmdc.core.files import write_bytes
from pmdc.core.nights import sort_keys
from pmdc.data.pairs import VERDICTS
from pmdc.data.panel import Panel
from pmdc.data.pool.ids import IDS
from pmdc.results.publication import Current, Rows, publish, published_verdicts
from pmdc.results.report.page import write_report
from pmdc.results.report.published import open_published
from pmdc.results.schemas import CURRENT, HISTORY, PAIR_IDS
from pmdc.stages.candidates import responses_of, responses_version, rollouts_of, sources_of
from pmdc.stages.gold import gold_of
from pmdc.stages.inputs import pool_basis
from pmdc.stages.outputs import POOL
from pmdc.stages.pool import prompts_of
from pmdc.stages.ranking import basis_of, ranking_of
from pmdc.stages.run import Run
from pmdc.stages.scores import Scores, panel_of, scores_of
from pmdc.stages.selection import selection_of
from pmdc.stages.settled import repeated_run
from pmdc.stages.tracking import track_run
from pmdc.stages.verdicts import damaged_verdicts, positions, verdicts_of
from pmdc.stages.webhook import announce_run
from pmdc.store.history import Part, keep_run

_UNPUBLISHED_SETTINGS = {"base_url", "args", "extra_body"}


def publish_run(run: Run) -> dict[str, pl.DataFrame]:
    """Returns the run's own rows of each table of the history."""
    store = run.services.store
    if earlier := repeated_run(run):
        keep_run(store, run.id, tables := _again(run, earlier), earlier.records)
        publish(store)
    else:
        _keep_verdicts(run)
        keep_run(store, run.id, tables := _typed(_history(run)), run.outputs.records)
        publish(store, _current(run) if is_latest(run) else None)
    announce_run(run.config, store, run.id)
    track_run(run.config, store, run.id)
    return tables


def publish_report(run: Run) -> Path:
    """Of the night's last published run. The store's report.html always shows the latest night."""
    store = run.services.store
    with open_published(store.database, None) as published:
        runs = [row["run_id"] for row in published.runs if run.night in (None, row["night"])]
        latest = published.run and published.run["run_id"]
    if not runs:
        raise PmdcError(f"The night {run.night} is not in the database. Materialise tournament_db first.")
    page = store.report_of(run.id if run.id in runs else runs[-1])
    write_report(store.database, page.stem, page)
    if page.stem == latest:
        write_bytes(store.report, page.read_bytes())
    else:
        write_report(store.database, None, store.report)
    return page


def is_latest(run: Run) -> bool:
    """False for a night that is played after a later one."""
    if not run.night or not run.services.store.database.exists():
        return True
    with open_published(run.services.store.database, None) as published:
        played = [row["night"] for row in sorted(published.runs, key=lambda row: row["started_at"])]
    keys = sort_keys([*played, run.night])
    return keys[-1] == max(keys)


def _keep_verdicts(run: Run) -> None:
    record = published_verdicts(run.services.store)
    given = verdicts_of(run).pairs.select(*VERDICTS).drop_nulls("outcome")
    known = record.find(given["prompt_id"])
    record.append(given.join(known, on=given.columns, how="anti", nulls_equal=True))


def _typed(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {
        name: rows.select(
            pl.col(column).cast(kind) for column, kind in HISTORY[name].items() if column != "run_id"
        )
        for name, rows in tables.items()
    }


def _again(run: Run, earlier: Part) -> dict[str, pl.DataFrame]:
    """Its rows, with no work done."""
    tables = {name: rows for name in earlier.checksums if (rows := earlier.read(name)) is not None}
    own = _time_and_cost(run) | dict.fromkeys(("generated", "judged", "gold"), 0)
    changed = {"runs": own, "models": {"scored": 0}, "sources": {"generated": 0}}
    for name, values in changed.items():
        tables[name] = tables[name].with_columns(pl.lit(value).alias(key) for key, value in values.items())
    return _typed(tables)


def _time_and_cost(run: Run) -> dict[str, Any]:
    return {
        "started_at": run.started_at.replace(tzinfo=None),
        "finished_at": datetime.now(UTC).replace(tzinfo=None),
        "calls": run.services.spend.spent.calls,
        "cost": run.services.spend.spent.cost,
    }


def _history(run: Run) -> dict[str, pl.DataFrame]:
    panel, selection, verdicts, ranking = panel_of(run), selection_of(run), verdicts_of(run), ranking_of(run)
    models = [_model(run, name, scores) for name, scores in scores_of(run).items()]
    sources = [
        {
            "source": name,
            "kind": run.config.candidates[name].kind,
            "fingerprint": source.fingerprint,
            "problem": source.problem or source.stopped,
            "responses": source.rows.height,
            "generated": source.new,
        }
        for name, source in sources_of(run).items()
    ]
    gold, basis = gold_of(run), basis_of(run)
    asked = pl.concat(each.pairs.select("first", "second", *PAIR_IDS) for each in (verdicts, gold))
    return {
        "runs": pl.DataFrame([_run(run)], HISTORY["runs"]),
        "models": pl.DataFrame(models, HISTORY["models"]),
        "sources": pl.DataFrame(sources, HISTORY["sources"]),
        "selections": selection.hstack(panel.pair_ids(*positions(selection))),
        "pairs": _with_texts(panel, verdicts.pairs),
        "pair_scores": _pair_scores(panel, asked.unique(PAIR_IDS, maintain_order=True)),
        "duels": ranking.duels,
        "ranking": ranking.rows,
        "differences": verdicts.differences,
        "domain_ranking": basis.domains,
        "best_of_n_differences": basis.best_of_n_differences,
        "best_of_n_curves": basis.best_of_n_curves,
        "learning_signal": basis.learning_signal,
        "decisions": pl.DataFrame([ranking.decision], HISTORY["decisions"]),
        "leads": ranking.leads,
        "challenges": ranking.challenges,
        "challenge_domains": ranking.challenge_domains,
        "pooled_differences": ranking.pooled_differences,
        "pooled_domain_ranking": ranking.pooled_domains,
        "gold_pairs": _with_texts(panel, gold.pairs),
        "gold_differences": gold.differences,
        "gold_audit": gold.audit,
        "reshuffle": ranking.reshuffle,
        "audit": verdicts.audit,
    }


def _with_texts(panel: Panel, pairs: pl.DataFrame) -> pl.DataFrame:
    texts, (first, second) = panel.responses["response"], positions(pairs)
    pairs = pairs.with_columns(text_a=texts.gather(first), text_b=texts.gather(second))
    return pairs.join(panel.prompts, on="prompt_id", maintain_order="left")


def _run(run: Run) -> dict[str, Any]:
    ranking = ranking_of(run)
    return {
        **_time_and_cost(run),
        "status": "incomplete" if ranking.problems else "complete",
        "night": run.night,
        "seed": run.config.seed,
        "prompts": prompts_of(run).height,
        "responses": responses_of(run).height,
        "generated": sum(source.new for source in sources_of(run).values()),
        "judged": verdicts_of(run).new + gold_of(run).also_judged,
        "gold": gold_of(run).new,
        "problems": ranking.problems,
        "notes": list(dict.fromkeys(filter(None, [*ranking.notes, damaged_verdicts(run.services.store)]))),
    }


def _model(run: Run, name: str, scores: Scores) -> dict[str, Any]:
    spec = run.config.reward_models[name]
    settings = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, serialize_as_any=True)
    measured = {
        "noise": scores.noise,
        "device": scores.device,
        "truncated": scores.truncated,
        "unscorable": scores.unscored,
        "preflight": json.dumps(scores.preflight, ensure_ascii=False),
    }
    return {
        "model": name,
        "kind": spec.kind,
        "fingerprint": scores.fingerprint,
        "problem": scores.problem,
        "settings": json.dumps(_publishable(settings, f"{run.config.file.parent}/"), ensure_ascii=False),
        "scored": scores.new + ranking_of(run).also_scored.get(name, 0),
        **(measured if scores.rows.height else {}),
    }


def _publishable(value: Any, folder: str) -> Any:
    """With paths as the config gives them, and no key that could hold a secret."""
    if isinstance(value, dict):
        return {
            key: _publishable(each, folder) for key, each in value.items() if key not in _UNPUBLISHED_SETTINGS
        }
    if isinstance(value, list):
        return [_publishable(each, folder) for each in value]
    return value.removeprefix(folder) if isinstance(value, str) else value


def _pair_scores(panel: Panel, pairs: pl.DataFrame) -> pl.DataFrame:
    first, second = positions(pairs)
    frames = [
        pairs.select(PAIR_IDS).with_columns(
            model=pl.lit(model),
            score_a=pl.Series(scores[first], nan_to_null=True),
            score_b=pl.Series(scores[second], nan_to_null=True),
            choice=pl.Series(np.select([gaps > 0, gaps < 0], ["a", "b"], "tie"), dtype=pl.String),
        )
        for model, scores, gaps in zip(panel.models, panel.scores, panel.gaps(first, second), strict=True)
    ]
    empty = HISTORY["pair_scores"].to_frame().drop("run_id")
    return pl.concat([empty, *frames]).sort(*PAIR_IDS, maintain_order=True)


def _current(run: Run) -> Current:
    panel, texts, version = panel_of(run), responses_version(run), run.outputs.version

    def scores(model: int) -> pl.DataFrame:
        values = pl.Series(panel.scores[model], nan_to_null=True)
        rows = panel.responses.select(*IDS, model=pl.lit(panel.models[model]), score=values)
        return rows.drop_nulls("score") if values.has_nulls() else rows

    return Current(
        {
            "prompts": Rows(version(POOL), lambda: prompts_of(run).select(*CURRENT["prompts"])),
            "responses": Rows(texts, lambda: responses_of(run).drop("text_key")),
            "rollouts": Rows(texts and digest(texts, pool_basis(run)), partial(rollouts_of, run)),
        },
        {name: Rows(version(f"scores/{name}"), partial(scores, at)) for at, name in enumerate(panel.models)},
    )
