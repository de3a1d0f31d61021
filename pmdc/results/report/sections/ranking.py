"""Each ranking with its intervals."""

from pmdc.results.report.answer import contenders
from pmdc.results.report.published import Published, TableRow
from pmdc.results.report.sections.pairs import losses

TITLE = "Ranking"

# method: (heading, what the value is, whether it is a share)
METHODS = {
    "pooled_best_of_n": ("Best of n, all nights", "From the labels of all the nights that are pooled.", True),
    "pooled_accuracy": ("Accuracy, all nights", "From the labels of all the nights that are pooled.", True),
    "best_of_n": ("Best of n", "How often each model's favourite beats a response taken at random.", True),
    "gold_accuracy": ("Gold accuracy", "How often each model agrees with the trusted oracle.", True),
    "accuracy": ("Accuracy", "How often each model agrees with the oracle, over all the run's pairs.", True),
    "decided_accuracy": ("Accuracy on decided pairs", "With the pairs that tie left out.", True),
    "bradley_terry": ("Duel rating", "Bradley-Terry log-odds, from the sharpest disagreements.", False),
    "style_controlled": ("Style-controlled rating", "Duels, with length and formatting held equal.", False),
    "worst_domain": ("Accuracy in the worst domain", "Each model's accuracy where it does least well.", True),
}  # fmt: skip
_ON_GOLD = ("pooled_best_of_n", "pooled_accuracy", "best_of_n", "decided_accuracy", "worst_domain")


def gather(published: Published) -> TableRow | None:
    rankings: list[TableRow] = [
        {"heading": heading, "about": about, "is_share": is_share, "rows": rows, "first": contenders(rows)}
        for method, (heading, about, is_share) in sorted(
            METHODS.items(), key=lambda item: item[0] != published.method
        )
        if (rows := published.standings(method))
    ]
    for ranking in rankings:
        method = ranking["rows"][0]["method"]
        if method == "worst_domain" and published.by_best_of_n:
            ranking |= {
                "heading": "Best of n in the worst domain",
                "about": "Where each model does least well.",
            }
        if published.has_gold and method != "gold_accuracy":
            ranking["heading"] += ", by gold" if method in _ON_GOLD else ", by the judge"
    if not rankings:
        return None
    return {
        "rankings": rankings,
        "incumbent": published.decided.get("incumbent"),
        "models": published.models,
        "lost": losses(published),
        "among": "gold" if published.has_gold else "",
    }
