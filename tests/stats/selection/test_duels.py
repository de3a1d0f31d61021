from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from scipy.stats import iqr, rankdata

from pmdc.stats.selection.duels import distinct_pairs, normalise, select_duels
from pmdc.stats.selection.settings import SelectionConfig
from tests.support.panels import panel_of


def brute_force(panel, k, normaliser="minmax"):
    raw, scaled = panel.scores.tolist(), [each[:].tolist() for each in normalise(panel.scores, normaliser)]
    rows = []
    for a, b in combinations(range(len(raw)), 2):
        best = []
        for start, end in pairwise(panel.offsets.tolist()):
            contested = []
            for x, y in combinations(range(start, end), 2):
                gap_a, gap_b = (scaled[m][x] - scaled[m][y] for m in (a, b))
                if gap_a * gap_b < 0 and all(abs(raw[m][x] - raw[m][y]) > panel.noise[m] for m in (a, b)):
                    contested.append((-abs(gap_a - gap_b), x, y))
            best += sorted(contested)[:1]
        rows += [(panel.models[a], panel.models[b], x, y, -value) for value, x, y in sorted(best)[:k]]
    return rows


@pytest.mark.parametrize("normaliser", ["minmax", "robust", "rank"])
@pytest.mark.parametrize("seed", range(8))
def test_selection_equals_brute_force(seed, normaliser):
    random = np.random.default_rng(seed)
    widths = random.integers(1, 7, size=150)
    shared = random.normal(size=widths.sum())
    scores = np.stack(
        [
            shared * 1e4 + random.normal(size=len(shared)) * 3e3,
            np.round(shared + random.normal(size=len(shared))),  # many equal values
            random.integers(0, 3, size=len(shared)),
            shared + random.normal(size=len(shared)) * 0.01,  # nearly a copy of the next
            shared,
            np.where(random.random(len(shared)) < 0.3, np.nan, random.standard_cauchy(len(shared))),
        ]
    )
    panel = panel_of(scores, widths, noise=[500, 0, 0, 0.001, 0, 0.2])
    k = [1, 3, 10, 1000][seed % 4]
    selected = select_duels(panel, SelectionConfig(k=k, normaliser=normaliser))
    assert selected.rows() == brute_force(panel, k, normaliser)


def test_worked_example():
    panel = panel_of([[0, 10, 5, 4, 6], [4, 0, 2, 1, 3]], widths=[3, 2])
    assert select_duels(panel, SelectionConfig()).rows() == [("m0", "m1", 0, 1, 2.0)]


def test_equal_discrepancies_are_ordered_by_id():
    panel = panel_of([[0, 1, 1] * 200, [1, 0, 0] * 200], widths=[3] * 200)
    assert select_duels(panel, SelectionConfig(k=2)).select("first", "second").rows() == [(0, 1), (3, 4)]


def test_a_gap_within_the_noise_is_not_contested():
    scores = [[0.0, 0.5, 0.0, 2.0], [1.0, 0.0, 0.1, 0.0]]
    assert select_duels(panel_of(scores, [2, 2], noise=[0.5, 0]), SelectionConfig())["first"].to_list() == [2]


def test_k_of_zero_turns_the_duels_off():
    assert select_duels(panel_of([[0, 1], [1, 0]], [2]), SelectionConfig(k=0)).is_empty()


def test_normalisers_match_their_definitions():
    scores = np.array([3.0, -1.0, 3.0, 100.0, 0.5])
    expected = {
        "minmax": (scores + 1) / 101,
        "robust": (scores - 3) / iqr(scores),
        "rank": (rankdata(scores) - 1) / 4,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(normalise(np.array([[*scores, np.nan]]), name)[0][:], [*values, np.nan])


def test_distinct_pairs_take_turns_among_the_duels():
    selections = pl.DataFrame(
        {"model_a": "x", "model_b": list("yyyzzz"), "first": [0, 2, 4, 6, 0, 8], "second": [1, 3, 5, 7, 1, 9]}
    )
    assert distinct_pairs(selections)["first"].to_list() == [0, 6, 2, 4, 8]
