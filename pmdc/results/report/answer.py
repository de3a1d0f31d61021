"""A run's result in plain words. It says "Ship" only where the evidence does."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pmdc.core.messages import counted, listed
from pmdc.results.comparison_text import headline_of
from pmdc.results.report.published import Published, TableRow, standings
from pmdc.results.report.winners import domain_winners
from pmdc.stats.estimation.answers import MOST_UNUSABLE
from pmdc.stats.estimation.tables import BEST_OF_N, DECIDED, GOLD, METHOD, POOLED, POOLED_BEST_OF_N

SET_GOLD = (
    "to check it in fifty labels, set `gold: {oracle: {kind: human}, budget: 50}`, run again and open "
    "`pmdc label --web`"
)
LABEL_GOLD = "to check it, label the gold pairs with `pmdc label --web` and run again"

VISIBLE = 0.005  # a difference in accuracy that is worth showing

ORACLES = {
    "reference": "the reference answers",
    "labels": "your labels",
    "python": "your checker",
    "human": "people",
}


@dataclass(frozen=True)
class Answer:
    """A run's result in words."""

    headline: str
    details: list[str]  # sentences, with commands in backticks
    cautions: list[str]  # what is incomplete or in doubt

    def __str__(self) -> str:
        return "\n".join([self.headline, *filter(None, [" ".join(self.details)]), *self.cautions])


@dataclass(frozen=True)
class Facts:
    """A run's published rows, as far as its answer rests on them."""

    ranking: pl.DataFrame
    decision: TableRow | None  # a run of the first release has none
    leads: Sequence[TableRow] = ()
    problems: Sequence[str] = ()
    breaches: Sequence[str] = ()  # the names of the audit's rates that are out of range
    gold_audit: Sequence[TableRow] = ()
    gold_pairs: Sequence[TableRow] = ()
    oracles: Sequence[str] = ()  # the kinds that gave the labels which the decision rests on
    domains: Sequence[TableRow] = ()


@dataclass(frozen=True)
class _Finding:
    clause: str  # the headline, with no capital and no full stop
    details: list[str]
    is_prose: bool = False  # it starts with a word, and not with a model's name


def answer_of(published: Published) -> Answer:
    if published.run is None and published.has("transfer_results"):
        return Answer("Weak-to-strong reward models under preference shift", [], [])
    if published.run is None and (latest := published.latest("comparisons", "compared_at", 1)):
        return Answer(f"{headline_of(latest[0])}.", [latest[0]["reason"]], [])
    if published.run is None:
        return Answer("No tournament has been run yet.", ["`pmdc run` ranks the reward models."], [])
    labels = published.labelled("gold_pairs" if published.has_gold else "pairs")
    facts = Facts(
        published.ranking,
        published.decided or None,
        published.of_run("leads").to_dicts(),
        published.run["problems"],
        [rate["name"] for rate in published.of_run("audit").to_dicts() if rate["breached"]],
        published.of_run("gold_audit").to_dicts(),
        published.of_run("gold_pairs").to_dicts(),
        labels["oracle"].unique().sort().to_list(),
        published.domains,
    )
    return answer(facts)


