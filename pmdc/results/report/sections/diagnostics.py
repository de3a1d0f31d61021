"""A page for each diagnosed model, which leads with what was flagged."""

import json

from pmdc.results.report.published import Published, TableRow
from pmdc.results.report.sections.pairs import shortened

TITLE = "Diagnosis"

LONGEST_TEXT = 1_500

_TABLES = ("diagnoses", "findings", "finding_parts", "failure_classes")
_TEXTS = ("prompt", "response", "picked", "preferred", "reason")
_MOST_CURVES = 8
_WIDEST_GRID = 3  # models, which a phone has room for


def gather(published: Published) -> TableRow | None:
    if not all(map(published.has, _TABLES)):
        return None
    diagnoses, findings, parts, classes = (published.query(f"SELECT * FROM {t}").to_dicts() for t in _TABLES)
    ranks = {model: rank for rank, model in enumerate(published.models)}
    pages = [
        _page(
            about,
            *([row for row in rows if row["model"] == about["model"]] for rows in (findings, parts, classes)),
        )
        for about in sorted(diagnoses, key=lambda row: (ranks.get(row["model"], len(ranks)), row["model"]))
        if _describes_this_roster(about, published)
    ]
    # Models share a grid only with those that took the same probes, so that it has no empty cell.
    alike: dict[tuple[str, ...], list[TableRow]] = {}
    for number, page in enumerate(pages, 1):
        alike.setdefault(tuple(page["findings"]), []).append(page | {"number": number})
    grids = [
        group[start : start + _WIDEST_GRID]
        for probes, group in alike.items()
        for start in range(0, len(group) if probes else 0, _WIDEST_GRID)
    ]
    return {"pages": pages, "grids": grids} if pages else None


def _describes_this_roster(about: TableRow, published: Published) -> bool:
    """A diagnosis of other weights, or of a model since removed, would mislead."""
    if published.run is None:
        return True
    last_finish = published.query("SELECT max(finished_at) FROM runs").item()
    if published.run["finished_at"] == last_finish < about["diagnosed_at"]:
        return True  # its model may have entered since
    roster = published.of_run("models").select("model", "fingerprint").rows()
    return (about["model"], about["fingerprint"]) in roster


def _page(
    about: TableRow, findings: list[TableRow], parts: list[TableRow], classes: list[TableRow]
) -> TableRow:
    for finding in findings:
        finding["example"] = _examples(finding["example"])
        finding["curves"] = dict(list(json.loads(finding["curves"]).items())[:_MOST_CURVES])
        finding["parts"] = [part for part in parts if part["probe"] == finding["probe"]]
    skipped: dict[str, list[str]] = {}
    for probe, reason in json.loads(about["skipped"]).items():
        skipped.setdefault(reason, []).append(probe)
    return about | {
        "findings": {finding["probe"]: finding for finding in findings},
        "flagged": [finding for finding in findings if finding["flagged"]],
        "classes": [row | {"examples": _examples(row["examples"])} for row in classes],
        "skipped": skipped,
    }


def _examples(examples: str) -> list[TableRow]:
    return [
        {key: shortened(value, LONGEST_TEXT) if key in _TEXTS else value for key, value in example.items()}
        for example in json.loads(examples)
    ]
