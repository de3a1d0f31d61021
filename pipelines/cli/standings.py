"""A published run, in the terminal."""

import re
from typing import Any

from rich.table import Table

from pipelines.cli.options import new_table, out, say
from pmdc.core.messages import listed
from pmdc.results.report.answer import VISIBLE, answer_of, leader_of
from pmdc.results.report.changes import changes_of, money
from pmdc.results.report.charts import shown
from pmdc.results.report.published import Published, TableRow
from pmdc.results.report.winners import domain_winners

# method: (title, heading, format)
_PRINTED = {
    "pooled_best_of_n": ("Best of n, from all the pooled nights' labels", "best of n", ".1%"),
    "pooled_accuracy": ("Accuracy, from all the pooled nights' labels", "accuracy", ".1%"),
    "best_of_n": ("Best of n: how often a model's favourite beats a random response", "best of n", ".1%"),
    "gold_accuracy": ("Gold accuracy: agreement with the trusted oracle on these prompts", "gold", ".1%"),
    "accuracy": ("Accuracy: agreement with the oracle on these prompts", "accuracy", ".1%"),
    "bradley_terry": ("Duels: Bradley-Terry on the sharpest disagreements", "rating", "+.2f"),
}
_WIDEST_MATRIX = 8
_MOST_DOMAINS = 20


def print_summary(published: Published) -> None:
    """The answer, and the ranking that it rests on."""
    _print_answer(published)
    _print_ranking(published, published.method)
    _print_domains(published)
    _print_notes(published)


def print_run(published: Published) -> None:
    _print_answer(published)
    for method in _PRINTED:
        _print_ranking(published, method)
    _print_domains(published)
    if published.by_best_of_n:
        _print_curves(published)
    duellists = [row["model"] for row in published.standings("bradley_terry")]
    if 0 < len(duellists) <= _WIDEST_MATRIX:
        say("\nWin rates: the row's share of its duel with the column", "bold")
        out.print(_win_rate_table(published, duellists))
    _print_notes(published)


def describe_work(published: Published, spent: dict[str, Any]) -> str:
    assert published.run
    sources, scored = published.of_run("sources"), published.of_run("models")["scored"]
    counts = {
        "imported {:,} responses": sources.filter(kind="file")["generated"].sum(),
        "generated {:,} responses": sources.remove(kind="file")["generated"].sum(),
        "added {:,} scores": scored.sum(),
        "judged {:,} pairs": published.run["judged"],
        "sent {:,} pairs for gold labels": published.run["gold"],
        "made {:,} calls" + (f", costing {money(spent['cost'])}" if spent["cost"] else ""): spent["calls"],
    }
    said = (text.format(count) for text, count in counts.items() if count)
    done = ", ".join(re.sub(r"( 1 \w+)s\b", r"\1", each) for each in said)
    return f"This run {done}." if done else "This run needed no new response, score or verdict."


def _print_ranking(published: Published, method: str) -> None:
    title, heading, style = _PRINTED[method]
    if rows := published.standings(method):
        others = {"decided": "decided_accuracy"} if method == published.method else {}
        if method == "best_of_n":
            others = {"accuracy": "gold_accuracy" if published.has_gold else "accuracy"}
        others |= {"judge": "accuracy"} if method == "gold_accuracy" else {}
        if method == published.method and published.is_pooled:
            others = {"this run": published.own_method}
        beside = {name: published.standings(each) for name, each in others.items()}
        say(f"\n{title}", "bold")
        out.print(_ranking_table(rows, heading, style, beside))


def _print_domains(published: Published) -> None:
    leader = leader_of(published.decided, published.standings(published.method))
    winners = [row for row in domain_winners(published.domains, leader) if row["winner"]]
    if winners:
        say("\nEach domain's winner", "bold")
    for row in winners[:_MOST_DOMAINS]:
        rivals = f", within noise of {listed(row['within_noise_of'], 2)}" if row["within_noise_of"] else ""
        last = f"; {leader} is last" if row["leader_is_last"] else ""
        say(f"{row['domain']}: {row['winner']} ({row['value']:.0%}){rivals}{last}")
    if more := winners[_MOST_DOMAINS:]:
        say(f"`--json` has the other {len(more):,}.")


def _print_curves(published: Published) -> None:
    curves = published.of_run("best_of_n_curves").to_dicts()
    signals = {row["model"]: row for row in published.of_run("learning_signal").to_dicts()}
    if not curves:
        return
    by_n = new_table("model", numbers=dict.fromkeys(f"n={row['n']}" for row in curves if row["n"] > 1))
    signal = new_table("model", numbers=("spread", "no advantage", "loser rewarded"))
    for model in published.models:
        by_n.add_row(
            model, *(f"{row['value']:.1%}" for row in curves if row["model"] == model and row["n"] > 1)
        )
        styles = {"spread": ".3g", "no_advantage": ".0%", "wrong_advantage": ".0%"}
        signal.add_row(model, *(shown(signals[model][key], style) for key, style in styles.items()))
    for title, table in (("Best of n, by n", by_n), ("Learning signal within a prompt's responses", signal)):
        say(f"\n{title}", "bold")
        out.print(table)


def _print_answer(published: Published) -> None:
    answer = answer_of(published)
    say(answer.headline, "bold")
    if answer.details:
        say(" ".join(answer.details))
    for caution in answer.cautions:
        say(caution, "yellow")
    if (changes := changes_of(published)).lines:
        say(f"\n{changes.heading}", "bold")
        say("\n".join(f"- {line}" for line in changes.lines))


def _print_notes(published: Published) -> None:
    """The audit's flagged rows are among the cautions, and a style that is not flagged is no news."""
    assert published.run
    say("")
    audit = [row for row in published.of_run("gold_audit").to_dicts() if not row["flagged"]]
    if said := [row["message"] for row in audit if not row["name"].startswith("favours")]:
        say(" ".join(said))
    for note in published.run["notes"]:
        say(f"Note: {note}")


def _ranking_table(
    rows: list[TableRow], heading: str, style: str, beside: dict[str, list[TableRow]]
) -> Table:
    values = {name: {row["model"]: row["value"] for row in other} for name, other in beside.items() if other}
    if "decided" in values and all(
        abs(values["decided"][row["model"]] - row["value"]) < VISIBLE for row in rows
    ):
        del values["decided"]
    columns = {
        "rank": [str(row["rank"]) for row in rows],
        "model": [row["model"] for row in rows],
        heading: [format(row["value"], style) for row in rows],
        "95% interval": [f"{row['low']:{style}} to {row['high']:{style}}" for row in rows],
        "could be": [_rank_range(row) for row in rows],
        **{name: [shown(of.get(row["model"]), style) for row in rows] for name, of in values.items()},
        "flags": [", ".join(row["flags"]) for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    table = new_table("rank", "model", numbers=list(columns)[2:])
    table.columns[-1].no_wrap = "flags" not in columns
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    return table


def _rank_range(row: TableRow) -> str:
    return (
        "" if row["rank_low"] is None else " to ".join(map(str, sorted({row["rank_low"], row["rank_high"]})))
    )


def _win_rate_table(published: Published, models: list[str]) -> Table:
    rates = {
        (row["model"], row["opponent"]): row["win_rate"] for row in published.of_run("win_rates").to_dicts()
    }
    table = new_table("", "model", numbers=(f"({number})" for number in range(1, len(models) + 1)))
    for number, model in enumerate(models, 1):
        cells = ("-" if (rate := rates.get((model, other))) is None else f"{rate:.0%}" for other in models)
        table.add_row(f"({number})", model, *cells)
    return table
