"""Selection of the accelerator, the precision and the CPU kernels."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor


def can_run_on(accelerator: str) -> bool:
    """Return whether a Lightning accelerator is usable. Names other than GPUs' are not checked."""
    if accelerator in ("cuda", "gpu") and torch.cuda.is_available():
        return _has_cuda_kernels(torch.cuda.get_device_capability(), torch.cuda.get_arch_list())
    if accelerator in ("mps", "gpu"):
        return torch.backends.mps.is_available()
    return accelerator != "cuda"


def _has_cuda_kernels(capability: tuple[int, int], architectures: list[str]) -> bool:
    """Return whether a torch build for `architectures` runs on a GPU of this compute capability.

    A binary (`sm_`) runs on later GPUs of its major version, and PTX (`compute_`) on any later GPU.
    """
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not targets or any(  # ROCm's architecture names do not match the pattern
        (int(major), int(minor)) <= capability
        and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in targets
    )


def choose_accelerator() -> str:
    """Return the first usable accelerator of "cuda", "mps" and "cpu"."""
    return next(filter(can_run_on, ("cuda", "mps", "cpu")))


def has_native_bf16(accelerator: str) -> bool:
    """Return whether the accelerator has bfloat16 instructions (AVX-512 BF16 on a CPU)."""
    if accelerator == "cpu":
        return torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def choose_precision(accelerator: str) -> str:
    """Return Lightning's precision: bfloat16 only if native, since emulation is slower."""
    return "bf16-mixed" if has_native_bf16(accelerator) else "32-true"


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear` for large float32 tensors that need no gradient.

    On a CPU, torch uses MKL, which does not use AVX-512 on AMD; oneDNN is twice as fast there.

    Args:
        inputs: (..., in_features).
        weight: (out_features, in_features).
        bias: (out_features,), or None.

    Returns:
        (..., out_features).
    """
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not (
        inputs.is_cpu and inputs.numel()
    ):
        return F.linear(inputs, weight, bias)
    return F.linear(inputs.to_mkldnn(), weight, bias).to_dense()


def disable_autocast(device: torch.device) -> AbstractContextManager[object]:
    """Return a context without autocast, for values such as sampling grids that need float32."""
    can_autocast = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if can_autocast else nullcontext()


@contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Set torch's intra-op thread count to `count` within the context."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
