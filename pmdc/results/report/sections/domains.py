"""Each model's accuracy in each domain."""

from statistics import fmean

from pmdc.results.report.published import Published, TableRow

TITLE = "Domains"

MOST_DOMAINS = 30

_MEASURES = {False: "Accuracy", True: "Best of n"}


def gather(published: Published) -> TableRow | None:
    rows = published.domains
    if not rows:
        return None
    by_domain: dict[str, dict[str, TableRow]] = {}
    for row in rows:
        by_domain.setdefault(row["domain"], {})[row["model"]] = row
    domains: list[TableRow] = [
        {
            "name": name,
            "cells": cells,
            "labels": max(cell["labels"] for cell in cells.values()),
            "mean": fmean(cell["value"] for cell in cells.values()),
        }
        for name, cells in by_domain.items()
    ]
    domains.sort(key=lambda domain: (-domain["labels"], domain["name"]))
    return {
        "models": published.models,
        "domains": domains[:MOST_DOMAINS],
        "total": len(domains),
        "measure": _MEASURES[published.by_best_of_n] + ", by gold," * published.has_gold,
        "is_pooled": published.is_pooled,
    }
