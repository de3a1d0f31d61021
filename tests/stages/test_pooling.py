"""Nights of real runs, whose labels add up."""

import shutil

import polars as pl
import pytest

from pmdc.stages.pooling.ledger import Ledger
from tests.support.llm_server import LLMServer, prefers
from tests.support.rewards import python_model
from tests.support.tournaments import Folder, Here, recorded, write_tables

NIGHTS = [f"2026-03-{day:02d}" for day in range(1, 13)]


@pytest.fixture
def folder(tmp_path):
    return Folder(
        tmp_path, 480, nightly={"prompts": 40}, estimate={"budget": 30}, selection={"k": 0}, incumbent="fair"
    )


def decision(folder):
    return folder.sql("SELECT decisions.* FROM decisions JOIN runs USING (run_id) ORDER BY position").row(
        -1, named=True
    )


def pooled(played):
    return played.ranking.filter(method="pooled_accuracy").sort("model")


def width(played):
    return (pooled(played)["high"] - pooled(played)["low"]).mean()


def test_evidence_grows_until_the_better_challenger_ships(folder):
    played, verdicts = [], []
    for night in NIGHTS[:9]:
        played.append(folder.play(night))
        verdicts.append(decision(folder))
    assert verdicts[0]["verdict"] == "undecided" and verdicts[0]["labels_needed"] > 0
    last = verdicts[-1]
    assert (last["verdict"], last["model"], last["nights"], last["labels"]) == ("ship", "good", 9, 270)
    assert width(played[-1]) < 0.45 * width(played[0])

    again = folder.run("--night", NIGHTS[8])
    assert again["decision"] == {
        "verdict": "ship",
        "model": "good",
        "basis": "pooled_accuracy",
        "verified": True,
    }
    assert again["work"]["judged"] == 0 and decision(folder)["labels"] == 270


def test_the_incumbent_is_kept_once_every_challenger_has_lost(folder):
    folder.configure(incumbent="good")
    for night in NIGHTS[:4]:
        folder.play(night)
    assert (decision(folder)["verdict"], decision(folder)["model"]) == ("keep", "good")


def test_a_newcomer_is_measured_on_every_night_by_scoring_only_the_labelled_pairs(folder):
    for night in NIGHTS[:6]:
        folder.play(night)
    folder.enter(new=python_model())
    forecast = folder.pmdc("plan", "--night", NIGHTS[6], "--json").json["work"]["scored"]["new"]
    played = folder.play(NIGHTS[6])
    tonight, labelled = 40 * 4, 6 * 30
    assert tonight + labelled < played.work["scored"]["new"] == forecast <= tonight + 2 * labelled
    assert folder.sql("SELECT max(nights) FROM challenges WHERE model = 'new'").item() == 7
    assert pooled(played).filter(model="new")["flags"].item().to_list() == []
    assert folder.play(NIGHTS[7]).work["scored"]["new"] == tonight


def test_a_newcomer_needs_none_of_the_earlier_nights_files(folder):
    folder.configure(nightly={})
    write_tables(folder.path, 20)
    folder.play(NIGHTS[0])
    for name in ("prompts.jsonl", "responses.parquet"):  # the same ids, for other texts
        read, write = ("read_ndjson", "write_ndjson") if "json" in name else ("read_parquet", "write_parquet")
        rows = getattr(pl, read)(folder.path / name).with_columns(pl.col("^(prompt|response)$") + " Again.")
        getattr(rows, write)(folder.path / name)
    for name, column in (("scores.parquet", "score"), ("labels.parquet", "quality")):
        pl.read_parquet(folder.path / name).with_columns(pl.col(column) + 1).write_parquet(folder.path / name)
    folder.enter(longest={"kind": "length"}, late=recorded("late"))
    played = folder.play(NIGHTS[1])
    nights = dict(folder.sql("SELECT model, max(nights) FROM challenges GROUP BY ALL").iter_rows())
    assert (nights["good"], nights["longest"], nights["late"]) == (2, 2, 1)
    assert any(note.startswith("late is pooled over 1 of the 2 nights") for note in played.notes)


def test_the_pooling_goes_back_only_as_far_as_asked_and_a_moving_window_pays_for_it(folder):
    for night in NIGHTS[:5]:
        folder.play(night)
    alphas = []
    for pooling, nights in (({"since": NIGHTS[2]}, 3), ({"nights": 2}, 2), ({}, 5)):
        folder.configure(pooling=pooling)
        assert folder.play(NIGHTS[4]).work["judged"] == 0
        assert (decision(folder)["nights"], decision(folder)["labels"]) == (nights, 30 * nights)
        alphas.append(
            folder.sql(
                "SELECT max(alpha) FROM challenges WHERE run_id = ?", decision(folder)["run_id"]
            ).item()
        )
    assert alphas == pytest.approx([0.025, 0.025 / 4 / 5, 0.025])


