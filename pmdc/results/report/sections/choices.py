"""The latest comparisons and promotions."""

from pmdc.results.comparison_text import details_of, domain_lines, headline_of
from pmdc.results.report.published import Published, TableRow

TITLE = "Comparisons and promotions"

_MOST = 10
_DOMAINS = "FROM comparison_domains WHERE comparison_id = ? AND challenger = ?"


def gather(published: Published) -> TableRow | None:
    comparisons = []
    for row in published.latest("comparisons", "compared_at", _MOST):
        row["domains"] = published.query(_DOMAINS, row["comparison_id"], row["challenger"]).to_dicts()
        comparisons.append(row | {"headline": headline_of(row), "lines": details_of(row) + domain_lines(row)})
    promotions = published.latest("promotions", "promoted_at", _MOST)
    return {"comparisons": comparisons, "promotions": promotions} if comparisons or promotions else None
