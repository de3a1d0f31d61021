"""Reward models for `kind: python`, which is the quickest kind that runs on Ray."""

import os
import time
import zlib
from pathlib import Path


def hashed(text, salt):
    return zlib.crc32(f"{text}{salt}".encode()) / 2**32


class Hashed:
    """With `log`, notes each process that scores. Beyond `free_rows`, waits until the file `gate` exists."""

    def __init__(self, salt="", seconds=0.0, log=None, gate=None, free_rows=0, load_seconds=0):
        time.sleep(load_seconds)
        self.salt, self.seconds, self.log, self.gate, self.free_rows = salt, seconds, log, gate, free_rows

    def score(self, prompts, responses):
        if self.log:
            with Path(self.log).open("a") as file:
                file.write(f"{os.getpid()} {os.getppid()} {len(responses)}\n")
        self.free_rows -= len(responses)
        while self.gate and self.free_rows < 0 and not Path(self.gate).exists():
            time.sleep(0.05)
        time.sleep(self.seconds * len(responses))
        return [hashed(response, self.salt) for response in responses]


class Constant:
    def score(self, prompts, responses):
        return [1.0] * len(responses)


class Fatal:
    def score(self, prompts, responses):
        os._exit(1)


def python_model(name="Hashed", **args):
    return {"kind": "python", "class": f"{__file__}:{name}", "args": args}
