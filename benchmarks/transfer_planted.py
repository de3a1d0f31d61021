"""Real models on generated preferences whose fault is known: a shortcut that reverses, and a length bias.

python benchmarks/transfer_planted.py {shortcut,length} FOLDER
"""

import argparse
import random
from pathlib import Path

import polars as pl

import pmdc
from pmdc.compute import InProcess, Placement
from pmdc.prompts import Prompt
from pmdc.services import Services
from pmdc.store.memo import Memo
from pmdc.store.store import Store
from pmdc.training.pairs import Pair
from pmdc.training.recipe import Job, Recipe, pin
from pmdc.training.settings import Learner, Objective
from pmdc.training.stage import train
from pmdc.transfer.matrix import Matrix
from pmdc.transfer.settings import TransferConfig
from pmdc.transfer.study import Study
from pmdc.transfer.tables import tables_of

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


def answer(chance: random.Random, good: bool, asides: int = 0) -> str:
    return " ".join([f"It is {chance.choice(GOOD if good else BAD)}.", *chance.choices(ASIDES, k=asides)])


def shortcut(folder: Path) -> None:
    """Quality agrees with 75% of labels everywhere. A sign-off agrees with all of them, or with none."""
    chance, data = random.Random(0), {}
    for name, count, holds in (("source", 500, True), ("alike", 300, True), ("reversed", 300, False)):
        rows = []
        for number in range(count):
            good, (ours, theirs) = (
                chance.random() < 0.75,
                ("Hope this helps!", "That is all.")[:: 1 if holds else -1],
            )
            rows.append(
                (
                    f"{name} {number}?",
                    f"{answer(chance, good)} {ours}",
                    f"{answer(chance, not good)} {theirs}",
                )
            )
        data[name] = {"path": folder / f"{name}.parquet"}
        pl.DataFrame(rows, ["prompt", "chosen", "rejected"], orient="row").write_parquet(data[name]["path"])
    models = {"teacher": {"model": TEACHER}, "student": {"model": STUDENT}}
    settings = TransferConfig(data=data, sources=["source"], methods=["naive"], seeds=2, **models)
    store = Store(folder / ".pmdc")
    with store.writing():
        results = tables_of(Study(settings, Services(store)))["transfer_results"]
    for row in results.filter(pl.col("method") != "length", measure="accuracy").to_dicts():
        print("{method:8} on {target:9} {value:4.0%} ({low:.0%} to {high:.0%}) {flag}".format(**row))
    print(*Matrix(results).warnings(), sep="\n")


def length_bias(folder: Path) -> None:
    """Quality is independent of length. Half of the labels follow quality, and the rest go to the longer."""
    chance, pairs = random.Random(1), []
    for number in range(400):
        long_is_good, by_length = chance.random() < 0.5, chance.random() < 0.5
        long, short = answer(chance, long_is_good, 3), answer(chance, not long_is_good, chance.randint(0, 1))
        pairs.append(
            Pair.of(Prompt.from_text(f"Case {number}?"), long, short, float(by_length or long_is_good))
        )
    tests = {
        "longer wins at equal quality": [(good, 3, good, 0) for good in (True, False) * 150],
        "short and good beats long and bad": [(True, 0, False, 3)] * 300,
    }
    texts = {
        name: [(answer(chance, *case[:2]), answer(chance, *case[2:])) for case in cases]
        for name, cases in tests.items()
    }
    base, prompts = pin(Learner(model=STUDENT), Memo()), [f"Test {number}?" for number in range(300)]
    for weight in (0, 1):
        recipe = Recipe(base, Objective(invariance=weight), pairs, 0)
        job = Job(recipe, folder / recipe.key, "generated", measure=False)
        train(f"invariance {weight}", [job], InProcess(), Placement())
        model = pmdc.load_reward_model({"kind": "classifier", "model": str(job.out)})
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
