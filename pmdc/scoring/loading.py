"""Loads configs, tokenizers and stored tensors, with clear errors. Importing it imports no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from traceback import extract_tb
from typing import Any

from pmdc.core.errors import ModelError
from pmdc.llm.checkpoints import Checkpoint
from pmdc.scoring.architectures import INTERNLM2, native_architecture
from pmdc.scoring.shared_tokenizers import shared_tokenizer


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Whatever goes wrong becomes a ModelError. transformers is silenced: we act on its warnings."""
    from transformers import logging as logs

    from pmdc.llm.hardware import is_out_of_memory

    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise ModelError(
                f"{name} does not fit in memory. Raise `gpus`, or set `dtype: bfloat16`."
            ) from error
        if "trust_remote_code" in str(error):
            raise needs_trust(name) from error
        cause = " ".join(str(error).split())[:400]
        if any("transformers_modules" in frame.filename for frame in extract_tb(error.__traceback__)):
            raise ModelError(
                f"The code that comes with {name} fails ({type(error).__name__}: {cause}). It may be written "
                "for an older transformers. If it only adds linear layers to a standard backbone, replace "
                "`trust_remote_code` with `value_head`; otherwise serve it, or use `kind: recorded`."
            ) from error
        raise ModelError(
            f"Cannot load {name} ({type(error).__name__}: {cause}). "
            "Check that it is a whole transformers checkpoint of the kind that the config says."
        ) from error
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def needs_trust(name: str) -> ModelError:
    return ModelError(
        f"{name} is defined by Python code of its own. Read that code, then set `trust_remote_code: true`, "
        "and a `revision` so that it cannot change."
    )


def load_tokenizer(checkpoint: Checkpoint, trust: bool) -> Any:
    load = partial(_load_tokenizer, checkpoint, trust)
    with loading(f"the tokenizer of {checkpoint.name}"):
        return load() if trust else shared_tokenizer(checkpoint, load)


def _load_tokenizer(checkpoint: Checkpoint, trust: bool) -> Any:
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    native = native_architecture(checkpoint.settings("config.json").get("architectures"))
    reader = PreTrainedTokenizerFast if native is INTERNLM2 else AutoTokenizer
    load = partial(reader.from_pretrained, checkpoint.name, trust_remote_code=trust and not native)
    try:
        tokenizer = load(**checkpoint.options)
    except Exception as error:
        # Even for a cached commit it asks the hub for a listing, and survives only some failures of that.
        if not type(error).__module__.startswith("http"):
            raise
        tokenizer = load(**checkpoint.options | {"local_files_only": True})
    # With no tokenizer files, transformers can build one that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise ModelError(f"{checkpoint.name} has no tokenizer files. Save them there, or set `tokenizer`.")
    return tokenizer


def load_config(checkpoint: Checkpoint, trust: bool) -> Any:
    from transformers import AutoConfig

    settings = checkpoint.settings("config.json")
    with loading(checkpoint.name):
        if native := native_architecture(settings.get("architectures")):
            settings.pop("auto_map", None)
            return AutoConfig.for_model(**native.convert_config(settings))
        return AutoConfig.from_pretrained(checkpoint.name, trust_remote_code=trust, **checkpoint.options)


def is_encoder(config: Any) -> bool:
    """Whether a token sees those after it."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES as MASKED

    masked = config.model_type in MASKED and not getattr(config, "is_decoder", False)
    return masked or bool(getattr(config, "is_encoder_decoder", False))


def read_tensors(path: Path, prefix: str | tuple[str, ...] = "") -> dict[str, Any]:
    import torch
    from safetensors import safe_open

    with loading(str(path)):
        if path.suffix != ".safetensors":
            saved = torch.load(path, map_location="cpu", weights_only=True)
            return {key: tensor for key, tensor in saved.items() if key.startswith(prefix)}
        with safe_open(path, "pt") as file:
            return {key: file.get_tensor(key) for key in file.keys() if key.startswith(prefix)}  # noqa: SIM118


def stored_tensors(checkpoint: Checkpoint, prefix: str | tuple[str, ...] = "") -> dict[str, Any]:
    """The tensors among a checkpoint's weights, or an adapter's, whose names start with `prefix`."""
    for name in ("adapter_model.safetensors", "model.safetensors", "adapter_model.bin", "pytorch_model.bin"):
        if path := checkpoint.file(name):
            return read_tensors(path, prefix)
        if index := checkpoint.file(f"{name}.index.json"):
            places = json.loads(index.read_bytes())["weight_map"]
            shards = map(checkpoint.file, {shard for key, shard in places.items() if key.startswith(prefix)})
            return {k: t for shard in shards if shard for k, t in read_tensors(shard, prefix).items()}
    return {}
