"""Each challenger against the incumbent."""

from pmdc.results.report.published import Published, TableRow

TITLE = "Against the incumbent"


def gather(published: Published) -> TableRow | None:
    challenges = published.of_run("challenges").to_dicts()
    if not challenges:
        return None
    order = {model: at for at, model in enumerate(published.models)}
    domains = published.of_run("challenge_domains").to_dicts()
    return {
        "decision": published.decided,
        "rows": [
            row | {"domains": [each for each in domains if each["model"] == row["model"] and _matters(each)]}
            for row in sorted(challenges, key=lambda row: order.get(row["model"], len(order)))
        ],
    }


def _matters(domain: TableRow) -> bool:
    return bool(domain["protected"] or domain["status"] == "regressed")
