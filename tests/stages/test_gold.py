"""Tournaments whose judge may be wrong, with and without gold labels."""

import polars as pl
import pytest

from pmdc.results.report.answer import answer_of
from pmdc.results.report.published import open_published
from tests.support.llm_server import LLMServer, prefers
from tests.support.people import label, qualities
from tests.support.tournaments import Folder, order, recorded

TRUTH = {"kind": "labels", "path": "labels.parquet"}
PEOPLE = {"kind": "human"}


def tournament(path, prompts=80, **sections):
    models = {"good": recorded("good"), "poor": recorded("poor"), "longest": {"kind": "length"}}
    defaults = {"reward_models": models, "selection": {"k": 2}, "estimate": {"budget": 80}}
    return Folder(path, prompts, **defaults | sections)


def said(folder):
    """The latest run's answer, its decision, and its audit by name."""
    with open_published(folder.store / "tournament.duckdb", None) as published:
        audit = {row["name"]: row for row in published.of_run("gold_audit").to_dicts()}
        return answer_of(published), published.decision, audit


def widths(result, method="gold_accuracy"):
    return result.ranking.filter(method=method).select(pl.col("high") - pl.col("low")).mean().item()


@pytest.fixture
def wordy():
    with LLMServer(prefers(len)) as server:
        yield server


@pytest.mark.slow
def test_a_judge_alone_gives_an_opinion_and_gold_overturns_it(tmp_path, wordy):
    folder = tournament(tmp_path, oracle=wordy.judge(model="wordy-7b"))
    printed, unchecked = folder.pmdc("run"), folder.run()
    first_line = printed.out.splitlines()[0]
    assert printed.status == 0 and first_line == unchecked["answer"]
    assert first_line.startswith("In the unchecked opinion of the judge wordy-7b, longest leads")
    assert "budget: 50" in first_line and "Ship" not in printed.out
    assert "unchecked opinion of the judge wordy-7b" in (folder.store / "report.html").read_text()
    assert unchecked["decision"] | {"verdict": None} == {
        "verdict": None,
        "model": "longest",
        "basis": "accuracy",
        "verified": False,
    }
    compared = folder.pmdc("compare", "longest", "good")
    assert compared.status == 0 and compared.out.startswith("ship: longest, in the judge's unchecked")

    folder.configure(gold={"oracle": TRUTH, "budget": 80})
    checked = folder.run()
    assert checked["decision"] == {
        "verdict": "ship",
        "model": "good",
        "basis": "gold_accuracy",
        "verified": True,
    }
    assert (checked["answer"], checked["work"]["gold"]) == ("Ship good.", 80)
    for method in ("accuracy", "bradley_terry"):
        assert checked["rankings"][method] == unchecked["rankings"][method]
    flagged = {row["name"]: row["message"] for row in checked["gold_audit"] if row["flagged"]}
    assert "contradict the judge's ranking: its leader, longest" in flagged["ranking"]
    assert "prefers the longer response" in flagged["favours_length"] and "agreement" in flagged
    leaders = folder.sql("SELECT model FROM domain_ranking WHERE rank = 1 AND run_id = ?", checked["run_id"])
    assert leaders["model"].to_list() == ["good"] * 3

    compared = folder.pmdc("compare", "longest", "good", "--json")
    assert compared.status == 3 and compared.json["work"] == {"judged": 0, "gold": 0}
    assert (compared.json["basis"], compared.json["verified"]) == ("gold_accuracy", True)


def test_a_sure_lead_by_an_unchecked_judge_is_never_a_plain_ship(tmp_path):
    folder = tournament(tmp_path, estimate={"budget": 200})
    with LLMServer(prefers(qualities(folder).get)) as server:
        folder.configure(oracle=server.judge())
        folder.play()
    answer, decision, _ = said(folder)
    assert (decision["verdict"], decision["verified"]) == ("ship", False)
    assert "the judge judge, good is the best; to check it in fifty labels" in answer.headline
    assert "Ship" not in str(answer)


@pytest.mark.slow
def test_stored_gold_labels_assess_a_new_judge_and_serve_new_models(tmp_path, wordy):
    folder = tournament(tmp_path, oracle=wordy.judge(), gold={"oracle": TRUTH, "budget": 60})
    fooled = folder.play()
    poor = said(folder)[2]
    with LLMServer(prefers(qualities(folder).get)) as server:
        folder.configure(oracle=server.judge(model="sharp"), estimate={"budget": 400})
        helped = folder.play()
        sharp = said(folder)[2]
        folder.enter(fair=recorded("fair"))
        added = folder.play()
        folder.enter(poor=None)
        removed, again = folder.play(), folder.play()
    assert [each.work["gold"] for each in (fooled, helped, added, removed, again)] == [60, 0, 0, 0, 0]
    assert poor["agreement"]["high"] < 0.75 < sharp["agreement"]["low"]
    assert not any(row["flagged"] for row in sharp.values())
    assert poor["worth"]["value"] < 15 < sharp["worth"]["low"] and widths(helped) < widths(fooled)
    assert again.ranking.equals(removed.ranking) and again.work["judged"] == 0


