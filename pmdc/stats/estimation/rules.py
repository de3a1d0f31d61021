"""From a challenger's intervals to a verdict. A night's decision and `compare` share these rules."""

from collections.abc import Collection
from typing import Literal

Verdict = Literal["ship", "keep", "undecided"]
DomainStatus = Literal["cleared", "regressed", "unchecked"]


def verdict_of(low: float, high: float, margin: float) -> Verdict:
    """`low` and `high` bound the challenger's lead."""
    if low > -margin:
        return "ship"
    return "keep" if high < -margin else "undecided"


def domain_status(low: float, high: float, margin: float) -> DomainStatus:
    """A loss that is shown to be within the margin is cleared, and so is a domain with no disagreement."""
    if low > -margin or low == high == 0:
        return "cleared"
    return "regressed" if high < 0 else "unchecked"


def bound_by(verdict: Verdict, protected: Collection[DomainStatus]) -> Verdict:
    """The verdict, given the status of each domain that must not regress."""
    if "regressed" in protected:
        return "keep"
    return "undecided" if verdict == "ship" and "unchecked" in protected else verdict
