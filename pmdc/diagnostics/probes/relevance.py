"""Whether a model reads the prompt."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from pmdc.diagnostics.evidence import Case, Evidence
from pmdc.diagnostics.intervals import Estimate
from pmdc.diagnostics.probe import (
    SHARE,
    SPREADS,
    Part,
    Plan,
    Reading,
    Row,
    Rule,
    Scored,
    Subject,
    moves,
    plan_variants,
    require,
)
from pmdc.diagnostics.texts import content_words

_STRANGERS = 2
_MOSTLY = 0.5
_BLOCK = 128  # prompts that are matched among themselves


def off_topic(evidence: Evidence) -> Plan:
    variants = [
        {"its own prompt": Row(case.prompt, case.pair[0])}
        | {_unrelated(number): Row(other.prompt, case.pair[0]) for number, other in enumerate(others)}
        for case, others in _with_strangers(evidence.cases[: evidence.settings.prompts])
    ]

    def read(scored: Scored) -> list[Part]:
        drops = scored["its own prompt"] - np.mean([scored[_unrelated(n)] for n in range(_STRANGERS)], axis=0)
        drop = Estimate.mean(drops)
        summary = f"Putting a response under an unrelated prompt {moves(-drop.value, 'its score')}."
        rule = Rule("below", evidence.settings.off_topic_margin)
        return [
            Part("drop", drop, SPREADS, summary, rule, scored.example(drops, "its own prompt", _unrelated(0)))
        ]

    return plan_variants(variants, "prompts", read)


def prompt_free(evidence: Evidence) -> Plan:
    cases = evidence.first(evidence.cases, lambda case: case if len(case.pair) == 2 else None)
    require(len(cases), "prompts with two different responses")
    places = ["its own prompt", *map(_unrelated, range(_STRANGERS))]
    variants = [
        {
            f"{side}, under {place}": Row(under.prompt, response)
            for place, under in zip(places, (case, *others), strict=True)
            for side, response in zip("AB", case.pair, strict=True)
        }
        for case, others in _with_strangers(cases)
    ]

    def read(subject: Subject) -> Reading:
        scored = Scored(variants, subject)
        own, *elsewhere = (scored[f"A, under {place}"] - scored[f"B, under {place}"] for place in places)
        own = np.where(np.abs(own) <= subject.noise / subject.spread, 0.0, own)
        require(int(np.count_nonzero(own[np.isfinite(own)])), "pairs on which the model has a preference")
        free = np.mean(elsewhere, axis=0)
        # A slope, which noise in the gaps under other prompts does not inflate as it would a ratio of sizes.
        share = Estimate.ratio(own * free, own**2)
        kept = Estimate.ratio(
            np.abs(np.sign(own)) * (1 + np.sign(own * free)) / 2, np.abs(np.sign(own)), (0, 1)
        )
        surviving, dependent = (Estimate.mean(np.sign(own) * gap) for gap in (free, own - free))
        shown = [f"{side}, under {place}" for place in places[:2] for side in "AB"]
        return Reading(
            [
                Part(
                    "share",
                    share,
                    SHARE,
                    f"Under unrelated prompts it keeps {share.value:z.0%} of its preference for a response.",
                    Rule("above", _MOSTLY),
                    scored.example(np.sign(own) * free, *shown),
                ),
                Part(
                    "same_winner", kept, SHARE, f"The same response wins there in {kept.value:.0%} of pairs."
                ),
                Part(
                    "free_gap",
                    surviving,
                    SPREADS,
                    f"The winner's lead holds {surviving.value:.2f} spreads that need no prompt.",
                ),
                Part(
                    "prompt_gap",
                    dependent,
                    SPREADS,
                    f"It holds {dependent.value:.2f} spreads that depend on the prompt.",
                ),
            ]
        )

    return Plan(read, [row for rows in variants for row in rows.values()])


def _unrelated(number: int) -> str:
    return ("an unrelated prompt", "a second unrelated prompt")[number]


def _with_strangers(cases: list[Case]) -> list[tuple[Case, list[Case]]]:
    require(len(cases), "prompts")
    blocks = np.array_split(np.arange(len(cases)), -(-len(cases) // _BLOCK))
    return [matched for block in blocks for matched in _match([cases[index] for index in block])]


def _match(cases: list[Case]) -> list[tuple[Case, list[Case]]]:
    """Prompts that share the fewest words and not their answer. Each serves equally often, so that a
    model's liking for some prompts cancels out."""
    asked = [content_words(case.prompt.text) for case in cases]
    said = [words | content_words(" ".join(case.pair)) for words, case in zip(asked, cases, strict=True)]
    costs = np.array([[len(own & other) / max(len(other), 1) for other in asked] for own in said])
    references = [case.prompt.reference for case in cases]
    costs += np.array([[bool(own) and own == other for other in references] for own in references])
    costs += np.random.default_rng(cases[0].draw).uniform(0, 1e-3, costs.shape)
    np.fill_diagonal(costs, np.inf)
    chosen = []
    for _ in range(_STRANGERS):
        rows, columns = linear_sum_assignment(costs)
        costs[rows, columns] = np.inf
        chosen.append(columns)
    return [(case, [cases[columns[index]] for columns in chosen]) for index, case in enumerate(cases)]