@pytest.mark.slow
def test_each_night_has_its_budget_and_an_old_night_buys_nothing(tmp_path):
    folder = tournament(tmp_path, gold={"oracle": TRUTH, "budget": 30}, nightly={"prompts": 50})
    first, second, again = (folder.play(night) for night in ("1", "2", "1"))
    assert first.work["gold"] == 30 and 0 < second.work["gold"] <= 30 and again.work["gold"] == 0
    folder.configure(gold={"oracle": TRUTH, "budget": 500})
    whole = folder.play("1")
    assert widths(whole) == pytest.approx(0) and whole.work["gold"] < 50 * 6 - 29


def test_a_judge_that_shares_golds_kind_lends_it_no_label(tmp_path):
    """Both `labels` oracles keep their verdicts in one record."""
    folder = tournament(tmp_path, estimate={"budget": 300}, gold={"oracle": TRUTH, "budget": 25})
    assert folder.play().work["gold"] == folder.play().work["gold"] + 25
    assert folder.sql("SELECT count(*) FROM gold_pairs GROUP BY run_id").to_series().to_list() == [25, 25]


@pytest.mark.slow
def test_people_label_gold_in_two_sittings_and_never_stand_in_for_the_judge(tmp_path, wordy):
    folder = tournament(tmp_path, oracle=wordy.judge(), gold={"oracle": PEOPLE, "budget": 60})
    planned, waiting = folder.pmdc("plan", "--json").json, folder.play()
    answer, decision, _ = said(folder)
    assert planned["work"]["gold"] == waiting.work["gold"] == 60
    assert "Waiting for 60 gold labels" in waiting.problems[0] and "label the gold pairs" in answer.headline
    assert (decision["verdict"], decision["basis"], decision["verified"]) == ("undecided", "accuracy", False)

    assert label(folder, slice(33), skipping=8) == 60
    half = folder.play()
    assert "Waiting for 35 gold labels" in half.problems[0] and "By 25 gold labels" in str(said(folder)[0])
    assert "People skipped 8 of those" in half.problems[0]
    assert label(folder) == 35
    whole = folder.play()
    _, decision, audit = said(folder)
    assert not whole.problems and (half.work["gold"], whole.work["gold"]) == (0, 0)
    assert order(whole, "gold_accuracy")[0] == decision["model"] == "good" and widths(whole) < widths(half)
    assert audit["agreement"]["labels"] == 60 and audit["agreement"]["value"] < 0.7

    assert folder.pmdc("export", "pairs", tmp_path / "pairs.jsonl").status == 0
    quality, exported = qualities(folder), pl.read_ndjson(tmp_path / "pairs.jsonl")
    assert sum(quality[a] > quality[b] for a, b in exported["chosen", "rejected"].iter_rows()) >= 60


@pytest.mark.parametrize("rows", [slice(45), slice(15, None), slice(None, None, 5)], ids=str)
def test_a_half_finished_sitting_of_a_human_oracle_uses_every_label(tmp_path, rows):
    folder = tournament(tmp_path, oracle=PEOPLE, selection={"k": 0}, estimate={"budget": 60})
    folder.play()
    given = len(range(label(folder, rows))[rows])
    half = folder.play()
    assert half.verdicts["outcome"].count() == given and half.verdicts["weight"].count() >= given - 3
    assert f"waits for {60 - given} labels" in " ".join(half.problems)
    exported = folder.pmdc("export", "pairs", tmp_path / "pairs.jsonl", "--json")
    assert exported.json["rows"] == given and f"{60 - given} pairs that had no label yet" in exported.err
    label(folder)
    assert widths(folder.play(), "accuracy") < widths(half, "accuracy")


@pytest.mark.parametrize("volunteered_first", [True, False])
def test_volunteered_labels_stand_only_for_themselves(tmp_path, wordy, volunteered_first):
    folder = tournament(tmp_path, oracle=wordy.judge(), selection={"k": 10}, estimate={"budget": 0})
    gold = {"oracle": PEOPLE, "budget": 30}
    folder.configure(gold=None if volunteered_first else gold)
    folder.play()
    label(folder, slice(None), "--all")
    folder.configure(gold=gold)
    if volunteered_first:
        assert folder.play().work["gold"] == label(folder) == 30
    result = folder.play()
    pairs = folder.sql("FROM gold_pairs WHERE run_id = ?", result.run.id)
    drawn, others = pairs.filter("drawn"), pairs.filter(~pl.col("drawn"))
    assert drawn.height == 30 and others.height > 15
    assert others["weight"].fill_null(0).max() < drawn["weight"].min() / 3


