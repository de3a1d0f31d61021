"""A static benchmark's ranks beside the tournament's."""

from pmdc.results.report.published import Published, TableRow

TITLE = "Against the benchmark"


def gather(published: Published) -> TableRow | None:
    rows = [row for row in published.of_run("reshuffle").to_dicts() if row["method"] == published.own_method]
    if not rows:
        return None
    return {
        "before": sorted(rows, key=lambda row: (row["benchmark_rank"], row["model"])),
        "after": sorted(rows, key=lambda row: (row["rank"], row["model"])),
        "by_accuracy": published.own_method == "accuracy",
    }
