"""The data behind the browser of contested pairs, which templates/page.js draws."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from pmdc.results.report.published import Published, TableRow

TITLE = "Contested pairs"

# These keep the file small enough to mail and quick to open.
MOST_PAIRS = 10_000
MOST_CHARACTERS = 8_000_000
LONGEST_TEXT = 20_000
LONGEST_ANSWER = 200

_KEY = ["prompt_id", "response_a", "response_b"]
_TEXTS = ("prompt", "text_a", "text_b", "reason")
_CHECKED = ("reference", "answer_a", "answer_b")


def gather(published: Published) -> TableRow | None:
    contested, models = _contested(published), published.models
    if contested.is_empty():
        return None
    duels = _duels(published.of_run("selections"), models)
    rows = contested.head(MOST_PAIRS).to_dicts()

    # A text is stored once, however many pairs hold it.
    texts = {text: at for at, text in enumerate(dict.fromkeys(row[n] or "" for row in rows for n in _TEXTS))}
    limit = _longest_that_fits([len(text) for text in texts])
    domains = sorted({row["domain"] for row in rows} - {None})
    numbers = {domain: at for at, domain in enumerate(domains)}
    listed = [
        {
            **{name: row[name] for name in (*_KEY, "choices", "outcome", "oracle", "gold")},
            **{name: texts[row[name] or ""] for name in _TEXTS},
            **_checked(row),
            "domain": numbers.get(row["domain"]),
            "duels": duels.get(_key(row), []),
            "discrepancy": round(row["discrepancy"], 2),
        }
        for row in rows
    ]
    return {
        "data": {"models": models, "pairs": listed, "texts": [shortened(text, limit) for text in texts]},
        "domains": domains,
        "has_duels": bool(duels),
        "has_gold": contested["gold"].any(),
        "total": contested.height,
        "cut": sum(len(text) > limit for text in texts),
    }


def losses(published: Published) -> dict[str, int]:
    """How many of the page's pairs each model got wrong: by gold, where the ranking is by gold."""
    pairs = _contested(published).head(MOST_PAIRS)
    if pairs.is_empty():
        return {}
    decided = pairs.filter(pl.col("outcome").is_in(["a", "b"]), pl.col("gold") | (not published.has_gold))
    return {
        model: sum(
            choices[at] not in ("t", outcome) for choices, outcome in decided["choices", "outcome"].rows()
        )
        for at, model in enumerate(published.models)
    }


def _contested(published: Published) -> pl.DataFrame:
    """The sharpest first, with a letter for each model's choice. A gold label overrules the oracle."""
    choices = published.of_run("pair_scores")
    if choices.is_empty():
        return pl.DataFrame()
    labels = [published.labelled("gold_pairs"), published.of_run("pairs")]
    pairs = pl.concat(
        [rows.with_columns(gold=rows is labels[0]) for rows in labels], how="diagonal_relaxed"
    ).unique(_KEY, keep="first")
    letters = pl.concat_str(
        pl.col("choice").filter(pl.col("model") == model).first().str.head(1).fill_null("t")
        for model in published.models
    )
    sharpest = published.of_run("selections").group_by(_KEY).agg(pl.col("discrepancy").max())
    return (
        pairs.join(choices.group_by(_KEY).agg(choices=letters), on=_KEY)
        .filter(pl.col("choices").str.contains("a") & pl.col("choices").str.contains("b"))
        .join(sharpest, on=_KEY, how="left")
        .with_columns(pl.col("discrepancy").fill_null(0))
        .sort(-pl.col("discrepancy"), *_KEY)
    )


def _checked(row: TableRow) -> TableRow:
    """What a checker found, and what it was held against. A database of the first release has no answers."""
    if row.get("answer_a") is None and row.get("answer_b") is None:
        return {}
    return {name: shortened(row[name], LONGEST_ANSWER) for name in _CHECKED if row[name] is not None}


def _key(row: TableRow) -> tuple[str, ...]:
    return tuple(row[name] for name in _KEY)


def _duels(selections: pl.DataFrame, models: Sequence[str]) -> dict[tuple[str, ...], list[list[int]]]:
    """For each pair, the duels that chose it."""
    numbers = {model: at for at, model in enumerate(models)}
    duels = defaultdict(list)
    for row in selections.to_dicts():
        duels[_key(row)].append([numbers[row["model_a"]], numbers[row["model_b"]]])
    return duels


def _longest_that_fits(lengths: list[int]) -> int:
    sizes = np.array(lengths)
    limits = range(1, LONGEST_TEXT + 1)
    return bisect_right(limits, MOST_CHARACTERS, key=lambda limit: int(np.minimum(sizes, limit).sum()))


def shortened(text: str, limit: int) -> str:
    """Keeps both ends, since questions and final answers tend to come last."""
    if len(text) <= limit:
        return text
    half = max(limit // 2, 1)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"
