"""What `pmdc.compare` returns. Its fields are those of the command's JSON."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The decision on the best challenger. `comparisons` has every challenger's."""

    comparison_id: str
    verdict: Literal["ship", "keep", "undecided"]
    challenger: str
    incumbent: str
    reason: str
    basis: Literal["accuracy", "gold_accuracy", "best_of_n"]
    best_of: int | None
    verified: bool  # false where it is a model's opinion that no gold label has checked
    difference: float | None  # in the basis, with its interval
    low: float
    high: float
    margin: float
    wins: int
    losses: int
    ties: int
    unusable: int
    contested: int
    labels: int
    waiting: int
    budget: int
    trained_on: int
    regressed: list[str]
    domains: list[dict[str, Any]]
    comparisons: list[dict[str, Any]]
    work: dict[str, Any]
    notes: list[str]
