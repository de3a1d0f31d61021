"""Eight models on four logical GPUs, against the ideal. They are stand-ins that only wait.

python -m benchmarks.scheduling
"""

import tempfile
import time
from pathlib import Path

from tests.support.cluster import cluster_of
from tests.support.rewards import python_model
from tests.support.tournaments import Folder

MODELS, GPUS, PROMPTS = 8, 4, 100
LOAD_SECONDS, ROW_SECONDS = 10, 0.1


def main() -> None:
    with tempfile.TemporaryDirectory() as name, cluster_of((2, GPUS // 2), (2, GPUS // 2)) as cluster:
        folder = Folder(Path(name), PROMPTS, ray={"address": cluster.address})
        waits = {"seconds": ROW_SECONDS, "load_seconds": LOAD_SECONDS}
        folder.configure(reward_models={f"m{n}": python_model(salt=n, **waits) for n in range(MODELS)})
        started = time.perf_counter()
        outcome = folder.spawn("run")
        seconds = time.perf_counter() - started
    if outcome.status:
        raise SystemExit(outcome.err)
    ideal = MODELS * (LOAD_SECONDS + 4 * PROMPTS * ROW_SECONDS) / GPUS
    print(f"the whole of pmdc run: {seconds:.1f} s, {seconds / ideal:.2f} of the ideal {ideal:.0f} s")


if __name__ == "__main__":
    main()
