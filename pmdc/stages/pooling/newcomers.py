"""What today's models make of earlier nights' pairs. One that did not play a night scores just those."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.arrays import Ints
from pmdc.core.digests import digest
from pmdc.core.messages import counted
from pmdc.scoring.base import RewardModelSpec
from pmdc.scoring.mix import members_of
from pmdc.scoring.recorded import RecordedSpec
from pmdc.stages.conflicts import trained_on
from pmdc.stages.faults import OWN_FAULTS, fault_of
from pmdc.stages.fitted import fitted_prompts
from pmdc.stages.journal import fingerprint_of
from pmdc.stages.pooling.ledger import Entry, Ledger
from pmdc.stages.pooling.texts import OldTexts
from pmdc.stages.retired import without_retired
from pmdc.stages.run import Run
from pmdc.stages.scores import contestant_of
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.pooled import Choices
from pmdc.store.record import Record

# So that the texts are read only on a model's first night.
_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "seen": pl.Boolean(),  # it may have been trained on some of the night's labels
        **dict.fromkeys(("signs", "picks"), pl.List(pl.Float32)),
        "scored": pl.List(pl.Boolean),
    }
)
_Late = dict[str, dict[str, Any]]  # its rows, by id


@dataclass
class Readings:
    """For each night, today's models' choices: by accuracy, and then by any best of n."""

    choices: list[list[Choices]]
    scored: dict[str, int] = field(default_factory=dict)  # responses, newly
    notes: list[str] = field(default_factory=list)


def read_nights(run: Run, ledger: Ledger, entries: list[Entry], models: tuple[str, ...]) -> Readings:
    best_of = run.config.estimate.best_of
    readings = Readings(
        [[_blank(entry, len(models)) for entry in entries] for _ in range(2 if best_of else 1)]
    )
    texts_of = cache(lambda ids: ledger.texts_of([entry for entry in entries if entry.id in ids]))
    for model, name in enumerate(models):
        fingerprint = fingerprint_of(run, name)
        played = {
            e.label: e.fingerprints.index(fingerprint) for e in entries if fingerprint in e.fingerprints
        }
        missed = _missed(run, name, entries)
        late = _score(run, name, _keys(run, name, ledger, missed), texts_of, readings) if missed else {}
        if any(not spec.scores_texts for spec in _specs_of(run, name)):
            played |= _under_its_name(name, [e for e in missed if e.label not in played], late, readings)
        for number, entry in enumerate(entries):
            _fill([each[number] for each in readings.choices], model, entry, played, late, best_of)
        measured = [bool(each.measured[model]) for each in readings.choices[-1]]
        lacking = [entry for entry, has in zip(entries, measured, strict=True) if not has]
        if lacking:
            seen = any(late[entry.id]["seen"] for entry in lacking if entry.id in late)
            why = "may have been trained on the others' labels" if seen else "has no scores for the others"
            readings.notes.append(
                f"{name} is pooled over {sum(measured)} of the {counted(len(entries), 'night')}, as it {why}."
            )
    return readings


def still_to_score(
    run: Run, name: str, ledger: Ledger, entries: list[Entry]
) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The prompts and responses of these nights that `read_nights` would put to this model."""
    keys = _keys(run, name, ledger, _missed(run, name, entries))
    read = set(_record(run, name).read()["id"]) if keys else set()
    texts = ledger.texts_of([entry for entry in entries if entry.id in keys and keys[entry.id] not in read])
    return _to_score(run, name, texts)[1:3] if texts.pairs else None


def _missed(run: Run, name: str, entries: list[Entry]) -> list[Entry]:
    fingerprint, best_of = fingerprint_of(run, name), run.config.estimate.best_of
    return [e for e in entries if fingerprint not in e.fingerprints or best_of not in (None, e.best_of)]


def _keys(run: Run, name: str, ledger: Ledger, entries: list[Entry]) -> dict[str, str]:
    """In the model's record, of each night that it may have scores for."""
    files = [spec.scores for spec in _specs_of(run, name) if isinstance(spec, RecordedSpec) and entries]
    if not files:
        return {entry.id: entry.id for entry in entries}
    rows = ledger.mentions.in_files(files)
    return {entry.id: f"{entry.id}/{rows[entry.id]}" for entry in entries if entry.id in rows}


def _record(run: Run, name: str) -> Record:
    """Recorded scores have a new fingerprint each night. Their keys stand for their rows instead."""
    is_recorded = isinstance(run.config.reward_models[name], RecordedSpec)
    folder = digest(
        "pooled", [name] if is_recorded else fingerprint_of(run, name), run.config.estimate.best_of
    )
    return run.services.store.record("scores", folder, _SCHEMA, ["id"])


