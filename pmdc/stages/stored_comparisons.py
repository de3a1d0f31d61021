"""A comparison's place beside the runs: in the database, the report and the webhook."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import polars as pl

from pmdc.core.digests import digest
from pmdc.results.comparison_text import details_of, domain_lines, headline_of
from pmdc.results.publication import publish
from pmdc.results.report.page import write_report
from pmdc.results.report.published import open_published
from pmdc.results.schemas import CHOICES
from pmdc.stages.journal import fingerprint_of
from pmdc.stages.run import Run
from pmdc.stages.tracking import track_comparison
from pmdc.stages.webhook import post
from pmdc.store.history import keep_table, kept_table
from pmdc.store.store import Store


def keep_comparison(run: Run, result: dict[str, Any]) -> str:
    """Returns its id. One that finds just what an earlier one found takes its place, and is no news."""
    store, incumbent = run.services.store, result["incumbent"]
    rows = [
        found
        | {key: result[key] for key in ("incumbent", "budget", "notes")}
        | {"challenger_fingerprint": fingerprint_of(run, found["challenger"])}
        | {"incumbent_fingerprint": fingerprint_of(run, incumbent), "night": run.night}
        for found in result["comparisons"]
    ]
    name = digest([row | {"notes": None} for row in rows])
    is_new = kept_table(store, "comparisons", name) is None
    stamp = {"comparison_id": name, "compared_at": datetime.now(UTC).replace(tzinfo=None)}
    rows = sorted((row | stamp for row in rows), key=lambda row: row["challenger"] != result["challenger"])
    domains = [row | domain for row in rows for domain in row["domains"]]
    for table, kept in (("comparison_domains", domains), ("comparisons", rows)):
        keep_table(store, table, name, pl.DataFrame(kept, CHOICES[table]))
    publish_choices(store)
    if is_new and run.config.webhook:
        text = "\n".join([f"pmdc: {headline_of(result)}.", *details_of(result), *domain_lines(result)])
        fields = {key: result[key] for key in ("verdict", "challenger", "incumbent", "verified")}
        post(run.config.webhook, "comparison", None, text, comparison_id=name, **fields)
    if is_new:
        track_comparison(run.config, rows)
    return name


def publish_choices(store: Store) -> None:
    publish(store)
    write_report(store.database, None, store.report)


def nights_disagree(run: Run, comparisons: Sequence[dict[str, Any]], incumbent: str) -> Iterator[str]:
    """A comparison sees one night's pool, and the last run may have known more."""
    if not run.services.store.database.exists():
        return
    with open_published(run.services.store.database, None) as published:
        challenges, models = published.of_run("challenges").to_dicts(), published.of_run("models").to_dicts()
    played = {row["model"]: row["fingerprint"] for row in models}
    verdicts = {found["challenger"]: found["verdict"] for found in comparisons}
    for row in challenges:
        name = row["model"]
        if name not in verdicts or row["incumbent"] != incumbent:
            continue
        is_current = all(played[each] == fingerprint_of(run, each) for each in (name, incumbent))
        if is_current and row["verdict"] not in ("undecided", verdicts[name]):
            yield f"By the pooled nights, the last run's verdict was `{row['verdict']}`. {row['reason']}"
