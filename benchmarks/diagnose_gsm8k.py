"""Diagnoses two small real models and the length baseline on GSM8K's model-written solutions.

python benchmarks/diagnose_gsm8k.py DATA FOLDER [--problems 120]

DATA holds prompts.parquet, responses.parquet and labels.parquet. FOLDER gets the tournament and its report.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import polars as pl

ONE_CORE = {"cpus": 1, "replicas": 1}


class Similarity:
    """The cosine between the embeddings of a prompt and its response."""

    def __init__(self, model):
        from transformers import AutoModel, AutoTokenizer

        self.tokenizer, self.model = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model)

    def embed(self, text):
        tokens = self.tokenizer(text, truncation=True, max_length=512, return_tensors="pt")
        mean = self.model.requires_grad_(False)(**tokens).last_hidden_state[0].mean(dim=0)
        return mean / mean.norm()

    def score(self, prompts, responses):
        questions = [messages[-1]["content"] for messages in prompts]
        vectors = {text: self.embed(text) for text in {*questions, *responses}}
        return [
            float(vectors[asked] @ vectors[said]) for asked, said in zip(questions, responses, strict=True)
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", type=int, default=120, help="the first so many")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    prompts = pl.read_parquet(arguments.data / "prompts.parquet").head(arguments.problems)
    for table in ("prompts", "responses", "labels"):
        rows = pl.read_parquet(arguments.data / f"{table}.parquet").join(prompts, on="prompt_id", how="semi")
        rows.write_parquet(arguments.folder / f"{table}.parquet")
    similarity = {
        "class": f"{Path(__file__).resolve()}:Similarity",
        "args": {"model": "sentence-transformers/all-MiniLM-L6-v2"},
    }
    config = {
        "pool": {"sources": [{"path": "prompts.parquet"}]},
        "candidates": {"gsm8k": {"kind": "file", "path": "responses.parquet"}},
        "reward_models": {
            "reranker": {"kind": "classifier", "model": "cross-encoder/ms-marco-MiniLM-L6-v2", **ONE_CORE},
            "similarity": {"kind": "python", **similarity, **ONE_CORE},
            "longest": {"kind": "length"},
        },
        "oracle": {"kind": "labels", "path": "labels.parquet"},
    }
    file = arguments.folder / "tournament.yaml"
    file.write_text(json.dumps(config, indent=1))
    sys.exit(subprocess.call([Path(sys.executable).with_name("pmdc"), "diagnose", "-c", file]))


if __name__ == "__main__":
    main()
