"""The keys of every reward model whose weights pmdc loads itself."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from pmdc.core.compute import Placement, Reuse
from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.core.memo import Memo
from pmdc.core.sections import ModelName
from pmdc.llm.checkpoints import Checkpoint, resolve
from pmdc.scoring.architectures import native_architecture
from pmdc.scoring.base import RewardModel
from pmdc.scoring.encoding import Reader
from pmdc.scoring.known_scores import KnownScore, check_known_scores
from pmdc.scoring.loading import is_encoder, load_config, loading
from pmdc.scoring.tokenized import Pins, TokenizedSpec


class LocalSpec(TokenizedSpec, Placement, ABC):
    """A reward model whose weights, or whose adapter and base, run on pmdc's own engine."""

    base: ModelName | None = None  # under a LoRA adapter; by default the one that the adapter names
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    batch_tokens: int | None = Field(default=None, ge=1)
    expect: tuple[KnownScore, ...] = ()

    @abstractmethod
    def build(self, pins: Pins, config: Any, reader: Reader) -> RewardModel:
        """Loads the weights."""

    def load(self) -> RewardModel:
        pins = self.pins()
        config = self.config(pins)
        reader = self.reader(pins, config)
        reader.encoder.facts = self.origin_facts(pins, config) | reader.encoder.facts
        model = self.build(pins, config, reader)
        if self.expect:
            remedy = "Compare its `trainer`, `chat_template` and `pooling` with those of the training."
            check_known_scores(model, self.expect, remedy)
            reader.encoder.facts["known scores matched"] = len(self.expect)
        return model

    def shared_base(self) -> str | None:
        base = self.pins().get("model base")
        return digest(base.digest, self.dtype) if base else None

    def reuse(self) -> Reuse:
        weights = tuple(pin for role, pin in self.pins().items() if role != "tokenizer")
        return Reuse(self.model if self.trust_remote_code else "pmdc", self.shared_base(), weights)

    def corrections(self, plain: str, pins: Pins, memo: Memo) -> list[Any]:
        found = super().corrections(plain, pins, memo)
        for role, pin in pins.items():
            runs_code = self.trust_remote_code and role != "tokenizer"
            if runs_code and memo.remember(("unset buffers", pin.digest), partial(_had_unset_buffers, pin)):
                found.append("buffers")
            if f"{role} base" in pins and pin.settings("adapter_config.json").get("trainable_token_indices"):
                found.append("trained tokens")  # which earlier scores were computed without
        return found

    def resolve(self, memo: Memo) -> Pins:
        pins = self._with_base("model", resolve(self.model, self.revision, memo), self.base, memo)
        if self.base and "model base" not in pins:
            raise ModelError(f"{self.model} is not an adapter, so it has no `base`. Remove the key.")
        if self.tokenizer:
            return pins | {"tokenizer": resolve(self.tokenizer, None, memo, weights=False)}
        inherits = "model base" in pins and not pins["model"].file("tokenizer_config.json")
        return pins | {"tokenizer": pins["model base" if inherits else "model"]}

    @staticmethod
    def _with_base(role: str, checkpoint: Checkpoint, base: str | None, memo: Memo) -> Pins:
        def adapter_settings() -> dict[str, Any] | None:
            path = checkpoint.file("adapter_config.json")
            if not path and not checkpoint.file("config.json"):  # or "no adapter" would be remembered
                raise ModelError(
                    f"{checkpoint.name} has no config.json, on the hub or in the cache. "
                    "Check that it is a transformers model, and go online once to download it."
                )
            return json.loads(path.read_bytes()) if path else None

        adapter = memo.remember(("adapter", checkpoint.name, checkpoint.digest), adapter_settings)
        if adapter is None:
            return {role: checkpoint}
        name = base or adapter.get("base_model_name_or_path") or ""
        revision = None if base or Path(name).is_dir() else adapter.get("revision")
        try:
            return {role: checkpoint, f"{role} base": resolve(name or "/", revision, memo)}
        except ModelError as error:
            raise ModelError(
                f"{checkpoint.name} is an adapter; set `base` to its base model. {error}"
            ) from error

    def load_model(self, pins: Pins, config: Any, auto_class: str, role: str = "model") -> Any:
        from pmdc.scoring.weights import load_model

        base, trust = pins.get(f"{role} base"), self.trust_remote_code
        model = load_model(pins[role], base, config, auto_class, self.dtype, self.gpus, trust)
        for pin in pins.values() if self._pins else ():
            pin.check_unchanged()
        return model

    def load_under_head(self, pins: Pins, config: Any, value_head: str, *, is_named: bool) -> tuple[Any, Any]:
        """The bare backbone, and the head that was stored apart from it."""
        from pmdc.scoring.engine import heads
        from pmdc.scoring.value_heads import load_value_head

        if is_encoder(config):
            raise ModelError("A value head needs a causal model. Score this one with `kind: python`.")
        layers = load_value_head(pins["model"], value_head, config.get_text_config().hidden_size)
        if is_named and not self.trust_remote_code:
            config.auto_map = {}  # the user has said what its own code would add to the backbone
        model = self.load_model(pins, config, "AutoModel")
        return model, heads.value(layers.to(model.device))

    def head_files(self, pins: Pins, memo: Memo, names: Iterable[str | None]) -> list[str]:
        """The digests of a head's files, whose names a folder's digest may not cover."""
        model = pins["model"]
        paths = (model.file(name) for name in names if name and model.revision is None)
        return [memo.file_digest(path) for path in paths if path]


def _had_unset_buffers(checkpoint: Checkpoint) -> bool:
    """Scores from such code are wrong unless pmdc restored the buffers, or ran the architecture itself."""
    settings = checkpoint.settings("config.json")
    if not settings.get("auto_map"):
        return False
    from pmdc.scoring.remote_code import leaves_buffers_unset

    try:
        with loading(checkpoint.name):
            return bool(native_architecture(settings.get("architectures"))) or leaves_buffers_unset(
                load_config(checkpoint, trust=True)
            )
    except ModelError:  # its code may need a package that only the workers have
        return True
