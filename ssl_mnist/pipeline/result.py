"""The value that the pipeline returns, and from which a run's outputs are written."""

from typing import NamedTuple

from ssl_mnist.data.splits import Split
from ssl_mnist.pipeline.building import Training
from ssl_mnist.pipeline.calibration import Assessment
from ssl_mnist.pipeline.combination import NETWORK
from ssl_mnist.pipeline.model_selection import Selection


class TrainingResult(NamedTuple):
    selection: Selection
    split: Split
    training: Training
    assessment: Assessment

    @property
    def kind(self) -> str | None:
        """The kind of data of the candidate with the greatest weight."""
        leader = next(iter(self.assessment.weights or [NETWORK]))
        return self.selection.config.data.kind if leader == NETWORK else "photos"
