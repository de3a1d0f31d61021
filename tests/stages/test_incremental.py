import shutil

import polars as pl
import pytest

from pmdc.core.errors import InputError
from pmdc.scoring import recorded as recorded_scores
from pmdc.stages import inputs
from pmdc.stages.retired import retire
from pmdc.store.store import Store
from tests.support.rewards import python_model
from tests.support.tournaments import Folder, order, recorded, work, write_tables

NOTHING = work(good=0, fair=0, poor=0)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "here")


def pairs_of(result):
    return set(result.verdicts.select("prompt_id", "response_a", "response_b").rows())


def test_a_rerun_computes_nothing_and_gives_the_same_intervals(folder):
    folder.configure(estimate={"budget": 40})
    first, second = folder.play(), folder.play()
    assert first.work == work(120, len(pairs_of(first)), good=120, fair=120, poor=120)
    assert order(first) == order(first, "accuracy") == ["good", "fair", "poor"]
    assert second.work == NOTHING
    assert second.ranking.equals(first.ranking)


def test_a_new_model_costs_its_scores_and_the_pairs_never_judged(folder):
    first = folder.play()
    folder.enter(late=recorded("late"))
    second = folder.play()
    new_pairs = pairs_of(second) - pairs_of(first)
    assert 0 < len(new_pairs) < 3 * 8
    assert second.work == work(0, len(new_pairs), good=0, fair=0, poor=0, late=120)


def test_a_rename_costs_nothing(folder):
    folder.configure(estimate={"budget": 40})
    folder.enter(hashed=python_model())
    first = folder.play()
    folder.enter(good=None, hashed=None, best=recorded("good"), renamed=python_model())
    folder.configure(candidates={"other": folder.config["candidates"]["rollouts"]})
    second = folder.play()
    assert second.work == work(fair=0, poor=0, best=0, renamed=0)
    assert second.ranking["value"].to_list() == pytest.approx(first.ranking["value"].to_list(), abs=1e-4)


def test_new_prompts_are_scored_alone(folder):
    folder.enter(hashed=python_model())
    folder.play()
    write_tables(folder.path, prompts=35)
    done = folder.play().work
    assert (done["generated"], done["scored"]) == (20, dict.fromkeys(["good", "fair", "poor", "hashed"], 20))


def test_changed_scores_reopen_that_model_alone(folder):
    before = folder.play().fingerprints
    scores = pl.read_parquet(folder.path / "scores.parquet")
    flipped = pl.when(model="good").then(-pl.col("score")).otherwise("score").alias("score")
    scores.with_columns(flipped).write_parquet(folder.path / "scores.parquet")
    result = folder.play()
    assert result.work["scored"] == {"good": 120, "fair": 0, "poor": 0}
    assert order(result)[-1] == "good"
    after = result.fingerprints
    assert [name for name in after if after[name] != before[name]] == ["good"]


def test_removing_a_model_reranks_the_rest_and_keeps_every_verdict(folder):
    first = folder.play()
    folder.enter(good=None)
    second = folder.play()
    assert (second.work, order(second)) == (work(fair=0, poor=0), ["fair", "poor"])
    assert set(folder.sql("FROM scores")["model"]) == {"fair", "poor"}
    assert folder.sql("FROM verdicts").height == len(pairs_of(first))


def test_a_moved_store_loses_nothing(folder, tmp_path):
    folder.enter(hashed=python_model())
    folder.play()
    shutil.move(folder.store, tmp_path / "moved")
    folder.configure(store=tmp_path / "moved")
    folder.store = tmp_path / "moved"
    assert folder.play().work == work(good=0, fair=0, poor=0, hashed=0)
    assert folder.sql("FROM runs").height == 2


def test_a_damaged_shard_is_recomputed(folder):
    folder.enter(hashed=python_model())
    first = folder.play()
    shard = min(folder.store.glob("scores/*/*.parquet"))
    lost = pl.read_parquet(shard).height
    shard.write_bytes(shard.read_bytes()[:-20])
    second = folder.play()
    assert 0 < lost < 120
    assert second.work == work(good=0, fair=0, poor=0, hashed=lost)
    assert second.ranking.equals(first.ranking)


def test_damaged_verdicts_are_reported_in_the_result(folder):
    folder.play()
    (shard,) = folder.store.glob("verdicts/published/*.parquet")
    shard.write_bytes(b"")
    folder.play()
    notes = folder.sql("SELECT notes FROM runs ORDER BY started_at DESC")["notes"][0]
    assert any("verdicts are damaged" in note and shard.stem in note for note in notes)


def test_each_night_has_its_own_draw_and_budget_and_a_new_model_keeps_them(folder):
    folder.configure(nightly={"prompts": 15}, selection={"k": 0}, estimate={"budget": 20})
    first, second = folder.play("1"), folder.play("2")
    assert first.work["judged"] == second.work["judged"] == 20
    assert second.work["scored"]["good"] == 60
    assert pl.concat([first.prompts, second.prompts]).n_unique() == 30
    folder.enter(late=recorded("late"))
    third = folder.play()
    assert third.prompts.equals(second.prompts)
    labelled = {
        (p, r) for p, *both in first.verdicts["prompt_id", "response_a", "response_b"].rows() for r in both
    }
    assert third.work["scored"] == {"good": 0, "fair": 0, "poor": 0, "late": 60 + len(labelled)}
    assert folder.play("3").work["scored"]["good"] == 0


def test_retired_prompts_leave_the_tournament(folder):
    prompts = folder.play().prompts
    assert retire(Store(folder.store), prompts["prompt_key"].head(10)) == 10
    assert folder.play().prompts.equals(prompts.tail(20))


def test_a_new_model_has_only_its_own_rows_read(folder, monkeypatch):
    folder.play()
    read, read_scores = [], recorded_scores.read_scores
    monkeypatch.setattr(
        recorded_scores, "read_scores", lambda file, model: read.append(model) or read_scores(file, model)
    )
    monkeypatch.setattr(inputs, "read_pool", None)
    folder.enter(late=recorded("late"))
    assert set(order(folder.play())) == {"good", "fair", "poor", "late"} and read == ["late"]


def test_notes_on_files_outlast_their_reading_and_gc_keeps_what_they_were_checked_against(folder):
    responses = pl.read_parquet(folder.path / "responses.parquet")
    responses.head(-2).write_parquet(folder.path / "responses.parquet")
    first, second = folder.play(), folder.play()
    assert any("no candidate source has" in note for note in first.notes) and second.notes == first.notes
    folder.pmdc("gc", "--keep", 1)
    responses.with_columns(pl.col("response") + "!").write_parquet(folder.path / "responses.parquet")
    with pytest.raises(InputError, match="changed under their old ids"):
        folder.play()
