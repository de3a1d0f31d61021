"""What Ray, Dagster and the store add to scoring: `pmdc run` against a process that only loads and scores.

python benchmarks/scoring_overhead.py ../shared/data [--prompts 250]
"""

import argparse
import json
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import torch
import transformers
from turns import PMDC, Contender, race

BARE = """
import polars as pl, pmdc
rows = pl.read_parquet("prompts.parquet").join(pl.read_parquet("responses.parquet"), on="prompt_id")
rows = rows.sort("prompt_id")
model = pmdc.load_reward_model({"kind": "classifier", "model": "checkpoint"})
scores = model.score(rows["prompt"].to_list(), rows["response"].to_list())
rows.select("prompt_id", "response_id", bare=scores).write_parquet("bare.parquet")
"""
CONFIG = {
    "pool": {"sources": [{"path": "prompts.parquet"}]},
    "candidates": {"solutions": {"kind": "file", "path": "responses.parquet"}},
    "reward_models": {"ours": {"kind": "classifier", "model": "checkpoint"}, "longest": {"kind": "length"}},
    "oracle": {"kind": "labels", "path": "labels.parquet"},
}


def prepare(folder, args, shortest=False):
    responses = pl.read_parquet(args.data / "gsm8k" / "responses.parquet")
    sizes = responses.group_by("prompt_id", maintain_order=True).agg(pl.col("response").str.len_chars().sum())
    ids = (sizes.sort("response", "prompt_id") if shortest else sizes).head(args.prompts)
    for name in ("prompts.parquet", "responses.parquet", "labels.parquet"):
        table = pl.read_parquet(args.data / "gsm8k" / name)
        table.join(ids, on="prompt_id", how="semi").write_parquet(folder / name)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(args.model, num_labels=1)
    model.save_pretrained(folder / "checkpoint")
    transformers.AutoTokenizer.from_pretrained(args.model).save_pretrained(folder / "checkpoint")
    (folder / "tournament.yaml").write_text(json.dumps(CONFIG))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--prompts", type=int, default=250, help="250 take about five minutes on two cores")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="gets a new score head"
    )
    args = parser.parse_args()
    if not args.data.is_dir():
        raise SystemExit(f"Skipped: the public data sets are not at {args.data}.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder, args)
        bare = Contender(folder, "bare", "-c", BARE)
        whole = Contender(folder, "run", PMDC, "run")
        race(bare, whole)
        with duckdb.connect(folder / ".pmdc" / "tournament.duckdb", read_only=True) as database:
            rows, drift = database.execute(
                "SELECT count(*), max(abs(score - bare)) / stddev(bare) FROM scores "
                "JOIN read_parquet(?) USING (prompt_id, response_id) WHERE model = 'ours'",
                [str(folder / "bare.parquet")],
            ).fetchone()
    print(f"{rows:,} responses; scores differ by at most {drift:.1e} of their standard deviation")
    added = whole.seconds - bare.seconds
    print(f"bare engine: {bare.seconds:.1f} s")
    print(f"pmdc run: {whole.seconds:.1f} s, which adds {added:.1f} s, or {added / bare.seconds:.1%}")


if __name__ == "__main__":
    main()
