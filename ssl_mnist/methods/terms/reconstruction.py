"""The autoencoder's reconstruction loss, as its module defines it."""

from collections.abc import Sequence

from torch import Tensor

from ssl_mnist.data.sampler import IndexGroup
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.methods.term import Step, Term


class Reconstruction(Term):
    """scale · R(a(u)), where R is the module's `reconstruction_loss`.

    Args:
        scale: A factor on the loss, which is summed over pixels.
        images: Decode only this many images, the last of the batch, to save time.
        clean_target: Reconstruct the image before augmentation, as a denoising autoencoder does.
        with_labeled: Sample from the labeled images as well as from the pool.
        steps: In a longer run, `scale` shrinks in proportion.
    """

    needs_decoder = True

    def __init__(
        self,
        scale: float,
        images: int | None = None,
        clean_target: bool = False,
        with_labeled: bool = False,
        steps: int | None = None,
    ) -> None:
        super().__init__()
        self.max_scale, self.steps, self.subset = scale, steps, slice(-(images or 0), None)
        self.clean_target, self.with_labeled = clean_target, with_labeled

    def scale(self, steps: int) -> float:
        return self.max_scale * min((self.steps or steps) / steps, 1)

    def shares(self, data: TrainingData) -> Sequence[IndexGroup]:
        return [IndexGroup(data.indices)] if self.with_labeled else []

    def forward(self, step: Step) -> Tensor:
        assert step.reconstruction_loss is not None
        targets = step.batch.clean_inputs if self.clean_target else step.batch.inputs
        return step.reconstruction_loss(step.encodings[self.subset], targets[self.subset])
