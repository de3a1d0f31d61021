"""Writes the public workloads as token ids, for scoring.py.

python benchmarks/scoring_workloads.py ../shared/data workloads.json
"""

import argparse
import json
from pathlib import Path

import polars as pl
from transformers import AutoTokenizer

WORKLOADS = ("rewardbench", "gsm8k", "qa_feedback")
LENGTH_LIMIT = 2048  # RewardBench's


def tokenised(folder, tokenizer):
    """For each prompt, in file order, the ids of each of its rows."""
    responses = pl.read_parquet(folder / "responses.parquet").group_by("prompt_id").agg("response")
    prompts = pl.read_parquet(folder / "prompts.parquet").join(responses, "prompt_id", maintain_order="left")
    groups = []
    for prompt, answers in prompts.select("prompt", "response").iter_rows():
        chats = [[{"role": "user", "content": prompt}, {"role": "assistant", "content": a}] for a in answers]
        groups.append([ids[:LENGTH_LIMIT] for ids in tokenizer.apply_chat_template(chats)["input_ids"]])
    return groups


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    if not args.data.is_dir():
        raise SystemExit(f"Skipped: the public data sets are not at {args.data}.")
    tokenizer = AutoTokenizer.from_pretrained(args.tokenizer)
    args.out.write_text(json.dumps({name: tokenised(args.data / name, tokenizer) for name in WORKLOADS}))
