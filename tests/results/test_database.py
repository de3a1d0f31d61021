import contextlib
import shutil
import subprocess
import sys

import duckdb
import polars as pl
import pytest

import pmdc
from pmdc.results import publication
from pmdc.results.publication import publish
from pmdc.stages import publishing
from pmdc.store.history import keep_table, part_in
from pmdc.store.store import Store
from tests.support.tournaments import Folder, recorded, write_tables


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "it's here", estimate={"budget": 40})
    folder.play()
    return folder


@contextlib.contextmanager
def analyst(folder, statement, read_only=False):
    script = (
        f"import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only={read_only}); "
        "db.execute(sys.argv[2]); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, folder.store / "tournament.duckdb", statement]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield
        process.kill()


@pytest.mark.parametrize("read_only", [True, False])
def test_an_analyst_blocks_neither_a_run_nor_a_reader(folder, read_only):
    with analyst(folder, "SELECT * FROM ranking", read_only):
        assert folder.pmdc("ranking").status == 0
        folder.play()
        assert folder.sql("SELECT * FROM runs").height == 2


def test_an_analysts_unsaved_changes_are_kept_and_do_not_break_the_new_file(folder):
    with analyst(folder, "CREATE TABLE mine AS SELECT 42"):
        folder.play()
    with duckdb.connect(folder.store / "tournament.duckdb", read_only=True) as database:
        assert database.sql("SELECT count(*) FROM runs").fetchall() == [(2,)]
    (edited,) = folder.store.glob("edited-*.duckdb")
    with duckdb.connect(edited) as database:
        assert database.sql("FROM mine").fetchall() == [(42,)]


def test_it_is_written_in_the_format_of_duckdb_1_0(folder):
    header = (folder.store / "tournament.duckdb").read_bytes()[8:20]
    assert (header[:4], int.from_bytes(header[4:], "little")) == (b"DUCK", 64)


def test_a_deleted_database_comes_back_with_its_history(folder):
    before = folder.sql("FROM pairs")
    (folder.store / "tournament.duckdb").unlink()
    folder.play()
    assert folder.sql("FROM pairs WHERE run_id = ?", before["run_id"][0]).equals(before)


def test_damaged_history_is_restored_from_the_database(folder, caplog):
    before = folder.sql("FROM ranking")
    for file in folder.store.glob("runs/*/*.parquet"):
        file.write_bytes(b"damaged")
    folder.play()
    assert "restored" in caplog.text
    (folder.store / "tournament.duckdb").unlink()
    folder.play()
    assert folder.sql("FROM ranking WHERE run_id = ?", before["run_id"][0]).equals(before)


def test_a_further_table_is_published_without_a_run(folder):
    store, scores = Store(folder.store), folder.sql("FROM scores")
    for part, value in [("a", 1), ("b", 2), ("a", 3)]:
        keep_table(store, "extra", part, pl.DataFrame({"value": [value]}))
    publish(store)
    assert sorted(folder.sql("FROM extra")["value"]) == [2, 3]
    assert folder.sql("FROM scores").equals(scores)


def test_the_views_lead_from_a_ranking_to_what_made_it(folder):
    recounted = """SELECT model, opponent, count_if(result = 'win'), count_if(result = 'loss')
        FROM duel_pairs JOIN scores USING (model, prompt_id) JOIN models USING (run_id, model)
        WHERE response_id = response_a AND score = score_a AND fingerprint = model_fingerprint
        GROUP BY ALL ORDER BY ALL"""
    stated = folder.sql("SELECT model, opponent, wins, losses FROM win_rates ORDER BY ALL").rows()
    assert folder.sql(recounted).rows() == stated
    assert len(stated) == 6
    agreement = dict(
        folder.sql("SELECT model, sum(weight * agreement) FROM estimate_pairs GROUP BY 1").rows()
    )
    assert 1 > agreement["good"] > agreement["poor"] > 0.3
    assert folder.sql("FROM latest_ranking").height == folder.sql("FROM ranking").height


def everything(folder):
    database = pmdc.open(folder.store)
    return {name: sorted(map(repr, database.table(name).rows())) for name in database.tables()}


def test_an_updated_file_holds_what_one_built_anew_does(folder):
    changes = [
        lambda: folder.enter(late=recorded("late")),
        lambda: folder.enter(good=None, fair=recorded("good")),
        lambda: write_tables(folder.path, prompts=35),
        lambda: shutil.rmtree(min(folder.store.glob("runs/*/"))),
    ]
    for change in changes:
        change()
        run = folder.play().run
        updated = everything(folder)
        assert len(updated["scores"]) == len(folder.config["reward_models"]) * len(updated["responses"])
        (folder.store / "tournament.duckdb").unlink()
        publish(Store(folder.store), publishing._current(run))
        assert everything(folder) == updated


def test_a_rerun_stores_no_text_again_and_reads_no_earlier_run(folder, monkeypatch):
    texts, pairs, read = folder.sql("FROM _pair_texts"), folder.sql("FROM pairs").height, []
    monkeypatch.setattr(publication, "part_in", lambda path: read.append(path.name) or part_in(path))
    runs = [folder.play().run.id for _ in range(2)]
    assert read == runs
    assert folder.sql("FROM _pair_texts").equals(texts) and folder.sql("FROM pairs").height == 3 * pairs
    assert len({file.stat().st_ino for file in folder.store.glob("runs/*/pairs-*")}) == 1


def test_rows_that_someone_deleted_come_back(folder):
    with duckdb.connect(folder.store / "tournament.duckdb") as database:
        database.execute("DELETE FROM scores; DELETE FROM ranking")
    folder.play()
    assert (folder.sql("FROM scores").height, folder.sql("FROM ranking")["run_id"].n_unique()) == (360, 2)
