"""What differs between a CPU and a GPU."""

from typing import Any

import torch


def working_dtype(dtype: torch.dtype, device: torch.device) -> torch.dtype:
    """A processor with no bfloat16 instructions emulates them several times slower than it runs float32."""
    if device.type == "cuda":
        emulated = dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("amx_bf16", "avx512_bf16"))
        emulated = not (dtype == torch.bfloat16 and native)
    return torch.float32 if emulated else dtype


def prefers_onednn(dtype: torch.dtype) -> bool:
    """On a CPU. Torch gives float32 products to MKL, which runs at under half speed on AMD's AVX-512."""
    features = torch.cpu.get_capabilities()
    amd_avx512 = str(features.get("cpu_name")).startswith("AMD") and bool(features.get("avx512_f"))
    return dtype == torch.bfloat16 or (dtype == torch.float32 and amd_avx512)


def widen_where_faster(model: Any) -> None:
    """The weights keep the values that their dtype rounded them to; only the arithmetic changes."""
    loaded, working = model.dtype, working_dtype(model.dtype, model.device)
    if working != loaded and not getattr(model, "is_quantized", False):
        model.to(working)
        model.rounded_to = loaded


def describe_dtype(model: Any) -> str:
    rounded = getattr(model, "rounded_to", None)
    words = f"{model.dtype} on {rounded} weights, as this device has no fast {rounded}"
    return (words if rounded else str(model.dtype)).replace("torch.", "")


def describe_device(model: Any) -> str:
    gpus = {parameter.device for parameter in model.parameters() if parameter.is_cuda}
    return f"{len(gpus)} x {torch.cuda.get_device_name(gpus.pop())}" if gpus else "cpu"


def default_batch_tokens(device: torch.device) -> int:
    return 16_384 if device.type == "cuda" else 2_048


def send(values: Any, device: torch.device, dtype: torch.dtype = torch.int64) -> torch.Tensor:
    """Copies from pinned memory, so that the host prepares the next batch while a GPU works on this one."""
    tensor = torch.as_tensor(values, dtype=dtype)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
