"""The run directory and the checkpoint. docs/runs.md describes their formats."""

from ssl_mnist.runs.directory import Run, find_runs
from ssl_mnist.runs.records import Checkpoint, Provenance, Summary

__all__ = ["Checkpoint", "Provenance", "Run", "Summary", "find_runs"]
