"""Kills `pmdc run` with SIGKILL at a random moment of each stage in turn, and checks that nothing is lost.

The tournament generates and judges on a loopback server, and scores on Ray. Run it from the repository's
root as `python -m benchmarks.soak`.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import dagster as dg

from tests.support.llm_server import LLMServer, prefers
from tests.support.processes import Family
from tests.support.rewards import hashed, python_model
from tests.support.tournaments import Folder

STARTING = "starting"
CALLS_IN_FLIGHT = 4


def answer(request):
    time.sleep(0.02)
    if request.body["model"] == "judge":
        return prefers(lambda text: hashed(text, "truth"))(request)
    return f"On {request.text} " + "more " * (request.body["seed"] % 20) + str(request.body["seed"])


def watch(folder, instance, family, kill_in=None, after=0.0):
    """Runs the command until it ends or is killed. Returns when each stage began, and when it stopped."""
    earlier, began = instance.get_run_ids(), {STARTING: time.time()}
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with folder.start("run", env=family.environment, **silent) as run:
        run_id, cursor = None, None
        while run.poll() is None and not (kill_in in began and time.time() >= began[kill_in] + after):
            run_id = run_id or next(iter(set(instance.get_run_ids()) - set(earlier)), None)
            if run_id and kill_in not in began:
                events = instance.get_records_for_run(run_id, cursor, dg.DagsterEventType.STEP_START)
                cursor = events.cursor
                began |= {r.event_log_entry.step_key: r.timestamp for r in events.records}
            time.sleep(0.02)
        family.members()
        run.kill()
    return began, time.time(), run.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=33)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, hit = random.Random(options.seed), Counter()
    with tempfile.TemporaryDirectory() as name, LLMServer(answer) as server:
        folder, before = Folder(Path(name, "tournament"), prompts=40), Path(name, "before")
        folder.configure(
            reward_models={"good": folder.config["reward_models"]["good"], "longest": {"kind": "length"}}
        )
        published = folder.run()["rankings"]
        shutil.copytree(folder.store, before)
        served = {"base_url": server.url, "concurrency": CALLS_IN_FLIGHT}
        folder.enter(good=None, hashed=python_model(seconds=0.02))
        folder.configure(
            candidates={"writer": {"kind": "openai", "model": "writer", "samples": 3, **served}},
            oracle=server.judge(**served),
            estimate={"budget": 40},
        )

        def from_the_start():
            shutil.rmtree(folder.store)
            shutil.copytree(before, folder.store)
            server.requests.clear()
            return dg.DagsterInstance.from_config(str(folder.store / "dagster_home"))

        with from_the_start() as instance:
            began, ended, status = watch(folder, instance, Family())
        clean, clean_calls = folder.pmdc("ranking", "--json").json["rankings"], len(server.requests)
        assert status == 0 and clean != published
        lengths = {
            stage: end - began[stage] for stage, end in zip(began, [*began.values(), ended][1:], strict=True)
        }

        for stage in cycle(lengths):
            if hit.total() == options.kills:
                break
            family = Family()
            with from_the_start() as instance:
                *_, status = watch(folder, instance, family, stage, chance.uniform(0, lengths[stage]))
            if status == 0:
                continue  # it finished first
            assert folder.pmdc("ranking", "--json").json["rankings"] in (published, clean), stage
            assert family.survivors() == [], stage
            resumed = folder.spawn("run", "--json")
            assert resumed.status == 0 and resumed.json["rankings"] == clean, (stage, resumed.err)
            twice = len(server.requests) - clean_calls
            assert twice <= CALLS_IN_FLIGHT, (stage, twice)
            hit[stage] += 1
            print(f"{hit.total()}: killed in {stage}; {twice} calls paid twice", flush=True)
    print(f"{hit.total()} kills lost nothing: {dict(hit)}")


if __name__ == "__main__":
    main()
