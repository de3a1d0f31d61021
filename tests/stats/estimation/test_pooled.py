"""Nights played in memory. benchmarks/pooling.py has the rates, on many more seeds."""

import numpy as np
import pytest

from pmdc.stats.estimation.drift import find_drift
from tests.support.pooling import (
    challenge,
    checkpoint_nights,
    checkpoints,
    panel_from,
    play_night,
    pooled_from,
    up_to,
)


def width(estimate):
    return np.ptp(estimate.accuracy.interval(), axis=0).mean()


@pytest.mark.parametrize("options", [{}, {"best_of": 4}, {"roster": 2}], ids=str)
def test_nine_nights_narrow_the_intervals_and_still_cover(options):
    covered = []
    for seed in range(6):
        played = checkpoint_nights(9, [0.02, 0], seed, prompts=100, budget=50, **options)
        estimate, truth = pooled_from(played).estimate(), np.mean([each.truth for each in played], axis=0)
        assert width(estimate) <= 0.45 * np.mean([width(each.alone) for each in played])
        low, high = estimate.accuracy.interval()
        covered += list((low <= truth) & (truth <= high))
    assert np.mean(covered) >= 0.8


def test_all_labels_give_the_exact_accuracy_over_all_the_nights_prompts():
    sizes = (5, 15)
    played = [
        checkpoint_nights(1, [0.05], 0, prompts=n, budget=999, first=at)[0] for at, n in enumerate(sizes)
    ]
    truth = np.average([each.truth for each in played], axis=0, weights=sizes)
    assert pooled_from(played).estimate().accuracy.value == pytest.approx(truth, abs=1e-6)


def test_the_same_pool_played_again_is_no_new_evidence():
    night = checkpoint_nights(1, [0.02], 0)
    once, often = pooled_from(night, 0), pooled_from(night * 20, 0)
    assert width(often.estimate()) == pytest.approx(width(once.estimate()))
    assert challenge(often)[0] == challenge(once)[0]


def verdicts(pooled, nights, **rules):
    return [challenge(up_to(pooled, night), **rules)[0]["verdict"] for night in range(1, nights + 1)]


def test_two_points_better_ships_within_ten_nights_and_two_points_worse_is_kept_out():
    for lead, verdict in ((0.02, "ship"), (-0.02, "keep")):
        found = [verdicts(pooled_from(checkpoint_nights(10, [lead], seed), 0), 10) for seed in range(3)]
        assert all(each[-1] == verdict and set(each) <= {verdict, "undecided"} for each in found)


def test_an_equal_challenger_stays_undecided_until_a_margin_settles_it():
    pooled = pooled_from(checkpoint_nights(25, [0], 0), 0)
    assert "ship" not in verdicts(pooled, 25)
    row, _ = challenge(pooled)
    assert row["labels_needed"] > 0 and "`decision.margin`" in row["reason"]
    assert challenge(pooled, margin=0.02)[0]["verdict"] == "ship"


def test_challengers_that_enter_together_each_need_more():
    pooled = pooled_from(checkpoint_nights(3, [0.02], 0), 0)
    assert challenge(pooled, challengers=10)[0]["low"] < challenge(pooled)[0]["low"]


def test_labels_go_where_the_challenger_differs_from_the_incumbent():
    def share(contest):
        night = checkpoint_nights(1, [0.02, 0], 0, contest=contest)[0].night
        return np.mean(night.weights[:, 0] != night.weights[:, 1])

    assert share((0, 1)) > 0.6 > share(())


def test_a_protected_domain_holds_back_a_model_that_is_better_overall():
    random, played, domains = np.random.default_rng(0), [], ("safety", "chat", "chat", "chat", "chat")
    for night in range(8):
        scores, quality = checkpoints(random, 800, [0.08], apart=0.2)
        weak = np.repeat(np.arange(200) % 5 == 0, 4)
        scores[:, weak] = scores[::-1, weak]
        panel = panel_from(scores, night * 200 + np.arange(200), 4, domains)
        played.append(play_night(panel, quality, 100, contest=(0, 1)))
    pooled = pooled_from(played, 0)
    assert challenge(pooled, domains=("chat",))[0]["verdict"] == "ship"
    row, (safety,) = challenge(pooled, domains=("safety",))
    assert (row["verdict"], safety["status"]) == ("keep", "regressed")
    row, (safety,) = challenge(up_to(pooled, 1), domains=("safety",))
    assert (row["verdict"], safety["status"], safety["difference"]) == ("undecided", "unchecked", None)


def test_drift_is_found_where_a_lead_turns_and_not_before():
    steady = checkpoint_nights(12, [0.03], 0)
    pooled = pooled_from([*steady, *checkpoint_nights(4, [-0.03], 0, first=12)])
    assert not find_drift(up_to(pooled, 12).labels, 0)
    drift = next(each for each in find_drift(pooled.labels, 0) if each.is_lead)
    assert drift.since == 12 and drift.recent < 0 < drift.older
