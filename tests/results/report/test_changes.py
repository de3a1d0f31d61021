"""What changed since the night before, from nights that were really played."""

import numpy as np
import polars as pl
import pytest

from pmdc.results.report.changes import changes_of
from pmdc.results.report.published import open_published
from pmdc.results.report.winners import domain_winners
from pmdc.stats.shifts import Share, shifted
from tests.support.llm_server import LLMServer, prefers
from tests.support.rewards import python_model
from tests.support.tournaments import Folder, recorded


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, prompts=180, nightly={"prompts": 90}, estimate={"budget": 150})


def changes_on(folder, night=None):
    run = folder.play(night).run
    with open_published(run.services.store.database, run.id) as published:
        return changes_of(published)


def turn_over(folder, model, where=True):
    path = folder.path / "scores.parquet"
    sign = pl.when((pl.col("model") == model) & where).then(-1).otherwise(1)
    pl.read_parquet(path).with_columns(pl.col("score") * sign).write_parquet(path)


def test_a_quiet_night_has_only_its_labels_even_when_it_is_played_again(folder):
    assert changes_on(folder, "mon").lines == []
    quiet = changes_on(folder, "tue")
    bought = folder.sql("SELECT judged FROM runs WHERE night = 'tue'").item()
    assert (quiet.heading, quiet.sentences) == ("Since the night of mon", [f"Spent {bought} labels."])
    assert quiet.lines[0] == "Nothing moved beyond noise."
    assert changes_on(folder, "tue") == quiet


def test_models_that_came_went_or_were_renamed_are_named_and_so_is_a_new_incumbent(tmp_path):
    folder = Folder(tmp_path, estimate={"budget": 40}, incumbent="fair")
    folder.enter(longest={"kind": "length"})
    folder.play()
    folder.enter(poor=None, late=recorded("late"), good=None, best=recorded("good"))
    folder.enter(longest=python_model("Constant"))
    folder.configure(incumbent="best")
    changes = changes_on(folder)
    assert changes.since == "the run before"
    assert {
        "good is now called best.",
        "late entered, at number 2 of 3.",
        "poor left.",
        "longest could not be ranked.",
    } <= set(changes.news)


def test_a_model_that_moved_is_named_in_the_same_words_everywhere(folder):
    folder.play("mon")
    turn_over(folder, "fair")
    result = folder.run("--night", "tue")
    (moved,) = [each for each in result["changes"] if each.startswith("On the night's own prompts")]
    assert "fair fell from" in moved and "good" not in moved and "poor" not in moved
    terminal, page = folder.pmdc("ranking").out, (folder.store / "report.html").read_text()
    for sentence in result["changes"]:
        assert sentence in terminal and sentence.replace("'", "&#39;") in page


def test_a_domain_that_regressed_is_named_and_so_is_a_leader_that_is_last_in_it(tmp_path):
    folder = Folder(tmp_path, prompts=150, estimate={"budget": 200})
    folder.enter(poor=None, fair=None, longest={"kind": "length"})
    folder.play()
    turn_over(folder, "good", pl.col("prompt_id").str.slice(1).cast(int) % 3 == 1)
    result = folder.run()
    (regressed,) = [each for each in result["changes"] if "domain" in each]
    assert regressed.startswith("The domain code regressed by more than noise: good fell from")
    winners = {row["domain"]: (row["winner"], row["leader_is_last"]) for row in result["domains"]}
    assert winners == {"chat": ("good", False), "code": ("longest", True), "maths": ("good", False)}
    terminal = folder.pmdc("ranking").out
    assert "good is last in code." in terminal and "\ncode: longest (" in terminal


def test_a_judge_that_shifted_is_told_by_its_habits_or_its_fingerprint(tmp_path):
    with LLMServer(prefers(len)) as server:
        judge = server.judge()
        folder = Folder(tmp_path, prompts=120, nightly={"prompts": 40}, estimate={"budget": 30}, oracle=judge)
        folder.play("mon")
        server.answer = prefers(lambda text: -len(text))
        habits = changes_on(folder, "tue")
        folder.configure(oracle=judge | {"rubric": "Prefer the kinder answer."})
        another = changes_on(folder, "wed")
    assert "The judge's longer answer rate fell from 100% to 0%, which is more than noise." in habits.news
    assert not any("fingerprint" in each for each in habits.news)
    assert sum("fingerprint" in each or "afresh" in each for each in another.news) == 1


def test_a_domains_winner_is_within_noise_unless_its_labels_rule_that_out():
    def winner(labels):
        figures = {"domain": "code", "low": 0.0, "high": 1.0, "labels": labels}
        ranked = [("a", 1, 0.8), ("b", 2, 0.6)]
        rows = [figures | {"model": m, "rank": at, "rank_low": at, "value": value} for m, at, value in ranked]
        (row,) = domain_winners(rows, "b")
        return row["winner"], row["within_noise_of"], row["leader_is_last"]

    assert [winner(labels) for labels in (0, 20, 200)] == [
        (None, [], False),
        ("a", ["b"], True),
        ("a", [], True),
    ]


@pytest.mark.parametrize(("fall", "least", "most"), [(0.0, 0.02, 0.06), (0.25, 0.9, 1.0)])
def test_twenty_shares_have_one_false_alarm_rate_between_them(fall, least, most):
    random, truth = np.random.default_rng(0), np.full(20, 0.7)

    def night(shares):
        values = random.binomial(200, shares) / 200 + random.normal(0, 0.02, 20)
        return {at: Share(value, 200, 0.02**2) for at, value in enumerate(values)}

    moved = truth - fall * (np.arange(20) == 0)
    alarms = [bool(shifted(night(truth), night(moved), 0.05)) for _ in range(2000)]
    assert least <= np.mean(alarms) <= most
