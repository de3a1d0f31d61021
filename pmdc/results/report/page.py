"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
from importlib import import_module, resources
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pmdc.core.files import write_bytes
from pmdc.results.report import charts
from pmdc.results.report.answer import answer_of, gold_labels
from pmdc.results.report.changes import changes_of, money
from pmdc.results.report.published import Published, open_published

# In the page's order. Each is a module of `sections` with TITLE and `gather(published)`, which gives the
# variables of templates/<name>.html, or None to leave the section out.
SECTIONS = [
    "challenges",
    "ranking",
    "steps",
    "best_of_n",
    "gold",
    "duels",
    "domains",
    "history",
    "choices",
    "reshuffle",
    "diagnostics",
    "transfer",
    "audit",
    "pairs",
    "roster",
]


def write_report(database: Path, run_id: str | None, target: Path) -> None:
    """Of the latest run, where `run_id` is None."""
    with open_published(database, run_id) as published:
        write_bytes(target, render(published).encode())


def render(published: Published) -> str:
    templates = page_templates()
    sections = []
    for name in SECTIONS:
        section = import_module(f"pmdc.results.report.sections.{name}")
        if (variables := section.gather(published)) is not None:
            body = Markup(templates.get_template(f"{name}.html").render(variables))
            sections.append({"name": name, "title": section.TITLE, "body": body})
    style, script = (
        (resources.files("pmdc.results.report") / "templates" / name).read_text(encoding="utf-8")
        for name in ("page.css", "page.js")
    )
    return templates.get_template("page.html").render(
        run=published.run,
        answer=answer_of(published),
        changes=changes_of(published),
        facts=_facts(published),
        sections=sections,
        style=Markup(style),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _facts(published: Published) -> dict[str, str]:
    """Those that are not zero."""
    run, decided = published.run or {}, published.decided if published.is_pooled else {}
    counts = {
        "models": len(published.models),
        "prompts": run.get("prompts"),
        "responses": run.get("responses"),
        "pairs judged": published.labelled("pairs").height,
        "newly judged": run.get("judged"),
        "gold labels": gold_labels(published.of_run("gold_pairs").to_dicts()),
        "nights pooled": decided.get("nights"),
    }
    cost = {"spent": money(run["cost"])} if run.get("cost") else {}
    return {label: f"{count:,}" for label, count in counts.items() if count} | cost


def page_templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("pmdc.results.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.globals.update(axis=charts.axis, tint=charts.tint, colour=charts.colour)
    templates.filters.update(shown=charts.shown, clipped=charts.clipped, prose=_prose)
    templates.tests.update(known=charts.is_known)
    return templates


def _prose(sentence: str) -> Markup:
    """Sets what stands in backticks as code."""
    parts = sentence.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(sentence)
    return Markup().join(
        Markup("<code>%s</code>") % part if at % 2 else part for at, part in enumerate(parts)
    )
