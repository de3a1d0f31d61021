"""`pmdc run` on eight LoRA checkpoints of one base and 200 responses, against a loop that loads each in turn.

The loop is peft's and transformers' own, on length-sorted batches, in float32 as pmdc is on a CPU. Both times
include the start of Python. The responses are to GSM8K's problems with the shortest solutions.

python benchmarks/adapters.py ../shared/data
"""

import argparse
import json
import tempfile
from pathlib import Path

import duckdb
import peft
import torch
import transformers
from scoring_overhead import CONFIG, prepare
from turns import PMDC, Contender, race

CHECKPOINTS = 8
PLAIN = """
import pathlib, sys, peft, polars as pl, torch, transformers
rows = pl.read_parquet("prompts.parquet").join(pl.read_parquet("responses.parquet"), on="prompt_id")
rows, size, found = rows.sort(pl.col("prompt").str.len_chars() + pl.col("response").str.len_chars()), int(sys.argv[1]), []
chats = [[{"role": "user", "content": p}, {"role": "assistant", "content": r}] for p, r in rows["prompt", "response"].rows()]
for folder in sorted(pathlib.Path().glob("step-*")):
    tokenizer = transformers.AutoTokenizer.from_pretrained("checkpoint")
    base = transformers.AutoModelForSequenceClassification.from_pretrained("checkpoint", pad_token_id=0, dtype="float32")
    model, scores = peft.PeftModel.from_pretrained(base, folder).eval(), []
    lines = [torch.tensor(ids) for ids in tokenizer.apply_chat_template(chats)["input_ids"]]
    with torch.inference_mode():
        for start in range(0, len(lines), size):
            ids = torch.nn.utils.rnn.pad_sequence(lines[start : start + size], batch_first=True)
            scores += model(input_ids=ids, use_cache=False).logits[:, 0].tolist()
    found.append(rows.select("prompt_id", "response_id", model=pl.lit(f"ours-{folder}"), plain=pl.Series(scores)))
pl.concat(found).write_parquet("plain.parquet")
"""  # noqa: E501
AGREEMENT = """
SELECT count(*), min(r) FROM (
    SELECT corr(score, plain) OVER (PARTITION BY model) AS r
    FROM scores JOIN read_parquet(?) USING (prompt_id, response_id, model))"""


def save_checkpoints(folder: Path) -> None:
    for step in range(CHECKPOINTS):
        torch.manual_seed(step)
        base = transformers.AutoModelForSequenceClassification.from_pretrained(folder / "checkpoint")
        model = peft.get_peft_model(
            base, peft.LoraConfig(task_type="SEQ_CLS", r=16, target_modules="all-linear")
        )
        for name, parameter in model.named_parameters():
            if "lora_B" in name or "modules_to_save" in name:
                parameter.data.normal_(std=0.02)
        model.save_pretrained(folder / f"step-{step}")
    roster = {"ours": {"kind": "classifier", "model": "./step-*"}}
    (folder / "tournament.yaml").write_text(json.dumps(CONFIG | {"reward_models": roster}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--prompts", type=int, default=50)
    parser.add_argument("--batch", default="4", help="of the plain loop")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name), options, shortest=True)
        save_checkpoints(folder)
        plain, whole = (
            Contender(folder, "plain", "-c", PLAIN, options.batch),
            Contender(folder, "run", PMDC, "run"),
        )
        race(plain, whole)
        with duckdb.connect(folder / ".pmdc" / "tournament.duckdb", read_only=True) as database:
            rows, least = database.execute(AGREEMENT, [str(folder / "plain.parquet")]).fetchone()
    print(f"{rows:,} scores; each checkpoint's correlate with the loop's by {least:.4f} or more")
    print(f"plain loop: {plain.seconds:.0f} s")
    print(f"pmdc run: {whole.seconds:.0f} s, {plain.seconds / whole.seconds:.2f}x as fast")


if __name__ == "__main__":
    main()
