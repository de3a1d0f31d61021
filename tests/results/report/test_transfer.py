import re

import numpy as np
import polars as pl

from pmdc.results.publication import publish
from pmdc.results.report.page import write_report
from pmdc.store.history import keep_table
from pmdc.store.store import Store
from pmdc.training.transfer.findings import findings_of
from pmdc.training.transfer.intervals import Measure
from pmdc.training.transfer.tables import SCHEMAS

ACCURACIES = {"teacher": (0.6, 0.6), "naive": (0.7, 0.55), "anchor": (0.6025, 0.6), "ceiling": (0.8, 0.6)}


def _page(store):
    publish(store)
    write_report(store.database, None, store.report)
    return store.report.read_text()


def test_the_matrix_flags_a_lost_gain_and_colours_nothing_within_noise(tmp_path):
    store = Store(tmp_path)
    assert 'id="transfer"' not in _page(store)
    measures = {
        method: {
            target: Measure.mean(target, 1.0 * (np.arange(400)[None] < round(400 * accuracy)))
            for target, accuracy in zip(("home", "away"), both, strict=True)
        }
        for method, both in ACCURACIES.items()
    }
    rows = {
        "transfer_results": list(map(tuple, findings_of("home", measures))),
        "transfer_accuracy": [
            ("home", "naive", target, 0, 0.7, 400, 400, None) for target in ("home", "away")
        ],
        "transfer_anchors": [("home", 10.0, 0.7, True)],
    }
    for name, table in rows.items():
        keep_table(store, name, "transfer", pl.DataFrame(table, SCHEMAS[name], orient="row"))
    page = _page(store)

    naive, anchor = (
        re.search(f'data-method="{name}".*?</table>', page, re.S)[0] for name in ("naive", "anchor")
    )
    home, away = re.findall("<td.*?</td>", naive, re.S)
    assert "+10.0" in home and "--up" in home and "gain lost" not in home
    assert "-5.0" in away and "--down" in away and "gain lost" in away
    assert "--hue" not in anchor and "gain lost" not in anchor
    assert "The naive student of home, on away: its gain over the teacher at home does not travel." in page
    assert "measurably better in 1 and worse in 1" in page
    assert ">unstable<" in page and "weight 10" in page
