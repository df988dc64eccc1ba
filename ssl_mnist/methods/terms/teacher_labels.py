"""Cross-entropy on the teacher's confident predictions, for when label propagation fails."""

from torch import Tensor

from ssl_mnist.methods.term import Step, Term, compute_thresholded_loss


class TeacherLabels(Term):
    """mean(1[max q ≥ threshold] · H(arg max q, f(augmented u))), with q = teacher(clean u)."""

    def __init__(self, threshold: float, label_smoothing: float) -> None:
        super().__init__()
        self.threshold, self.label_smoothing = threshold, label_smoothing

    def forward(self, step: Step) -> Tensor:
        unlabeled = step.batch.unlabeled
        probabilities = step.teacher(step.batch.clean_inputs[unlabeled])
        logits = step.logits[unlabeled]
        return compute_thresholded_loss(logits, probabilities, self.threshold, self.label_smoothing)
