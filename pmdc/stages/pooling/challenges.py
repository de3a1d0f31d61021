"""Each challenger's verdict against the incumbent, and the reason for it."""

from dataclasses import dataclass
from typing import Any

from pmdc.core.messages import counted
from pmdc.stats.estimation.contest import LEAST_GAP, Contest
from pmdc.stats.estimation.disagreements import Evidence
from pmdc.stats.estimation.drift import Drift
from pmdc.stats.estimation.pooled import Pooled
from pmdc.stats.estimation.rules import Verdict, bound_by, domain_status, verdict_of
from pmdc.stats.estimation.settings import DecisionConfig

Row = dict[str, Any]


@dataclass(frozen=True)
class Challenge:
    """One challenger's case."""

    models: tuple[str, ...]
    challenger: int
    incumbent: int
    settings: DecisionConfig
    alpha: float
    difference: float | None  # in the pooled ranking
    drift: Drift | None  # of its lead
    is_doubted: bool  # the judge

    def judge(self, pooled: Pooled, domains: dict[str, Pooled]) -> tuple[Row, list[Row]]:
        """Its row of `challenges`, and those of `challenge_domains`."""
        names: Row = {"model": self.models[self.challenger], "incumbent": self.models[self.incumbent]}
        contest = self._contest(pooled)
        evidence = contest.evidence(self.alpha, self.difference if contest.is_whole else None)
        by_domain = [names | self._in_domain(name, part, len(domains)) for name, part in domains.items()]
        verdict, reasons, needed = self._overall(contest, evidence)

        def those(status: str, *, protected: bool) -> list[Row]:
            return [row for row in by_domain if (row["status"], row["protected"]) == (status, protected)]

        verdict = bound_by(verdict, [row["status"] for row in by_domain if row["protected"]])
        if regressed := those("regressed", protected=True):
            reasons.append(f"It regressed in {_named(regressed)}, which must not regress.")
        if verdict != "keep" and (unchecked := those("unchecked", protected=True)):
            reasons.append(f"It must not regress in {_named(unchecked)}, where it is unchecked so far.")
            needed = max(filter(None, [needed, *(row["needed"] for row in unchecked)]), default=None)
        if verdict != "keep" and (regressed := those("regressed", protected=False)):
            reasons.append(f"It regressed in {_named(regressed)}, which `decision.domains` does not protect.")
        if verdict == "ship" and self.is_doubted:
            verdict, reasons = (
                "undecided",
                [*reasons, "The judge failed tonight's audit, so read the cautions first."],
            )
        row = names | vars(evidence) | {"alpha": self.alpha, "nights": contest.nights}
        needed = needed if verdict == "undecided" else 0
        return row | {"verdict": verdict, "reason": " ".join(reasons), "labels_needed": needed}, by_domain

    def _overall(self, contest: Contest, evidence: Evidence) -> tuple[Verdict, list[str], int | None]:
        """With the reasons, and the labels that would settle it."""
        name, incumbent = self.models[self.challenger], self.models[self.incumbent]
        margin, low = self.settings.margin, evidence.low - contest.unscored / 2
        if not contest.nights:
            return "undecided", [f"No night's labels can test both {name} and {incumbent}."], None
        if contest.are_alike and not margin and not contest.unscored:
            return "keep", [f"{name} makes the choices of {incumbent} on every pair."], None
        said = [_standing(name, incumbent, evidence, contest.nights)]
        if evidence.is_unusable:
            return (
                "undecided",
                [*said, "Too many verdicts are unusable where they disagree. Mend the oracle."],
                None,
            )
        verdict = verdict_of(low, evidence.high, margin)
        if self.drift and verdict != "undecided" and (self.drift.recent > -margin) != (verdict == "ship"):
            return "undecided", [*said, "Recent nights say otherwise."], None
        line = f"within the margin of {_points(margin)}" if margin else "beyond noise"
        if verdict == "ship":
            return verdict, [*said, f"Any loss is {line}." if margin else f"That lead is {line}."], None
        if verdict == "keep":
            return verdict, [*said, f"That loss is {line.replace('within', 'beyond')}."], None
        if evidence.low > -margin:
            said.append(f"It has no scores for {contest.unscored:.1%} of the pairs, which could undo that.")
        gap = abs((evidence.difference or 0.0) + margin - contest.unscored / 2)
        if gap < LEAST_GAP and not margin:
            said.append(
                "If they are level, no number of labels will part them: `decision.margin` settles that."
            )
        return verdict, said, contest.labels_needed(gap, self.alpha)

    def _in_domain(self, name: str, pooled: Pooled, domains: int) -> Row:
        contest, margin = self._contest(pooled), self.settings.margin_in_a_domain
        evidence = contest.evidence(self.alpha)
        # To ship takes every protected domain, but any one of them could seem to regress by chance.
        high = contest.evidence(self.alpha / domains).high
        is_tested = contest.nights and not evidence.is_unusable
        status = (
            domain_status(evidence.low - contest.unscored / 2, high, margin) if is_tested else "unchecked"
        )
        protected = name in self.settings.domains
        gap = abs((evidence.difference or 0.0) + margin)
        needed = contest.labels_needed(gap, self.alpha) if protected and status == "unchecked" else None
        return {
            "domain": name,
            "status": status,
            "protected": protected,
            "difference": None if status == "unchecked" else evidence.difference,
            "low": evidence.low,
            "high": high,
            "labels": evidence.labels,
            "needed": needed,
        }

    def _contest(self, pooled: Pooled) -> Contest:
        return Contest(pooled, self.challenger, self.incumbent, is_incumbent=True)


def _standing(name: str, incumbent: str, evidence: Evidence, nights: int) -> str:
    interval = f"{100 * evidence.low:+z.1f} to {100 * evidence.high:+z.1f}"
    if not evidence.labels or evidence.difference is None:
        return f"No usable label sets {name} apart from {incumbent} ({interval} points)."
    side = "behind" if evidence.difference < 0 else "ahead of"
    return (
        f"{name} is {_points(abs(evidence.difference))} {side} {incumbent} ({interval}), by "
        f"{counted(evidence.labels, 'label')} where they disagree, over {counted(nights, 'night')}."
    )


def _points(share: float) -> str:
    return f"{100 * share:.1f} points"


def _named(rows: list[Row]) -> str:
    return ", ".join(row["domain"] for row in rows)
