import contextlib
import subprocess
import sys

import duckdb
import polars as pl
import pytest

from pmdc.results.publication import publish
from pmdc.store.history import keep_table
from pmdc.store.store import Store
from tests.support.tournaments import Folder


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
