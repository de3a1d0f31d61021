"""The models, domains and judge's habits that moved beyond noise between two nights."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from pmdc.core.messages import listed
from pmdc.results.report.published import Published, TableRow
from pmdc.stats.estimation.pair_index import NO_DOMAIN
from pmdc.stats.shifts import Share, shifted

ALPHA = 0.05  # that a quiet night has any news; models, domains and the judge each get a third

_MOST_NAMED = 4
_AGAINST_GOLD = {
    "agreement": "agreement with gold",
    "contested_agreement": "agreement with gold where the models disagree",
}


def movements(before: Published, now: Published, *, of_models: bool) -> Iterator[str]:
    """Each night's own estimates are compared, since pooled ones share their labels."""
    if of_models and now.own_method != "bradley_terry":
        old, new = _models(before), _models(now)
        if moved := shifted(old, new, ALPHA / 3):
            said = [f"{model} {_move(old[model], new[model])}" for model in moved]
            yield f"On the night's own prompts, {listed(said, _MOST_NAMED)}, which is more than noise."
        yield from _regressions(_domains(before), _domains(now))
    old, new = _habits(before), _habits(now)
    for habit in shifted(old, new, ALPHA / 3):
        whose = "judge" if now.decided.get("judge") else "oracle"
        yield f"The {whose}'s {habit} {_move(old[habit], new[habit])}, which is more than noise."


def _regressions(old: dict[tuple[str, str], Share], new: dict[tuple[str, str], Share]) -> Iterator[str]:
    falls = defaultdict(list)
    for key in shifted(old, new, 2 * ALPHA / 3):  # one side only
        if new[key].value < old[key].value:
            falls[key[0]].append(f"{key[1]} {_move(old[key], new[key])}")
    for domain, said in falls.items():
        yield f"The domain {domain} regressed by more than noise: {listed(said, _MOST_NAMED)}."


def _move(old: Share, new: Share) -> str:
    return f"{'rose' if new.value > old.value else 'fell'} from {old.value:.0%} to {new.value:.0%}"


def _share(row: TableRow, prompts: float) -> Share:
    return Share.within(row["value"], row["low"], row["high"], prompts)


def _models(published: Published) -> dict[str, Share]:
    assert published.run
    rows = published.standings(published.own_method)
    return {row["model"]: _share(row, published.run["prompts"]) for row in rows}


def _domains(published: Published) -> dict[tuple[str, str], Share]:
    """A domain's prompts are not published. Its labelled ones are fewer, which errs towards silence."""
    pairs = published.labelled("gold_pairs" if published.has_gold else "pairs")
    by_domain = pairs.group_by(pl.col("domain").fill_null(NO_DOMAIN)).agg(pl.col("prompt_id").n_unique())
    prompts = dict(by_domain.iter_rows())
    return {
        (row["domain"], row["model"]): _share(row, prompts.get(row["domain"], 0))
        for row in published.of_run("domain_ranking").to_dicts()
    }


def _habits(published: Published) -> dict[str, Share]:
    """The pairs of a prompt, and the two votes on a pair, are not independent: so prompts are the units."""
    prompts = published.labelled("pairs")["prompt_id"].n_unique()
    rates = {
        rate["name"].replace("_", " "): Share(rate["value"], min(rate["total"], prompts))
        for rate in published.of_run("audit").to_dicts()
        if rate["total"]
    }
    return rates | {
        _AGAINST_GOLD[row["name"]]: _share(row, row["labels"])
        for row in published.of_run("gold_audit").to_dicts()
        if row["name"] in _AGAINST_GOLD
    }
