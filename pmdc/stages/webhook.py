"""Tells the user's webhook of a failure or a new leader."""

import logging
import os
from typing import Any, Literal

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from pmdc.config.nightly import WebhookConfig
from pmdc.config.schema import Config
from pmdc.core.errors import InputError, PmdcError
from pmdc.llm.http import PostError, post_json
from pmdc.results.report.page import answer_of
from pmdc.results.report.published import Published, open_published
from pmdc.stages.chat_services import body_for
from pmdc.store.store import Store

_TIMEOUT_SECONDS = 10
_TRIES, _PAUSE_SECONDS = 3, 2

logger = logging.getLogger(__name__)


def webhook_url(webhook: WebhookConfig) -> str:
    url = webhook.url or os.environ.get(webhook.url_env or "", "").strip()
    if not url.startswith(("http://", "https://")):
        raise InputError(f"webhook.url_env: set the variable {webhook.url_env} to the webhook's URL.")
    return url


def announce_run(config: Config, store: Store, run_id: str) -> None:
    if not config.webhook:
        return
    with open_published(store.database, run_id) as published:
        assert published.run
        problems, verdict = published.run["problems"], answer_of(published).headline
        decision, leaders, earlier = published.decision, _leaders(published), _run_before(published)
    if problems:
        announce_failure(config.webhook, run_id, " ".join(problems), decision=decision)
    if not earlier:
        return
    with open_published(store.database, earlier) as published:
        before = _leaders(published)
    if not set(leaders) & set(before):
        text = f"pmdc: {verdict} {', '.join(leaders)} takes the lead from {', '.join(before)}."
        post(config.webhook, "new_leader", run_id, text, leaders=leaders, previous=before, decision=decision)


def announce_failure(webhook: WebhookConfig | None, run_id: str | None, reason: str, **more: Any) -> None:
    if webhook:
        post(webhook, "failure", run_id, f"pmdc: the run failed or is incomplete. {reason}", **more)


def announce_outage(webhook: WebhookConfig | None, reason: str) -> None:
    """Of what keeps runs from starting."""
    if webhook:
        post(webhook, "failure", None, f"pmdc: {reason}")


def _leaders(published: Published) -> list[str]:
    """By the ranking that the run's own answer rests on. A model that lacks scores may lead from below."""
    firsts = [row["model"] for row in published.standings(published.method) if row["rank"] == 1]
    chosen = published.decision and published.decision["model"]
    return [chosen] if chosen and chosen not in firsts else firsts


def _run_before(published: Published) -> str | None:
    """The last one with a ranking. An old night that is played again has none, as it changes no lead."""
    ranked_ids = set(published.query("SELECT DISTINCT run_id FROM ranking").to_series())
    ranked = [run for run in published.runs if run["run_id"] in ranked_ids]
    return ranked[-2]["run_id"] if len(ranked) > 1 and ranked[-1] is published.run else None


def post(
    webhook: WebhookConfig,
    event: Literal["failure", "new_leader", "changes", "comparison", "promotion"],
    run_id: str | None,
    text: str,
    **more: Any,
) -> None:
    retrying = Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, PostError) and error.may_pass),
        stop=stop_after_attempt(_TRIES),
        wait=wait_fixed(_PAUSE_SECONDS),
        reraise=True,
    )
    try:
        url = webhook_url(webhook)
        body = body_for(url, {"event": event, "run_id": run_id, "text": text, **more})
        retrying(post_json, url, body, timeout=_TIMEOUT_SECONDS)
    except PmdcError as error:
        logger.warning("The webhook did not take the %s message: %s. Check `webhook`.", event, error)
