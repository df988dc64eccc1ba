from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F

from ssl_mnist.base import hardware


@pytest.mark.parametrize(
    ("capability", "architectures", "expected"),
    [
        ((8, 9), ["sm_75", "sm_86"], "cuda"),
        ((6, 1), ["sm_75", "sm_86", "compute_86"], "cpu"),
        ((12, 0), ["sm_86", "sm_90a"], "cpu"),
        ((12, 0), ["sm_90", "compute_100"], "cuda"),
        ((9, 4), ["gfx942"], "cuda"),
    ],
)
def test_cuda_requires_kernels_for_the_gpu(monkeypatch, capability, architectures, expected):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
    assert hardware.choose_accelerator() == expected


@pytest.mark.parametrize(("has_mps", "expected"), [(False, "cpu"), (True, "mps")])
def test_mps_is_selected_if_available_without_cuda(monkeypatch, has_mps, expected):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert hardware.choose_accelerator() == expected


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ({"avx512_bf16": True}, "bf16-mixed"),
        ({"avx512_bf16": False, "avx512_f": True}, "32-true"),
        ({"neon": True}, "32-true"),
    ],
)
def test_cpu_precision_is_bf16_only_with_avx512_bf16(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert hardware.choose_precision("cpu") == expected


@pytest.mark.parametrize(
    ("capability", "shape", "uses_onednn"),
    [
        ("AVX512", (7, 16), True),
        ("AVX512", (2, 5, 16), True),
        ("AVX512", (0, 16), False),
        ("AVX2", (7, 16), False),
        ("AVX2", (2, 5, 16), False),
        ("AVX2", (0, 16), False),
    ],
)
def test_apply_linear_matches_matmul_on_both_backends(monkeypatch, capability, shape, uses_onednn):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    inputs, weight, bias = torch.randn(shape), torch.randn(16, 9).T, torch.randn(9)
    with patch.object(F, "linear", wraps=F.linear) as linear:
        outputs = hardware.apply_linear(inputs, weight, bias)
    assert [call.args[0].is_mkldnn for call in linear.call_args_list] == [uses_onednn]
    torch.testing.assert_close(outputs, inputs @ weight.T + bias, atol=1e-4, rtol=0)