def test_another_rubric_starts_afresh_aloud_and_the_old_one_keeps_its_labels(folder):
    with LLMServer(prefers(len)) as server:
        for night, judge in zip(NIGHTS, ({}, {}, {"rubric": "Prefer the kinder one."}, {}), strict=False):
            folder.configure(oracle=server.judge() | judge)
            folder.play(night)
            if judge:
                assert decision(folder)["nights"] == 1 and "starts afresh" in decision(folder)["restart"]
                assert decision(folder)["restart"] in folder.pmdc("ranking", "--json").json["changes"]
    assert decision(folder)["nights"] == 3 and not decision(folder)["verified"]


def test_gold_takes_over_the_pooling(folder):
    folder.configure(gold={"oracle": folder.config["oracle"], "budget": 20})
    with LLMServer(prefers(len)) as server:
        folder.configure(oracle=server.judge())
        played = [folder.play(night) for night in NIGHTS[:5]]
    assert (decision(folder)["on_gold"], decision(folder)["verified"], decision(folder)["nights"]) == (
        True,
        True,
        5,
    )
    assert pooled(played[-1]).sort("rank")["model"].to_list() == ["good", "fair", "poor"]


def test_recent_nights_that_contradict_the_others_are_named_and_stop_a_ship(folder):
    folder.enter(poor=None)
    for night in NIGHTS[:8]:
        folder.play(night)
    assert decision(folder)["verdict"] == "ship" and not decision(folder)["drift"]
    old = folder.sql("SELECT DISTINCT prompt_id FROM pairs")["prompt_id"].implode()
    is_turned = ~pl.col("prompt_id").is_in(old) & (pl.col("model") == "good")
    scores = pl.read_parquet(folder.path / "scores.parquet")
    scores.with_columns(score=pl.when(is_turned).then(-pl.col("score")).otherwise("score")).write_parquet(
        folder.path / "scores.parquet"
    )
    folder.play(NIGHTS[8])
    assert f"since: {NIGHTS[8]}" in decision(folder)["drift"] and decision(folder)["verdict"] != "ship"


def test_labels_that_come_after_their_night_are_pooled(folder):
    labels = pl.read_parquet(folder.path / "labels.parquet")
    first = folder.play(NIGHTS[0]).prompts["prompt_id"].implode()
    shutil.rmtree(folder.store)
    labels.filter(~pl.col("prompt_id").is_in(first)).write_parquet(folder.path / "labels.parquet")
    folder.play(NIGHTS[0])
    folder.play(NIGHTS[1])
    assert decision(folder)["labels"] == 30
    labels.write_parquet(folder.path / "labels.parquet")
    folder.play(NIGHTS[2])
    assert decision(folder)["labels"] > 60 and decision(folder)["nights"] == 3


def test_gc_loses_no_evidence(folder, monkeypatch):
    monkeypatch.setattr("pipelines.services.RayCompute", Here)
    before = [folder.play(night) for night in NIGHTS[:4]][-1]
    assert folder.pmdc("gc", "--keep", 1).status == 0
    assert pooled(folder.play(NIGHTS[3])).equals(pooled(before))
    folder.enter(longest={"kind": "length"})
    folder.play(NIGHTS[4])
    assert folder.sql("SELECT nights FROM challenges WHERE model = 'longest'").item() == 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"incumbent": "fare"}, "Did you mean 'fair'"),
        ({"decision": {"domains": ["math"]}}, "Did you mean 'maths'"),
    ],
)
def test_a_wrong_name_is_refused_before_any_work(folder, keys, message):
    folder.configure(**keys)
    outcome = folder.pmdc("run")
    assert outcome.status == 2 and message in outcome.err and not (folder.store / "verdicts").exists()


def test_files_that_grow_each_night_reopen_only_the_nights_whose_rows_changed(folder, monkeypatch):
    opened, texts_of = [], Ledger.texts_of
    monkeypatch.setattr(
        Ledger, "texts_of", lambda own, nights: opened.extend(nights) or texts_of(own, nights)
    )
    for number, night in enumerate(NIGHTS[:5], 1):
        write_tables(folder.path, 40 * number)
        opened.clear()
        folder.play(night)
    assert {entry.label for entry in opened} == {NIGHTS[3]} and decision(folder)["nights"] == 5

    labels = pl.read_parquet(folder.path / "labels.parquet")
    labels.with_columns(-pl.col("quality")).write_parquet(folder.path / "labels.parquet")
    assert pooled(folder.play(NIGHTS[4])).sort("rank")["model"][0] == "poor"
    assert "changed its verdict on 150 pairs" in decision(folder)["restart"]
