import io

import polars as pl

from tests.support.tournaments import Folder


def test_a_run_waits_for_people_who_label_in_the_terminal_and_in_a_sheet(tmp_path, monkeypatch):
    folder, sheet = Folder(tmp_path, oracle={"kind": "human"}), tmp_path / "pairs.csv"
    too_soon = folder.pmdc("label")
    assert too_soon.status == 1
    assert "`pmdc run`" in too_soon.err

    waiting = folder.pmdc("run")
    assert waiting.status == 1
    assert "pmdc label" in waiting.out + waiting.err
    pairs = folder.sql("SELECT count(*) FROM pairs").item()

    monkeypatch.setattr("sys.stdin", io.StringIO("t\nt\n"))
    assert folder.pmdc("label", "--json").json == {"labelled": 2, "left": pairs - 2}

    assert folder.pmdc("label", "--export", sheet, "--json").json["pairs"] == pairs - 2
    earlier_wins = (
        pl.when(pl.col("response_a") < pl.col("response_b")).then(pl.lit("A")).otherwise(pl.lit("B"))
    )
    pl.read_csv(sheet).with_columns(better=earlier_wins).write_csv(sheet, separator=";")
    assert folder.pmdc("label", "--import", sheet, "--json").json["new"] == pairs - 2
    assert "No pair waits" in folder.pmdc("label").out

    assert folder.run()["work"]["judged"] == pairs
    counts = folder.sql("SELECT oracle, outcome, count(*) FROM verdicts GROUP BY ALL ORDER BY ALL")
    assert counts.rows() == [("human", "a", pairs - 2), ("human", "tie", 2)]
