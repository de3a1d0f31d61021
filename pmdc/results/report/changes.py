"""What changed since the night before, in the words that the page, the terminal and the webhook share."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from pmdc.core.messages import counted, listed
from pmdc.results.report.movements import movements
from pmdc.results.report.published import Published, TableRow

_MOST_NAMED = 6


@dataclass(frozen=True)
class Changes:
    """Sentences. A quiet night has no `news`."""

    since: str | None = None  # such as "the night of 2026-03-01"; None for a first run
    news: list[str] = field(default_factory=list)
    spent: list[str] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return [*self.news, *self.spent]

    @property
    def heading(self) -> str:
        return f"Since {self.since}" if self.since else "What changed"

    @property
    def lines(self) -> list[str]:
        """For a reader, who is also told when there is no news."""
        return self.sentences if self.news or not self.since else ["Nothing moved beyond noise.", *self.spent]


def changes_of(now: Published) -> Changes:
    """Against the night before. Outside the nights, and within the first, against the run before."""
    pooling = [now.decided[key] for key in ("restart", "drift") if now.decided.get(key)]
    if now.run is None:
        return Changes()
    before = (now.run["night"] and now.last_ranked(of_another_night=True)) or now.last_ranked()
    if not before or not before.run:
        return Changes(news=pooling)
    night = before.run["night"]
    since = f"the night of {night}" if night and night != now.run["night"] else "the run before"
    news = [*_decision(before, now), *pooling, *_roster(before, now)]
    if now.ranking.height:
        judge = _another_judge(before, now)
        # With gold, a restart is of the gold oracle. Without, it has told of the judge.
        news += [judge] if judge and (now.has_gold or not now.decided.get("restart")) else []
        is_alike = _measure(before) == _measure(now) and not (judge and not now.has_gold)
        if _measure(before) != _measure(now):
            news.append(f"The ranking is now by {_measure(now)}, and was by {_measure(before)}.")
        news += [*_regressions(before, now), *movements(before, now, of_models=is_alike)]
    return Changes(since, news, _spent(now.runs_so_far[before.run["position"] :]))


def _decision(before: Published, now: Published) -> Iterator[str]:
    old, new = before.decided.get("incumbent"), now.decided.get("incumbent")
    if old != new:
        was = f", in place of {old}" if old else ""
        yield f"{new} is now the incumbent{was}." if new else f"{old} is no longer the incumbent."
    if before.decided and now.decided and _verdict(before) != _verdict(now):
        yield f"The decision went from {_verdict(before)} to {_verdict(now)}."


def _verdict(published: Published) -> str:
    """Who leads an undecided night is noise."""
    verdict, model = published.decided["verdict"], published.decided["model"]
    return "undecided" if verdict == "undecided" else f"{verdict} {model}"


def _roster(before: Published, now: Published) -> Iterator[str]:
    old, new = _fingerprints(before), _fingerprints(now)
    came, went = [name for name in new if name not in old], [name for name in old if name not in new]
    for name in list(came):
        if former := next((each for each in went if old[each] == new[name]), None):
            came.remove(name)
            went.remove(former)
            yield f"{former} is now called {name}."
    ranks = {row["model"]: row["rank"] for row in now.standings(now.method)}
    if len(came) == 1 and came[0] in ranks:
        yield f"{came[0]} entered, at number {ranks[came[0]]} of {len(ranks)}."
        came = []
    entered = set(now.of_run("models")["model"])
    events = {
        "entered": came,
        "left": [name for name in went if name not in entered],
        "could not be ranked": [name for name in went if name in entered],
        "got new weights or settings": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    yield from (f"{listed(names, _MOST_NAMED)} {event}." for event, names in events.items() if names)


def _fingerprints(published: Published) -> dict[str, str | None]:
    """Settings stand in where the fingerprint grows with each night's scores, or follows its members'."""
    rows = {row["model"]: row for row in published.of_run("models").to_dicts()}
    return {
        name: rows[name]["settings" if rows[name]["kind"] in ("recorded", "mix") else "fingerprint"]
        for name in published.models
    }


def _another_judge(before: Published, now: Published) -> str | None:
    old, new = before.decided.get("judge"), now.decided.get("judge")
    if old and new and old != new:
        return f"The judge changed from {old} to {new}."
    # A night need not reach every link of a chain, so only links that both nights used can differ.
    was, is_now = _oracles(before), _oracles(now)
    shared = was.keys() & is_now.keys()
    if was and is_now and not shared:
        return f"The oracle changed from `{listed(list(was))}` to `{listed(list(is_now))}`."
    if any(was[kind].isdisjoint(is_now[kind]) for kind in shared):
        who = f"The judge {new}" if new else "The oracle"
        return f"{who} has another fingerprint: its weights, rubric, code or settings changed."
    return None


def _oracles(published: Published) -> dict[str, set[str]]:
    used = published.labelled("pairs").group_by("oracle").agg(pl.col("oracle_fingerprint").unique())
    return {kind: set(fingerprints) for kind, fingerprints in used.sort("oracle").iter_rows()}


def _measure(published: Published) -> str:
    if published.own_method == "bradley_terry":
        return "the duels"
    n = published.decided.get("best_of")
    return (f"best of {n}" if n else "accuracy") + " on gold labels" * published.has_gold


def _regressions(before: Published, now: Published) -> Iterator[str]:
    """Of challengers against the incumbent, the first time that each is shown."""
    known = {_challenge(row) for row in _regressed(before)}
    fresh = [row for row in _regressed(now) if _challenge(row) not in known]
    # Every domain of a plainly worse model regresses, which is no news.
    lost = {row["model"] for row in now.of_run("challenges").to_dicts() if row["high"] < 0}
    for row in fresh:
        if row["model"] not in lost or row["model"] == now.decided.get("challenger"):
            value, low, high = (100 * row[key] for key in ("difference", "low", "high"))
            where = row["domain"] + ", which must not regress" * row["protected"]
            yield (
                f"{row['model']} regressed in {where}: "
                f"it is {-value:.1f} points behind {row['incumbent']} there ({low:+.1f} to {high:+.1f})."
            )


def _regressed(published: Published) -> list[TableRow]:
    return [row for row in published.of_run("challenge_domains").to_dicts() if row["status"] == "regressed"]


def _challenge(row: TableRow) -> tuple[str, ...]:
    return row["model"], row["incumbent"], row["domain"]


def _spent(runs: list[TableRow]) -> list[str]:
    judged, gold, calls, cost = (
        sum(run.get(key) or 0 for run in runs) for key in ("judged", "gold", "calls", "cost")
    )
    nouns = {"label": judged, "gold label": gold, "call": calls}
    amounts = [counted(count, noun) for noun, count in nouns.items() if count]
    if any(run.get("calls") and run["cost"] is None for run in runs):
        price = ", at a cost that is unknown without `prices`"
    else:
        price = f", costing {money(cost)}" if cost else ""
    return [f"Spent {listed(amounts)}{price}."] if amounts else []


def money(cost: float) -> str:
    """In the currency of the config's prices."""
    return f"{cost:,.2f}" if cost >= 0.1 else f"{cost:.2g}"
