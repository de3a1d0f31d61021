"""`pmdc run` on 100,000 prompts x 8 responses x 10 recorded models: at first, again, and with an eleventh.

The baseline only copies the same four files into a DuckDB database. Each figure is the median of the repeats.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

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
    seconds = time.perf_counter() - started
    (folder / "baseline.duckdb").unlink()
    return seconds


def apart(work: Callable, *arguments: object) -> float:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(folder: Path) -> tuple[float, ...]:
    shutil.rmtree(folder / ".pmdc", ignore_errors=True)
    baseline, database = apart(copy_files, folder), folder / ".pmdc" / "tournament.duckdb"
    write_config(folder, 10)
    first, size = timed_run(folder), database.stat().st_size
    reruns = [timed_run(folder) for _ in range(4)]
    growth = database.stat().st_size / size
    if any(run.result["rankings"] != first.result["rankings"] for run in reruns):
        raise SystemExit("A rerun changed the rankings.")
    write_config(folder, 11)
    rerun = median(run.seconds for run in reruns)
    return baseline, first.seconds, rerun, timed_run(folder).seconds, first.gigabytes, growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tenfold", action="store_true", help="then also run on ten times the prompts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(write_pool, folder, options.prompts, 8, 11)
        found = [measure(folder) for _ in range(options.repeats)]
        baseline, first, rerun, eleventh, gigabytes, growth = map(median, zip(*found, strict=True))
        print(f"baseline: {baseline:.1f} s")
        print(f"first run: {first:.1f} s, {first / baseline:.2f} of the baseline, {gigabytes:.1f} GB")
        print(f"rerun: {rerun:.1f} s, {rerun / first:.3f} of the first; the database grows {growth - 1:.0%}")
        print(f"an eleventh model: {eleventh:.1f} s, {eleventh / first:.2f} of the first", flush=True)
        if options.tenfold:
            shutil.rmtree(folder / ".pmdc")
            apart(write_pool, folder, 10 * options.prompts, 8, 11)
            write_config(folder, 10)
            run = timed_run(folder)
            print(f"tenfold: {run.seconds:.0f} s, {run.seconds / first:.1f} times, {run.gigabytes:.1f} GB")


if __name__ == "__main__":
    main()
