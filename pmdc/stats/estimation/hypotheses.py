"""What a comparison's labels settle, in the pool and in each domain.

To ship, the challenger must pass the margin in the pool and in each protected domain, even were the incumbent
right on all the pairs that the challenger alone could not score. It must pass every one of these tests, so
each may have the whole chance of error (Berger's intersection-union test). Any domain could seem to regress
by chance, so there they share it.
"""

from dataclasses import dataclass, replace

from pmdc.stats.estimation.disagreements import Disagreements, Evidence
from pmdc.stats.estimation.rules import DomainStatus, Verdict, domain_status, verdict_of
from pmdc.stats.estimation.settings import DecisionConfig

ALPHA = 0.05  # the most often that a challenger which is no better may ship

_LEVEL = 0.0005  # a difference that prints as 0.0 points


@dataclass(frozen=True)
class Domain(Evidence):
    """The evidence in one domain, and what it settles."""

    status: DomainStatus
    protected: bool


class Tests:
    """What the labels so far settle. A margin is a share of the pairs that both models scored."""

    def __init__(self, pairs: Disagreements, settings: DecisionConfig, alpha: float) -> None:
        self.pairs, self.settings, self._alpha = pairs, settings, alpha
        self.margin = settings.margin * pairs.pool.shared
        self.domains = pairs.domains(settings.domains)
        self.protected = [name for name in self.domains if name in settings.domains]
        self._shared_alpha = ALPHA / max(sum(bool(scope.apart) for scope in self.domains.values()), 1)

    def in_pool(self, evidence: Evidence | None = None) -> Evidence:
        pool = self.pairs.pool
        evidence = evidence or self.pairs.evidence(pool, self._alpha)
        return pool.widened(evidence, self._alpha, self.margin) if self.margin else evidence

    def verdict(self, evidence: Evidence) -> Verdict:
        """Of the pool's test alone."""
        if evidence.is_unusable:
            return "undecided"
        if not evidence.contested and not self.margin:
            return "keep"
        return verdict_of(evidence.low - self.pairs.pool.unscored / 2, evidence.high, self.margin)

    def in_domain(self, name: str) -> Domain:
        scope, is_protected = self.domains[name], name in self.protected
        margin, alpha = self.settings.margin_in_a_domain * scope.shared, self._shared_alpha
        evidence = self.pairs.evidence(scope, alpha)
        if is_protected:
            alpha = self._alpha
            evidence = replace(evidence, low=self.pairs.evidence(scope, alpha).low)
        evidence = scope.widened(evidence, alpha, margin)
        status = domain_status(evidence.low - scope.unscored / 2, evidence.high, margin)
        status = "unchecked" if evidence.is_unusable else status
        if status == "unchecked" and abs(evidence.difference or 0) < _LEVEL:  # which would read as no change
            evidence = replace(evidence, difference=None)
        return Domain(**vars(evidence), status=status, protected=is_protected)

    def has_regressed(self) -> bool:
        return any(self.in_domain(name).status == "regressed" for name in self.protected)
