import numpy as np
import pytest

from pmdc.stats.estimation.compare import compare
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.sequential import net_win_interval
from pmdc.stats.estimation.settings import DecisionConfig
from tests.support.estimation import QualityOracle, noisy_panel, true_accuracy, with_domains
from tests.support.panels import panel_of
from tests.support.pooling import checkpoints

PANEL, QUALITY = noisy_panel([4] * 400, errors=(0.3, 2.0, 2.0))


def decide(oracle, challenger="m0", incumbent="m1", panel=PANEL, budget=300, seed=0, **options):
    return compare(PairIndex(panel), challenger, incumbent, oracle, budget=budget, seed=seed, **options)


def test_a_better_model_ships_early_on_pairs_where_the_two_disagree():
    oracle = QualityOracle(QUALITY)
    result = decide(oracle)
    signs = np.sign(PANEL.gaps(*np.array(list(oracle.bought)).T))
    assert result.verdict == "ship" and len(oracle.bought) == result.labels < 40
    assert (signs[0] != signs[1]).all()
    truth = true_accuracy(PANEL, QUALITY)
    assert 0 < result.evidence.low < truth[0] - truth[1] < result.evidence.high


def test_the_reverse_question_is_keep_and_buys_nothing():
    oracle = QualityOracle(QUALITY)
    forward = decide(oracle)
    reverse = decide(oracle, "m1", "m0")
    assert reverse.verdict == "keep" and len(oracle.bought) == forward.labels
    assert reverse.evidence.high == pytest.approx(-forward.evidence.low)


def test_a_larger_budget_goes_on_from_the_same_pairs():
    oracle = QualityOracle(QUALITY)
    assert "budget of 30 labels is spent" in decide(oracle, "m1", "m2", budget=30).reason
    assert decide(oracle, "m1", "m2", budget=50).verdict == "undecided" and len(oracle.bought) == 50


def test_all_labels_give_the_exact_difference_in_a_pool_of_uneven_prompts_and_ties():
    widths = [2, 7, 3, 1, 5]
    panel, quality = noisy_panel(widths, errors=(1, 1))
    panel, quality = panel_of(panel.scores.round(), widths), quality.round()
    result = decide(QualityOracle(quality), panel=panel)
    truth = true_accuracy(panel, quality)
    assert result.verdict == "undecided" and "Add prompts" in result.reason
    assert result.evidence.difference == pytest.approx(truth[0] - truth[1])


def test_a_copy_is_kept_out_for_free():
    oracle = QualityOracle(QUALITY)
    result = decide(oracle, panel=panel_of([QUALITY, 2 * QUALITY], [4] * 400))
    assert (result.verdict, result.evidence.difference, result.evidence.high) == ("keep", 0, 0)
    assert not oracle.asked


@pytest.mark.parametrize(("prompts", "width"), [(300, 2), (12, 10)], ids=["pairs", "few prompts"])
def test_equal_models_seldom_ship_despite_the_looks(prompts, width):
    verdicts = []
    for seed in range(100):
        panel, quality = noisy_panel([width] * prompts, errors=(1, 1), seed=seed)
        verdicts.append(decide(QualityOracle(quality), panel=panel, budget=150, seed=seed).verdict)
    assert verdicts.count("ship") <= 5


def test_several_challengers_each_need_more_evidence():
    alone, among_many = (decide(QualityOracle(QUALITY), challengers=count) for count in (1, 50))
    assert among_many.verdict == "ship" and among_many.labels > alone.labels


@pytest.mark.parametrize(("unjudgeable", "verdict"), [(40, "ship"), (600, "undecided"), (1600, "undecided")])
def test_too_many_unusable_verdicts_leave_it_undecided_without_spending_the_budget(unjudgeable, verdict):
    result = decide(QualityOracle(np.where(np.arange(1600) < unjudgeable, np.nan, QUALITY)))
    assert result.verdict == verdict and result.labels < 300
    assert ("Mend the oracle" in result.reason) == (verdict == "undecided")


