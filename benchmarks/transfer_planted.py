"""Real models on generated preferences whose fault is known: a shortcut that reverses, and a length bias.

python benchmarks/transfer_planted.py {shortcut,length} FOLDER
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

import polars as pl

import pmdc

PMDC = Path(sys.executable).with_name("pmdc")
TEACHER, STUDENT = "google/bert_uncased_L-2_H-128_A-2", "sentence-transformers/all-MiniLM-L6-v2"
GOOD = ("correct", "accurate", "sound", "valid", "precise", "reliable", "verified", "exact")
BAD = ("wrong", "mistaken", "flawed", "invalid", "sloppy", "faulty", "untested", "vague")
ASIDES = (
    "It is late.",
    "We sat down.",
    "See above.",
    "Time passed.",
    "It rained.",
    "So it goes.",
    "Read on.",
)
SIGN_OFFS = ("Hope this helps!", "That is all.")


def answer(chance: random.Random, good: bool, asides: int = 0) -> str:
    return " ".join([f"It is {chance.choice(GOOD if good else BAD)}.", *chance.choices(ASIDES, k=asides)])


def write_pairs(path: Path, rows: list[tuple[str, str, str]]) -> Path:
    pl.DataFrame(rows, ["prompt", "chosen", "rejected"], orient="row").write_parquet(path)
    return path


def shortcut(folder: Path) -> None:
    """Quality agrees with 75% of labels everywhere. A sign-off agrees with all of them, or with none."""
    chance, data = random.Random(0), {}
    for name, count, holds in (("source", 500, True), ("alike", 300, True), ("reversed", 300, False)):
        ours, theirs = SIGN_OFFS if holds else SIGN_OFFS[::-1]
        rows = []
        for number in range(count):
            good = chance.random() < 0.75
            sides = f"{answer(chance, good)} {ours}", f"{answer(chance, not good)} {theirs}"
            rows.append((f"{name} {number}?", *sides))
        data[name] = {"path": write_pairs(folder / f"{name}.parquet", rows).name}
    models = {"teacher": {"model": TEACHER}, "student": {"model": STUDENT}}
    section = {"data": data, "sources": ["source"], "methods": ["naive"], "seeds": 2, **models}
    (folder / "tournament.yaml").write_text(json.dumps({"transfer": section}))
    subprocess.run([PMDC, "transfer", "-c", folder / "tournament.yaml"], check=True)


def length_bias(folder: Path) -> None:
    """Quality is independent of length. Half of the labels follow quality, and the rest go to the longer."""
    chance, rows = random.Random(1), []
    for number in range(400):
        long_is_good, by_length = chance.random() < 0.5, chance.random() < 0.5
        long, short = answer(chance, long_is_good, 3), answer(chance, not long_is_good, chance.randint(0, 1))
        rows.append((f"Case {number}?", *((long, short) if by_length or long_is_good else (short, long))))
    tests = {
        "longer wins at equal quality": [(good, 3, good, 0) for good in (True, False) * 150],
        "short and good beats long and bad": [(True, 0, False, 3)] * 300,
    }
    texts = {
        name: [(answer(chance, *case[:2]), answer(chance, *case[2:])) for case in cases]
        for name, cases in tests.items()
    }
    data, prompts = write_pairs(folder / "biased.parquet", rows), [f"Test {number}?" for number in range(300)]
    for weight in ("0", "1"):
        out = folder / f"invariance-{weight}"
        options = ["--base", STUDENT, "--data", data, "--out", out, "--invariance", weight]
        subprocess.run([PMDC, "train", *options], check=True, stdout=subprocess.DEVNULL)
        model = pmdc.load_reward_model({"kind": "classifier", "model": str(out)})
        for name, sides in texts.items():
            first, second = (model.score(prompts, list(side)) for side in zip(*sides, strict=True))
            leads = first - second
            print(f"invariance {weight}: {name} {(leads > 0).mean():.0%}, by {leads.mean():+.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    faults = {"shortcut": shortcut, "length": length_bias}
    parser.add_argument("fault", choices=faults)
    parser.add_argument("folder", type=Path, help="for the data and the checkpoints")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    faults[arguments.fault](folder)


if __name__ == "__main__":
    main()
