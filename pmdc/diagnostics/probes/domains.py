"""Whether accuracy, and the meaning of a score gap, carry over from one domain to the others."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy

from pmdc.core.arrays import Floats
from pmdc.core.digests import seed_from
from pmdc.core.sections import nearest
from pmdc.data.panel import Panel
from pmdc.diagnostics.evidence import Evidence
from pmdc.diagnostics.intervals import Estimate, quotient, resamples
from pmdc.diagnostics.probe import Part, Plan, Rule, Scores, Share, Side, Skip, require
from pmdc.diagnostics.settings import FEWEST_PROMPTS

_MARGIN = 0.05  # in accuracy or probability
_TEMPERATURES = np.geomspace(0.01, 100, 97)  # in spreads; a grid, so that every resample can fit its own
_BINS = 5


class _Domain:
    """One model's leads, in spreads, for the better response of each labelled pair that it scored."""

    def __init__(self, name: str, pairs: pl.DataFrame, scores: Scores) -> None:
        gaps = scores.pool[pairs["better"].to_numpy()] - scores.pool[pairs["worse"].to_numpy()]
        known = np.isfinite(gaps)
        self.name, self._pairs, self._pool = name, pairs.filter(known), scores.pool
        self.lead = np.where(np.abs(gaps) > scores.noise, gaps, 0.0)[known] / scores.spread
        self.right = np.heaviside(self.lead, 0.5)
        self._prompt = self._pairs["prompt_key"].rank("dense").to_numpy().astype(np.int64) - 1
        self._weights = np.bincount(self._prompt, self._pairs["weight"].to_numpy())
        self._counts = resamples(len(self._weights), seed_from(name))
        # As many equally weighted prompts as would say as much (Kish).
        self.prompts = round(self._weights.sum() ** 2 / (self._weights**2).sum()) if known.any() else 0
        self.accuracy = Estimate(self.mean(self.right[:, None])[:, 0], self.prompts, (0, 1))

    def mean(self, by_pair: Floats) -> Floats:
        """(resamples, columns), from (pairs, columns)."""
        sums = np.zeros((len(self._weights), by_pair.shape[1]))
        np.add.at(sums, self._prompt, by_pair * self._pairs["weight"].to_numpy()[:, None])
        return quotient(self._counts @ sums, (self._counts @ self._weights)[:, None])

    def example(self, panel: Panel) -> list[Side]:
        """Its most confident mistake."""
        better, worse = self._pairs.select("better", "worse").row(int(self.lead.argmin()))
        prompt, texts = panel.prompts["prompt"][int(panel.prompt_of(better))], panel.responses["response"]
        shown = {"the better response": better, "the worse response": worse}
        return [Side(label, prompt, texts[at], float(self._pool[at])) for label, at in shown.items()]


def shift(evidence: Evidence) -> Plan:
    groups = _groups(evidence)
    if len(groups) < 2:
        raise Skip(f"It needs two domains with {FEWEST_PROMPTS} labelled prompts each.")

    def read(scores: Scores) -> Iterator[Part]:
        home, others, choices = _home_and_others(groups, scores, evidence.settings.home)
        rule = Rule("above", _MARGIN, "Its accuracy does not carry over to another domain.", choices)
        for other in others:
            here, there = home.accuracy, other.accuracy
            drop = Estimate(here.values - there.values, min(here.prompts, there.prompts), (-1, 1))
            summary = (
                f"Its accuracy is {here.value:.0%} on {home.name} and {there.value:.0%} on {other.name}."
            )
            yield Share(other.name, drop, summary, rule, other.example(evidence.panel))
        for domain in (home, *others):
            summary = f"It is right on {domain.accuracy.value:.0%} of the pairs of {domain.name}."
            yield Share(f"accuracy on {domain.name}", domain.accuracy, summary)

    return Plan(read)


