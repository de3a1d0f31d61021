import numpy as np
import polars as pl

from pmdc.estimation.settings import EstimateConfig
from pmdc.estimation.stage import estimate_accuracy
from pmdc.services import Services
from pmdc.store.store import Store
from tests.support.panels import panel_of

NO_DUELS = pl.DataFrame(schema={"first": pl.Int64, "second": pl.Int64, "outcome": pl.String})


class QualityOracle:
    """Prefers the higher quality, and counts the distinct pairs that it was paid for."""

    def __init__(self, quality, cap=None):
        self.quality = quality
        self.cap = cap
        self.bought = {}

    def look_up(self, first, second):
        return [self.bought.get(pair) for pair in zip(first.tolist(), second.tolist(), strict=True)]

    def __call__(self, first, second):
        for a, b in zip(first.tolist(), second.tolist(), strict=True):
            if (a, b) not in self.bought and (self.cap is None or len(self.bought) < self.cap):
                self.bought[a, b] = ["tie", "a", "b"][int(np.sign(self.quality[a] - self.quality[b]))]
        return self.look_up(first, second)


def noisy_panel(widths, errors=(0.5, 0.8, 1.2, 2.0), seed=0):
    random = np.random.default_rng(seed)
    quality = random.normal(size=sum(widths))
    scores = quality + random.normal(size=(len(errors), len(quality))) * np.array(errors)[:, None]
    return panel_of(scores, widths), quality


def true_accuracy(panel, quality, prompts=None):
    """By the definition, one prompt at a time."""
    means = []
    for prompt in range(panel.prompts.height) if prompts is None else prompts:
        start, end = panel.offsets[prompt : prompt + 2]
        a, b = start + np.array(np.triu_indices(end - start, k=1))
        if len(a):
            means.append(
                (0.5 + np.sign(panel.gaps(a, b)) * np.sign(quality[a] - quality[b]) / 2).mean(axis=1)
            )
    return np.mean(means, axis=0)


def run_estimate(folder, panel, oracle, budget, duels=NO_DUELS, seed=0):
    services = Services(Store(folder), seed=seed)
    with services.store.writing():
        return estimate_accuracy(panel, EstimateConfig(budget=budget), duels, oracle, services, "oracle")
