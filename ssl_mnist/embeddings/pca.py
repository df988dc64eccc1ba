"""PCA with partial whitening."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from ssl_mnist.base.components import compute_components
from ssl_mnist.base.seeding import draw_sample

MAX_FIT_SAMPLES = 20_000  # more would not change the components


class PcaProjection(nn.Module):
    """Projects raw features (N, parts, size) to unit vectors (N, components).

    Args:
        components: The size of the embeddings.
        whitening: Each component is scaled by its variance to the power −`whitening`.
        part_weights: If given, the features are standardized and each part is scaled to this norm,
            so that its own scale does not matter.
    """

    center: Tensor
    deviation: Tensor
    mean: Tensor
    axes: Tensor

    def __init__(
        self,
        components: int = 128,
        whitening: float = 0.2,
        part_weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.components, self.whitening, self.part_weights = components, whitening, part_weights

    @property
    def is_fitted(self) -> bool:
        return hasattr(self, "axes")

    def fit(self, features: Tensor) -> None:
        """Fit the standardization and the components to a sample of `features`."""
        features = draw_sample(features, MAX_FIT_SAMPLES).float()
        self.register_buffer("center", features.mean(0))
        self.register_buffer("deviation", features.std(0, correction=0).clamp(min=1e-3))
        rows = self._scale_parts(features)
        self.register_buffer("mean", rows.mean(0))
        variances, axes = compute_components(rows.sub_(self.mean), self.components)
        scales = variances.clamp(min=1e-8) ** -self.whitening * (variances > 1e-5 * variances[-1])
        self.register_buffer("axes", F.pad(axes * scales, (0, self.components - len(scales))))

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize((self._scale_parts(features.float()) - self.mean) @ self.axes)

    def _scale_parts(self, features: Tensor) -> Tensor:
        if self.part_weights is not None:
            weights = features.new_tensor(self.part_weights)[:, None]
            used_parts = [index for index, weight in enumerate(self.part_weights) if weight]
            standardized = (features - self.center) / self.deviation
            features = (F.normalize(standardized, dim=2) * weights)[:, used_parts]
        return features.flatten(1)