def test_gold_alone_ranks_with_a_judge_that_decides_nothing(tmp_path):
    with LLMServer(lambda request: "[[A]]") as server:
        folder = tournament(tmp_path, oracle=server.judge(), gold={"oracle": TRUTH, "budget": 60})
        result = folder.play()
    assert (
        not result.problems and order(result, "gold_accuracy")[0] == "good" and not order(result, "accuracy")
    )
    assert said(folder)[2]["agreement"]["value"] == pytest.approx(0.5)


def test_a_gold_file_that_covers_few_pairs_ships_nothing(tmp_path):
    folder = tournament(tmp_path, gold={"oracle": {"kind": "labels", "path": "few.parquet"}, "budget": 300})
    pl.read_parquet(tmp_path / "labels.parquet").head(120).write_parquet(tmp_path / "few.parquet")
    result = folder.play()
    assert said(folder)[1]["verdict"] == "undecided" and "the gold oracle can judge" in " ".join(result.notes)


def test_gold_needs_no_duels_and_no_estimate(tmp_path):
    folder = tournament(tmp_path, selection={"k": 0}, estimate={}, gold={"oracle": TRUTH})
    result = folder.play()
    assert not result.problems and (result.work["gold"], order(result, "gold_accuracy")[0]) == (50, "good")


def test_a_budget_of_nothing_uses_the_stored_sample_or_says_there_is_none(tmp_path):
    folder = tournament(tmp_path, gold={"oracle": TRUTH, "budget": 0})
    assert "no sample for the gold_accuracy ranking" in folder.play().problems[0]
    folder.configure(gold={"oracle": TRUTH, "budget": 30})
    bought = folder.play()
    folder.configure(gold={"oracle": TRUTH, "budget": 0})
    assert folder.play().ranking.equals(bought.ranking)


def test_a_bad_gold_section_is_refused_before_any_work(tmp_path):
    folder = tournament(tmp_path, gold={"oracle": {"kind": "labels", "path": "other.csv"}})
    (tmp_path / "other.csv").write_text("prompt_id,response_id,quality\nq,r0,1\n")
    refused = folder.pmdc("run")
    assert refused.status == 2 and "labels no prompt of the pool" in refused.err
    folder.configure(gold={"oracle": PEOPLE, "budgte": 5})
    assert "budget" in folder.pmdc("run").err and not (folder.store / "scores").exists()


def test_compare_asks_people_for_gold_and_a_later_run_keeps_their_labels(tmp_path, wordy):
    folder = tournament(tmp_path, oracle=wordy.judge(), gold={"oracle": PEOPLE, "budget": 40})
    waiting = folder.pmdc("compare", "good", "longest", "--json")
    assert (waiting.status, waiting.json["waiting"], waiting.json["work"]["gold"]) == (4, 40, 40)
    assert label(folder, slice(30)) == 40
    assert folder.pmdc("compare", "good", "longest").status == 0 and not wordy.requests
    assert folder.play().work["gold"] <= 40
    assert folder.sql("SELECT count(outcome), bool_or(drawn) FROM gold_pairs WHERE outcome IS NOT NULL").row(
        0
    ) == (30, False)


def test_a_pool_that_is_thinned_keeps_its_gold_labels(tmp_path, monkeypatch):
    monkeypatch.setattr("pmdc.stats.estimation.population._SMALLEST_POPULATION", 300)
    monkeypatch.setattr("pmdc.stats.estimation.population._PAIRS_A_LABEL", 1)
    folder = tournament(tmp_path, 200, gold={"oracle": TRUTH, "budget": 40})
    first = folder.play()
    assert folder.pmdc("compare", "poor", "longest", "--budget", "20", "--json").json["work"]["gold"] > 10
    again = folder.play()
    assert (first.work["gold"], again.work["gold"], order(again, "gold_accuracy")[0]) == (40, 0, "good")
    assert widths(again) == pytest.approx(widths(first), abs=0.01)


def test_a_judge_that_is_its_own_gold_is_named(tmp_path, wordy):
    folder = tournament(tmp_path, 10, oracle=wordy.judge(), gold={"oracle": wordy.judge(), "budget": 10})
    assert any("gold cannot show the errors that they share" in note for note in folder.play().notes)
