"""What an oracle is asked and what it answers. A pair carries no model's name or score."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from pmdc.panel import Ints, Panel
from pmdc.prompts import Prompt

Outcome = Literal["a", "b", "tie", "inconsistent", "refused", "invalid"]

# The first response's share of the win. Other outcomes give nothing.
SHARE_OF_A: dict[str, float] = {"a": 1.0, "b": 0.0, "tie": 0.5}

VERDICTS = pl.Schema(
    {
        "prompt_id": pl.String,
        "response_a": pl.String,
        "response_b": pl.String,
        "oracle": pl.String,  # the kind that decided
        "outcome": pl.String,  # null while the pair waits for a person or for budget
        "reason": pl.String,
        "oracle_fingerprint": pl.String,
    }
)


@dataclass(frozen=True, slots=True)
class Pair:
    prompt_id: str
    prompt: Prompt
    response_a: str
    response_b: str
    text_a: str
    text_b: str


def pairs_at(panel: Panel, first: Ints, second: Ints) -> list[Pair]:
    prompts = panel.prompts[panel.prompt_of(first)].iter_rows(named=True)
    responses = panel.responses.select("response_id", "response")
    return [
        Pair(prompt["prompt_id"], Prompt.from_row(prompt), a[0], b[0], a[1], b[1])
        for prompt, a, b in zip(
            prompts, responses[first].iter_rows(), responses[second].iter_rows(), strict=True
        )
    ]
