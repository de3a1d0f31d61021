"""Each training run's checkpoints against their steps, with the incumbent as a line."""

import json
import re
from collections import defaultdict
from pathlib import PurePath

from pmdc.results.report.published import Published, TableRow
from pmdc.results.report.recent import recent_standings

TITLE = "Checkpoints"

_STEP = re.compile(r"(.*(?:step|checkpoint|ckpt|iter|iteration|epoch)s?[-_= ]?)([0-9]{1,12})(.*)", re.I)
_NUMBER = re.compile(r"(.*?)([0-9]{1,12})([^0-9]*)")


def gather(published: Published) -> TableRow | None:
    rows = published.standings(published.method)
    if not rows or published.method == "bradley_terry":
        return None
    settings = {row["model"]: json.loads(row["settings"]) for row in published.of_run("models").to_dicts()}
    families: dict[tuple[str, str], dict[int, TableRow]] = defaultdict(dict)
    for row in rows:
        if found := _numbered(row["model"], str(settings[row["model"]].get("model", ""))):
            families[found[1], found[3]][int(found[2])] = row | {"night": None}
    if families and published.decided:
        _add_departed(families, published)
    incumbent = published.decided.get("incumbent")
    plots = [
        {
            "name": f"{start}*{end}",
            "unit": _unit(start),
            "points": [row | {"step": step} for step, row in sorted(points.items())],
        }
        for (start, end), points in families.items()
        if len(points) > 1
    ]
    variables = {
        "plots": plots,
        "incumbent": next((row for row in rows if row["model"] == incumbent), None),
        "measure": ("Best of n" if published.by_best_of_n else "Accuracy")
        + ", by gold," * published.has_gold,
        "is_pooled": published.is_pooled,
    }
    return variables if plots else None


def _numbered(name: str, path: str) -> re.Match[str] | None:
    """A bare number counts only in a pattern's member, whose name ends as its folder does."""
    is_member = name.endswith(f"-{PurePath(path).name}")
    return _STEP.fullmatch(name) or (_NUMBER.fullmatch(name) if is_member else None)


def _unit(start: str) -> str:
    if not _STEP.fullmatch(f"{start}0"):
        return "the number in its name"
    return "epoch" if re.search(r"epochs?\W?_?$", start, re.I) else "training step"


def _add_departed(families: dict[tuple[str, str], dict[int, TableRow]], published: Published) -> None:
    """A pattern's `latest` retires old checkpoints. They are shown as they were last measured."""
    recent = recent_standings(published)
    decisions = published.of_runs("* EXCLUDE (run_id)", "decisions", [run for run, _ in recent])
    oracles = {row["run_id"]: (row["on_gold"], row["judge"], row["best_of"]) for row in decisions}
    restarts = {row["run_id"] for row in decisions if row.get("restart")}
    for run, standings in reversed(recent):
        if oracles.get(run["run_id"]) != oracles.get(recent[-1][0]["run_id"]):
            break
        for row in standings:
            for (start, end), points in families.items():
                if found := re.fullmatch(rf"{re.escape(start)}([0-9]{{1,12}}){re.escape(end)}", row["model"]):
                    points.setdefault(int(found[1]), row | {"night": run["night"] or "an earlier run"})
        if run["run_id"] in restarts:  # the runs before it had another oracle
            break
