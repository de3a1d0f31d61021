"""A rerun with nothing to do only publishes again. Anything that could change a result must prevent that."""

import shutil

import polars as pl
import pytest

from pmdc.oracles.label_queue import queued_pairs, save_labels
from pmdc.stages import publishing
from pmdc.stages.retired import retire
from pmdc.store.store import Store
from tests.support.llm_server import LLMServer, prefers
from tests.support.tournaments import Folder, work


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "board.csv").write_text("model,score\ngood,1\nfair,2\npoor,3\n")
    return Folder(tmp_path, estimate={"budget": 20}, benchmark={"path": "board.csv"}, incumbent="poor")


@pytest.fixture
def repeats(monkeypatch):
    found, again = [], publishing._again
    monkeypatch.setattr(
        publishing, "_again", lambda run, earlier: found.append(run.id) or again(run, earlier)
    )
    return found


def rows_of(folder, run_id):
    tables = folder.sql("SELECT table_name FROM information_schema.columns WHERE column_name = 'run_id'")
    sql = "FROM {} WHERE run_id = ?"
    own_to_a_run = pl.exclude("run_id", "position", "started_at", "finished_at")
    own = set(tables.to_series()) - {"latest_ranking"}
    return {
        table: sorted(map(repr, folder.sql(sql.format(table), run_id).select(own_to_a_run).rows()))
        for table in own
    }


def test_it_publishes_what_a_whole_rerun_would(folder, repeats):
    folder.run()
    short = folder.run()
    (folder.store / "memo" / "settled.json").unlink()
    whole = folder.run()
    assert repeats == [short["run_id"]] and short["work"] == work(good=0, fair=0, poor=0)
    assert rows_of(folder, short["run_id"]) == rows_of(folder, whole["run_id"])
    assert folder.sql("FROM scores").height == 360


@pytest.mark.slow
def test_every_change_brings_a_whole_run(folder, repeats):
    store, labels = Store(folder.store), pl.read_parquet(folder.path / "labels.parquet")
    changes = [
        lambda: folder.configure(seed=1),
        lambda: labels.with_columns(-pl.col("quality")).write_parquet(folder.path / "labels.parquet"),
        lambda: (folder.path / "board.csv").write_text("model,score\ngood,3\nfair,2\npoor,1\n"),
        lambda: save_labels(store, [next(iter(queued_pairs(store).values())).label("a")]),
        lambda: retire(store, folder.sql("FROM pairs")["prompt_key"].head(1)),
        lambda: shutil.rmtree(folder.store / "outputs"),
        lambda: min(folder.store.glob("verdicts/published/*.parquet")).write_bytes(b""),
        lambda: store.database.unlink(),
        lambda: shutil.rmtree(folder.store / "dagster_home"),
    ]
    folder.run()
    for change in changes:
        assert folder.run()["run_id"] in repeats or folder.run()["run_id"] in repeats
        change()
        assert folder.run()["run_id"] not in repeats
    assert folder.run("--night", "another")["run_id"] not in repeats


def test_a_judges_failures_are_asked_again(folder, repeats):
    answer, asked = prefers(len), []

    def now_and_then_nonsense(request):
        asked.append(request)
        return "Hmm." if len(asked) == 3 else answer(request)

    with LLMServer(now_and_then_nonsense) as server:
        folder.configure(oracle=server.judge(), estimate={"budget": 0})
        folder.run()
        before = len(asked)
        folder.run()
    assert len(asked) == before + 1 and not repeats
