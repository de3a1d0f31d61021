"""What a night leaves for later ones: its drawn pairs with their chances, and its predictor's totals."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from pmdc.core.arrays import Floats, Ints
from pmdc.stats.estimation.answers import answers_of
from pmdc.stats.estimation.estimator import usable_rate_of
from pmdc.stats.estimation.pair_index import Keys, Mask, PairIndex
from pmdc.stats.estimation.predictor import Prediction
from pmdc.stats.estimation.sampler import Round, Sampler, labelled_part

_LISTS: dict[pl.DataType, tuple[str, ...]] = {
    pl.String(): ("domains",),
    pl.UInt64(): ("prompt", "texts", "key"),
    pl.Int64(): ("contest", "domain", "at", "first", "second"),
    pl.Float32(): ("mass", "totals", "apart", "weights"),
    pl.Float64(): (
        "pair_mass",
        "inclusion",
        "number",
        "planned",
        "chance",
        "predicted",
        "variance",
        "answer",
    ),
    pl.Boolean(): ("known", "judged", "counts"),
}
# One row a night, so that a year of them is read at once.
NIGHT = pl.Schema(
    {"usable_rate": pl.Float64(), **{name: pl.List(kind) for kind, names in _LISTS.items() for name in names}}
)


@dataclass(frozen=True, kw_only=True)
class Night:
    """Masses are in prompts. The columns are the models' signs, and then any weights for best of n."""

    usable_rate: float
    domains: Sequence[str]
    contest: Ints  # as in PairIndex

    # For each prompt that has a pair:
    prompt: Keys
    texts: Keys  # stands for the prompt with all its responses
    domain: Ints
    mass: Floats
    totals: Floats  # (prompts, columns): the sum over its pairs of mass * predicted * weight
    apart: Floats  # (prompts, models): its mass on which each disagrees with the incumbent, if there is one

    # For each pair that was drawn or known:
    at: Ints  # its prompt
    first: Ints  # among the responses of these pairs' prompts
    second: Ints
    key: Keys
    pair_mass: Floats
    inclusion: Floats
    number: Floats
    known: Mask
    planned: Floats  # its chance, were every drawn pair labelled
    chance: Floats  # 0 for one that is not in the sample yet
    predicted: Floats
    variance: Floats
    judged: Mask
    answer: Floats
    weights: Floats  # (pairs, columns)
    counts: Mask  # (pairs, models): the model scored it, and was not trained on it

    def with_outcomes(self, outcomes: Sequence[str | None]) -> Self:
        """After labels that came late or were corrected. A verdict that the oracle no longer has stands."""
        answers = answers_of(outcomes)
        judged = self.judged | np.array([each is not None for each in outcomes], dtype=bool)
        chance = self.chance.copy()
        if (judged != self.judged).any():
            drawn = np.flatnonzero(~self.known)
            part = labelled_part(
                Round(drawn, self.planned[drawn], 0), self.number, judged, chance > 0, self.known
            )
            chance[part.pairs] = np.maximum(chance[part.pairs], part.chances)
        return replace(
            self, judged=judged, chance=chance, answer=np.where(np.isnan(answers), self.answer, answers)
        )

    def to_frame(self) -> pl.DataFrame:
        lists = (
            pl.Series(name, np.ravel(getattr(self, name))).cast(kind).implode()
            for kind, names in _LISTS.items()
            for name in names
        )
        return pl.DataFrame([pl.Series("usable_rate", [self.usable_rate]), *lists])


def nights_in(frame: pl.DataFrame) -> list[Night]:
    if frame.is_empty():
        return []
    columns: dict[str, list[Any]] = {
        "usable_rate": frame["usable_rate"].to_list(),
        "domains": frame["domains"].to_list(),
    }
    for name in {each.name for each in fields(Night)} - columns.keys():
        lengths = frame[name].list.len()
        values = frame[name].filter(lengths > 0).explode().to_numpy()
        columns[name] = np.split(values, np.cumsum(lengths.to_numpy())[:-1])
    nights = []
    for cells in zip(*columns.values(), strict=True):
        row = dict(zip(columns, cells, strict=True))
        for name, rows in (("totals", "mass"), ("apart", "mass"), ("weights", "key"), ("counts", "key")):
            row[name] = row[name].reshape(len(row[rows]), -1)
        nights.append(Night(**row))
    return nights


def night_of(index: PairIndex, sampler: Sampler, prediction: Prediction, fair: Mask) -> Night | None:
    """None where pairs are left that had no chance. `fair` is false where a model has seen a prompt."""
    population, chance, drawn = sampler.population, sampler.chances(), sampler.drawn
    pairs = np.union1d(drawn, np.flatnonzero(population.known))
    if not len(pairs) or (not len(drawn) and population.signs[~population.known].any()):
        return None
    has_pair = index.pair_counts > 0
    at, prompts = (np.cumsum(has_pair) - 1)[population.prompt], int(has_pair.sum())
    mass, odds = population.mass * prompts, np.divide(1 - chance, chance, out=0 * chance, where=chance > 0)
    usable_rate = usable_rate_of(mass * odds, ~np.isnan(sampler.answers))
    predicted = usable_rate * prediction.mean
    weights = np.hstack([population.signs, population.weights]) if index.best_of else population.signs
    incumbent = population.weights[:, list(index.contest[:1])]
    apart = np.abs(population.weights - incumbent) / 2 if index.contest else incumbent

    def by_prompt(values: Floats) -> Floats:
        sums = np.array([np.bincount(at, mass * each, prompts) for each in values.T], dtype=np.float64)
        return sums.reshape(-1, prompts).T

    first, second = population.first[pairs], population.second[pairs]
    kept = np.flatnonzero(np.isin(np.arange(len(has_pair)), population.prompt[pairs]).repeat(index.widths))
    return Night(
        usable_rate=usable_rate,
        domains=index.domains[0],
        contest=np.array(index.contest, dtype=np.int64),
        prompt=index.prompt_keys[has_pair],
        texts=index.texts_keys[has_pair],
        domain=index.domains[1][has_pair],
        mass=by_prompt(np.ones((len(at), 1)))[:, 0],
        totals=by_prompt(predicted[:, None] * weights),
        apart=by_prompt(apart),
        at=at[pairs],
        first=np.searchsorted(kept, first),
        second=np.searchsorted(kept, second),
        key=population.key[pairs],
        pair_mass=mass[pairs],
        inclusion=np.where(population.known, 1.0, population.inclusion)[pairs],
        number=population.random_number[pairs],
        known=population.known[pairs],
        planned=np.where(population.known, 1.0, sampler.planned_chances())[pairs],
        chance=chance[pairs],
        predicted=predicted[pairs],
        variance=prediction.variance[pairs],
        judged=sampler.judged[pairs],
        answer=sampler.answers[pairs],
        weights=weights[pairs],
        counts=index.scored(first, second) & fair[population.prompt[pairs]],
    )
