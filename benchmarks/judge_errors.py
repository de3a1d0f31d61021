"""What nine real LLM judges' errors do to the ranking of 13 real reward models on RewardMATH.

The judges saw each problem's correct solution against each wrong one, so the duels choose among those pairs.

python benchmarks/judge_errors.py FOLDER [--k 10] [--draws 200]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import kendalltau

from pmdc.data.panel import Panel
from pmdc.stats.ranking.bradley_terry import fit, win_matrix
from pmdc.stats.ranking.duels import games_of, model_numbers
from pmdc.stats.ranking.settings import RankingConfig
from pmdc.stats.ranking.standings import ranks_of
from pmdc.stats.selection.duels import select_duels
from pmdc.stats.selection.settings import SelectionConfig

PAIR = ["prompt_id", "response_a", "response_b"]


class Study:
    """Labels are arrays over the judged pairs: 1 where response_a is better, 0 where b is, NaN for none."""

    def __init__(self, pairs, scores, k):
        wide = scores.pivot("model", index=["prompt_id", "response_id"], values="score", sort_columns=True)
        models = tuple(wide.columns[2:])
        # Each judged pair becomes a prompt of its own, so that no other pair can be selected.
        sides = pairs.with_row_index("pair").unpivot(
            PAIR[1:], index=["pair", "prompt_id"], value_name="response_id"
        )
        rows = sides.join(wide, on=["prompt_id", "response_id"]).sort("pair", "variable")
        ids = rows.select(prompt_id="pair", text_key="response_id")
        prompts = ids.select("prompt_id").unique()
        self.panel = Panel(models, rows.select(models).to_numpy().T, np.zeros(len(models)), prompts, ids)
        contested = select_duels(self.panel, SelectionConfig(k=pairs.height))
        duel = ["model_a", "model_b"]
        self.selections = (
            contested.with_columns(problem=rows["prompt_id"].gather(contested["first"]))
            .unique([*duel, "problem"], keep="first", maintain_order=True)
            .filter(pl.int_range(pl.len()).over(duel) < k)
        )
        self.selected = np.unique(self.selections["first"].to_numpy() // 2)
        self.choices = (np.sign(self.panel.scores[:, ::2] - self.panel.scores[:, 1::2]) + 1) / 2

    def ratings(self, labels):
        outcomes = [{1: "a", 0: "b"}.get(label) for label in labels[self.selected]]
        frame = pl.DataFrame(
            {"first": 2 * self.selected, "second": 2 * self.selected + 1, "outcome": outcomes}
        )
        games, models = games_of(self.panel, self.selections, frame), self.panel.models
        a, b = (model_numbers(games[side], models) for side in ("model_a", "model_b"))
        return fit(win_matrix(len(models), a, b, games["share"].to_numpy()), RankingConfig().ridge)

    def accuracies(self, labels):
        return np.nanmean(1 - np.abs(self.choices - labels), axis=1)


def as_labels(column):
    return column.replace_strict({"A": 1.0, "B": 0.0}, default=None).to_numpy()


def row_of(study, truth, labels, draws):
    right = 1 - np.abs(labels - truth)
    true_ratings, ratings = study.ratings(truth), study.ratings(labels)
    random = np.random.default_rng(0)

    def scattered():
        """As many errors and gaps among the duels' pairs, at random places."""
        moved = right.copy()
        moved[study.selected] = random.permutation(right[study.selected])
        return 1 - np.abs(truth - moved)

    by_chance = [kendalltau(true_ratings, study.ratings(scattered())).statistic for _ in range(draws)]
    return [
        f"{np.nanmean(right):.0%}",
        f"{np.nanmean(right[study.selected]):.0%}",
        f"{np.nanmean(labels):.0%}",
        f"{kendalltau(true_ratings, ratings).statistic:.2f}",
        "{:.2f} ({:.2f} to {:.2f})".format(*np.percentile(by_chance, [50, 2.5, 97.5])),
        str(ranks_of(ratings)[true_ratings.argmax()]),
        f"{kendalltau(study.accuracies(truth), study.accuracies(labels)).statistic:.2f}",
        f"{np.ptp(study.accuracies(labels)):.0%}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with scores.parquet and judge_verdicts.parquet")
    parser.add_argument("--k", type=int, default=10)
    parser.add_argument("--draws", type=int, default=200)
    args = parser.parse_args()

    verdicts = pl.read_parquet(args.folder / "judge_verdicts.parquet")
    table = verdicts.pivot("judge", index=[*PAIR, "truth"], values="verdict").sort(PAIR)
    study = Study(table.select(PAIR), pl.read_parquet(args.folder / "scores.parquet"), args.k)
    truth = as_labels(table["truth"])
    print(
        f"{len(study.panel.models)} models, {table.height:,} pairs, {len(study.selected)} of them in duels."
    )
    print(f"By the true labels, accuracies span {np.ptp(study.accuracies(truth)):.0%}.")
    headings = ["Judge", "Right", "Right in duels", "Picks first", "Duels' tau", "Tau with random errors"]
    headings += ["Winner's rank", "Accuracy's tau", "Span"]
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    judges = {name: as_labels(table[name]) for name in table.columns[len(PAIR) + 1 :]}
    for name in sorted(judges, key=lambda name: np.nanmean(np.abs(judges[name] - truth))):
        print("| " + " | ".join([name, *row_of(study, truth, judges[name], args.draws)]) + " |")


if __name__ == "__main__":
    main()
