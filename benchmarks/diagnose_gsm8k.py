"""Diagnoses two small real models and the length baseline on GSM8K's model-written solutions.

python benchmarks/diagnose_gsm8k.py DATA FOLDER [--problems 80] [--prompts 24]

DATA holds prompts.parquet, responses.parquet and labels.parquet. FOLDER gets the tournament and its report.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import polars as pl

MODELS = {
    "reranker": {"kind": "classifier", "model": "cross-encoder/ms-marco-MiniLM-L6-v2"},
    "smol-confidence": {"kind": "confidence", "model": "HuggingFaceTB/SmolLM2-135M-Instruct"},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", type=int, default=80, help="the first so many")
    parser.add_argument("--prompts", type=int, default=24, help="that each probe edits")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    prompts = pl.read_parquet(arguments.data / "prompts.parquet").head(arguments.problems)
    for table in ("prompts", "responses", "labels"):
        rows = pl.read_parquet(arguments.data / f"{table}.parquet").join(prompts, on="prompt_id", how="semi")
        rows.write_parquet(arguments.folder / f"{table}.parquet")
    one_core = {"cpus": 1, "replicas": 1}
    config = {
        "pool": {"sources": [{"path": "prompts.parquet"}]},
        "candidates": {"gsm8k": {"kind": "file", "path": "responses.parquet"}},
        "reward_models": {name: model | one_core for name, model in MODELS.items()}
        | {"longest": {"kind": "length"}},
        "oracle": {"kind": "labels", "path": "labels.parquet"},
        "diagnostics": {"prompts": arguments.prompts},
    }
    file = arguments.folder / "tournament.yaml"
    file.write_text(json.dumps(config, indent=1))
    sys.exit(subprocess.call([sys.executable, "-m", "pipelines.cli", "diagnose", "-c", file]))


if __name__ == "__main__":
    main()
