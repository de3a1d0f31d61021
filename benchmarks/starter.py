"""`pmdc run` on the starter, against loading its models and doing its stages' work in one plain process.

The plain process has pmdc's engines, and no Ray, Dagster, database or report. Run the starter once before, so
that its models are downloaded.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from turns import PMDC, Contender, race

PLAIN = """
from pathlib import Path
from pmdc.config.loading import load_config
from pmdc.llm.services import Services
from pmdc.stages import ranking, run, scores, selection, verdicts
from pmdc.store.store import Store

config = load_config(Path("tournament.yaml"))
started = run.Run.start(config, Services(Store(Path("plain").absolute())))
scores.run_to_scores(started, config.reward_models)
selection.select_pairs(started)
verdicts.judge_pairs(started)
assert not ranking.rank_models(started).problems
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        subprocess.run([sys.executable, PMDC, "init", name], check=True, capture_output=True)
        plain, whole = Contender(Path(name), "plain", "-c", PLAIN), Contender(Path(name), "run", PMDC, "run")
        race(plain, whole)
        race(again := Contender(Path(name), "again", PMDC, "run"))
    print(f"one plain process: {plain.seconds:.1f} s")
    print(f"pmdc run: {whole.seconds:.1f} s, {whole.seconds / plain.seconds:.2f} of that")
    print(f"again: {again.seconds:.1f} s")


if __name__ == "__main__":
    main()
