"""`pmdc run` on 100,000 prompts x 8 responses x 10 recorded models, and then with an eleventh.

The baseline only copies the same four files into a DuckDB database.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb
from recorded_pool import timed_run, write_config, write_pool


def copy_files(folder: Path) -> float:
    started = time.perf_counter()
    with duckdb.connect(folder / "baseline.duckdb") as database:
        database.execute("SET enable_progress_bar = false")
        for table in ("prompts", "responses", "labels", "scores"):
            database.execute(
                f"CREATE TABLE {table} AS FROM read_parquet(?)", [str(folder / f"{table}.parquet")]
            )
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=100_000)
    prompts = parser.parse_args().prompts
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:
            apart.submit(write_pool, folder, prompts, responses=8, models=11).result()
            baseline = apart.submit(copy_files, folder).result()
        print(f"baseline: {baseline:.1f} s", flush=True)
        for label, models in (("10 models", 10), ("an eleventh", 11)):
            write_config(folder, models)
            run = timed_run(folder)
            work = run.result["work"]
            print(
                f"{label}: {run.seconds:.1f} s ({run.seconds / baseline:.1f}x the baseline), "
                f"{run.gigabytes:.1f} GB; "
                f"{sum(work['scored'].values()):,} scores imported, {work['judged']} pairs judged",
                flush=True,
            )


if __name__ == "__main__":
    main()