def answer(facts: Facts) -> Answer:
    decision = facts.decision or {}
    pooled = standings(facts.ranking, decision["basis"]) if _is_pooled(decision) else []
    gold, duels = standings(facts.ranking, GOLD), standings(facts.ranking, "bradley_terry")
    accuracy = pooled or standings(facts.ranking, BEST_OF_N) or gold or standings(facts.ranking, METHOD)
    cautions = [f"Incomplete: {problem}" for problem in facts.problems]
    if facts.breaches and not gold:
        rates = listed([name.replace("_", " ") for name in facts.breaches], most=len(facts.breaches))
        cautions.append(f"The oracle fails its audit on {rates}, and the ranking is only as good as it is.")
    if any("unusable_verdicts" in row["flags"] for row in accuracy):
        cautions.append(
            "Many verdicts are unusable. The ranking leaves them out, and they may be the hard pairs."
        )
    cautions += [row["message"] for row in facts.gold_audit if row["flagged"]]
    if not accuracy and not duels:
        return Answer("This run has no ranking.", [], cautions)

    if accuracy and decision.get("challenger"):
        found = _against_incumbent(accuracy, facts)
    else:
        found = _by_accuracy(accuracy, facts) if accuracy else _by_duels(duels)
        found.details.extend(filter(None, [decision.get("reason")]))
    found.details.extend(_last_places(facts.domains, leader_of(decision, accuracy or duels)))
    if accuracy and duels and not gold and accuracy[0]["model"] not in _first(duels):
        found.details.append(
            f"The duels favour {listed(_first(duels))}, but they test only the sharpest disagreements."
        )
    found.details.extend(_whose_word(decision, facts.oracles))
    if decision.get("verdict") == "ship":
        when = "Once you have shipped it" if decision["verified"] else "If you ship it even so"
        command = shlex.join(["pmdc", "promote", decision["model"]])
        found.details.append(f"{when}, record it as the incumbent with `{command}`.")
    if facts.decision and not facts.decision["verified"]:
        check = LABEL_GOLD if facts.gold_pairs else SET_GOLD
        headline = (
            f"In the unchecked opinion of the judge {facts.decision['judge']}, {found.clause}; {check}."
        )
    else:
        headline = f"{found.clause[0].upper() + found.clause[1:] if found.is_prose else found.clause}."
    return Answer(headline, found.details, cautions)


def leader_of(decision: TableRow, rows: Sequence[TableRow]) -> str | None:
    """An incumbent that is kept need not lead."""
    leader = decision if decision and decision["verdict"] != "keep" else rows[0] if rows else {}
    return leader.get("model")


def what_would_settle(decision: TableRow, leads: Sequence[TableRow], waiting: int = 0) -> str | None:
    """How many more labels would probably decide the leader. None where labels are not what it lacks."""
    kind, setting = ("gold label", "`gold.budget`") if decision["on_gold"] else ("label", "`estimate.budget`")
    unsettled = [lead for lead in leads if lead["labels_needed"] != 0 and lead["contested"]]
    if not unsettled:
        return None
    hardest = max(unsettled, key=lambda lead: (lead["labels_needed"] or math.inf, -(lead["difference"] or 0)))
    two = f"{hardest['model']} and {hardest['rival']}"
    command = shlex.join(["pmdc", "compare", hardest["model"], hardest["rival"]])
    labels = sum(hardest[key] for key in ("wins", "losses", "ties", "unusable"))
    if hardest["unusable"] > MOST_UNUSABLE * labels:
        return f"Too many verdicts are unusable where {two} disagree. Mend the oracle."
    if hardest["low"] > 0 and not hardest["labels_needed"]:
        return None  # it lacks scores
    if labels >= hardest["contested"]:
        pairs = counted(hardest["contested"], "pair")
        said = f"{two} disagree on {pairs}, and with all of those labelled the lead could be chance."
        more = decision["prompts_needed"]
        return f"{said} Add {f'about {rounded_up(more):,} ' if more else ''}prompts."
    if not decision["labels_needed"]:
        return (
            f"{two} look too close for any likely number of {kind}s to part them. If you must choose "
            f"now, take {hardest['model']}, or aim labels at those two with `{command}`."
        )
    said = f"About {counted(rounded_up(decision['labels_needed']), f'more {kind}')}"
    if more := decision["prompts_needed"]:
        said += f", with about {rounded_up(more):,} more prompts in the pool,"
    if waiting:
        return f"{said} would probably decide the leader. Start with the {waiting:,} that wait."
    return (
        f"{said} would probably decide the leader. Raise {setting}, or aim labels at the closest two with "
        f"`{command}`."
    )


def gold_labels(pairs: Sequence[TableRow]) -> int:
    """Rollouts repeat their texts, so several pairs may share one label."""
    return len(
        {(row["prompt_key"], *sorted((row["text_a"], row["text_b"]))) for row in pairs if row["outcome"]}
    )


