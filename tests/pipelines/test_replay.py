from xml.etree import ElementTree

import polars as pl

from tests.support.tournaments import Folder


def test_a_replay_draws_each_strategy_and_buys_nothing(tmp_path):
    folder = Folder(tmp_path, estimate={"budget": 40})
    outcome = folder.pmdc("replay", "--budget", 20, "--budget", 999, "--seeds", 2, "--json")
    assert outcome.status == 0, outcome.err
    results = pl.DataFrame(outcome.json["results"])
    assert results.filter(strategy="estimate")["labels"].to_list() == [20, 180]
    assert results.filter(strategy="uniform", labels=180)["tau"].item() == 1
    accuracy = outcome.json["accuracy"]
    assert accuracy["good"] > accuracy["fair"] > accuracy["poor"]
    assert {"estimate", "uniform", "duels"} <= set(
        ElementTree.parse(outcome.json["plot"]).getroot().itertext()
    )
    compared = folder.pmdc("compare", "good", "poor", "--json").json
    assert compared["work"]["judged"] == compared["labels"]

    printed = folder.pmdc("replay", "--budget", 20, "--seeds", 1, "-o", tmp_path / "tau.png")
    assert "duels, k=8" in printed.out and (tmp_path / "tau.png").read_bytes().startswith(b"\x89PNG")


def test_a_pool_that_lacks_labels_is_refused(tmp_path):
    outcome = Folder(tmp_path, oracle={"kind": "human"}).pmdc("replay")
    assert outcome.status == 2 and "180 of the 180 pairs have no usable verdict" in outcome.err


def test_a_plot_of_another_format_is_refused_before_any_work(tmp_path):
    folder = Folder(tmp_path)
    outcome = folder.pmdc("replay", "-o", tmp_path / "labels.parquet")
    assert outcome.status == 2 and ".svg or .png" in outcome.err and not folder.store.exists()