def _to_score(run: Run, name: str, texts: OldTexts) -> tuple[Ints, pl.DataFrame, pl.DataFrame, Ints]:
    """The positions that it needs, then as `OldTexts.to_score`."""
    reads_rivals = any(spec.reads_rivals for spec in _specs_of(run, name))
    needed = np.unique(np.concatenate([np.concatenate(pairs) for pairs in texts.pairs.values()]))
    if run.config.estimate.best_of or reads_rivals:
        needed = np.arange(texts.panel.responses.height)
    return needed, *texts.to_score(needed, apart=reads_rivals)


def _blank(entry: Entry, models: int) -> Choices:
    shape = len(entry.night.key), models
    return Choices(np.zeros(shape), np.zeros(shape, bool), np.full(models, -1), np.zeros(models, bool))


def _fill(
    choices: list[Choices], model: int, entry: Entry, played: dict[str, int], late: _Late, best_of: int | None
) -> None:
    night, own, row = entry.night, played.get(entry.label), late.get(entry.id)
    for ranking, (each, weights) in enumerate(zip(choices, ("signs", "picks"), strict=False)):
        if own is not None and (not ranking or best_of == entry.best_of):
            each.column[model] = own + ranking * len(entry.models)
            each.weights[:, model], each.counts[:, model] = (
                night.weights[:, each.column[model]],
                night.counts[:, own],
            )
            each.measured[model] = True
        elif row and (own is not None or not row["seen"]) and 2 * sum(row["scored"]) > len(night.key):
            each.weights[:, model], each.counts[:, model] = row[weights], row["scored"]
            each.counts[:, model] &= True if own is None else night.counts[:, own]
            each.measured[model] = True


def _under_its_name(name: str, entries: list[Entry], late: _Late, readings: Readings) -> dict[str, int]:
    """Recorded scores get a new fingerprint with every night's rows, and may well be the same model's."""
    found, assumed = {}, 0
    for entry in (entry for entry in entries if name in entry.models):
        found[entry.label] = own = entry.models.index(name)
        if not (row := late.get(entry.id)):
            assumed += 1
            continue
        compared = entry.night.counts[:, own] & row["scored"]
        if (compared & (entry.night.weights[:, own] != row["signs"])).any():
            return {}
        assumed += not compared.any()
    if assumed:
        readings.notes.append(
            f"{name}'s file has no scores for {counted(assumed, 'earlier night')}, so it is taken to be the "
            "model that played under that name. Give another model's scores another name."
        )
    return found


def _score(
    run: Run,
    name: str,
    keys: dict[str, str],
    texts_of: Callable[[frozenset[str]], OldTexts],
    readings: Readings,
) -> _Late:
    best_of, record = run.config.estimate.best_of, _record(run, name)
    late = _by_night(record.find(pl.Series(list(keys.values()), dtype=pl.String)))
    if not (missing := keys.keys() - late.keys()):
        return late
    texts = texts_of(frozenset(missing))
    if not texts.pairs:
        return late
    seen = _seen(run, name, texts)
    needed, prompts, responses, places = _to_score(run, name, texts)
    try:
        scored = contestant_of(run, name).score(prompts, responses)
    except OWN_FAULTS as error:
        readings.notes.append(
            f"{name} could not score earlier nights' pairs. {fault_of(name, error)['problem']}"
        )
        return late
    readings.scored[name] = scored.new
    scores = np.full((1, texts.panel.responses.height), np.nan)
    scores[0, needed] = scored.values[places]
    index = PairIndex(
        replace(texts.panel, models=(name,), scores=scores, noise=np.array([scored.preflight.noise])), best_of
    )
    rows = [
        (
            keys[each],
            seen[each],
            *(index.weights(*pairs, n)[:, 0].tolist() for n in (None, best_of)),
            index.scored(*pairs)[:, 0].tolist(),
        )
        for each, pairs in texts.pairs.items()
    ]
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    if scored.postponed:  # the next run scores the rest
        frame = frame.filter(pl.col("scored").list.all())
    record.append(frame)
    return late | _by_night(frame)


def _by_night(rows: pl.DataFrame) -> _Late:
    return {row["id"].partition("/")[0]: row for row in rows.iter_rows(named=True)}


def _seen(run: Run, name: str, texts: OldTexts) -> dict[str, bool]:
    """Pairs are exported for their labels, so what is left of such a night is no fair sample."""
    prompts, store = texts.panel.prompts, run.services.store
    keys = trained_on(run, name, prompts) | set(prompts["prompt_key"]) - set(
        without_retired(prompts, store)["prompt_key"]
    )
    if name in (fitted := fitted_prompts(run.config, store)):
        keys.update(fitted[name]["prompt_key"])
    return {each: not keys.isdisjoint(prompts["prompt_key"][rows]) for each, rows in texts.prompts.items()}


def _specs_of(run: Run, name: str) -> list[RewardModelSpec]:
    specs = run.config.reward_models
    return [specs[each] for each in (name, *members_of(specs[name]))]
