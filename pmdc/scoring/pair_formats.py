"""How the published pairwise models are shown a prompt and two responses."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pmdc.data.prompts import Prompt, as_text, turn_text
from pmdc.scoring.chat_encoding import ChatEncoder
from pmdc.scoring.encoding import Encoded, Encoder, EncodingSettings, Ids, Unscorable, messages_of, token_id
from pmdc.scoring.rivals import Contest
from pmdc.scoring.shared_tokenizers import unshared

_STAND_IN = "I do not know."  # the second response of a probe, which comes with none


class PairFormat(Encoder):
    """`encode` shows the response first, and the one response of its Contest second."""

    def encode(self, prompt: Prompt, response: str) -> Encoded:
        return self.read(prompt, response)[0]

    def read(self, prompt: Prompt, response: str) -> tuple[Encoded, Sequence[int]]:
        second = prompt.responses[0] if isinstance(prompt, Contest) else _STAND_IN
        return self._compare(Prompt(messages_of(self._turns(prompt))), response, second)

    @abstractmethod
    def _compare(self, prompt: Prompt, first: str, second: str) -> tuple[Encoded, Sequence[int]]: ...


class PairRmFormat(PairFormat):
    """LLM-Blender's: three segments, each read at the marker that opens it."""

    _MARKERS = ("<|source|>", "<|candidate1|>", "<|candidate2|>")
    _LIMIT, _SOURCE_SHARE = 2_048, 1_224 / 2_048
    # As it was trained, misspelling included.
    _TASK = (
        "Finish the following coversation in each i-th turn by filling in <Response i> with your response."
    )

    def __init__(self, settings: EncodingSettings, tokenizer: Any, config: Any) -> None:
        super().__init__(settings, unshared(tokenizer), config)
        self._limit, self.tokenizer.truncation_side = settings.max_tokens or self._LIMIT, "right"
        self._markers = [token_id(tokenizer, marker, "format: pairrm") for marker in self._MARKERS]
        self.facts = {"encoding": "PairRM's", "max tokens": self._limit}

    def _compare(self, prompt: Prompt, first: str, second: str) -> tuple[Encoded, Sequence[int]]:
        texts = [
            marker + text
            for marker, text in zip(self._MARKERS, self._texts(prompt, first, second), strict=True)
        ]
        source = self._segment(texts[0], round(self._limit * self._SOURCE_SHARE))
        segments = [source, *(self._segment(text, (self._limit - len(source)) // 2) for text in texts[1:])]
        ids = sum(segments, ())
        truncated = ids != sum((self._segment(text, None) for text in texts), ())
        if truncated and self._settings.overlong == "skip":
            raise Unscorable(f"a segment passes its share of the limit of {self._limit} tokens")
        starts = (0, len(source), len(source) + len(segments[1]))
        positions = [ids.index(marker, start) for marker, start in zip(self._markers, starts, strict=True)]
        return Encoded(ids, truncated), positions

    def _segment(self, text: str, limit: int | None) -> Ids:
        return tuple(self.tokenizer.encode(text, truncation=bool(limit), max_length=limit, verbose=False))

    def _texts(self, prompt: Prompt, *responses: str) -> list[str]:
        roles, said = [turn["role"] for turn in prompt.messages], list(map(turn_text, prompt.messages))
        if len(roles) == 1 or roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
            return [as_text(prompt.messages), *responses]
        asked = (f"USER: {text}\nAssistant: <Response {n}>" for n, text in enumerate(said[::2], 1))
        answers = ([*said[1::2], response] for response in responses)
        numbered = (
            "\n".join(f"<Response {n}>: {text}" for n, text in enumerate(each, 1)) for each in answers
        )
        return [self._TASK + "\n".join(asked), *numbered]


class RlhflowFormat(PairFormat):
    """RLHFlow's: one user turn with no BOS, after which a language model says A or B."""

    def __init__(self, settings: EncodingSettings, tokenizer: Any, config: Any) -> None:
        super().__init__(settings, tokenizer, config)
        self.facts = {"encoding": "RLHFlow's pair", "max tokens": self._limit}
        self._template = ChatEncoder(settings, tokenizer, config).template

    def _compare(self, prompt: Prompt, first: str, second: str) -> tuple[Encoded, Sequence[int]]:
        context = "".join(f"\n<turn> {turn['role']}\n {turn_text(turn)}" for turn in prompt.messages)
        texts = [context, first, second]
        truncated = self._must_truncate(ids := self._row(*texts))
        while len(ids) > self._limit:
            longest = max(map(len, texts))
            if not longest:
                raise Unscorable(f"the chat template alone fills the limit of {self._limit} tokens")
            keep = longest * 9 // 10  # the same for both responses, so that neither is favoured
            texts = [texts[0][max(len(texts[0]) - keep, 0) :], texts[1][:keep], texts[2][:keep]]
            ids = self._row(*texts)
        return Encoded(ids, truncated), [len(ids) - 1]

    def _row(self, context: str, first: str, second: str) -> Ids:
        question = f"[CONTEXT] \n{context}\n [RESPONSE A] {first} [RESPONSE B] {second} \n"
        chat = Prompt.from_text(question).messages
        text = self.tokenizer.apply_chat_template(chat, chat_template=self._template, tokenize=False)
        text = text.removeprefix(self.tokenizer.bos_token or "")
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))
