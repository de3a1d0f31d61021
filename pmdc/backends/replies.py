"""Every reply that one model has given, kept so that no question is paid for twice."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from pmdc.backends.chat import Reply
from pmdc.digests import digest
from pmdc.prompts import Message
from pmdc.store.record import Record
from pmdc.store.store import Store

PAID = "verdicts"  # the family of records that is never freed

_SCHEMA = pl.Schema(
    {
        "key": pl.String,
        "messages": pl.String,  # JSON
        "text": pl.String,
        "status": pl.String,
        "input_tokens": pl.Int64,
        "output_tokens": pl.Int64,
        "served_by": pl.String,
        "attempt": pl.Int32,
        "max_tokens": pl.Int32,
    }
)


@dataclass(frozen=True)
class Question:
    messages: list[Message]
    read: Callable[[str], Any] | None = None  # gives None for a reply worth asking again; absent: any will do
    sample: int = 0  # tells apart repeated draws
    guess: str = ""  # the reply that a forecast supposes

    @cached_property
    def key(self) -> str:
        return f"{digest(self.messages)}/{self.sample}"


@dataclass(frozen=True, slots=True)
class Stored:
    reply: Reply
    attempt: int
    max_tokens: int


def reply_record(store: Store, family: str, fingerprint: str) -> Record:
    return store.record(family, fingerprint, _SCHEMA, ["key", "attempt"])


class Replies:
    def __init__(self, record: Record) -> None:
        self._record = record

    @cached_property
    def latest(self) -> dict[str, Stored]:
        rows = self._record.read().drop("messages").sort("attempt").iter_rows()
        return {key: Stored(Reply(*reply), attempt, limit) for key, *reply, attempt, limit in rows}

    def next_attempt(self, key: str) -> int:
        return self.latest[key].attempt + 1 if key in self.latest else 1

    def add(self, answered: Sequence[tuple[Question, Reply]], max_tokens: int) -> None:
        rows = []
        for question, reply in answered:
            text = reply.text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair
            fields = (text, reply.status, reply.input_tokens, reply.output_tokens, reply.served_by)
            attempt = self.next_attempt(question.key)
            self.latest[question.key] = Stored(Reply(*fields), attempt, max_tokens)
            rows.append((question.key, json.dumps(question.messages), *fields, attempt, max_tokens))
        self._record.append(pl.DataFrame(rows, schema=_SCHEMA, orient="row"))

    def typical_length(self) -> int | None:
        """Output tokens, on average."""
        counts = [stored.reply.output_tokens for stored in self.latest.values() if stored.reply.output_tokens]
        return round(sum(counts) / len(counts)) if counts else None
