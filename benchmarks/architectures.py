"""Published models' shapes, to be built with random weights and no download."""

import torch
import transformers

_SIZES = (
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
)


def _shape(model_type: str, vocabulary: int, *sizes: int, **others: object) -> dict:
    return {
        "model_type": model_type,
        "vocab_size": vocabulary,
        **dict(zip(_SIZES, sizes, strict=False)),
        **others,
    }


# The windows are shorter than the published ones, so that the rows pass them.
ARCHITECTURES = {
    "llama-3.1-8b": _shape("llama", 128_256, 32, 4096, 14_336, 32, 8, max_position_embeddings=131_072),
    "qwen3-4b": _shape("qwen3", 151_936, 36, 2560, 9728, 32, 8, head_dim=128),
    "mistral-7b": _shape("mistral", 32_768, 32, 4096, 14_336, 32, 8, sliding_window=256),
    "gemma-2-2b": _shape("gemma2", 256_000, 26, 2304, 9216, 8, 4, head_dim=256, sliding_window=256),
    "gemma-3-1b": _shape("gemma3_text", 262_144, 26, 1152, 6912, 4, 1, head_dim=256, sliding_window=256),
    "deberta-v3-large": _shape(
        "deberta-v2", 128_100, 24, 1024, 4096, 16, pooler_hidden_size=1024, relative_attention=True,
        position_buckets=256, pos_att_type=["p2c", "c2p"], share_att_key=True, position_biased_input=False,
    ),
}  # fmt: skip
_SMALL = dict(zip(_SIZES, (2, 64, 96, 4, 2), strict=True))
_SMALL |= {"vocab_size": 30_000, "head_dim": 16, "pooler_hidden_size": 64}


def random_model(
    name: str, family: type, device: torch.device, is_small: bool
) -> transformers.PreTrainedModel:
    transformers.logging.set_verbosity_error()
    shape = {key: _SMALL.get(key, value) if is_small else value for key, value in ARCHITECTURES[name].items()}
    # Weights this large keep attention sharp at any width, so that a wrong mask or position shows.
    spread = shape["hidden_size"] ** -0.5
    config = transformers.AutoConfig.for_model(
        **shape, num_labels=1, pad_token_id=0, initializer_range=spread
    )
    torch.manual_seed(0)
    with device:
        return family.from_config(
            config, dtype=torch.bfloat16 if device.type == "cuda" else torch.float32
        ).eval()
