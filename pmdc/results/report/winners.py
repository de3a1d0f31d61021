"""Who wins each domain, and where the leader comes last."""

from collections import defaultdict
from collections.abc import Sequence

from pmdc.results.report.published import TableRow
from pmdc.stats.shifts import could_be_chance


def domain_winners(rows: Sequence[TableRow], leader: str | None) -> list[TableRow]:
    """The JSON's `domains`, those with most labels first. One with no label has no winner."""
    by_domain = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["rank"], row["model"])):
        by_domain[row["domain"]].append(row)
    winners = []
    for domain, ranked in by_domain.items():
        labels = max(row["labels"] for row in ranked)
        best, *others = ranked if labels else [dict.fromkeys(ranked[0])]
        own = next((row for row in ranked if labels and row["model"] == leader), None)
        winners.append(
            {
                "domain": domain,
                "winner": best["model"],
                **{key: best[key] for key in ("value", "low", "high")},
                "labels": labels,
                "within_noise_of": [row["model"] for row in others if _could_win(row, best, labels)],
                "leader_rank": own and own["rank"],
                "leader_is_last": bool(own and own["rank"] == ranked[-1]["rank"] > 1),
            }
        )
    return sorted(winners, key=lambda row: (-row["labels"], row["domain"]))


def _could_win(row: TableRow, best: TableRow, labels: int) -> bool:
    """The range of ranks holds for these prompts alone, and a domain may have few."""
    return row["rank_low"] == 1 or could_be_chance(best["value"], row["value"], labels)
