"""Selection against a vectorised pass over all pairs, and how selection, estimate and ranking scale.

python benchmarks/selection_scale.py [speed] [growth] [--prompts 100000]
Each prompt has 16 responses, scored by 20 simulated models.
"""

import argparse
import resource
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from estimate_panels import oracle_of, panel_of

from pmdc.data.panel import Panel
from pmdc.llm.services import Services
from pmdc.stages.accuracy import estimate_accuracy
from pmdc.stats.estimation.settings import EstimateConfig
from pmdc.stats.ranking.duels import games_of
from pmdc.stats.ranking.settings import RankingConfig
from pmdc.stats.ranking.standings import rank_duels
from pmdc.stats.ranking.style import rank_with_style
from pmdc.stats.selection.duels import distinct_pairs, normalise, select_duels
from pmdc.stats.selection.settings import SelectionConfig
from pmdc.store.store import Store

MODELS, WIDTH, BUDGET = 20, 16, 400
SELECTION = SelectionConfig(k=10)
PROMPTS_AT_ONCE = 128  # few enough for every model's gaps to stay in the processor's cache


def simulate(prompts: int) -> tuple[Panel, np.ndarray]:
    random = np.random.default_rng(0)
    quality = random.normal(size=prompts * WIDTH)
    scores = np.empty((MODELS, len(quality)))
    for model, error in enumerate(np.linspace(0.5, 2, MODELS)):
        scores[model] = (quality + error * random.normal(size=len(quality))) * 10.0 ** (model % 4 - 1)
    return panel_of(scores, WIDTH, domains=8), quality


def select_exhaustively(panel: Panel) -> list[tuple[int, int]]:
    """Works out each model's gaps once, and every duel's discrepancy on every pair."""
    scores = np.array([each[:].reshape(-1, WIDTH) for each in normalise(panel.scores, SELECTION.normaliser)])
    left, right = np.triu_indices(WIDTH, k=1)
    duels = list(combinations(range(MODELS), 2))
    best = np.empty((len(duels), scores.shape[1]))

    def discrepancies(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.abs(a - b) * (a * b < 0)

    for start in range(0, scores.shape[1], PROMPTS_AT_ONCE):
        block = scores[:, start : start + PROMPTS_AT_ONCE]
        gaps = np.ascontiguousarray(block[..., left] - block[..., right])
        for duel, (a, b) in enumerate(duels):
            best[duel, start : start + PROMPTS_AT_ONCE] = discrepancies(gaps[a], gaps[b]).max(axis=1)
    chosen = []
    for duel, models in enumerate(duels):
        top = np.argpartition(-best[duel], SELECTION.k)[: SELECTION.k]
        top = top[np.argsort(-best[duel, top])]
        pair = discrepancies(*(scores[m, top][:, left] - scores[m, top][:, right] for m in models)).argmax(
            axis=1
        )
        chosen += zip((top * WIDTH + left[pair]).tolist(), (top * WIDTH + right[pair]).tolist(), strict=True)
    return chosen


def speed(prompts: int) -> None:
    panel = simulate(prompts)[0]
    start = time.perf_counter()
    selections = select_duels(panel, SELECTION)
    pruned = time.perf_counter() - start
    expected = select_exhaustively(panel)
    exhaustive = time.perf_counter() - start - pruned
    if selections.select("first", "second").rows() != expected:
        raise SystemExit("The pruned selection differs from the exhaustive one.")
    print(f"Selection: {pruned:.2f} s against {exhaustive:.1f} s, {exhaustive / pruned:.1f} times as fast")


def whole_tournament(prompts: int) -> float:
    panel, quality = simulate(prompts)
    ask = oracle_of(panel, quality)
    marks = [time.perf_counter()]
    selections = select_duels(panel, SELECTION)
    marks.append(time.perf_counter())
    pairs = distinct_pairs(selections)
    labels = pairs.with_columns(outcome=pl.Series(ask(*pairs.to_numpy().T)))
    with tempfile.TemporaryDirectory() as folder:
        services = Services(Store(Path(folder)))
        with services.store.writing():
            accuracy = estimate_accuracy(
                panel, EstimateConfig(budget=BUDGET), labels, ask, services, "oracle"
            )
    marks.append(time.perf_counter())
    games = games_of(panel, selections, labels)
    rank_duels(panel.models, selections, games, RankingConfig(), 0)
    rank_with_style(panel, games, RankingConfig(), 0)
    marks.append(time.perf_counter())
    stages = zip(("selection", "estimate", "ranking"), np.diff(marks), strict=True)
    print(f"{prompts:,} prompts: {', '.join(f'{name} {seconds:.1f} s' for name, seconds in stages)}")
    print(f"  most accurate: {', '.join(accuracy.ranking['model'][:3])}")
    return marks[-1] - marks[0]


def growth(prompts: int) -> None:
    small, large = whole_tournament(prompts // 10), whole_tournament(prompts)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Ten times the prompts take {large / small:.1f} times as long. Peak memory: {peak:.2f} GiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["growth", "speed"])
    parser.add_argument("--prompts", type=int, default=100_000)
    options = parser.parse_args()
    for name, study in (("growth", growth), ("speed", speed)):
        if name in options.studies:
            study(options.prompts)
