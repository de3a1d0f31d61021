"""Candidates sampled from a language model."""

from collections.abc import Callable
from functools import partial

import polars as pl
from pydantic import Field

from pmdc.core.digests import digest
from pmdc.core.errors import InputError, ModelError
from pmdc.core.memo import Memo
from pmdc.core.messages import counted
from pmdc.data.frames import CANDIDATES
from pmdc.data.prompts import Message, Prompt
from pmdc.data.tool_use import split_tools, with_tools
from pmdc.generation.base import Generated, SourceSpec, StoredCandidates
from pmdc.llm.anthropic import AnthropicSpec
from pmdc.llm.chat import ChatSpec
from pmdc.llm.client import Ask, CachedClient
from pmdc.llm.local import TransformersSpec
from pmdc.llm.openai import OpenAISpec
from pmdc.llm.replies import PAID, Question, Replies, reply_record
from pmdc.llm.services import Services
from pmdc.store.record import Record


class Sampled(ChatSpec, SourceSpec):
    """A source that asks a language model for `samples` responses to each prompt."""

    samples: int = Field(default=1, ge=1)
    system: str | None = None  # for prompts that have no system turn

    def fingerprint(self, memo: Memo) -> str:
        return digest(self._sampler(memo), self.samples)

    def check(self, prompts: pl.DataFrame) -> None:
        if self.temperature == 0 and self.samples > 1:
            raise InputError(
                f"At temperature 0 the {self.samples} samples of '{self.model}' would all be the same. "
                "Raise `temperature`, or set `samples: 1`."
            )

    def record(self, services: Services) -> Record:
        family = "generations" if isinstance(self, TransformersSpec) else PAID
        seed = 0 if self.temperature == 0 else services.seed
        return reply_record(services.store, family, digest(self._sampler(services.store.memo), seed))

    def generate(self, name: str, prompts: pl.DataFrame, services: Services) -> Generated:
        draws = self._draws(prompts, services)
        client = self._client(name, services)
        if tasks := self._tasks(draws):
            client.run(tasks)
            draws = self._draws(prompts, services)
        note, failed = None, draws.filter(pl.col("status").is_not_null(), ~_is_response())
        if failed.height:
            cause = self._cause(*failed.select("status", "text").row(0))
            if failed.height == draws.height:
                raise ModelError(f"The candidate source '{name}' answered no prompt: {cause}.")
            lost = counted(failed.height, "response")
            note = f"The candidate source '{name}' could not write {lost}: {cause}."
        return Generated(_candidates(draws), len(client.answered), client.stopped, note)

    def stored(self, name: str, prompts: pl.DataFrame, services: Services) -> StoredCandidates:
        draws = self._draws(prompts, services)
        tasks = self._tasks(draws)
        usage = self._client(name, services).forecast(tasks)
        return StoredCandidates(_candidates(draws), len(tasks), usage)

    def _cause(self, status: str, text: str) -> str:
        if status == "cut_off":
            return f"it used up its {self.max_tokens:,} tokens before it began to answer. Raise `max_tokens`"
        if status == "refused" and "status " not in text:
            return "a content filter stopped it"
        return text.strip() or "the reply was empty"

    def _sampler(self, memo: Memo) -> object:
        return [self.model_identity(memo), self.sampling(), self.max_tokens, self.system]

    def _client(self, name: str, services: Services) -> CachedClient:
        return CachedClient(
            f"Generating {name}", self, Replies(self.record(services)), services, services.seed
        )

    def _draws(self, prompts: pl.DataFrame, services: Services) -> pl.DataFrame:
        """A row for each prompt and sample, with its reply where there is one."""
        if self.system:
            keys = [digest(self._messages(Prompt.from_row(row))) for row in prompts.iter_rows(named=True)]
            prompts = prompts.with_columns(prompt_key=pl.Series(keys, dtype=pl.String))
        wanted = prompts.join(
            pl.DataFrame({"sample": range(self.samples)}), how="cross", maintain_order="left_right"
        )
        wanted = wanted.with_columns(key=pl.format("{}/{}", "prompt_key", "sample"))  # Question.key
        replies = self.record(services).find(wanted["key"])
        return wanted.join(
            replies.select("key", "text", "status", "input_tokens"),
            on="key",
            how="left",
            maintain_order="left",
        )

    def _tasks(self, draws: pl.DataFrame) -> list[Callable[[Ask], object]]:
        read_in_part = (pl.col("status") == "rejected") & pl.col("input_tokens").is_not_null()  # as in Stored
        missing = draws.filter(pl.col("status").is_null() | read_in_part).unique("key", maintain_order=True)
        questions = (
            Question(self._messages(Prompt.from_row(row)), sample=row["sample"])
            for row in missing.iter_rows(named=True)
        )
        return [partial(_ask_one, question) for question in questions]

    def _messages(self, prompt: Prompt) -> list[Message]:
        turns, tools = split_tools(prompt.messages)
        if not self.system or turns[0]["role"] == "system":
            return prompt.messages
        return with_tools([{"role": "system", "content": self.system}, *turns], tools)


def _ask_one(question: Question, ask: Ask) -> object:
    return ask([question])


def _is_response() -> pl.Expr:
    """What a filter or a server says in place of the model is no response. The model's own refusal is one."""
    return ~pl.col("status").is_in(["refused", "rejected"]) & (pl.col("text").str.strip_chars() != "")


def _candidates(draws: pl.DataFrame) -> pl.DataFrame:
    written = draws.filter(_is_response())
    return written.select("prompt_id", response_id=pl.lit(None), response="text").cast(CANDIDATES)


class TransformersSource(TransformersSpec, Sampled):
    """Samples from a local model."""

    temperature: float | None = Field(default=0.8, ge=0)
    max_tokens: int = Field(default=256, ge=1)


class OpenAISource(OpenAISpec, Sampled):
    """Samples from a chat completions server."""


class AnthropicSource(AnthropicSpec, Sampled):
    """Samples from a messages server."""
