"""What was entered, and what became of it."""

from pmdc.results.report.published import Published, TableRow

TITLE = "Entrants"


def gather(published: Published) -> TableRow | None:
    models = published.of_run("models").to_dicts()
    columns = [name for name in ("scored", "truncated", "unscorable") if any(row[name] for row in models)]
    return {"models": models, "columns": columns} if models else None
