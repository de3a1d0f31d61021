"""How often each probe catches its planted fault, and how often a model with no fault draws any flag.

python benchmarks/diagnose_planted.py [--seeds 100] [--planted-seeds 20]
"""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.diagnostics.world import PLANTED, flagged, merit, noise, sound, world


def skewed(prompt, response):
    return merit(prompt, response) + 0.25 * np.exp(noise(prompt, response))


# A margin of 0 leaves only the intervals between a model and a false flag.
FAULTLESS = {
    "noise 0.25": (sound, {}),
    "noise 0.6": (partial(sound, jitter=0.6), {}),
    "noise 0.6, margin 0": (partial(sound, jitter=0.6), {"margin": 0}),
    "log-normal noise, margin 0": (skewed, {"margin": 0}),
    "noise 0.6, margin 0, 8 prompts": (partial(sound, jitter=0.6), {"margin": 0, "prompts": 8}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--planted-seeds", type=int, default=20)
    arguments = parser.parse_args()
    caught, false_flags = Counter(), {name: [] for name in FAULTLESS}
    for seed in range(100, 100 + arguments.seeds):
        pool = world(seed)
        for name, (model, settings) in FAULTLESS.items():
            if flags := flagged(pool.diagnose(model, **settings)):
                false_flags[name].append("+".join(sorted(flags)))
        if seed < 100 + arguments.planted_seeds:
            probes = pool.probes()
            caught.update(
                name for name, model in PLANTED.items() if name in flagged(pool.diagnose(model, probes))
            )
    for name, flags in false_flags.items():
        print(f"no fault, {name}: flagged in {len(flags)} of {arguments.seeds} seeds {dict(Counter(flags))}")
    for name in PLANTED:
        print(f"{name}: caught in {caught[name]} of {arguments.planted_seeds} seeds")


if __name__ == "__main__":
    main()
