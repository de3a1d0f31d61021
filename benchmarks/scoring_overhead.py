"""What Ray, Dagster and the store add to scoring: `pmdc run` against a process that only loads and scores.

A shared machine's speed drifts by more than this difference, so the two take turns of a few seconds, each
with all the cores while the other is paused.

python benchmarks/scoring_overhead.py ../shared/data [--prompts 250]
"""

import argparse
import contextlib
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import polars as pl
import psutil
import torch
import transformers

TURN_SECONDS = 3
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


def prepare(folder, args):
    ids = pl.read_parquet(args.data / "gsm8k" / "prompts.parquet", columns=["prompt_id"]).head(args.prompts)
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


class Contender:
    """A command and its descendants, which run only during their turns."""

    def __init__(self, folder, name, *arguments):
        self.log, self.seconds = folder / f"{name}.log", 0.0
        self._folder, self._command = folder, [sys.executable, *arguments]
        self._process, self._paused = None, []

    @property
    def is_done(self):
        return self._process is not None and self._process.returncode is not None

    def take_turn(self):
        start = time.perf_counter()
        if self._process is None:
            with self.log.open("w") as log:
                self._process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        self.resume()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(TURN_SECONDS)
        if not self.is_done:
            root = psutil.Process(self._process.pid)
            self._paused = [root, *root.children(recursive=True)]
            self._signal(signal.SIGSTOP)
        self.seconds += time.perf_counter() - start
        if self._process.returncode:
            raise SystemExit(self.log.read_text())

    def resume(self):
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        for process in self._paused:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)


def race(*contenders):
    try:
        while running := [contender for contender in contenders if not contender.is_done]:
            for contender in running:
                contender.take_turn()
    finally:
        for contender in contenders:
            contender.resume()  # or one that is paused could not be stopped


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
        whole = Contender(
            folder, "run", Path(sys.executable).with_name("pmdc"), "run", "-c", "tournament.yaml"
        )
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
