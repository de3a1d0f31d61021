"""Records a new incumbent with the evidence for it, or takes the last one back."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from pmdc.config.editing import save_config, with_incumbent
from pmdc.config.loading import load_config
from pmdc.config.naming import with_named
from pmdc.config.schema import Config
from pmdc.core.errors import InputError, ModelError
from pmdc.results.report.published import Published, open_published
from pmdc.results.schemas import CHOICES
from pmdc.stages.inputs import check_names
from pmdc.stages.stored_comparisons import publish_choices
from pmdc.stages.webhook import post
from pmdc.store.history import keep_table, kept_parts
from pmdc.store.store import Store

Row = dict[str, Any]

_TABLE = "promotions"
_COMPARED = """
SELECT *, compared_at AS found_at, challenger_fingerprint AS fingerprint FROM comparisons
WHERE challenger = $1 AND incumbent = coalesce($2, incumbent)"""
_CHALLENGED = """
SELECT c.*, verified, finished_at AS found_at, fingerprint
FROM challenges c JOIN runs USING (run_id) JOIN models USING (run_id, model) JOIN decisions USING (run_id)
WHERE c.model = $1 AND c.incumbent = coalesce($2, c.incumbent)"""
_LED = """
SELECT run_id, verdict, verified, finished_at AS found_at, fingerprint,
    'It led the ranking by ' || replace(basis, '_', ' ') || '.' AS reason
FROM decisions JOIN runs USING (run_id) JOIN models USING (run_id, model)
WHERE model = $1 AND incumbent IS NULL AND ($2::VARCHAR IS NULL OR verdict = 'ship' AND EXISTS (
    FROM leads WHERE leads.run_id = decisions.run_id AND rival = $2))"""


def promote(path: Path, word: str) -> Row:
    """The user decides, so it promotes against the evidence too, which the row then shows."""
    config = load_config(path)
    wider, (name,) = with_named(config, [word])
    check_names(wider, [name])
    if name not in config.reward_models and not name.startswith(
        tuple(f"{each}-" for each in config.patterns)
    ):
        raise InputError(f"{path} does not enter {word}. Give it a name with `pmdc add`, and promote that.")
    store = Store(config.store)
    with store.writing():
        previous = load_config(path).incumbent  # as it is now that no other command can change it
        if name == previous:
            raise InputError(f"{name} is the incumbent already.")
        text, _ = with_incumbent(path, name)
        row = dict.fromkeys(CHOICES[_TABLE])
        row |= {key: value for key, value in _evidence(wider, store, name, previous).items() if key in row}
        row |= {"promotion_id": str(uuid.uuid4()), "promoted_at": _now(), "model": name, "previous": previous}
        _record(store, path, text, row)
    _announce(config, row)
    return row


def undo_promotion(path: Path) -> Row:
    """Of the latest that stands. Doing it again goes further back."""
    config = load_config(path)
    store = Store(config.store)
    with store.writing():
        tables = (part.read(_TABLE) for part in kept_parts(store, "tables") if _TABLE in part.checksums)
        standing = [
            row for rows in tables if rows is not None for row in rows.to_dicts() if not row["undone_at"]
        ]
        if not standing:
            raise InputError(f"There is no promotion to undo. Set `incumbent` in {path} yourself.")
        row = max(standing, key=lambda row: row["promoted_at"])
        if (now := load_config(path).incumbent) != row["model"]:
            raise InputError(
                f"The last promotion was of {row['model']}, but {path} now has {now or 'no incumbent'}. "
                "Set `incumbent` there yourself, or promote another model."
            )
        text, _ = with_incumbent(path, row["previous"])
        row["undone_at"] = _now()
        _record(store, path, text, row)
    _announce(config, row)
    return row


def describe_promotion(row: Row) -> str:
    if row["undone_at"]:
        after = (
            f"{row['previous']} is the incumbent again" if row["previous"] else "There is no incumbent now"
        )
        return f"Took back the promotion of {row['model']}. {after}."
    was = f", in place of {row['previous']}" if row["previous"] else ""
    whose = "" if row["verified"] else ", in a judge's unchecked opinion"
    verdict = f" Its last verdict was `{row['verdict']}`{whose}." if row["verdict"] else ""
    return f"{row['model']} is now the incumbent{was}.{verdict} {row['reason']}"


def _evidence(config: Config, store: Store, name: str, previous: str | None) -> Row:
    """The latest verdict on these weights against the last incumbent. `undecided` hides no other."""
    spec, fingerprint, found = config.reward_models[name], None, []
    with suppress(ModelError):  # a run will say what is wrong with it
        fingerprint = spec.fingerprint(store.memo)
    if store.database.exists():
        with open_published(store.database, None) as published:
            found = _verdicts_on(published, name, previous)
    # A file of scores gets a new fingerprint whenever it grows.
    own = [row for row in found if row["fingerprint"] == fingerprint or not spec.scores_texts]
    if not own:
        why = (
            "Its weights or settings have changed since it was tested"
            if found
            else "No run or comparison tested it"
        )
        return {"fingerprint": fingerprint, "reason": f"{why}{f' against {previous}' * bool(previous)}."}
    latest_run = max((row for row in own if "run_id" in row), key=lambda row: row["found_at"], default=None)
    current = [row for row in own if "run_id" not in row or row is latest_run]
    best = max(current, key=lambda row: (row["verdict"] != "undecided", row["found_at"]))
    return best | {"fingerprint": fingerprint}


def _verdicts_on(published: Published, name: str, previous: str | None) -> list[Row]:
    """An earlier release's database lacks these tables."""
    queries = [_COMPARED, _CHALLENGED, _LED] if published.has("comparisons") else []
    return [row for sql in queries for row in published.query(sql, name, previous).to_dicts()]


def _record(store: Store, path: Path, text: str, row: Row) -> None:
    """The config first: where it cannot be written, nothing has happened."""
    save_config(path, text)
    keep_table(store, _TABLE, row["promotion_id"], pl.DataFrame([row], CHOICES[_TABLE]))
    publish_choices(store)


def _announce(config: Config, row: Row) -> None:
    if config.webhook:
        incumbent = row["previous" if row["undone_at"] else "model"]
        post(config.webhook, "promotion", None, f"pmdc: {describe_promotion(row)}", incumbent=incumbent)


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
