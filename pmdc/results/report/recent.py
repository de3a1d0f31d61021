"""The standings of the last nights, which is all of the history that the page reads."""

from collections import defaultdict
from itertools import zip_longest

from pmdc.results.report.published import Published, TableRow

MOST_POINTS = 30

_MOST_RERUNS = 4 * MOST_POINTS  # outside the nights, where many may have changed nothing


def recent_standings(published: Published) -> list[tuple[TableRow, list[TableRow]]]:
    """Runs up to this one, each with its standings by this one's measure.

    A night is shown by its last run. Outside the nights, a rerun that changed nothing adds no evidence.
    """
    if not published.standings(published.method):
        return []
    runs = _recent_runs(published)
    found: dict[tuple[str, str], list[TableRow]] = defaultdict(list)
    for row in published.of_runs('method, model, "rank", value, low, high', "ranking", runs):
        found[row.pop("run_id"), row.pop("method")].append(row)
    standings = {
        run["run_id"]: sorted(rows, key=lambda row: row["model"])
        for run in runs
        # A run from before the pooling has only its own.
        if (rows := found[run["run_id"], published.method] or found[run["run_id"], published.own_method])
    }
    runs = [run for run in runs if run["run_id"] in standings]
    return [
        (run, standings[run["run_id"]])
        for run, later in zip_longest(runs, runs[1:])
        if not later
        or (
            run["night"] != later["night"]
            if run["night"]
            else standings[run["run_id"]] != standings[later["run_id"]]
        )
    ][-MOST_POINTS:]


def _recent_runs(published: Published) -> list[TableRow]:
    runs = published.runs_so_far
    nights = set([*dict.fromkeys(run["night"] for run in runs if run["night"])][-MOST_POINTS:])
    reruns = runs[-_MOST_RERUNS:][0]["position"]
    return [run for run in runs if (run["night"] in nights if run["night"] else run["position"] >= reruns)]
