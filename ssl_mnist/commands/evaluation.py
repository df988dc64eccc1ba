"""The metrics that `evaluate` reports, and their JSON and text forms."""

from typing import Any, NamedTuple, Self

from torch import Tensor

from ssl_mnist.commands.audit import Audit
from ssl_mnist.uncertainty.proportion import Proportion, compute_confusion_matrix

CONFIDENCE_THRESHOLDS = (0.5, 0.9, 0.95, 0.99)
MAX_MATRIX_CLASSES = 20  # above this, the text lists the most frequent errors instead
MAX_LISTED_ERRORS = 10


class Evaluation(NamedTuple):
    """The accuracy of a classifier on labeled images: overall, per class and per threshold."""

    classes: list[str]
    confusion: Tensor  # counts (true class, predicted class)
    unknown_classes: list[str]  # classes without a training label; their images count as errors
    thresholds: dict[float, tuple[Proportion, Proportion]]  # coverage and selective accuracy
    excluded_count: int  # images whose labels were used in training

    @classmethod
    def from_audit(cls, audit: Audit) -> Self:
        """Compare the predictions with the labels."""
        confidences, predictions = audit.probabilities.max(1)
        is_correct, thresholds = predictions == audit.labels, {}
        for threshold in CONFIDENCE_THRESHOLDS:
            mask = confidences >= threshold
            thresholds[threshold] = (
                Proportion.from_mask(mask),
                Proportion.from_mask(is_correct[mask]),
            )
        confusion = compute_confusion_matrix(predictions, audit.labels, len(audit.classes))
        indices = range(audit.probabilities.shape[1], len(audit.classes))
        unknown = [audit.classes[index] for index in indices if confusion[index].any()]
        return cls(audit.classes, confusion, unknown, thresholds, audit.excluded_count)

    @property
    def overall(self) -> Proportion:
        return Proportion(int(self.confusion.trace()), int(self.confusion.sum()))

    @property
    def recall(self) -> dict[str, Proportion]:
        return self._compute_rates(self.confusion.sum(1))

    @property
    def precision(self) -> dict[str, Proportion]:
        return self._compute_rates(self.confusion.sum(0))

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `evaluate --json`, whose keys are public."""
        thresholds = [
            {"least_confidence": threshold, "share": coverage.fraction}
            | {"share_interval": coverage.interval, **_to_record(accuracy)}
            for threshold, (coverage, accuracy) in self.thresholds.items()
        ]
        rows = [dict(zip(self.classes, row, strict=True)) for row in self.confusion.tolist()]
        return _to_record(self.overall) | {
            "left_out": self.excluded_count,
            "unknown_classes": self.unknown_classes,
            "per_class": {name: _to_record(x) for name, x in self.recall.items() if x.size},
            "thresholds": thresholds,
            "confusion": dict(zip(self.classes, rows, strict=True)),
            "precision": {name: _to_fraction(x) for name, x in self.precision.items()},
            "recall": {name: _to_fraction(x) for name, x in self.recall.items()},
        }

    def format_text(self) -> str:
        """Format a table per class, the confusion matrix, and a table per confidence threshold."""
        is_present = self.confusion.any(0) | self.confusion.any(1)
        names = [self.classes[index] for index in is_present.nonzero()[:, 0]]
        recall, precision, width = self.recall, self.precision, max(map(len, ["class", *names]))
        headings = (f"{name:>9}      95% interval" for name in ("recall", "precision"))
        lines = [f"{'class':<{width}}   images  {'  '.join(headings)}"]
        for name in names:
            cells = _format_cells(recall[name], precision[name])
            lines.append(f"{name:<{width}}  {recall[name].size:>7,}  {cells}")
        lines.append(f"{'all':<{width}}  {self.overall.size:>7,}  {_format_cells(self.overall)}")
        lines += ["", *_format_confusion(names, self.confusion[is_present][:, is_present])]
        lines += ["", "confidence   coverage      95% interval   accuracy      95% interval"]
        for threshold, proportions in self.thresholds.items():
            lines.append(f">= {threshold:<7}  {_format_cells(*proportions)}")
        if self.unknown_classes:
            count = sum(recall[name].size for name in self.unknown_classes)
            lines.append(
                f"Counted as errors: {count:,} images of classes without a training label "
                f"({', '.join(self.unknown_classes)})."
            )
        if count := self.excluded_count:
            lines.append(f"Excluded: {count:,} images whose labels were used in training.")
        return "\n".join(lines)

    def _compute_rates(self, totals: Tensor) -> dict[str, Proportion]:
        proportions = map(
            Proportion, self.confusion.diagonal().tolist(), totals.tolist(), strict=True
        )
        return dict(zip(self.classes, proportions, strict=True))


def _to_fraction(proportion: Proportion) -> float | None:
    return proportion.fraction if proportion.size else None


def _to_record(proportion: Proportion) -> dict[str, Any]:
    (correct_count, size), accuracy = proportion, _to_fraction(proportion)
    interval = proportion.interval
    return {"accuracy": accuracy, "interval": interval, "right": correct_count, "size": size}


def _format_cells(*proportions: Proportion) -> str:
    cells = []
    for proportion in proportions:
        interval = "{:.2%} to {:.2%}".format(*proportion.interval)
        cells.append(f"{proportion.fraction:>9.2%} {interval:>17}" if proportion.size else " " * 27)
    return "  ".join(cells).rstrip()


def _format_confusion(classes: list[str], confusion: Tensor) -> list[str]:
    if len(classes) > MAX_MATRIX_CLASSES:
        counts, cells = confusion.clone().fill_diagonal_(0).flatten().topk(MAX_LISTED_ERRORS)
        pairs = (divmod(cell, len(classes)) for cell in cells[counts > 0].tolist())
        lines = [f"{int(confusion[i, j]):>7,}  {classes[i]} as {classes[j]}" for i, j in pairs]
        return ["Most frequent errors:", *lines] if lines else ["No errors."]
    # Long names would make the columns too wide, so those are numbered.
    is_numbered = max(map(len, classes)) > 6
    headings = [f"({number})" for number in range(1, len(classes) + 1)] if is_numbered else classes
    names = (
        [f"{x:>4} {y}" for x, y in zip(headings, classes, strict=True)] if is_numbered else classes
    )
    name_width, width = max(map(len, names)), max(map(len, [*headings, str(int(confusion.max()))]))
    rows = zip(["", *names], [headings, *confusion.tolist()], strict=True)
    lines = [f"{name:<{name_width}}" + "".join(f" {x:>{width}}" for x in row) for name, row in rows]
    return ["Confusion matrix (rows: true class; columns: predicted class)", *lines]
