"""The TensorBoard logger: scalars, figures, the projector and the hyperparameters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch.loggers import TensorBoardLogger
from PIL import Image
from torch import Tensor
from torch.utils.tensorboard.summary import hparams


class RunLogger(TensorBoardLogger):
    """Writes directly into the run directory."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory, name="", version="", default_hp_metric=False, flush_secs=5)

    def save(self) -> None:
        """Write no hparams.yaml, since the directory has the whole config."""

    def log_figure(self, name: str, figure: Image.Image, step: int) -> None:
        self.experiment.add_image(name, np.asarray(figure.convert("RGB")), step, dataformats="HWC")

    def log_latents(
        self, latents: Tensor, sprites: Tensor, names: Sequence[str], step: int
    ) -> None:
        """Write latents (N, D), float images (N, C, H, W) and class names for the projector."""
        tags = [" ".join(name.split()) for name in names]  # each is one line of a TSV file
        rounded = latents.double().round(decimals=3)  # they are written as text
        self.experiment.add_embedding(rounded, tags, sprites, step, "bottleneck")

    def log_results(
        self, settings: dict[str, Any], results: Mapping[str, float | None], step: int
    ) -> None:
        """Write the HParams entry. That tab takes its columns from one run, so each has all."""
        for record in hparams(settings, dict(results)):
            self.experiment.file_writer.add_summary(record)
        self.log_metrics({tag: value for tag, value in results.items() if value is not None}, step)
