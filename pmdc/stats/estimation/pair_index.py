"""The pool's pairs, each with a key made from its two texts, and a permanent random number made from that.

Stored draws are found by these keys and rely on these numbers, so changing either changes the store's format.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pmdc.core.arrays import Floats, Ints
from pmdc.core.digests import seed_from
from pmdc.data.panel import Panel
from pmdc.stats.best_of_n import Picks

Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]

NO_DOMAIN = "(none)"

_PAIRS_AT_ONCE = 1 << 18
_CACHED = 1 << 12  # responses whose scores stay in the processor's cache


def _mix(keys: Keys) -> Keys:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014)."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def random_numbers(pair_keys: Keys, seed: int, purpose: str) -> Floats:
    """Uniform on (0, 1), and independent between pairs, seeds and purposes."""
    bits = _mix(_mix(pair_keys ^ np.uint64(seed_from(seed, purpose))))
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def among(keys: Keys, others: Keys) -> Mask:
    return pl.Series(keys).is_in(pl.Series(others).implode()).to_numpy()


def positions_by(group: Ints) -> dict[int, Ints]:
    """The positions at which each value stands, in order."""
    order = np.argsort(group, kind="stable")
    values, starts = np.unique(group[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))


@dataclass(frozen=True)
class PairIndex:
    """Lists, weighs and identifies the pairs of a panel."""

    panel: Panel
    best_of: int | None = None  # the n of the ranking that labels are aimed at; None for accuracy
    contest: tuple[int, ...] = ()  # the incumbent, then the challengers that labels are aimed at

    @cached_property
    def _response_keys(self) -> Keys:
        keys, ordered = self.panel.text_hashes, np.sort(self.panel.text_hashes)
        # Copies of one text are told apart, so that they are not all drawn together.
        copy, repeats = np.ones(len(keys), np.uint64), among(keys, ordered[1:][ordered[1:] == ordered[:-1]])
        copy[repeats] = pl.DataFrame({"key": keys[repeats]}).select(pl.col("key").cum_count().over("key"))[
            "key"
        ]
        return _mix(keys + copy)

    @cached_property
    def prompt_keys(self) -> Keys:
        digits = self.panel.prompts["prompt_key"].str.pad_end(16).str.head(16).str.join().item().encode()
        head, tail = np.frombuffer(digits, dtype="<u8").reshape(-1, 2).T
        return np.asarray(_mix(head) + tail)

    @cached_property
    def texts_keys(self) -> Keys:
        """For each prompt, of it and all its responses."""
        return np.add.reduceat(self._response_keys, self.panel.offsets[:-1])

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.panel.offsets)

    @cached_property
    def pair_counts(self) -> Ints:
        return self.widths * (self.widths - 1) // 2

    @cached_property
    def pair_weights(self) -> Floats:
        """For each prompt, one of its pairs' share of the pool, where prompts with a pair weigh the same."""
        prompts = max(np.count_nonzero(self.pair_counts), 1)
        return np.asarray((self.pair_counts > 0) / (prompts * np.maximum(self.pair_counts, 1)))

    @cached_property
    def domains(self) -> tuple[list[str], Ints]:
        """The domains' names, and each prompt's position among them."""
        domains = self.panel.prompts["domain"].fill_null(NO_DOMAIN)
        return domains.unique().sort().to_list(), domains.rank("dense").to_numpy().astype(np.int64) - 1

    def share_within(self, responses: Mask) -> float:
        """The share of the pool in pairs of two of these responses."""
        counts = np.add.reduceat(responses, self.panel.offsets[:-1], dtype=np.int64)
        return float(self.pair_weights @ (counts * (counts - 1) // 2))

    @cached_property
    def picks(self) -> Picks:
        return Picks(self.panel)

    def signs(self, first: Ints, second: Ints) -> Floats:
        """(pairs, models): 1 for the first response, -1 for the second, 0 for neither."""
        return np.ascontiguousarray(
            (np.sign(self.panel.gaps(first, second)) * self.are_distinct(first, second)).T
        )

    def weights(self, first: Ints, second: Ints, n: int | None, models: slice = slice(None)) -> Floats:
        """(pairs, models): of the pairs' outcomes in best of n, or in accuracy where n is None."""
        if n is None:
            return self.signs(first, second)[:, models]
        return np.asarray(
            self.picks.weights(first, second, n, models) * self.are_distinct(first, second)[:, None]
        )

    def scored(self, first: Ints, second: Ints) -> Mask:
        """(pairs, models): whether a model has every score that a pair's weight depends on."""
        return np.asarray((self.has_scores[:, first] & self.has_scores[:, second]).T)

    @cached_property
    def has_scores(self) -> Mask:
        """(models, responses). In best of n, one missing score changes its whole prompt's chances."""
        scored = ~np.isnan(self.panel.scores)
        if self.best_of is None:
            return scored
        return np.logical_and.reduceat(scored, self.panel.offsets[:-1], axis=1).repeat(self.widths, axis=1)

    def are_distinct(self, first: Ints, second: Ints) -> Mask:
        """Two copies of one text tie whatever their scores, so they need no label."""
        return np.asarray(self.panel.text_hashes[first] != self.panel.text_hashes[second])

    def keys(self, first: Ints, second: Ints) -> Keys:
        return self._response_keys[first] + self._response_keys[second]

    def pairs_where(self, keep: Callable[[Ints, Ints, Ints], Mask]) -> tuple[Ints, Ints, Ints]:
        """First, second and prompt of the pairs that `keep` takes. It sees a block at a time."""
        kept = [np.empty((3, 0), np.int64)]
        for width in np.unique(self.widths[self.widths > 1]):
            prompts = np.flatnonzero(self.widths == width)
            left, right = np.triu_indices(width, k=1)
            step = max(_PAIRS_AT_ONCE // len(left), 1)
            for start in range(0, len(prompts), step):
                block = prompts[start : start + step]
                offsets = self.panel.offsets[block, None]
                pairs = (offsets + left).ravel(), (offsets + right).ravel(), block.repeat(len(left))
                wanted = np.flatnonzero(keep(*pairs))
                kept.append(np.stack([each[wanted] for each in pairs]))
        first, second, prompt = np.hstack(kept)
        return first, second, prompt

    def pool_fingerprint(self) -> str:
        widths = np.repeat(self.widths, self.widths).astype(np.uint64)
        return f"{int(_mix(self._response_keys + widths).sum()):016x}"

    def model_fingerprints(self) -> list[str]:
        """From the scores, so that a model's name and its place in the roster do not matter."""
        totals = np.zeros(len(self.panel.scores), np.uint64)
        for start in range(0, len(self._response_keys), _CACHED):
            keys, scores = (
                self._response_keys[start : start + _CACHED],
                self.panel.scores[:, start : start + _CACHED],
            )
            scores = scores if np.isfinite(scores).all() else np.nan_to_num(scores)
            totals += _mix(keys ^ scores.astype(np.float64).view(np.uint64)).sum(axis=1)
        return [f"{total:016x}" for total in totals.tolist()]
