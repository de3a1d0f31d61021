"""What is asked of a model, and the limits of a batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Request:
    """One continuation, whose tokens depend on these fields alone."""

    prompt: tuple[int, ...]
    room: int  # most new tokens
    temperature: float = 0.0
    seed: int = 0
    watch: Callable[[Tensor], None] | None = None  # is shown each step's logits, which it must not keep

    @property
    def size(self) -> int:
        return len(self.prompt) + self.room


@dataclass(frozen=True)
class Limits:
    """How much runs at once. A row longer than `tokens` runs alone."""

    rows: int
    tokens: int  # in the key-value cache


class Batching(Protocol):
    """A way to decode many requests together."""

    name: str

    def write(self, requests: Sequence[Request], limits: Limits) -> Iterator[tuple[Request, list[int]]]:
        """Takes the longest first. What it has yielded stands, even if it then raises."""
        ...
