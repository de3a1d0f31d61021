"""What a run has spent on language-model calls."""

from dataclasses import dataclass


@dataclass
class Meter:
    calls: int = 0
