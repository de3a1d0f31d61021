"""Nights played in memory, by the sampler and the rules of a real run."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pmdc.data.frames import PROMPTS, RESPONSES
from pmdc.data.panel import Panel
from pmdc.stages.pooling.challenges import Challenge
from pmdc.stats.estimation.estimator import Estimator
from pmdc.stats.estimation.hypotheses import ALPHA
from pmdc.stats.estimation.night import Night, night_of
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.pooled import Choices, pool, shares_of
from pmdc.stats.estimation.population import NO_KEYS, population_of
from pmdc.stats.estimation.predictor import from_scores
from pmdc.stats.estimation.sampler import Sampler
from pmdc.stats.estimation.settings import DecisionConfig
from pmdc.stats.ranks import between


def panel_from(scores, ids, width, domains=("all",)):
    """Of the prompts with these numbers, each with `width` responses."""
    text = pl.Series(np.repeat(ids, width) * width + np.tile(np.arange(width), len(ids))).cast(pl.String)
    prompt = pl.Series(ids).cast(pl.String)
    domain = pl.Series(domains).gather(ids % len(domains))
    prompts = pl.DataFrame({"prompt_id": prompt, "prompt_key": prompt, "domain": domain})
    responses = {"prompt_id": prompt.gather(np.arange(len(text)) // width), "text_key": text}
    return Panel(
        tuple(f"m{model}" for model in range(len(scores))),
        scores,
        np.zeros(len(scores)),
        pl.concat([PROMPTS.to_frame(), prompts], how="diagonal"),
        pl.concat([RESPONSES.to_frame(), pl.DataFrame(responses)], how="diagonal"),
    )


@dataclass
class Played:
    """A night that every model scored, though only the first few may have been in its roster."""

    night: Night
    weights: np.ndarray  # of all the models, on its pairs
    truth: np.ndarray  # by all the labels
    alone: object  # its own estimate

    def choices(self):
        models, played = self.weights.shape[1], self.night.counts.shape[1]
        column = np.arange(models) + self.night.weights.shape[1] - played
        column[played:] = -1
        return Choices(self.weights, np.ones(self.weights.shape, bool), column, np.ones(models, bool))


def play_night(panel, quality, budget, seed=0, *, best_of=None, contest=(), roster=None):
    """The oracle prefers the higher quality, and fails where one is NaN."""
    entered = replace(
        panel, models=panel.models[:roster], scores=panel.scores[:roster], noise=panel.noise[:roster]
    )
    index, everyone = PairIndex(entered, best_of, contest), PairIndex(panel, best_of)
    population = population_of(index, seed, budget, NO_KEYS)
    sampler = Sampler(population, from_scores(entered, population))
    lead = np.sign(quality[population.first] - quality[population.second])
    outcomes = np.array(["tie", "a", "invalid", "b"])

    def ask(first, second):
        return outcomes[np.nan_to_num(np.sign(quality[first] - quality[second]), nan=2).astype(int)].tolist()

    sampler.spend(budget, ask)
    estimator = Estimator(sampler)
    night = night_of(
        index, sampler, estimator.prediction, np.ones((panel.prompts.height, len(entered.models)), bool)
    )
    weights, usable = everyone.weights(population.first, population.second, best_of), ~np.isnan(lead)
    truth = 0.5 + np.average((weights * lead[:, None])[usable], 0, population.mass[usable]) / 2
    return Played(night, weights[population.find(night.key)], truth, estimator.estimate())


def pooled_from(played, incumbent=None):
    nights = [each.night for each in played]
    return pool(nights, shares_of(nights), [each.choices() for each in played], incumbent)


def up_to(pooled, nights):
    """As it stood after this many, if no prompt recurs."""
    labels = pooled.labels[pooled.labels.night < nights]
    return replace(
        pooled, labels=labels, strata=pooled.strata[pooled.strata.night < nights], size=len(labels.key)
    )


def challenge(pooled, model=1, challengers=1, values=None, **settings):
    """Against the first model: its row of `challenges`, and its domains' rows."""
    values = pooled.estimate().accuracy.value if values is None else values
    names, config = tuple(f"m{each}" for each in range(len(values))), DecisionConfig(**settings)
    case = Challenge(names, model, 0, config, ALPHA / challengers, between(values)[model, 0], None, False)
    return case.judge(pooled, {name: pooled.within(name) for name in config.domains})


def checkpoints(random, size, leads, apart=0.1):
    """Scores and qualities. Each later model has its lead, and is `apart` on that share of pairs."""
    quality, shared, *own = random.normal(size=(3 + len(leads), size))
    errors = [(1.0, 0.0), *(_errors(lead, apart) for lead in leads)]
    return np.array(
        [quality + a * shared + b * each for (a, b), each in zip(errors, own, strict=True)]
    ), quality


def _errors(lead, apart):
    """Two normal scores with a correlation r order a pair differently with a chance of arccos(r) / pi."""
    variance = np.tan(np.pi * (0.25 - lead)) ** 2  # the first model is right three times in four
    shared = np.cos(np.pi * apart) * np.sqrt(2 * (1 + variance)) - 1
    return shared, np.sqrt(variance - shared**2)


def checkpoint_nights(count, leads, seed, *, prompts=200, width=4, budget=100, first=0, apart=0.1, **options):
    random, played = np.random.default_rng([seed, first]), []
    options = {"contest": tuple(range(options.get("roster") or 1 + len(leads)))} | options
    for number in range(first, first + count):
        scores, quality = checkpoints(random, prompts * width, leads, apart)
        panel = panel_from(scores, number * prompts + np.arange(prompts), width)
        played.append(play_night(panel, quality, budget, seed, **options))
    return played
