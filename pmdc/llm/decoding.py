"""Chat calls answered by a local model. Imported by workers only."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from pmdc.core.errors import ModelError
from pmdc.data.prompts import Prompt
from pmdc.data.tool_use import rendered
from pmdc.llm.chat import LISTED_TOKENS, Call, Reply
from pmdc.llm.checkpoints import Checkpoint
from pmdc.llm.engine.requests import Request
from pmdc.llm.engine.runner import Generator
from pmdc.llm.hardware import slow_path

_TEMPLATE_DATE = datetime(2025, 1, 1)  # some templates insert today's


class Decoder:
    """A loaded model, whose reply to a call does not depend on the other calls."""

    def __init__(
        self, checkpoint: Checkpoint, dtype: str, max_tokens: int, top_p: float, batch_size: int
    ) -> None:
        self._max_tokens = max_tokens
        self._tokenizer, model = _load(checkpoint, dtype)
        self._seq2seq = model.config.is_encoder_decoder
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        saved = model.generation_config.eos_token_id
        ends = [*(saved if isinstance(saved, list) else [saved]), self._tokenizer.eos_token_id]
        self._ends = frozenset(token for token in ends if token is not None)
        self.generator = Generator(model, self._ends, top_p, batch_size)
        self.warnings = [words for words in (slow_path(model), self.generator.fell_back) if words]

    def answer(self, calls: Sequence[Call]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        requests: dict[int, Request] = {}
        likeliest: dict[int, str] = {}
        for row, call in enumerate(calls):
            try:
                prompt = self._encode(call)
            except (TemplateError, ValueError) as error:
                replies[row] = Reply(f"the model cannot take this prompt: {error}", "rejected")
                continue
            if call.wants_probabilities:
                requests[row] = Request(prompt, 1, watch=partial(self._list_likeliest, likeliest, row))
            else:
                temperature = 1.0 if call.temperature is None else call.temperature
                requests[row] = Request(prompt, self._room(prompt), temperature, call.seed)
        written = self.generator.run(list(requests.values()))
        for (row, request), tokens in zip(requests.items(), written, strict=True):
            replies[row] = self._reply(len(request.prompt), tokens, likeliest.get(row))
        return [replies[row] for row in range(len(calls))]

    def _room(self, prompt: tuple[int, ...]) -> int:
        if not self._context:
            return self._max_tokens
        return int(min(self._max_tokens, self._context - (1 if self._seq2seq else len(prompt))))

    def _reply(self, read: int, tokens: list[int] | None, likeliest: str | None) -> Reply:
        if tokens is None:  # a rejection that counts its tokens is asked again by the next run
            remedy = "Lower `max_tokens`, or give the model more memory"
            return Reply(f"out of memory on a prompt of {read:,} tokens. {remedy}", "rejected", read)
        if likeliest:
            return Reply(likeliest, "complete", read, 1)
        ended = tokens[-1] in self._ends
        text = self._tokenizer.decode(tokens[:-1] if ended else tokens, skip_special_tokens=True)
        return Reply(text.strip(), "complete" if ended else "cut_off", read, len(tokens))

    def _encode(self, call: Call) -> tuple[int, ...]:
        if self._tokenizer.chat_template:
            template = partial(
                self._tokenizer.apply_chat_template,
                add_generation_prompt=True,
                tokenize=False,
                strftime_now=_TEMPLATE_DATE.strftime,
            )
            text = rendered(template, call.messages)
            ids = self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        else:
            ids = self._tokenizer(Prompt(call.messages).text, verbose=False)["input_ids"]
        if not ids or (self._context and len(ids) >= self._context):
            raise ValueError(f"it has {len(ids):,} tokens, and the context is {self._context}")
        return tuple(ids)

    def _list_likeliest(self, by_row: dict[int, str], row: int, logits: torch.Tensor) -> None:
        likeliest = logits.double().softmax(-1).topk(LISTED_TOKENS)
        chances: defaultdict[str, float] = defaultdict(float)
        for chance, token in zip(likeliest.values.tolist(), likeliest.indices.tolist(), strict=True):
            chances[self._tokenizer.decode([token])] += chance
        by_row[row] = json.dumps(chances)


def _load(checkpoint: Checkpoint, dtype: str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # it would open a pull request on the hub
    gpus = torch.cuda.device_count()
    source: dict[str, Any] = {**checkpoint.options, "trust_remote_code": False}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.name, **source)
        seq2seq = checkpoint.file("config.json") and (
            transformers.AutoConfig.from_pretrained(checkpoint.name, **source).is_encoder_decoder
        )
        family: Any = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
        model, loading = family.from_pretrained(
            checkpoint.name,
            dtype="float32" if dtype == "auto" and not gpus else dtype,  # half precision is slow on most CPUs
            device_map="auto" if gpus else None,
            output_loading_info=True,
            **source,
        )
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"{checkpoint.name} does not load as a language model: {cause}") from error
    if missing := sorted(loading["missing_keys"]):
        raise ModelError(
            f"{checkpoint.name} lacks the weight {missing[0]}. Name a model that generates text."
        )
    checkpoint.check_unchanged()
    return tokenizer, model.eval()