def rounded_up(labels: int) -> int:
    """To two figures, and to tens at least: a forecast is no finer."""
    step = 10 ** max(len(str(labels)) - 2, 1)
    return int(-(-labels // step) * step)


def contenders(rows: Sequence[TableRow]) -> list[str]:
    """The models that could be first: by their range of ranks, or else by overlap with the leader."""
    return [
        row["model"]
        for row in rows
        if (row["high"] >= rows[0]["low"] if row["rank_low"] is None else row["rank_low"] == 1)
    ]


def _is_pooled(decision: TableRow) -> bool:
    return decision.get("basis") in (POOLED, POOLED_BEST_OF_N)


def _against_incumbent(rows: list[TableRow], facts: Facts) -> _Finding:
    assert facts.decision
    verdict, model, incumbent, challenger = (
        facts.decision[key] for key in ("verdict", "model", "incumbent", "challenger")
    )
    clauses = {
        "ship": (f"ship {model} in place of {incumbent}", f"{model} should replace {incumbent}"),
        "keep": (f"keep {incumbent}", f"{incumbent} should stay"),
        "undecided": (
            f"undecided between {challenger} and the incumbent, {incumbent}",
            f"it is undecided between {challenger} and the incumbent, {incumbent}",
        ),
    }
    best = next(row for row in rows if row["model"] == (challenger if verdict == "undecided" else model))
    details = [facts.decision["reason"], *_evidence(best, rows, [], facts, on_gold=facts.decision["on_gold"])]
    return _Finding(clauses[verdict][not facts.decision["verified"]], details, is_prose=True)


def _last_places(domains: Sequence[TableRow], leader: str | None) -> list[str]:
    last = [row for row in domain_winners(domains, leader) if row["leader_is_last"]]
    said = [
        row["domain"] + (" (within noise of its winner)" if leader in row["within_noise_of"] else "")
        for row in sorted(last, key=lambda row: leader in row["within_noise_of"])
    ]
    return [f"{leader} is last in {listed(said)}."] if said else []


def _whose_word(decision: TableRow, oracles: Sequence[str]) -> list[str]:
    judge = (
        "the gold judge" if decision.get("on_gold") else f"the judge {decision.get('judge') or ''}".strip()
    )
    names = list(dict.fromkeys(ORACLES.get(kind, judge) for kind in oracles if kind != "gated"))
    return [f"This is on the word of {listed(names)}."] if names else []


def _by_accuracy(rows: list[TableRow], facts: Facts) -> _Finding:
    if "unmeasured" in rows[0]["flags"]:
        why = "They make the same choice on every pair, so no label was bought. Choose by cost or speed."
        return _Finding(f"{listed(_first(rows))} are level", [why])
    leader = facts.decision["model"] if facts.decision else rows[0]["model"]
    best = next(row for row in rows if row["model"] == leader)
    by_rival = {lead["rival"]: lead for lead in facts.leads}
    leads = [by_rival[row["model"]] for row in rows if row["model"] in by_rival]
    unsettled = [lead for lead in leads if lead["labels_needed"] != 0]
    rivals = [lead["rival"] for lead in unsettled] if leads else contenders(rows)[1:]
    on_gold = bool(facts.decision and facts.decision["on_gold"])
    details = _evidence(best, rows, leads, facts, on_gold=on_gold)
    if best["low"] <= 0.5 and best["rank"] == 1:
        setting = "`gold.budget`" if on_gold else "`estimate.budget`"
        details.append(f"A coin would get 50%. Check the oracle and the models, or raise {setting}.")
        return _Finding("no model is shown to beat chance", details, is_prose=True)
    if not facts.decision:
        clause = f"within noise of {listed(rivals)}" if rivals else "on this run's prompts"
        return _Finding(f"{leader} leads, {clause}", [*details, "Run again for a decision."])
    if not rivals:
        details.append("Its lead over every other model is more than noise.")
        if facts.decision["verdict"] != "ship":
            return _Finding(f"{leader} leads, but read the cautions first", details)
        return _Finding(f"Ship {leader}" if facts.decision["verified"] else f"{leader} is the best", details)
    if not any(lead["contested"] for lead in unsettled):
        details.append("More labels cannot part them, so choose by cost or speed.")
        return _Finding(f"{listed([leader, *rivals])} are level", details)
    if lacking := max(lead["unscored"] * (lead["low"] > 0) for lead in unsettled):
        details.append(
            f"{leader} has no scores for {lacking:.1%} of the pairs, which could undo its lead. "
            "Score the rest, or take those prompts out."
        )
    waiting = sum(pair["outcome"] is None for pair in facts.gold_pairs) if on_gold else 0
    details += filter(None, [what_would_settle(facts.decision, leads, waiting)])
    if lacking:
        return _Finding(f"{leader} leads where it has scores, but it lacks too many", details)
    if len(level := _first(rows)) > 1:
        return _Finding(f"{listed(level)} share the lead", details)
    return _Finding(f"{leader} leads, within noise of {listed(rivals)}", details)


def _evidence(
    best: TableRow, rows: list[TableRow], leads: list[TableRow], facts: Facts, *, on_gold: bool
) -> list[str]:
    leader, source, oracle = best["model"], "the accuracy ranking", "the oracle"
    if on_gold:
        source, oracle = counted(gold_labels(facts.gold_pairs), "gold label"), "the gold oracle"
    pairs = "this run's pairs"
    if facts.decision and _is_pooled(facts.decision):
        labels = counted(facts.decision["labels"], "gold label" if on_gold else "label")
        source, pairs = f"{labels} from {counted(facts.decision['nights'], 'night')}", "pairs"
    interval = f"(95% interval {best['low']:.1%} to {best['high']:.1%})"
    said = [f"By {source}, {leader} agrees with {oracle} on {best['value']:.1%} of {pairs} {interval}."]
    if facts.decision and (n := facts.decision["best_of"]):
        source = source if on_gold or _is_pooled(facts.decision) else oracle
        said = [
            f"By {source}, {leader}'s best of {n} beats a response taken at random "
            f"{best['value']:.1%} of the time {interval}, a tie counting half."
        ]
    elif not _is_pooled(facts.decision or {}):
        for row in standings(facts.ranking, DECIDED):
            if row["model"] == leader and abs(row["value"] - best["value"]) >= VISIBLE:
                said.append(f"Ties count half; on the pairs that have a winner it gets {row['value']:.1%}.")
    nearest = next((lead for lead in leads if lead["contested"] and lead["difference"] is not None), None)
    if nearest:
        value, low, high = (100 * nearest[key] for key in ("difference", "low", "high"))
        flagged = {row["model"] for row in rows if "unscored" in row["flags"]}
        where = "On the pairs that both scored it" if flagged & {leader, nearest["rival"]} else "It"
        said.append(
            f"{where} is {abs(value):.1f} points {'behind' if value < 0 else 'ahead of'} {nearest['rival']} "
            f"({low:+.1f} to {high:+.1f}, allowing for other prompts like these)."
        )
    return said


def _by_duels(rows: list[TableRow]) -> _Finding:
    best, leader = rows[0], rows[0]["model"]
    rivals = [model for model in contenders(rows) if model != leader]
    details = [
        f"By the Bradley-Terry ranking, {leader} is rated {best['value']:+.2f} "
        f"(95% interval {best['low']:+.2f} to {best['high']:+.2f}).",
        "Duels test the sharpest disagreements, and do not show which model is right most often.",
        "Set `estimate.budget` to measure that before you ship.",
    ]
    if "disconnected" in best["flags"]:
        return _Finding("some models never met, so the duels have no overall winner", details, is_prose=True)
    if len(level := _first(rows)) > 1:
        return _Finding(f"{listed(level)} share the lead in the duels", details)
    if rivals:
        return _Finding(f"{leader} leads the duels, within noise of {listed(rivals)}", details)
    return _Finding(f"{leader} leads the duels", details)


def _first(rows: Sequence[TableRow]) -> list[str]:
    return [row["model"] for row in rows if row["rank"] == 1]
