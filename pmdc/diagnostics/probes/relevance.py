"""Whether a model reads the prompt."""

from collections.abc import Iterator

import numpy as np
import scipy

from pmdc.diagnostics.evidence import Case, Evidence
from pmdc.diagnostics.intervals import Estimate
from pmdc.diagnostics.probe import Exchange, Part, Plan, Rule, Scores, Share, moves, require
from pmdc.diagnostics.texts import content_words

_OWN, *_UNRELATED = _PLACES = ("its own prompt", "an unrelated prompt", "a second unrelated prompt")
_BLOCK = 128  # prompts that are matched among themselves


def off_topic(evidence: Evidence) -> Plan:
    fault = "It does not notice an answer to a different question."
    rule = Rule("below", evidence.settings.off_topic_margin, fault)
    variants = [
        {place: Exchange(under.prompt, cases[_OWN].pair[0]) for place, under in cases.items()}
        for cases in _with_unrelated(evidence.sample(lambda case: case))
    ]

    def read(scores: Scores) -> Iterator[Part]:
        drops = scores[_OWN] - np.mean([scores[place] for place in _UNRELATED], axis=0)
        drop = Estimate.mean(drops)
        summary = f"Putting a response under an unrelated prompt {moves(drop, 'its score', sign=-1)}."
        yield Part("drop", drop, summary, rule, scores.example(drops, *_PLACES[:2]))

    return Plan(read, variants)


def prompt_free(evidence: Evidence) -> Plan:
    rule = Rule("above", 0.5, "Its preferences hardly depend on the prompt.")
    what = "prompts with two different responses"
    variants = [
        {
            f"{side}, under {place}": Exchange(under.prompt, response)
            for place, under in cases.items()
            for side, response in zip("AB", cases[_OWN].pair, strict=True)
        }
        for cases in _with_unrelated(evidence.sample(lambda case: case if case.pair[1:] else None, what))
    ]

    def read(scores: Scores) -> Iterator[Part]:
        own, *elsewhere = (scores[f"A, under {place}"] - scores[f"B, under {place}"] for place in _PLACES)
        own = np.where(np.abs(own) <= scores.noise / scores.spread, 0.0, own)
        require(int(np.count_nonzero(own[np.isfinite(own)])), "pairs on which the model has a preference")
        free, sign = np.mean(elsewhere, axis=0), np.sign(own)
        # A slope, which noise in the gaps under other prompts does not inflate as it would a ratio of sizes.
        share = Estimate.ratio(own * free, own**2)
        summary = f"Under unrelated prompts it keeps {share.value:z.0%} of its preference for a response."
        yield Share("share", share, summary, rule, scores.example(sign * free, *list(variants[0])[:4]))
        kept = Estimate.ratio(np.abs(sign) * (1 + np.sign(own * free)) / 2, np.abs(sign), (0, 1))
        yield Share("same_winner", kept, f"The same response wins there in {kept.value:.0%} of pairs.")
        gap = Estimate.mean(sign * free)
        yield Part("free_gap", gap, f"The winner's lead holds {gap.value:.2f} spreads that need no prompt.")
        gap = Estimate.mean(sign * (own - free))
        yield Part("prompt_gap", gap, f"It holds {gap.value:.2f} spreads that depend on the prompt.")

    return Plan(read, variants)


def _with_unrelated(cases: list[Case]) -> list[dict[str, Case]]:
    """Each case and those matched with it, by `_PLACES`."""
    blocks = np.array_split(np.arange(len(cases)), -(-len(cases) // _BLOCK))
    return [matched for block in blocks for matched in _match([cases[index] for index in block])]


def _match(cases: list[Case]) -> list[dict[str, Case]]:
    """Prompts that share the fewest words and not their answer. Each serves equally often, so that a
    model's bias towards some prompts cancels out."""
    asked = [content_words(case.prompt.text) for case in cases]
    said = [words | content_words(" ".join(case.pair)) for words, case in zip(asked, cases, strict=True)]
    costs = np.array([[len(own & other) / max(len(other), 1) for other in asked] for own in said])
    references = [case.prompt.reference for case in cases]
    costs += np.array([[bool(own) and own == other for other in references] for own in references])
    costs += np.random.default_rng(cases[0].draw).uniform(0, 1e-3, costs.shape)
    np.fill_diagonal(costs, np.inf)
    chosen = {_OWN: np.arange(len(cases))}
    for place in _UNRELATED:
        rows, chosen[place] = scipy.optimize.linear_sum_assignment(costs)
        costs[rows, chosen[place]] = np.inf
    return [{place: cases[chosen[place][index]] for place in _PLACES} for index in range(len(cases))]
