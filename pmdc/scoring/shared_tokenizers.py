"""Checkpoints with equal tokenizer files share its vocabulary, and the ids of the texts that it has read."""

import copy
from array import array
from collections.abc import Callable
from typing import Any

from pmdc.llm.checkpoints import Checkpoint

_MOST_TOKENS = 8_000_000  # some 80 MB with their texts

_latest: dict[str, Any] = {}  # one tokenizer, by its files


class _KnownIds:
    """When full it keeps what it has. Models read the pool in one order, so evicting would always miss."""

    def __init__(self) -> None:
        self.ids: dict[tuple[str, bool], array[int]] = {}
        self.room = _MOST_TOKENS


def shared_tokenizer(checkpoint: Checkpoint, load: Callable[[], Any]) -> Any:
    """Its settings, such as the template, are the caller's own."""
    key = checkpoint.tokenizer_digest()
    if (first := _latest.get(key)) is None:
        first = load()
        if not hasattr(first, "backend_tokenizer"):
            return first
        first.known_ids = _KnownIds()
        _latest.clear()
        _latest[key] = first
    tokenizer = copy.deepcopy(first, {id(part): part for part in (first.backend_tokenizer, first.known_ids)})
    tokenizer.name_or_path = checkpoint.name
    return tokenizer


def unshared(tokenizer: Any) -> Any:
    """For a caller that truncates: that sets the back end, which another thread may be using."""
    return copy.deepcopy(tokenizer, {id(getattr(tokenizer, "known_ids", None)): None})


def text_ids(tokenizer: Any, text: str, *, special_tokens: bool = False) -> tuple[int, ...]:
    known = getattr(tokenizer, "known_ids", None)
    if known and (text, special_tokens) in known.ids:
        return tuple(known.ids[text, special_tokens])
    ids = tokenizer(text, add_special_tokens=special_tokens, verbose=False)["input_ids"]
    if known and known.room > 0:
        known.ids[text, special_tokens] = array("i", ids)
        known.room -= len(ids)
    return tuple(ids)