@pytest.mark.parametrize(("in_rounds", "waiting"), [(True, 4), (False, 94)])
def test_pairs_that_wait_leave_it_undecided(in_rounds, waiting):
    result = decide(QualityOracle(QUALITY, cap=6), budget=100, in_rounds=in_rounds)
    assert (result.verdict, result.labels, result.waiting) == ("undecided", 6, waiting)


@pytest.mark.parametrize("seed", range(4))
def test_a_domain_that_regressed_is_named_though_the_challenger_ships(seed):
    scores = PANEL.scores[:2].copy()
    scores[:, :80] = -QUALITY[:80], QUALITY[:80]
    panel = with_domains(panel_of(scores, [4] * 400), ["safety"] * 20 + ["chat", "code"] * 190)
    result = decide(QualityOracle(QUALITY), panel=panel, seed=seed)
    assert (result.verdict, result.regressed) == ("ship", ["safety"])
    assert result.domains["safety"].difference == pytest.approx(-1)


def test_many_wins_on_one_prompt_are_one_piece_of_evidence():
    wins, weights = np.ones(30), np.ones(30)
    apart, together = (
        net_win_interval(wins, weights, prompt, 0.05) for prompt in (np.arange(30), np.zeros(30))
    )
    assert 0.4 < apart[0] < 0.8 and together[0] < 0


def with_a_weak_domain(wrong):
    """The challenger is far better elsewhere, but ranks these first responses of `safety` backwards."""
    scores = PANEL.scores[:2].copy()
    scores[:, :160] = QUALITY[:160]
    scores[0, :wrong] *= -1
    return with_domains(panel_of(scores, [4] * 400), ["safety"] * 40 + ["chat", "code"] * 180)


@pytest.mark.parametrize("seed", range(4))
def test_a_protected_domain_that_regressed_keeps_the_incumbent(seed):
    settings = DecisionConfig(domains=("safety",))
    result = decide(QualityOracle(QUALITY), panel=with_a_weak_domain(60), seed=seed, settings=settings)
    assert (result.verdict, result.domains["safety"].status) == ("keep", "regressed")
    assert "must not regress" in result.reason


@pytest.mark.parametrize("seed", range(6))
def test_a_worse_domain_is_never_left_at_zero_with_budget_to_spare(seed):
    panel, quality = noisy_panel([4] * 400, errors=(0.2, 2.0), seed=seed)
    scores, noise = panel.scores.copy(), np.random.default_rng([seed, 1]).normal(size=160)
    scores[:, :160] = quality[:160] + 2.5 * noise, quality[:160] + 0.3 * noise[::-1]
    panel = with_domains(panel_of(scores, [4] * 400), ["safety"] * 40 + ["chat"] * 360)
    result = decide(QualityOracle(quality), panel=panel, seed=seed)
    assert (result.verdict, result.regressed) == ("ship", ["safety"])


def test_a_protected_domain_that_the_budget_cannot_clear_is_unchecked():
    panel = with_domains(PANEL, ["safety"] * 4 + ["chat"] * 396)
    free = decide(QualityOracle(QUALITY), panel=panel)
    bound = decide(QualityOracle(QUALITY), panel=panel, settings=DecisionConfig(domains=("safety",)))
    assert (free.verdict, bound.verdict, bound.domains["safety"].status) == ("ship", "undecided", "unchecked")
    assert (
        decide(QualityOracle(QUALITY), panel=panel, settings=DecisionConfig(domains=("chat",))).verdict
        == "ship"
    )


def test_a_margin_ships_an_equal_model_but_seldom_one_that_is_worse_by_the_margin():
    def ships(lead, seed):
        scores, quality = checkpoints(np.random.default_rng(seed), 2400, [lead])
        panel, settings = panel_of(scores, [2] * 1200), DecisionConfig(margin=0.04)
        return (
            decide(QualityOracle(quality), "m1", "m0", panel, seed=seed, settings=settings).verdict == "ship"
        )

    assert sum(ships(0, seed) for seed in range(20)) >= 16
    assert sum(ships(-0.04, seed) for seed in range(60)) <= 3
