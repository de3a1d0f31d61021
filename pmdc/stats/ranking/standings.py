"""The duels' ranking: ratings, intervals, and flags where a rating should not be read at face value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl
import scipy

from pmdc.core.arrays import Floats
from pmdc.data.frames import RANKING
from pmdc.stats.ranking.bradley_terry import BradleyTerry, win_matrix
from pmdc.stats.ranking.duels import players_of
from pmdc.stats.ranking.settings import RankingConfig
from pmdc.stats.ranks import Flags, ranking_table, ranks_of

METHOD = "bradley_terry"


@dataclass(frozen=True)
class Standings:
    """A table of `RANKING`, empty where no game had a winner, and notes on it."""

    ranking: pl.DataFrame = field(default_factory=RANKING.to_frame)
    notes: list[str] = field(default_factory=list)


def rank_duels(
    models: Sequence[str], selections: pl.DataFrame, games: pl.DataFrame, settings: RankingConfig, seed: int
) -> Standings:
    if (games["share"] == 0.5).all():
        return Standings()
    wins = win_matrix(len(models), *players_of(games, models), games["share"].to_numpy())
    flags, notes = _caveats(models, selections, wins)
    value, resampled = bootstrap(models, games, settings, seed)
    low, high = interval(value, resampled, flags, settings.ridge)
    table = ranking_table(METHOD, models, flags, rank=ranks_of(value), value=value, low=low, high=high)
    return Standings(table, notes)


def bootstrap(
    models: Sequence[str], games: pl.DataFrame, settings: RankingConfig, seed: int, x: Floats | None = None
) -> tuple[Floats, Floats]:
    """The ratings and their resamples, given the covariates `x`."""
    model = BradleyTerry(len(models), *players_of(games, models), settings.ridge, x)
    return model.bootstrap(games["share"].to_numpy(), games["prompt"].to_numpy(), settings.resamples, seed)


def interval(value: Floats, resampled: Floats, flags: Flags, ridge: float) -> Floats:
    """The 95% percentile interval's low and high ends, stretched to hold the value."""
    low, high = np.percentile(resampled, [2.5, 97.5], axis=0)
    # Resampling cannot move a model that played no game: all that is known of it is the penalty's prior.
    unplayed, prior = ["unplayed" in each for each in flags], 1.96 / np.sqrt(ridge)
    return np.where(unplayed, [[-prior], [prior]], [np.minimum(low, value), np.maximum(high, value)])


def _caveats(models: Sequence[str], selections: pl.DataFrame, wins: Floats) -> tuple[Flags, list[str]]:
    flags: dict[str, list[str]] = {model: [] for model in models}
    notes = []
    for model, won, lost in zip(models, wins.sum(axis=1), wins.sum(axis=0), strict=True):
        if not won and not lost:
            flags[model].append("unplayed")
            notes.append(f"{model} has no settled pair, so its rating says nothing.")
        elif not won or not lost:
            flag = "unbeaten" if won else "winless"
            flags[model].append(flag)
            notes.append(f"{model} is {flag}: the size of its rating comes from `ranking.ridge`.")

    contested = set(selections.select("model_a", "model_b").unique().iter_rows())
    agreeing = [duel for duel in combinations(models, 2) if duel not in contested]
    notes += [f"{a} and {b} contest no pair: they are indistinguishable here." for a, b in agreeing]
    for model in {model for duel in agreeing for model in duel}:
        flags[model].append("duplicate")

    _, labels = scipy.sparse.csgraph.connected_components(wins, directed=False)
    groups = [[models[i] for i in np.flatnonzero(labels == label).tolist()] for label in np.unique(labels)]
    if len(groups) > 1:
        listed = "; ".join(", ".join(group) for group in groups)
        notes.append(f"These groups never met, so ratings compare only within each: {listed}.")
        for model in models:
            flags[model].append("disconnected")
    return list(flags.values()), notes
