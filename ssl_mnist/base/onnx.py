"""Tracing a module to ONNX, without the exporter's log output."""

import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn


def trace_module(module: nn.Module, example: Tensor, **options: Any) -> torch.onnx.ONNXProgram:
    """Return the module's ONNX program. `options` are those of `torch.onnx.export`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(module.eval(), (example,), verbose=False, **options)
    assert program is not None
    return program
