"""Enters tonight's sample in the ledger, and ranks and decides by all the nights in it."""

import shlex
from dataclasses import dataclass, field

from pmdc.core.messages import counted
from pmdc.core.nights import sort_keys
from pmdc.data.panel import Panel
from pmdc.oracles.gold import GoldOracle
from pmdc.oracles.judging import Judging
from pmdc.stages.draw import drawn_nights
from pmdc.stages.estimates import Estimates
from pmdc.stages.gold import gold_of
from pmdc.stages.inputs import oracle_of
from pmdc.stages.journal import Journal
from pmdc.stages.pooling.ledger import Entry, Ledger
from pmdc.stages.pooling.newcomers import read_nights
from pmdc.stages.pooling.summary import Summary, Window, summarise
from pmdc.stages.run import Run
from pmdc.stages.scores import panel_of
from pmdc.stages.verdicts import verdicts_of
from pmdc.stats.estimation.pooled import shares_of

_ANOTHER_JUDGE = 0.1  # of the labels, changed at once


@dataclass(frozen=True)
class Pooling:
    """Empty for a run that has no night and no incumbent, or where no night has labels."""

    summary: Summary = field(default_factory=Summary)
    on_gold: bool = False
    is_doubted: bool = False  # it rests on a judge that failed tonight's audit
    restart: str | None = None
    scored: dict[str, int] = field(default_factory=dict)  # earlier nights' responses, newly
    notes: list[str] = field(default_factory=list)


def pool_nights(run: Run, *, is_judge_doubted: bool) -> Pooling:
    panel = panel_of(run)
    if len(panel.models) < 2 or not (journal := Journal(run, panel)).is_kept:
        return Pooling()
    found = None
    for ledger in _ledgers(run):
        tonight: Estimates = gold_of(run) if ledger.is_gold else verdicts_of(run)
        corrected = ledger.take_in_verdicts()
        entry = ledger.keep(journal, tonight.night, panel)
        window = _window(run, journal, ledger.up_to(journal))
        if window.labels or not found:  # gold, once it has a label
            found = ledger, tonight, entry, window, corrected
    assert found
    ledger, tonight, entry, window, corrected = found
    if not window.labels:
        journal.keep(ledger.name, 0, [])
        return Pooling(restart=_restart(journal, ledger, window, 0))

    readings = read_nights(run, ledger, window.entries, panel.models)
    is_only_tonight = [each.label for each in window.entries] == [entry and entry.label]
    is_doubted = is_judge_doubted and not ledger.is_gold
    summary = summarise(
        run, window, readings.choices, tonight, is_only_tonight=is_only_tonight, is_doubted=is_doubted
    )
    journal.keep(ledger.name, window.labels, summary.challenges.filter(verdict="keep")["model"].to_list())
    notes = [*readings.notes, *_unpooled(run, journal)]
    if corrected:
        notes.append(f"{counted(corrected, 'label')} of earlier nights changed, and the new ones are pooled.")
    if entry and entry.label != journal.tonight and summary.challenges.filter(verdict="undecided").height:
        notes.append(
            "Tonight's pool was last night's, so it added no label. Add prompts, or raise the budget."
        )
    return Pooling(
        summary,
        ledger.is_gold,
        is_doubted,
        _restart(journal, ledger, window, corrected),
        readings.scored,
        notes,
    )


def earlier_nights(run: Run, panel: Panel) -> tuple[Ledger, list[Entry]]:
    """Those that tonight would be pooled with. It writes nothing."""
    journal, ledgers = Journal(run, panel), _ledgers(run)
    windows = [(each, _window(run, journal, each.up_to(journal))) for each in reversed(ledgers)]
    ledger, window = next((found for found in windows if found[1].labels), windows[-1])
    return ledger, [entry for entry in window.entries if entry.label != journal.tonight]


def _ledgers(run: Run) -> list[Ledger]:
    """The judge's is kept beside gold's, for the day that gold goes."""
    oracle = oracle_of(run)
    ledgers = [Ledger(run, oracle, Judging(oracle, run.services, queue=None), is_gold=False)]
    if gold := run.config.gold:
        judging = GoldOracle(gold.oracle, oracle, run.services).judging
        ledgers.append(Ledger(run, gold.oracle, judging, is_gold=True))
    return ledgers


def _window(run: Run, journal: Journal, entries: list[Entry]) -> Window:
    settings, nights = run.config.pooling, [*journal.earlier, journal.tonight]
    dates = {night: date for night, (date, _) in zip(nights, sort_keys(nights), strict=True)}
    since = settings.since.isoformat() if settings.since else ""
    entries = [entry for entry in entries[:-1] if dates[entry.label] >= since] + entries[-1:]
    start = max(len(entries) - (settings.nights or len(entries)), 0)
    shares = shares_of([entry.night for entry in entries[start:]])
    kept = [(entry, share) for entry, share in zip(entries[start:], shares, strict=True) if share.any()]
    return Window(
        [entry for entry, _ in kept],
        [share for _, share in kept],
        entries[:start] if settings.nights else None,
        entries,
    )


def _restart(journal: Journal, ledger: Ledger, window: Window, corrected: int) -> str | None:
    last = journal.last_night
    if corrected > _ANOTHER_JUDGE * window.labels:
        return f"The oracle has changed its verdict on {counted(corrected, 'pair')} of earlier nights."
    if not last.get("labels") or last["ledger"] == ledger.name:
        return None
    earlier = sum(entry.label != journal.tonight for entry in window.entries)
    whose = "gold oracle" if ledger.is_gold else "judge"
    how = (
        f"goes back to the {counted(earlier, 'earlier night')} that it judged" if earlier else "starts afresh"
    )
    return (
        f"The {whose} or its rubric has changed, so the evidence {how}. "
        f"The {counted(last['labels'], 'label')} pooled so far will count again if it changes back."
    )


def _unpooled(run: Run, journal: Journal) -> list[str]:
    """Nights that an earlier release played."""
    drawn = drawn_nights(run.services.store) if run.config.has_draws else []
    first = [*journal.earlier, journal.tonight][0]
    if first not in drawn or not (before := drawn[: drawn.index(first)]):
        return []
    if run.config.pooling.nights or run.config.pooling.since:
        return []
    return [
        f"The pooled labels leave out {counted(len(before), 'night')} before {first}. To add one, play it "
        f"again, as with `pmdc run --night {shlex.quote(before[-1])}`, which buys no label twice."
    ]
