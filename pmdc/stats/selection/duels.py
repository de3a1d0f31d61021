"""The pairs that each two models duel on: each prompt's most discrepant contested pair, then the top k.

A pair's discrepancy is the difference between its two responses' values of (one model's normalised score
less the other's), so the range of that value over a prompt bounds all the prompt's pairs. Prompts are
searched in falling order of their bound, until no unsearched one could enter the top k.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats, Ints
from pmdc.data.panel import Panel
from pmdc.stats.selection.settings import Normaliser, SelectionConfig

SELECTIONS = pl.Schema(
    {
        "model_a": pl.String,
        "model_b": pl.String,
        "first": pl.Int64,
        "second": pl.Int64,
        "discrepancy": pl.Float64,
    }
)

_PAIRS_AT_ONCE = 1 << 20
_BOUNDS_AT_ONCE = 1 << 16  # responses whose differences stay in the processor's cache

Found = tuple[Ints, Ints, Floats]  # first, second, discrepancy


def select_duels(panel: Panel, settings: SelectionConfig) -> pl.DataFrame:
    """Duels in the order of `panel.models`, each with its most discrepant pair first."""
    frames = [SELECTIONS.to_frame()]
    if settings.k and panel.responses.height:
        search = _Search(panel, normalise(panel.scores, settings.normaliser))
        for a, b in combinations(range(len(panel.models)), 2):
            first, second, discrepancy = search.top_pairs(a, b, settings.k)
            names = [[panel.models[model]] * len(first) for model in (a, b)]
            frames.append(pl.DataFrame([*names, first, second, discrepancy], SELECTIONS, orient="col"))
    return pl.concat(frames, rechunk=True)


@dataclass(frozen=True)
class Normalised:
    """One model's scores on the common scale. They are worked out on demand, to save a copy of them all."""

    values: Floats
    centre: float
    spread: float

    def __getitem__(self, positions: Ints | slice) -> Floats:
        return (self.values[positions] - self.centre) / self.spread


def normalise(scores: Floats, normaliser: Normaliser) -> list[Normalised]:
    """Puts each model's row on one scale. Its order is kept, and NaN stays NaN."""
    normalised = []
    for row in scores:
        if normaliser == "rank":
            row = pl.Series(row, nan_to_null=True).rank("average").to_numpy()
            centre, spread = 1.0, np.isfinite(row).sum() - 1.0
        else:
            centre, spread = np.nanmin(row), np.nanmax(row) - np.nanmin(row)
        if normaliser == "robust":
            low, centre, high = np.nanpercentile(row, [25, 50, 75])
            # A model that gives most responses one score has no interquartile range.
            spread = (high - low) or spread
        normalised.append(Normalised(row, centre, spread or 1.0))
    return normalised


class _Search:
    """Branch and bound over the prompts, for any two models."""

    def __init__(self, panel: Panel, normalised: list[Normalised]) -> None:
        self._panel = panel
        self._normalised = normalised
        self._texts = panel.responses["text_key"].hash().to_numpy()
        self._widths = np.diff(panel.offsets)
        self._prompts = np.flatnonzero(self._widths > 1)
        # Float32 blocks of (models, responses, prompts) make the bounds several times quicker.
        self._blocks = []
        for width, prompts in self._by_width(self._prompts):
            for part in np.array_split(prompts, -(-len(prompts) * width // max(_BOUNDS_AT_ONCE, width))):
                positions = panel.offsets[part] + np.arange(width)[:, None]
                self._blocks.append((part, np.array([each[positions] for each in normalised], np.float32)))
        largest = np.array([np.nanmax(np.abs(each[:])) for each in normalised])
        self._rounding = 8 * float(np.finfo(np.float32).eps) * largest

    def top_pairs(self, a: int, b: int, k: int) -> Found:
        bounds = self._bounds(a, b)
        waiting = self._prompts
        best: Found = (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        batch = 8 * k
        while len(waiting):
            order = np.argpartition(-bounds[waiting], min(batch, len(waiting) - 1))
            searched, waiting = np.split(waiting[order], [batch])
            found = [best, *self._best_pairs(a, b, searched)]
            first, second, discrepancy = (np.concatenate(column) for column in zip(*found, strict=True))
            top = np.lexsort((first, -discrepancy))[:k]
            best = (first[top], second[top], discrepancy[top])
            if len(top) == k:
                waiting = waiting[bounds[waiting] >= best[2][-1]]
            batch *= 4
        return best

    def _by_width(self, prompts: Ints) -> Iterator[tuple[int, Ints]]:
        widths = self._widths[prompts]
        return ((int(width), prompts[widths == width]) for width in np.unique(widths))

    def _bounds(self, a: int, b: int) -> Floats:
        bounds = np.zeros(len(self._widths))
        for prompts, block in self._blocks:
            difference = block[a] - block[b]
            bounds[prompts] = np.fmax.reduce(difference) - np.fmin.reduce(difference)
        return np.asarray(np.nan_to_num(bounds) + self._rounding[a] + self._rounding[b])

    def _best_pairs(self, a: int, b: int, prompts: Ints) -> Iterator[Found]:
        """The most discrepant contested pair of each of these prompts that has one."""
        for width, group in self._by_width(prompts):
            left, right = np.triu_indices(width, k=1)
            step = max(_PAIRS_AT_ONCE // len(left), 1)
            for start in range(0, len(group), step):
                offsets = self._panel.offsets[group[start : start + step], None]
                first, second = offsets + left, offsets + right
                (sign_a, gap_a), (sign_b, gap_b) = (self._gaps(model, first, second) for model in (a, b))
                contested = (sign_a * sign_b < 0) & (self._texts[first] != self._texts[second])
                discrepancy = np.where(contested, np.abs(gap_a - gap_b), -1.0)
                # Of equal values argmax takes the first, which is the pair with the lowest ids.
                columns = discrepancy.argmax(axis=1)
                rows = np.flatnonzero(discrepancy[np.arange(len(columns)), columns] >= 0)
                chosen = (rows, columns[rows])
                yield first[chosen], second[chosen], discrepancy[chosen]

    def _gaps(self, model: int, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """The model's preference, which is zero within its noise, and its normalised gap."""
        raw, normalised = self._panel.scores[model], self._normalised[model]
        raw_gap = raw[first] - raw[second]
        sign = np.where(np.abs(raw_gap) > self._panel.noise[model], np.sign(raw_gap), 0.0)
        return sign, normalised[first] - normalised[second]


def distinct_pairs(selections: pl.DataFrame) -> pl.DataFrame:
    """Each selected pair once: every duel's first, then every duel's second, so a cap falls evenly."""
    turn = pl.int_range(pl.len()).over("model_a", "model_b")
    return selections.sort(turn, maintain_order=True).select("first", "second").unique(maintain_order=True)
