"""A comparison's verdict in words."""

from dataclasses import dataclass

from pmdc.core.messages import counted
from pmdc.stats.estimation.answers import MOST_UNUSABLE
from pmdc.stats.estimation.disagreements import Evidence, Scope
from pmdc.stats.estimation.hypotheses import Domain, Tests
from pmdc.stats.estimation.rules import DomainStatus, Verdict


@dataclass(frozen=True)
class Reason:
    """The verdict in sentences, with the remedy where it is undecided."""

    tests: Tests
    challenger: str
    incumbent: str
    claim: str
    budget: int
    waiting: int

    def of(self, verdict: Verdict, evidence: Evidence, domains: dict[str, Domain]) -> str:
        def those(status: DomainStatus, *, protected: bool) -> list[str]:
            return [
                name for name, each in domains.items() if (each.status, each.protected) == (status, protected)
            ]

        in_pool = self.tests.verdict(evidence)
        said = [self._finding(in_pool, evidence)] if in_pool != "undecided" else []
        if regressed := those("regressed", protected=True):
            said.append(f"{self.challenger} regressed in {_named(regressed)}, which must not regress.")
        if verdict == "undecided":
            if in_pool == "undecided":
                said.append(self._remedy(self.tests.pairs.pool, evidence, self.tests.margin))
            if unchecked := those("unchecked", protected=True):
                said.append(
                    f"{self.challenger} must not regress in {_named(unchecked)}, and is unchecked there."
                )
            for name in unchecked if in_pool == "ship" else ():
                scope = self.tests.domains[name]
                margin = self.tests.settings.margin_in_a_domain * scope.shared
                said.append(self._remedy(scope, domains[name], margin, f" in {name!r}"))
        if verdict != "keep" and (regressed := those("regressed", protected=False)):
            said.append(f"It regressed in {_named(regressed)}, which `decision.domains` does not protect.")
        return " ".join(dict.fromkeys(said))

    def _finding(self, verdict: Verdict, evidence: Evidence) -> str:
        challenger, incumbent = self.challenger, self.incumbent
        if not evidence.contested:
            shared = " that both scored" if self.tests.pairs.pool.unscored else ""
            return f"{challenger} makes the same choice as {incumbent} on every pair{shared}."
        is_ahead = evidence.low > self.tests.pairs.pool.unscored / 2
        margin = f"the margin of {100 * self.tests.settings.margin:.1f} points"
        if not is_ahead and evidence.high >= 0:
            return f"{challenger} {self.claim} about as often as {incumbent} does, within {margin}."
        found = f"{challenger} {self.claim} {'more' if is_ahead else 'less'} often than {incumbent} does"
        if is_ahead or not self.tests.margin:
            return f"{found}."
        return f"{found}, {'but within' if verdict == 'ship' else 'by more than'} {margin}."

    def _remedy(self, scope: Scope, evidence: Evidence, margin: float, where: str = "") -> str:
        if not scope.shared:
            return f"There is no pair{where} on which both can be tested. Add prompts."
        if self.waiting and evidence.labels < evidence.contested:
            pairs = counted(self.waiting, "pair")
            return f"It needs the verdicts of {pairs}. Run again once the oracle can give them."
        if evidence.is_unusable:
            return (
                f"{evidence.unusable} of {evidence.labels} verdicts{where} are inconsistent, refused or "
                f"invalid, and a decision allows {MOST_UNUSABLE:.0%}. Mend the oracle, or use one that can "
                "judge these pairs."
            )
        if evidence.low > -margin:
            stands, that = ("ahead", "that lead") if evidence.low > 0 else ("within the margin", "that")
            return (
                f"{self.challenger} is {stands} on the pairs{where} that both scored, but it has no scores "
                f"for {scope.unscored:.1%} of the {'domain' if where else 'pool'}, which could undo {that}. "
                "Score the rest, or take those prompts out."
            )
        if not evidence.contested:
            prompts = counted(scope.prompts, "prompt")
            return f"They never disagree{where}, but on only {prompts} that could be chance. Add prompts."
        if evidence.labels == evidence.contested:
            return (
                f"They disagree on {counted(evidence.contested, 'pair')}{where}. All are labelled, and the "
                "result could be chance. Add prompts."
            )
        return f"The budget of {counted(self.budget, 'label')} is spent. Raise `--budget` to go on from here."


def _named(domains: list[str]) -> str:
    return ", ".join(map(repr, domains))
