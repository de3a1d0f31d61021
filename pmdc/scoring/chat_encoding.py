"""Rows rendered through a chat template."""

import functools
import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.data.prompts import Prompt
from pmdc.data.tool_use import rendered, turns_of
from pmdc.scoring.encoding import (
    Encoded,
    Encoder,
    EncodingSettings,
    Ids,
    Turns,
    Unscorable,
    messages_of,
    token_id,
)
from pmdc.scoring.engine.rows import common_prefix
from pmdc.scoring.shared_tokenizers import text_ids
from pmdc.scoring.trainers import Trainer

_TEMPLATE_DAY = datetime(2024, 7, 26)  # what Llama 3's templates say when they have no clock


class ChatEncoder(Encoder):
    """The chat template's own tokenisation. Shortening cuts only text, never the template's markers."""

    def __init__(
        self,
        settings: EncodingSettings,
        tokenizer: Any,
        config: Any,
        append: str | int | None = None,
        trainer: Trainer = "none",
    ) -> None:
        super().__init__(settings, tokenizer, config)
        self._trainer = trainer
        self._special_tokens = trainer == "trl-0.23"  # so that a template's BOS came twice
        self._closes_with_eos = trainer == "openrlhf"
        self._choose_template()
        self._appended = () if append is None else (token_id(tokenizer, append, "append_token"),)
        if settings.bos == "add" and tokenizer.bos_token_id is None:
            raise ModelError("`bos: add` needs a BOS token, and this tokenizer has none. Remove the key.")
        if self._closes_with_eos and not tokenizer.eos_token:
            raise ModelError(
                "Its trainer closes each row with an end-of-sequence token, and this tokenizer has none. "
                "Set `tokenizer` to the one that was saved in training."
            )
        self._affixes = functools.lru_cache(maxsize=16)(self._find_affixes)
        self.facts["max tokens"] = self._limit

    def _choose_template(self) -> None:
        given, tokenizer = self._settings.chat_template, self.tokenizer
        if not (given or tokenizer.chat_template):
            raise ModelError(
                f"{tokenizer.name_or_path} has no chat template, and a guessed one would give wrong scores. "
                "Set `chat_template` to the one it was trained with, or `tokenizer` to a model that has it."
            )
        template = given or tokenizer.get_chat_template()
        self.template = _without_clock(template)
        self.facts = {
            "encoding": "chat",
            "template source": "the config" if given else "the tokenizer",
            "template hash": digest(template)[:12],
        }

    def encode(self, prompt: Prompt, response: str) -> Encoded:
        ids = self.whole(prompt, response)
        return Encoded(ids) if len(ids) <= self._limit else self._fit(prompt, self.locate(prompt, ids))

    def with_span(self, prompt: Prompt, response: str) -> Encoded:
        return self._fit(prompt, self.locate(prompt, self.whole(prompt, response)))

    def around(self, prompt: Prompt, response: Ids) -> Encoded:
        """For a response that the caller has tokenised."""
        prefix, suffix = self._affixes(self._turns(prompt))
        span = range(len(prefix), len(prefix) + len(response))
        return self._fit(prompt, Encoded(prefix + response + suffix, response=span))

    def whole(self, prompt: Prompt, response: str) -> Ids:
        """With no regard to the limit."""
        return self._tokenise(self._turns(prompt), response)

    def text_ids(self, text: str) -> Ids:
        return text_ids(self.tokenizer, text)

    def end_of_prompt(self) -> Ids:
        """The template's tokens between the user's text and the response."""
        one, other = (self._affixes(self._turns(Prompt.from_text(text)))[0] for text in "a7")
        return one[len(one) - common_prefix(one[::-1], other[::-1]) :]

    def _render(self, turns: Turns, response: str) -> str:
        template = functools.partial(
            self.tokenizer.apply_chat_template, chat_template=self.template, tokenize=False
        )
        try:
            return rendered(template, [*messages_of(turns), *turns_of(response)])
        except Exception as error:  # a template can raise anything
            raise Unscorable(f"the chat template refused it: {error}") from error

    def _tokenise(self, turns: Turns, response: str) -> Ids:
        text, gap = self._render(turns, response), ""
        if self._trainer == "openrlhf":
            text, gap = text.rstrip("\n"), " "
        if self._closes_with_eos and not text.endswith(self.tokenizer.eos_token):
            text += gap + self.tokenizer.eos_token
        special = self._special_tokens and self._settings.bos == "template"
        ids = text_ids(self.tokenizer, text, special_tokens=special)
        bos = (self.tokenizer.bos_token_id,)
        if self._settings.bos != "template":
            ids = (bos if self._settings.bos == "add" else ()) + (ids[1:] if ids[:1] == bos else ids)
        if not ids:
            raise Unscorable("the chat template rendered nothing")
        return ids if ids[-1:] == self._appended else ids + self._appended

    def _find_affixes(self, turns: Turns) -> tuple[Ids, Ids]:
        """The ids before and after a response: what two unlike responses have in common."""
        one, other = self._tokenise(turns, "a"), self._tokenise(turns, "7")
        if one == other:
            raise Unscorable("the chat template leaves the response out")
        return one[: common_prefix(one, other)], one[len(one) - common_prefix(one[::-1], other[::-1]) :]

    def locate(self, prompt: Prompt, ids: Ids) -> Encoded:
        prefix, suffix = self._affixes(self._turns(prompt))
        start = common_prefix(ids, prefix)
        return Encoded(ids, response=range(start, len(ids) - common_prefix(ids[start:][::-1], suffix[::-1])))

    def _fit(self, prompt: Prompt, row: Encoded) -> Encoded:
        """Shortens the prompt, down to half the limit, and then cuts the response's end."""
        if not self._must_truncate(row.ids):
            return row
        start, stop = row.response.start, row.response.stop
        prefix, response, suffix = row.ids[:start], row.ids[start:stop], row.ids[stop:]
        room = max(self._limit // 2, self._limit - len(response) - len(suffix))
        if len(prefix) > room:
            turns = self._turns(prompt)
            overlap = len(self._affixes(turns)[0]) - start  # tokens that merged with the response's first
            prefix = self._shorter_prefix(turns, room)
            prefix = prefix[: len(prefix) - overlap]
        kept = self._limit - len(prefix) - len(suffix)
        if kept < min(1, len(response)):
            raise Unscorable(f"the chat template alone fills the limit of {self._limit} tokens")
        span = range(len(prefix), len(prefix) + len(response[:kept]))
        return replace(row, ids=prefix + response[:kept] + suffix, truncated=True, response=span)

    def _shorter_prefix(self, turns: Turns, room: int) -> Ids:
        """Drops the oldest exchanges, and then the middle of the longest message."""
        while len(prefix := self._affixes(turns)[0]) > room:
            asked = [i for i, (role, *_) in enumerate(turns) if role == "user"]
            if len(asked) > 1:
                turns = turns[: asked[0]] + turns[asked[1] :]
                continue
            longest = max(range(len(turns)), key=lambda i: len(turns[i][1]), default=None)
            if longest is None or not turns[longest][1]:
                break
            role, text, rest = turns[longest]
            excess = (len(prefix) - room) / max(len(self.text_ids(text)), 1)
            keep = int(len(text) * max(0.25, 1 - excess)) // 2
            shorter = role, text[:keep] + text[len(text) - keep :], rest
            turns = (*turns[:longest], shorter, *turns[longest + 1 :])
        return prefix


def _without_clock(template: str) -> str:
    """A template that prints today's date would make today's scores differ from yesterday's."""
    if "strftime_now" not in template:
        return template
    fixed = re.sub(
        r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""",
        lambda call: call[1] + _TEMPLATE_DAY.strftime(call[2]) + call[1],
        template,
    )
    return f"{{% macro strftime_now(format) %}}{_TEMPLATE_DAY:%d %b %Y}{{% endmacro %}}{fixed}"
