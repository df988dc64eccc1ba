"""From logits to calibrated probabilities."""

from typing import NamedTuple

from torch import Tensor

OOD_SMOOTHING = 0.25


class Calibration(NamedTuple):
    """p ∝ exp(−(gap / temperature)^power), where a gap is a logit's distance below the largest.

    p is then mixed with the uniform distribution as the OOD score approaches and exceeds 1.
    Neither step changes the order of the classes.
    """

    temperature: float = 1.0
    power: float = 1.0
    ood_smoothing: float = 0.0  # the uniform distribution's weight at an OOD score of 1
    ood_onset: float = 1.0  # the OOD score at which that weight is first reached

    def compute_probabilities(self, logits: Tensor, ood_scores: Tensor) -> Tensor:
        """Return probabilities (N, classes), from logits (N, classes) and OOD scores (N,)."""
        gaps = (logits.amax(1, keepdim=True) - logits) / self.temperature
        factors = ((ood_scores / self.ood_onset) ** 12).minimum(ood_scores.clamp(min=1) ** 2)
        smoothing = (self.ood_smoothing * factors).clamp(max=0.9)[:, None]
        return (1 - smoothing) * (-(gaps**self.power)).softmax(1) + smoothing / logits.shape[1]

    @classmethod
    def from_ood_fraction(cls, ood_fraction: float) -> Calibration:
        """Return the OOD smoothing alone, for a pool of which `ood_fraction` is OOD.

        A large one suggests classes without labels, to which samples just below the OOD threshold
        may belong, so smoothing starts earlier.
        """
        onset = 1 - 3.4 * min(max(ood_fraction - 0.1, 0), 0.05)
        return cls(ood_smoothing=OOD_SMOOTHING, ood_onset=onset)

    def fit_temperature(self, logits: Tensor, accuracy: float) -> Calibration:
        """Bisect for the temperature at which the mean confidence equals `accuracy`.

        Args:
            logits: (N, classes), of in-distribution samples.
            accuracy: Their estimated accuracy. At a high one nearly all errors have small margins,
                and a power above 1 concentrates the uncertainty on those.
        """
        power, ood_scores = min(max(0.06 / (1 - accuracy), 1), 2), logits.new_zeros(len(logits))
        low, high = 1e-3, 1e3
        for _ in range(16):
            calibration = self._replace(temperature=(low * high) ** 0.5, power=power)
            if calibration.compute_probabilities(logits, ood_scores).amax(1).mean() > accuracy:
                low = calibration.temperature
            else:
                high = calibration.temperature
        return calibration
