"""A lean forward pass for the Llama family, on the loaded model's own weights.

Against transformers' it allocates less, folds activations and residuals into the matrix multiplications on a
CPU, and runs the end of the last layer only for the tokens that are read.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, rms_norm, silu

from pmdc.scoring.engine.attention import PackedAttention
from pmdc.scoring.engine.devices import send
from pmdc.scoring.engine.rows import Pack

_FAMILY = {"llama", "mistral", "qwen2", "qwen3"}


def supports(backbone: Any) -> bool:
    projections = [module for name, module in backbone.named_modules() if name.endswith("_proj")]
    return (
        backbone.config.model_type in _FAMILY
        and backbone.config.hidden_act == "silu"
        and all(type(module) is nn.Linear for module in projections)  # not quantised
        and len({parameter.device for parameter in backbone.parameters()}) == 1
    )


def forward(backbone: Any, pack: Pack) -> Tensor:
    """The final hidden states of the tokens that the pack reads."""
    device = backbone.device
    attend = PackedAttention(pack)
    hidden = backbone.embed_tokens(send(pack.tokens, device))
    cos, sin = (x[0, :, None] for x in backbone.rotary_emb(hidden, send(pack.positions, device)[None]))
    for layer in backbone.layers:
        attention, mlp = layer.self_attn, layer.mlp
        x = _normalise(layer.input_layernorm, hidden)
        q, k, v = (
            _project(projection, x).unflatten(1, (-1, attention.head_dim))
            for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        if hasattr(attention, "q_norm"):
            q, k = _normalise(attention.q_norm, q), _normalise(attention.k_norm, k)
        window = _window(attention)
        x = attend(_rotate(q, cos, sin), _rotate(k, cos, sin), v, attention.scaling, window).flatten(1)
        if layer is backbone.layers[-1]:
            read = send(pack.read, device)
            x, hidden = x[read], hidden[read]
        hidden = _project_onto(hidden, attention.o_proj, x)
        x = _normalise(layer.post_attention_layernorm, hidden)
        hidden = _project_onto(hidden, mlp.down_proj, _gate(mlp, x))
    return _normalise(backbone.norm, hidden)


def _window(attention: Any) -> int | None:
    owner = attention.config if attention.config.model_type == "mistral" else attention
    return getattr(owner, "sliding_window", None)


def _normalise(norm: Any, x: Tensor) -> Tensor:
    if not _on_onednn(x):
        return rms_norm(x, x.shape[-1:], norm.weight, norm.variance_epsilon)
    scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(x.shape[-1])
    return (x * scale.add_(norm.variance_epsilon).rsqrt_()).mul_(norm.weight)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    out = x * cos
    out[..., :half].addcmul_(x[..., half:], sin[..., :half], value=-1)
    out[..., half:].addcmul_(x[..., :half], sin[..., half:])
    return out


def _on_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _project(layer: Any, x: Tensor, activation: str = "none") -> Tensor:
    if _on_onednn(x):
        out: Tensor = torch.ops.mkldnn._linear_pointwise(x, layer.weight, layer.bias, activation, [], "")
        return out
    out = linear(x, layer.weight, layer.bias)
    return silu(out, inplace=True) if activation == "swish" else out


def _project_onto(residual: Tensor, layer: Any, x: Tensor) -> Tensor:
    if _on_onednn(x):
        out: Tensor = torch.ops.mkldnn._linear_pointwise.binary(x, residual, layer.weight, layer.bias, "add")
        return out
    return _project(layer, x).add_(residual)


def _gate(mlp: Any, x: Tensor) -> Tensor:
    gate, up = _project(mlp.gate_proj, x, "swish"), mlp.up_proj
    if _on_onednn(x):
        out: Tensor = torch.ops.mkldnn._linear_pointwise.binary(x, gate, up.weight, up.bias, "mul")
        return out
    return gate.mul_(_project(up, x))
