import html
import re

import polars as pl
import pytest
from markdown_it import MarkdownIt

from tests.support.llm_server import LLMServer, prefers
from tests.support.tournaments import Folder, recorded


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, prompts=90)


def test_the_status_is_the_verdict_and_a_rerun_buys_nothing(folder):
    first, again = (folder.pmdc("compare", "good", "poor", "--json") for _ in range(2))
    assert (first.status, first.json["verdict"]) == (0, "ship")
    assert 0 < first.json["low"] < first.json["difference"] <= first.json["high"]
    assert first.json["work"]["judged"] == first.json["labels"] < 60
    assert [row["domain"] for row in first.json["domains"]] == ["chat", "code", "maths"]
    assert again.json == first.json | {"work": {"judged": 0}}

    keep = folder.pmdc("compare", "poor", "good")
    assert keep.status == 3 and keep.out.startswith("keep: poor")
    undecided = folder.pmdc("compare", "good", "fair", "--budget", 5)
    assert undecided.status == 4 and "budget of 5 labels is spent" in undecided.out


def test_of_several_challengers_the_one_that_ships_is_the_answer(folder):
    outcome = folder.pmdc("compare", "poor", "good", "fair", "--json")
    assert (outcome.status, outcome.json["challenger"]) == (0, "good")
    assert [each["verdict"] for each in outcome.json["comparisons"]] == ["keep", "ship"]


def test_people_are_asked_for_the_whole_budget_at_once(folder):
    folder.configure(oracle={"kind": "human"}, estimate={"budget": 35})
    outcome = folder.pmdc("compare", "good", "poor", "--json")
    assert (outcome.status, outcome.json["waiting"]) == (4, 35) and "pmdc label" in outcome.err


@pytest.mark.parametrize(
    ("models", "message"),
    [(["god", "poor"], "Did you mean 'good'"), (["good"], "then the incumbent"), (["good", "good"], "twice")],
)
def test_wrong_names_are_refused_before_any_work(folder, models, message):
    outcome = folder.pmdc("compare", *models)
    assert outcome.status == 2 and message in outcome.err and not folder.store.exists()


def test_a_model_that_is_dropped_gives_no_verdict(folder):
    (folder.path / "flat.csv").write_text(
        "prompt_id,response_id,score\n" + "".join(f"p{p:03d},r{r},1\n" for p in range(90) for r in range(4))
    )
    folder.enter(flat=recorded(None) | {"path": "flat.csv"})
    outcome = folder.pmdc("compare", "flat", "good")
    assert outcome.status == 1 and "flat cannot be compared" in outcome.err
    assert folder.pmdc("compare", "good", "poor").status == 0


def test_a_model_that_is_its_own_judge_is_named(folder):
    with LLMServer(prefers(len)) as server:
        folder.configure(oracle=server.judge(), cap={"calls": 0})
        folder.enter(rater=server.judge())
        assert "'rater' is its own judge" in folder.pmdc("compare", "rater", "good").err
        assert "its own judge" not in folder.pmdc("compare", "fair", "good").err


def with_a_weak_domain(folder, name="maths"):
    """`good` ranks a tenth of the prompts backwards."""
    is_weak = pl.col("prompt_id").str.ends_with("0")
    prompts, scores = (
        pl.read_ndjson(folder.path / "prompts.jsonl"),
        pl.read_parquet(folder.path / "scores.parquet"),
    )
    prompts = prompts.with_columns(domain=pl.when(is_weak).then(pl.lit(name)).otherwise(pl.lit("chat")))
    turned = pl.when(is_weak, model="good").then(-pl.col("score")).otherwise("score")
    prompts.write_ndjson(folder.path / "prompts.jsonl")
    scores.with_columns(score=turned).write_parquet(folder.path / "scores.parquet")


def test_a_protected_domain_binds_the_status_and_each_result_is_stored_and_reported(tmp_path):
    folder = Folder(tmp_path, prompts=300, incumbent="poor")
    with_a_weak_domain(folder)
    free = folder.pmdc("compare", "good")
    assert free.status == 0 and free.out.startswith("ship: good, although it regressed in maths")
    folder.configure(decision={"domains": ["maths"]})
    for _ in range(2):
        bound = folder.pmdc("compare", "good")
        assert bound.status == 3 and "Regressed in 'maths', which must not regress" in bound.out
    stored = "FROM comparisons JOIN comparison_domains USING (comparison_id) WHERE domain = 'maths'"
    assert folder.sql(f"{stored} ORDER BY compared_at")["verdict", "status", "protected"].rows() == [
        ("ship", "regressed", False),
        ("keep", "regressed", True),
    ]
    assert "<h1>Keep poor, and not good.</h1>" in (folder.store / "report.html").read_text()
    folder.run()
    assert "Ship good in place of poor, although" in (folder.store / "report.html").read_text()


def test_markdown_keeps_names_as_text(tmp_path):
    folder, name = Folder(tmp_path, prompts=300), "<img src=x> | [a](http://b.example) *@all* #1\n`c`"
    with_a_weak_domain(folder, name)
    assert folder.pmdc("compare", "good", "poor", "--markdown", tmp_path / "pr.md").status == 0
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "pr.md").read_text())
    assert set(re.findall(r"<(\w+)", page)) - {"blockquote"} == {
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "strong",
        "sub",
    }
    cells = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>(.*)</td>", page)]
    assert len(cells) == 14 and cells[0].replace("\u2060", "") == " ".join(name.split())
    assert "@all" not in page and "http://" not in page and cells[1] == "<strong>regressed</strong>"
