"""Times commands against each other on a machine whose speed drifts.

They take turns of a few seconds, each with all the cores while the others are paused.
"""

import contextlib
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

PMDC = str(Path(sys.executable).with_name("pmdc"))
TURN_SECONDS = 3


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