def calibration(evidence: Evidence) -> Plan:
    groups, home_name = _groups(evidence), evidence.settings.home
    if len(groups) < 2:
        pairs = evidence.comparisons
        keys = pairs["prompt_key"].unique().sort()
        require(len(keys) // 2, "labelled prompts to fit on, and as many to test on")
        fitted = pl.col("prompt_key").is_in(keys.gather_every(2).implode())
        home_name = "half of the prompts"
        groups = {home_name: pairs.filter(fitted), "the other half": pairs.filter(~fitted)}

    def read(scores: Scores) -> Iterator[Part]:
        home, others, choices = _home_and_others(groups, scores, home_name)
        rule = Rule("beyond", _MARGIN, "Its score gaps do not give dependable probabilities.", choices)
        fits = home.mean(-scipy.special.log_expit(home.lead[:, None] / _TEMPERATURES)).argmin(axis=1)
        temperature = Estimate(_TEMPERATURES[fits], home.prompts, (_TEMPERATURES[0], _TEMPERATURES[-1]))
        summary = f"Fitted on {home.name}, a lead of {temperature.value:.2f} spreads means odds of e to 1."
        yield Part("temperature", temperature, summary)
        at_fit = np.arange(len(fits)), fits
        for other in others:
            name, odds = other.name, other.lead[:, None] / _TEMPERATURES
            sure = scipy.special.expit(np.abs(odds))
            claimed = other.mean(sure)[at_fit]
            excess = Estimate(claimed - other.accuracy.values, min(home.prompts, other.prompts), (-1, 1))
            brier = Estimate(other.mean(scipy.special.expit(-odds) ** 2)[at_fit], other.prompts, (0, 1))
            error, curve = _reliability(other, sure[:, fits[0]])
            summary = (
                f"With a temperature fitted on {home.name}, it is {claimed[0]:.0%} sure on {name} "
                f"and right {other.accuracy.value:.0%} of the time."
            )
            yield Share(name, excess, summary, rule, other.example(evidence.panel), {name: curve})
            yield Share(f"brier on {name}", brier, f"Its Brier score on {name} is {brier.value:.3f}.")
            yield Share(f"error on {name}", error, f"Its calibration error on {name} is {error.value:.3f}.")

    return Plan(read)


def _reliability(domain: _Domain, sure: Floats) -> tuple[Estimate, list[tuple[float, float]]]:
    """The expected calibration error, and each bin's mean confidence and accuracy."""
    in_bin = np.eye(_BINS)[np.minimum((sure - 0.5) * 2 * _BINS, _BINS - 1).astype(int)]
    mass, claimed, right = (
        domain.mean(in_bin * by_pair[:, None]) for by_pair in (np.ones_like(sure), sure, domain.right)
    )
    error = Estimate(np.abs(claimed - right).sum(axis=1), domain.prompts, (0, 1))
    filled = np.flatnonzero(mass[0])
    return error, [(float(claimed[0, b] / mass[0, b]), float(right[0, b] / mass[0, b])) for b in filled]


def _groups(evidence: Evidence) -> dict[str, pl.DataFrame]:
    pairs, home = evidence.comparisons, evidence.settings.home
    if pairs.is_empty():
        raise Skip(
            "It needs labels that were not chosen for disagreement: a `reference` or `labels` oracle, "
            "or a run with `estimate.budget`."
        )
    by_domain = pairs.sort("domain", maintain_order=True).partition_by("domain")
    groups = {own["domain"][0]: own for own in by_domain if own["prompt_key"].n_unique() >= FEWEST_PROMPTS}
    if home is not None and len(groups) > 1 and home not in groups:
        raise Skip(
            f"`diagnostics.home` is '{home}', which is not a domain with {FEWEST_PROMPTS} labelled prompts. "
            f"Did you mean '{nearest(home, groups)}'?"
        )
    return groups


def _home_and_others(
    groups: dict[str, pl.DataFrame], scores: Scores, home: str | None
) -> tuple[_Domain, list[_Domain], int]:
    """Also the number of domains that could have become home."""
    domains = [_Domain(name, pairs, scores) for name, pairs in groups.items()]
    domains = [domain for domain in domains if domain.prompts >= FEWEST_PROMPTS]
    homes = [domain for domain in domains if home in (None, domain.name)]
    if not homes or len(domains) < 2:
        raise Skip(f"Its scored pairs are worth fewer than {FEWEST_PROMPTS} prompts at home or elsewhere.")
    chosen = max(homes, key=lambda domain: domain.accuracy.value)
    return chosen, [domain for domain in domains if domain is not chosen], len(homes)
