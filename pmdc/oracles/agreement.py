"""How often people who labelled the same pair gave the same answer.

A pair's agreement is the share of its twos of votes that match, and `share` is the mean over the pairs that
two people or more could judge. Its 95% interval is Clopper and Pearson's (1934) with one trial a pair. Kappa
is Fleiss's (1971), (share - chance) / (1 - chance). The sides are in random order, so with t the share of
votes that say tie, chance = t^2 + (1 - t)^2 / 2.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import scipy

from pmdc.core.messages import counted
from pmdc.oracles.votes import Answer, Label, votes_by_pair

_TAIL = 0.025


@dataclass(frozen=True)
class Agreement:
    """Over the pairs that several people judged."""

    pairs: int
    share: float
    low: float
    high: float
    kappa: float | None  # None where every vote is a tie

    @property
    def sentence(self) -> str:
        kappa = "" if self.kappa is None else f"; kappa {self.kappa:.2f}, where 0 is chance"
        return (
            f"On the {counted(self.pairs, 'pair')} that several people judged, they agree {self.share:.0%} "
            f"of the time (95% interval {self.low:.0%} to {self.high:.0%}{kappa})."
        )


@dataclass(frozen=True)
class Labeller:
    """What one person has done."""

    name: str
    labels: int
    skipped: int
    shared: int  # pairs that someone else judged too
    agreement: float | None  # with those others


def agreement(labels: Mapping[str, Sequence[Label]]) -> Agreement | None:
    """None until two people have judged one pair."""
    shared = _shared(labels)
    if not shared:
        return None
    count = len(shared)
    agreed = sum(fmean(x.outcome == y.outcome for x, y in combinations(votes, 2)) for votes in shared)
    low = float(scipy.special.betaincinv(agreed, count - agreed + 1, _TAIL)) if agreed else 0.0
    high = float(scipy.special.betaincinv(agreed + 1, count - agreed, 1 - _TAIL)) if agreed < count else 1.0
    ties = fmean(fmean(vote.outcome == "tie" for vote in votes) for votes in shared)
    share, chance = agreed / count, ties**2 + (1 - ties) ** 2 / 2
    return Agreement(count, share, low, high, (share - chance) / (1 - chance) if chance < 1 else None)


def labellers(answers: Iterable[Answer]) -> list[Labeller]:
    by_person: dict[str, list[Answer]] = {}
    for answer in answers:
        by_person.setdefault(answer.person, []).append(answer)
    matches: dict[str, list[float]] = {person: [] for person in by_person}
    for votes in _shared(votes_by_pair(answer for given in by_person.values() for answer in given)):
        for vote in votes:
            matches[vote.person].append(fmean(vote.outcome == v.outcome for v in votes if v is not vote))
    return [
        Labeller(
            given[-1].labeller,
            sum(isinstance(answer, Label) for answer in given),
            sum(answer.outcome == "skip" for answer in given),
            len(matches[person]),
            fmean(matches[person]) if matches[person] else None,
        )
        for person, given in sorted(by_person.items())
    ]


def _shared(labels: Mapping[str, Sequence[Label]]) -> list[list[Label]]:
    judged = ([vote for vote in votes if vote.outcome != "invalid"] for votes in labels.values())
    return [votes for votes in judged if len(votes) > 1]
