"""Loads a model's weights onto its device, and refuses a model that would come up partly random."""

from typing import Any

import torch
import transformers

from pmdc.core.digests import digest
from pmdc.core.errors import ModelError
from pmdc.llm.checkpoints import Checkpoint
from pmdc.scoring.adapters import Adapter
from pmdc.scoring.architectures import native_architecture
from pmdc.scoring.engine.devices import widen_where_faster
from pmdc.scoring.engine.heads import is_builtin
from pmdc.scoring.loading import loading, needs_trust, stored_tensors
from pmdc.scoring.remote_code import restore_buffers
from pmdc.scoring.shared_bases import Loaded, kept_or_loaded


def load_model(
    checkpoint: Checkpoint,
    base: Checkpoint | None,
    config: Any,
    auto_class: str,
    dtype: str,
    gpus: float | None,
    trust: bool,
) -> Any:
    """With a `base`, the checkpoint is an adapter. Every weight comes from the two, or this raises."""
    adapter = Adapter(checkpoint) if base else None
    if adapter and adapter.head_width:
        config.num_labels = adapter.head_width
    on_gpu = torch.cuda.is_available() and gpus != 0
    spread = on_gpu and (gpus or 0) > 1
    device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
    automatic = (config.dtype if on_gpu else None) or torch.float32
    options = {
        "dtype": automatic if dtype == "auto" else getattr(torch, dtype),
        "device_map": "auto" if spread else {"": device},
    }
    source = base or checkpoint

    def load() -> Loaded:
        model, report = _from_pretrained(source, config, auto_class, trust, options)
        if spread and {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()):
            raise ModelError(f"{checkpoint.name} does not fit on {gpus:g} GPUs. Raise `gpus`.")
        if not is_builtin(model):
            with loading(checkpoint.name):
                restore_buffers(model)
        widen_where_faster(model)
        return model, report

    key = digest(source.name, source.digest, config.to_json_string(), auto_class, trust, str(options))
    model, report = kept_or_loaded(key, load, source, keep=bool(adapter) and not spread)
    if config.num_labels != model.config.num_labels:
        config.num_labels = model.config.num_labels  # as loading a kept base corrected the first config
    missing, unused = set(report["missing_keys"]), set(report["unexpected_keys"])
    if adapter:
        with loading(checkpoint.name):
            supplied = adapter.load_whole_tensors(model)
            missing, unused = missing - supplied, unused | (supplied - set(model.state_dict()))
            model = adapter.merge_into(model)
    if missing:
        raise _random_weights(checkpoint, sorted(missing), unused, is_adapter=bool(adapter))
    return model


def _from_pretrained(
    checkpoint: Checkpoint, config: Any, auto_class: str, trust: bool, options: dict[str, Any]
) -> Loaded:
    own_code = getattr(config, "auto_map", None) or {}
    if own_code and not trust and not all(hasattr(transformers, name) for name in config.architectures or []):
        raise needs_trust(checkpoint.name)  # or transformers would quietly use its own class of that type
    if trust and auto_class not in own_code and "AutoModel" in own_code and "Classification" in auto_class:
        auto_class = "AutoModel"
    # Only the eager kernel is sure to apply the cap; some releases' SDPA ignores it.
    capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
    loader, native = getattr(transformers, auto_class), native_architecture(config.architectures)
    source = {
        "pretrained_model_name_or_path": checkpoint.name,
        "trust_remote_code": trust,
    } | checkpoint.options
    with loading(checkpoint.name):
        if native and native.convert_tensors:
            loader, tensors = transformers.MODEL_MAPPING[type(config)], stored_tensors(checkpoint)
            source = {
                "pretrained_model_name_or_path": None,
                "state_dict": native.convert_tensors(tensors, config),
            }
        model, report = loader.from_pretrained(
            **source | options,
            config=config,
            attn_implementation="eager" if capped else None,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    for key, saved, built in sorted(report["mismatched_keys"]):
        if "Classification" in auto_class and built[0] == config.num_labels != saved[0]:
            del model  # a config that never recorded the head's width claims two labels
            config.num_labels = saved[0]
            return _from_pretrained(checkpoint, config, auto_class, trust, options)
        raise ModelError(
            f"{checkpoint.name}: {key} is saved with shape {tuple(saved)}, but config.json implies "
            f"{tuple(built)}. Restore the config that was saved with these weights."
        )
    model.name_or_path = checkpoint.name
    return model, report


def _random_weights(
    checkpoint: Checkpoint, missing: list[str], unused: set[str], is_adapter: bool
) -> ModelError:
    others = sorted({key.split(".")[0] for key in unused} - {"lm_head"})
    heads = [name for name in others if "head" in name or name == "score"]
    if heads:
        remedy = (
            f"It does hold '{heads[0]}': if that is the reward head, with a ReLU between any two layers, "
            f"set `value_head: {heads[0]}`."
        )
    elif is_adapter:
        remedy = "Export the adapter again with its head in modules_to_save."
    elif others:
        remedy = f"It holds '{others[0]}', which pmdc does not know. Score it with `kind: python`."
    else:
        remedy = (
            "Export it again with its head. For a language model whose reward is one token's logit, set "
            "`token` (0 for Nemotron); for any other, use the kind dpo or confidence."
        )
    names = ", ".join(missing[:4]) + (f" and {len(missing) - 4} more" if len(missing) > 4 else "")
    return ModelError(f"{checkpoint.name} lacks {names}, so its scores would be random. {remedy}")
