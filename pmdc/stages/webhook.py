"""Tells the user's webhook of a failure, a new leader, or what else changed."""

import logging
import os
from typing import Any, Literal

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from pmdc.config.nightly import WebhookConfig
from pmdc.config.schema import Config
from pmdc.core.errors import InputError, PmdcError
from pmdc.llm.http import PostError, post_json
from pmdc.results.report.answer import answer_of, leader_of
from pmdc.results.report.changes import changes_of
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
        problems, answer, changes = published.run["problems"], answer_of(published), changes_of(published)
        fields: dict[str, Any] = {"decision": published.decision, "changes": changes.sentences}
        # An old night that is played again changes no lead, and is no news.
        is_latest = published.run is published.runs[-1] and published.ranking.height > 0
        earlier, leaders = published.last_ranked(), _leaders(published)
        previous = _leaders(earlier) if earlier else leaders
        told = changes_of(earlier).news if earlier else []
        has_news = set(changes.news) - set(told) or (not earlier and published.decided.get("incumbent"))
    since = [f"{changes.heading}:", *(f"- {line}" for line in changes.lines)] if changes.lines else []
    # Chat services cut a long text, so the evidence comes last.
    text = "\n".join(filter(None, [*answer.cautions, *since, " ".join(answer.details)]))
    is_new_leader = is_latest and not set(leaders) & set(previous)
    if problems:
        rest = "\n".join([answer.headline, *since] if is_latest and not is_new_leader else [])
        announce_failure(config.webhook, run_id, f"{' '.join(problems)}\n{rest}".strip(), **fields)
    if is_new_leader:
        said = f"pmdc: {answer.headline} {', '.join(leaders)} takes the lead from {', '.join(previous)}."
        fields |= {"leaders": leaders, "previous": previous}
        post(config.webhook, "new_leader", run_id, f"{said}\n{text}", **fields)
    elif is_latest and not problems and (has_news or config.webhook.every_run):
        post(config.webhook, "changes", run_id, f"pmdc: {answer.headline}\n{text}", **fields)


def announce_failure(webhook: WebhookConfig | None, run_id: str | None, reason: str, **more: Any) -> None:
    if webhook:
        post(webhook, "failure", run_id, f"pmdc: the run failed or is incomplete. {reason}", **more)


def announce_outage(webhook: WebhookConfig | None, reason: str) -> None:
    """Of what keeps runs from starting."""
    if webhook:
        post(webhook, "failure", None, f"pmdc: {reason}")


def _leaders(published: Published) -> list[str]:
    """By the ranking that the run's own answer rests on. A model that lacks scores may lead from below."""
    rows = published.standings(published.method)
    firsts = [row["model"] for row in rows if row["rank"] == 1]
    chosen = leader_of(published.decided, rows)
    return [chosen] if chosen and chosen not in firsts else firsts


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
