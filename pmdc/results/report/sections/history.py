"""Ranks over the nights, up to the report's run."""

from pmdc.results.report.published import Published, TableRow
from pmdc.results.report.recent import recent_standings

TITLE = "Over time"


def gather(published: Published) -> TableRow | None:
    points = recent_standings(published)
    if len(points) < 2:
        return None
    lines: dict[str, list[TableRow]] = {model: [] for model in published.models}
    for at, (_, standings) in enumerate(points):
        for row in standings:
            lines.setdefault(row["model"], []).append({"at": at, **row})
    return {
        "labels": [run["night"] or f"{run['started_at']:%m-%d %H:%M}" for run, _ in points],
        "lines": {model: line for model, line in lines.items() if line},
        "current": published.models,
        "ranks": max(len(standings) for _, standings in points),
        "measure": published.method.replace("_", " "),
        "is_share": published.method != "bradley_terry",
    }
