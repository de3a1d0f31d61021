"""What the 365th night costs against the 10th, with an incumbent, and with Dagster's history growing too.

Each night's files hold 200 fresh prompts x 8 responses x 10 recorded models, so that only the history grows.
The earlier nights are kept in FOLDER, and a second call only times.
"""

import argparse
import shutil
from datetime import date, timedelta
from pathlib import Path
from statistics import median

from recorded_pool import timed_run, write_config, write_pool

import pmdc

NIGHTS = (10, 365)
PROMPTS = 200


def prepare(folder: Path, night: int, **sections: object) -> str:
    """Writes the night's files, and returns its label."""
    write_pool(folder, PROMPTS, responses=8, models=10, first=night * PROMPTS)
    write_config(folder, models=10, nightly={"prompts": PROMPTS}, incumbent="m1", **sections)
    return str(date(2025, 1, 1) + timedelta(night))


def play_earlier_nights(folder: Path) -> None:
    playing = folder / "playing"
    played = len(list(playing.glob(".pmdc/runs/*/manifest.json")))  # by a call that was stopped
    for night in range(1 + played, max(NIGHTS) - 1):
        # Fewer resamples save time, and leave as much history.
        pmdc.run(playing / "tournament.yaml", prepare(playing, night, ranking={"resamples": 100}))
        if night + 2 in NIGHTS:
            shutil.copytree(playing, folder / f"before-{night + 1}", dirs_exist_ok=True)
    shutil.rmtree(playing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=5, help="nights in a row from each; 0 times none")
    options = parser.parse_args()
    if not (options.folder / f"before-{max(NIGHTS) - 1}").exists():
        play_earlier_nights(options.folder)
    if not options.repeats:
        return
    seconds: dict[int, list[float]] = {night: [] for night in NIGHTS}
    for later in range(-1, options.repeats):  # the first settles the copy, and is not counted
        for night in NIGHTS:
            folder = options.folder / f"from-{night}"
            if later < 0:
                shutil.rmtree(folder, ignore_errors=True)
                shutil.copytree(options.folder / f"before-{night - 1}", folder)
            seconds[night].append(timed_run(folder, "--night", prepare(folder, night + later)).seconds)
    early, late = (median(seconds[night][1:]) for night in NIGHTS)
    print(f"night {NIGHTS[0]}: {early:.1f} s; night {NIGHTS[1]}: {late:.1f} s, {late / early:.2f} of that")


if __name__ == "__main__":
    main()
