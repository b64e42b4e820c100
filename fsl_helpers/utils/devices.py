"""Device selection, numerical precision and allocator settings."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from fsl_helpers.errors import UserError, make_unknown_name_error

ACCELERATORS = ["cuda", "mps"]  # in order of preference


def select_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve "auto" to CUDA, then MPS, then the CPU. Raise UserError if `name` is unavailable."""
    device_counts = {
        device_type: backend.device_count()
        for device_type in [*ACCELERATORS, "cpu"]
        if (backend := getattr(torch, device_type)).is_available()
    }
    device_types = [device_type for device_type, count in device_counts.items() if count]
    if name == "auto":
        return torch.device(device_types[0])
    device_type, _, index = str(name).lower().partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= device_counts.get(device_type, 0):
        raise UserError(
            f"Device {str(name)!r} is not present. Choose from: auto, {', '.join(device_types)}."
        )
    return torch.device(str(name).lower())


def describe_device(device: torch.device) -> str:
    """Return `device` as text, with the product name of a CUDA GPU: "cuda (NVIDIA H100)"."""
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return str(device)


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy a CPU `tensor` to `device`, without synchronization where that is safe."""
    # CUDA stages a copy before it returns. MPS might read the tensor after it is freed.
    return tensor.to(device, non_blocking=device.type not in ("cpu", "mps"))


def reserve_allocator_arena() -> None:
    """Make glibc keep freed blocks of up to 31 MiB. Call it before a loop that allocates tensors.

    Freeing one block of that size raises glibc's dynamic mmap threshold. Otherwise each step
    unmaps its tensors, and the page faults of the next can take a third of the run time.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type == "cpu":
        return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return False


def uses_bfloat16(device: torch.device) -> bool:
    """Whether networks run in bfloat16: FEWSHOT_PRECISION if set, else `has_bfloat16(device)`."""
    choices = {"auto": has_bfloat16(device), "float32": False, "bfloat16": True}
    setting = os.environ.get("FEWSHOT_PRECISION", "").lower() or "auto"
    if setting not in choices:
        raise make_unknown_name_error("FEWSHOT_PRECISION", setting, choices)
    return choices[setting]


def use_fast_precision(device: torch.device) -> torch.autocast:
    """A context in which networks run in bfloat16 where the hardware has it, else in float32."""
    if uses_bfloat16(device):
        return torch.autocast(device.type, dtype=torch.bfloat16)
    return torch.autocast("cpu", enabled=False)


@contextmanager
def override_attributes(target: object, **values: object) -> Iterator[None]:
    """Set attributes of `target`, such as `torch.backends.cudnn`, and restore them on exit."""
    with ExitStack() as stack:
        for name, value in values.items():
            stack.callback(setattr, target, name, getattr(target, name))
            setattr(target, name, value)
        yield


@contextmanager
def use_full_float32() -> Iterator[None]:
    """A context in which cuDNN computes float32 layers in IEEE float32. Its default is TF32."""
    cudnn: Any = torch.backends.cudnn  # Its type stubs lack the per-operator settings.
    if cudnn.conv.fp32_precision != "tf32":  # The caller, or an outer context, has disabled TF32.
        yield
        return
    # Setting only fp32_precision would make every read of allow_tf32 raise, in torch's code too.
    cudnn.allow_tf32 = False
    try:
        cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"
        yield
    finally:
        cudnn.allow_tf32 = True
