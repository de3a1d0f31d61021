"""From a prompt and a response to the token ids that a model reads."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo

from pmdc.core.errors import ModelError
from pmdc.core.sections import Section, config_folder
from pmdc.data.prompts import Message, Prompt
from pmdc.data.tool_use import split_tools, with_tools
from pmdc.scoring.loading import is_encoder
from pmdc.scoring.shared_tokenizers import unshared

Item = TypeVar("Item")
Ids = tuple[int, ...]
Turns = tuple[tuple[str, str, str], ...]  # hashable: role, content, and the JSON of what concerns tools

_NO_LIMIT = 1_000_000_000
_TOOL_KEYS = ("tools", "tool_calls", "tool_call_id", "name")


def _template_text(value: str, info: ValidationInfo) -> str:
    if "{{" in value or "{%" in value:
        return value
    path = config_folder(info) / Path(value).expanduser()
    try:
        template = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise ValueError(f"cannot read {path}: {reason}. Give a Jinja file, or the template itself") from None
    if not template.strip():  # which would quietly give way to the tokenizer's
        raise ValueError(f"{path} is empty. Save the template in it again, or remove the key")
    return template


class EncodingSettings(Section):
    """The keys that decide a row's token ids."""

    chat_template: Annotated[str, AfterValidator(_template_text)] | None = None
    bos: Literal["template", "add", "remove"] = "template"
    system: Literal["keep", "drop", "empty"] = "keep"
    max_tokens: int | None = Field(default=None, ge=16)
    overlong: Literal["truncate", "skip"] = "truncate"


class Unscorable(Exception):
    """This row cannot be scored, for the reason given. Its neighbours can."""


@dataclass(frozen=True)
class Encoded:
    """A prompt and a response as token ids."""

    ids: Ids
    truncated: bool = False
    type_ids: Ids | None = None
    response: range = range(0)  # its positions; known when asked for


class Encoder(ABC):
    """Turns a prompt and a response into a row within the model's length limit."""

    def __init__(self, settings: EncodingSettings, tokenizer: Any, config: Any) -> None:
        self.tokenizer, self._settings = tokenizer, settings
        self._limit = length_limit(settings, tokenizer, config)
        self.facts: dict[str, Any] = {}  # shown by the preflight

    @abstractmethod
    def encode(self, prompt: Prompt, response: str) -> Encoded: ...

    def _turns(self, prompt: Prompt) -> Turns:
        messages = prompt.messages
        if self._settings.system != "keep":
            blank = [Message(role="system", content="")] if self._settings.system == "empty" else []
            others = [m for m in messages if m["role"] != "system"]
            messages = with_tools(blank + others, split_tools(messages)[1])
        return tuple(
            (m["role"], m["content"], json.dumps({k: v for k, v in m.items() if k in _TOOL_KEYS}))
            for m in messages
        )

    def _must_truncate(self, ids: Sequence[int]) -> bool:
        if len(ids) > self._limit and self._settings.overlong == "skip":
            raise Unscorable(f"{len(ids)} tokens, over the limit of {self._limit}")
        return len(ids) > self._limit


Read = Callable[[Prompt, str], tuple[Encoded, Sequence[int]]]  # a row, and the positions to read in it


@dataclass(frozen=True)
class Reader:
    """All that decides what a model is shown and where it is read. It needs no weights."""

    encoder: Encoder
    read: Read


def try_encoding(
    encode: Callable[[Prompt, str], Item], prompts: Sequence[Prompt], responses: Sequence[str]
) -> list[Item | Unscorable]:
    items: list[Item | Unscorable] = []
    for prompt, response in zip(prompts, responses, strict=True):
        try:
            items.append(encode(prompt, response))
        except Unscorable as reason:
            items.append(reason)
        except (TypeError, UnicodeError) as error:  # as for half of a surrogate pair
            items.append(Unscorable(f"the tokenizer cannot read its text: {error}"))
    return items


def describe(encoder: Encoder, ids: Ids) -> dict[str, Any]:
    """What a preflight shows of a model's input."""
    text = encoder.tokenizer.decode(ids)
    return {
        # Quoted, because a template's newlines matter and a response may hold a terminal's escapes.
        "rendered input": repr(text if len(text) <= 600 else f"{text[:400]} [...] {text[-200:]}"),
        "last tokens": " ".join(repr(encoder.tokenizer.decode([token])) for token in ids[-6:]),
        **encoder.facts,
    }


def describe_positions(encoder: Encoder, ids: Ids, positions: Sequence[int]) -> str:
    first, last = (encoder.tokenizer.decode([ids[positions[i]]]) for i in (0, -1))
    pooled = f"{last!r} at position {positions[-1] + 1} of {len(ids)}"
    return f"{len(positions)} positions, from {first!r} to {pooled}" if len(positions) > 1 else pooled


def token_id(tokenizer: Any, token: str | int, key: str) -> int:
    ids = [token] if isinstance(token, int) else tokenizer.encode(token, add_special_tokens=False)
    if len(ids) != 1 and token in tokenizer.get_vocab():
        ids = [tokenizer.convert_tokens_to_ids(token)]
    unknown = isinstance(token, str) and ids == [tokenizer.unk_token_id]
    if len(ids) != 1 or unknown or not 0 <= ids[0] < len(tokenizer):
        raise ModelError(f"`{key}` must be one token of the model's vocabulary, and {token!r} is not.")
    return int(ids[0])


def length_limit(settings: EncodingSettings, tokenizer: Any, config: Any) -> int:
    positions = getattr(config.get_text_config(), "max_position_embeddings", None) or _NO_LIMIT
    wanted = settings.max_tokens or getattr(config, "reward_max_tokens", None)  # `pmdc train` records its own
    if not is_encoder(config):
        return int(min(wanted or positions, positions))
    if getattr(config, "position_biased_input", True) is False and wanted:
        return int(wanted)  # DeBERTa's positions are relative, and have no end
    if "roberta" in config.model_type:
        positions -= 2  # it numbers positions from after the pad id
    return int(min(wanted or tokenizer.model_max_length, positions))


def messages_of(turns: Turns) -> list[Message]:
    return [{"role": role, "content": content} | json.loads(rest) for role, content, rest in turns]


class PairEncoder(Encoder):
    """The prompt and the response as the tokenizer's two segments. The longer one loses its end first."""

    def __init__(self, settings: EncodingSettings, tokenizer: Any, config: Any) -> None:
        super().__init__(settings, unshared(tokenizer), config)
        self.tokenizer.truncation_side = "right"
        self.facts = {"encoding": "pair", "max tokens": self._limit}

    def encode(self, prompt: Prompt, response: str) -> Encoded:
        # As lists, because a lone empty response is taken to mean that there is no second segment.
        texts = [Prompt(messages_of(self._turns(prompt))).text], [response]
        encoded = self.tokenizer(*texts, verbose=False)
        if truncated := self._must_truncate(encoded["input_ids"][0]):
            encoded = self.tokenizer(*texts, truncation="longest_first", max_length=self._limit)
        type_ids = tuple(encoded["token_type_ids"][0]) if "token_type_ids" in encoded else None
        return Encoded(tuple(encoded["input_ids"][0]), truncated, type_ids)
