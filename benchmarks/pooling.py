"""What nights add up to: the pooled intervals, and how often a challenger ships, rightly or wrongly.

python -m benchmarks.pooling DATA [widths] [power] [years] [drift]
DATA holds rewardbench/ and rewardmath/, each with scores.parquet and labels.parquet.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.estimate_panels import public
from pmdc.stats.estimation.drift import find_drift
from pmdc.stats.estimation.pooled import Choices, pool, shares_of
from tests.support.pooling import (
    challenge,
    checkpoint_nights,
    checkpoints,
    panel_from,
    play_night,
    pooled_from,
    up_to,
)

FIRST_SEED = 10_000  # the design was developed on lower ones
YEAR = 365


def nine_nights(scores, quality, width, budget, seed, **options):
    """The pool, dealt into nine equal nights."""
    order = np.random.default_rng(seed).permutation(len(quality) // width)
    played = []
    for ids in order[: len(order) // 9 * 9].reshape(9, -1):
        rows = (ids[:, None] * width + np.arange(width)).ravel()
        played.append(
            play_night(panel_from(scores[:, rows], ids, width), quality[rows], budget, seed, **options)
        )
    return played


def widths(data: Path, seeds: range) -> None:
    def on(name, budget, **options):
        return lambda seed: nine_nights(*public(data / name), budget, seed, **options)

    leads = [0.02, 0, -0.01, 0.01]
    cases = {
        "RewardBench, 30 labels": on("rewardbench", 30),
        "RewardMATH, 100 labels": on("rewardmath", 100),
        "RewardMATH, best of 8": on("rewardmath", 100, best_of=8),
        "RewardMATH, an incumbent": on("rewardmath", 100, contest=tuple(range(13))),
        "RewardMATH, 7 of 13 came later": on("rewardmath", 100, roster=6),
        "RewardMATH, best of 8, 7 later": on("rewardmath", 100, roster=6, best_of=8),
        "checkpoints, an incumbent": lambda seed: checkpoint_nights(9, leads, seed),
        "checkpoints, best of 4": lambda seed: checkpoint_nights(9, leads, seed, best_of=4),
    }
    for case, play in cases.items():
        results = []
        for seed in seeds:
            played = play(seed)
            estimate, truth = pooled_from(played).estimate(), np.mean([each.truth for each in played], axis=0)
            roster = played[0].night.counts.shape[1]
            shown = slice(roster if roster < len(truth) else 0, None)  # those that came later, if any did
            (low, high), (least, most) = estimate.accuracy.interval(), estimate.difference.interval()
            alone = np.mean([np.ptp(each.alone.accuracy.interval(), axis=0) for each in played])
            gaps, apart = truth[:, None] - truth, ~np.eye(len(truth), dtype=bool)
            holds = (least <= gaps + 1e-9) & (gaps <= most + 1e-9)
            covered = ((low <= truth) & (truth <= high))[shown].mean(), holds[shown][apart[shown]].mean()
            results.append([(high - low)[shown].mean(), alone, *covered])
        wide, alone, own, between = np.mean(results, axis=0)
        print(
            f"{case:32} width {wide / alone:.2f} of one night's, covers {own:.1%}, {between:.1%}", flush=True
        )


def first_ship(pooled, nights, **rules):
    verdicts = (challenge(up_to(pooled, night), **rules)[0]["verdict"] for night in nights)
    return next((night for night, verdict in zip(nights, verdicts, strict=True) if verdict == "ship"), np.inf)


def power(_: Path, seeds: range) -> None:
    cases = {
        "alone": ([0.02], {}),
        "beside four equal ones": ([0.02, 0, 0, 0, 0], {}),
        "1,000 prompts of two responses": ([0.02], {"prompts": 1000, "width": 2}),
        "200 prompts of two responses": ([0.02], {"width": 2}),
    }
    for case, (leads, options) in cases.items():
        ships, forecasts = [], []
        for seed in seeds:
            pooled = pooled_from(checkpoint_nights(10, leads, seed, **options), 0)
            ships.append(first_ship(pooled, range(1, 11), challengers=len(leads)))
            if needed := challenge(up_to(pooled, 2), challengers=len(leads))[0]["labels_needed"]:
                forecasts.append(needed)
        print(
            f"Two points better, {case}: ships within ten nights {np.isfinite(ships).mean():.0%}, "
            f"median night {np.median(ships):.0f}; on night 2 the median forecast is "
            f"{np.median(forecasts):.0f} more labels",
            flush=True,
        )
    late = []
    for seed in seeds[: len(seeds) // 2]:
        before = checkpoint_nights(29, [-0.01, 0.02], seed, roster=2)
        pooled = pooled_from([*before, *checkpoint_nights(1, [-0.01, 0.02], seed, first=29)], 0)
        late.append(challenge(pooled, 2, challengers=2)[0]["verdict"] == "ship")
    print(f"Two points better, and new on night 30: ships that night {np.mean(late):.0%}", flush=True)


def years(_: Path, seeds: range) -> None:
    """Each year deals the roles anew for every night of the same pools, which makes the models equal."""
    for challengers in (1, 4):
        models, random, bank = np.arange(challengers + 1), np.random.default_rng(seeds[0]), []
        for night in range(YEAR):
            scores, quality = checkpoints(random, 800, [0] * len(models), apart=0.07)
            panel = panel_from(scores[1:], night * 200 + np.arange(200), 4)
            bank.append(
                [play_night(panel, quality, 100, contest=tuple(np.roll(models, -each))) for each in models]
            )
        shares, shipped = shares_of([each[0].night for each in bank]), []
        for _year in range(10 * len(seeds)):
            roles = [random.permutation(models) for _night in bank]
            played = [each[role[0]] for each, role in zip(bank, roles, strict=True)]
            choices = [
                Choices(each.weights[:, role], each.night.counts, role, models >= 0)
                for each, role in zip(played, roles, strict=True)
            ]
            pooled = pool([each.night for each in played], shares, choices, 0)
            ships = (
                first_ship(pooled, promising(pooled, model), model=model, challengers=challengers)
                for model in models[1:]
            )
            shipped.append(np.isfinite(min(ships)))
        print(f"{challengers} equal: one ships in {np.mean(shipped):.1%} of {len(shipped)} years", flush=True)


def promising(pooled, model):
    """To save time, the nights when it leads by two standard errors. To ship takes 2.7 or more."""
    labels = pooled.labels
    terms = labels.stands_for * labels.answer * (labels.weights[:, model] - labels.weights[:, 0])
    lead, variance = (np.bincount(labels.night, each).cumsum() for each in (terms, terms**2))
    return 1 + np.flatnonzero(lead > 2 * np.sqrt(variance))


def drift(_: Path, seeds: range) -> None:
    false, caught = [], []
    for seed in seeds[: len(seeds) // 2]:
        steady = checkpoint_nights(20, [0.02, 0], seed)
        pooled = pooled_from([*steady, *checkpoint_nights(4, [-0.02, 0], seed, first=20)])
        alarms = [bool(find_drift(up_to(pooled, night).labels, 0)) for night in range(2, 25)]
        false += alarms[:-4]
        caught.append(any(alarms[-4:]))
    print(f"Drift is reported on {np.mean(false):.1%} of {len(false)} steady nights")
    print(f"A lead that turns from +2 to -2 after 20 nights is reported within four: {np.mean(caught):.0%}")


def main() -> None:
    studies = {each.__name__: each for each in (widths, power, years, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    for name in options.studies:
        studies[name](options.data, range(options.first_seed, options.first_seed + options.seeds))


if __name__ == "__main__":
    main()
