"""A comparison in words, for the terminal, the report, the webhook and a pull request."""

import re
from collections.abc import Mapping
from typing import Any

from pmdc.core.messages import counted, listed

Found = Mapping[str, Any]  # one challenger's fields of the JSON

_DOMAINS_NAMED = 8
_MOST_ROWS = 40  # GitHub takes 65,536 characters in a comment
_WORST_FIRST = ("regressed", "unchecked", "cleared")


def headline_of(found: Found) -> str:
    challenger, incumbent = found["challenger"], found["incumbent"]
    said = {
        "ship": f"Ship {challenger} in place of {incumbent}",
        "keep": f"Keep {incumbent}, and not {challenger}",
        "undecided": f"Undecided between {challenger} and {incumbent}",
    }
    return said[found["verdict"]] + caveats_of(found)


def caveats_of(found: Found) -> str:
    """What must stand on the verdict's own line."""
    regressed = found["regressed"] if found["verdict"] == "ship" else []
    whose = "" if found["verified"] else ", in the judge's unchecked opinion"
    return whose + (f", although it regressed in {listed(regressed)}" if regressed else "")


def details_of(found: Found) -> list[str]:
    lines = [found["reason"]]
    if found["trained_on"]:
        lines.append(f"Prompts left out, as one of the two was trained on them: {found['trained_on']:,}.")
    if labels := found["labels"]:
        measure = f"Best of {found['best_of']}" if found["best_of"] else "Accuracy"
        lines.append(f"{measure}: {_described(found)}.")
        later = labels - _labels(found)
        why = f", the last {later:,} to check the domains" if later > 0 else ""
        lines.append(f"Labelled {labels:,} of the {found['contested']:,} pairs where they disagree{why}.")
    return lines


def domain_lines(found: Found) -> list[str]:
    """Each domain that bears on the verdict has a line, and the rest are named by their status."""
    lines: list[str] = []
    rest: dict[str, list[str]] = {}
    for domain in _domains(found):
        is_behind = domain["status"] == "unchecked" and domain["losses"] > domain["wins"]
        if (
            domain["status"] == "regressed"
            or domain["protected"]
            or (is_behind and found["verdict"] == "ship")
        ):
            must = ", which must not regress" * domain["protected"]
            lines.append(f"{domain['status'].title()} in {domain['domain']!r}{must}: {_described(domain)}.")
        else:
            rest.setdefault(domain["status"], []).append(repr(domain["domain"]))
    return lines + [f"{status.title()} in {listed(names, _DOMAINS_NAMED)}." for status, names in rest.items()]


def as_markdown(result: Found) -> str:
    """Of the whole JSON, with the challenger to act on first."""
    ordered = sorted(result["comparisons"], key=lambda found: found["challenger"] != result["challenger"])
    blocks = []
    for found in ordered:
        heading = headline_of({**found, "incumbent": result["incumbent"]})
        blocks += [f"### {_text(heading)}", " ".join(map(_text, details_of(found))), *_table(_domains(found))]
    blocks += [f"> {_text(note)}" for note in result["notes"]]
    return "\n\n".join([*blocks, f"<sub>pmdc comparison {result['comparison_id']}</sub>\n"])


def points(share: float | None) -> str:
    return "unknown" if share is None else f"{100 * share:+z.1f}"


def _table(domains: list[Found]) -> list[str]:
    rows: list[tuple[str, ...]] = [("Domain", "Status", "Points", "Interval", "Won", "Lost", "Tied")]
    rows += [("---",) * 2 + ("---:",) * 5]
    rows += [
        (
            _text(each["domain"]) + " (protected)" * each["protected"],
            "**regressed**" if each["status"] == "regressed" else each["status"],
            "" if each["status"] == "unchecked" else points(each["difference"]),
            f"{points(each['low'])} to {points(each['high'])}",
            *(str(each[key]) for key in ("wins", "losses", "ties")),
        )
        for each in domains[:_MOST_ROWS]
    ]
    more = [f"`--json` has {counted(len(domains) - _MOST_ROWS, 'more domain')}."] * (
        len(domains) > _MOST_ROWS
    )
    return ["\n".join(f"| {' | '.join(row)} |" for row in rows), *more] if domains else []


def _text(text: str) -> str:
    """Names format nothing, link nowhere and mention nobody. A word joiner breaks GitHub's own patterns."""
    escaped = re.sub(r"[\\`*_~|\[\]<>&$!]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"[@#]|:(?=\S)|(?i:www)(?=\.)", r"\g<0>&#8288;", escaped)


def _domains(found: Found) -> list[Found]:
    return sorted(
        found["domains"], key=lambda each: (_WORST_FIRST.index(each["status"]), not each["protected"])
    )


def _labels(found: Found) -> int:
    return sum(found[key] for key in ("wins", "losses", "ties", "unusable"))


def _described(found: Found) -> str:
    """An unchecked domain's few labels give no figure to go by."""
    interval = f"{points(found['low'])} to {points(found['high'])}"
    if found.get("status") == "unchecked" or found["difference"] is None:
        figure = f"anywhere from {interval} points"
    else:
        figure = f"{points(found['difference'])} points ({interval})"
    return f"{figure}; won {found['wins']}, lost {found['losses']}, tied {found['ties']}"
