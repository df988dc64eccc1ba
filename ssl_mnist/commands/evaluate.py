"""`ssl-mnist evaluate`: metrics and certified thresholds, on a run's test set or an audit."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ssl_mnist.base.shell import format_command
from ssl_mnist.commands.audit import Audit
from ssl_mnist.commands.classes import find_target_class
from ssl_mnist.commands.evaluation import Evaluation
from ssl_mnist.commands.prediction_file import format_prediction_warnings
from ssl_mnist.io.label_file import LabelColumns
from ssl_mnist.runs import Checkpoint
from ssl_mnist.uncertainty.risk_control import Certificate


def run_evaluate(
    checkpoint: Checkpoint,
    run_path: Path,
    data: Path | None,
    label_files: Sequence[Path],
    columns: LabelColumns,
    as_json: bool,
    max_error: float | None,
    target_class: str | None,
    max_miss_rate: float | None,
) -> None:
    """Evaluate a run and print the result. Images whose labels it trained on are excluded.

    Args:
        checkpoint: The run to evaluate.
        run_path: Its path, for the printed `predict` command.
        data: Labeled images, or None for the run's test set.
        label_files: Labels of `data`, if `data` does not contain them.
        columns: The headings to read in `label_files`.
        as_json: Print JSON instead of tables, and any other text to standard error.
        max_error: Certify a confidence threshold for this error rate among the accepted images.
        target_class: The class that `max_miss_rate` refers to.
        max_miss_rate: Certify a threshold on its probability for this fraction of missed images.

    Raises:
        UserError: There are no labeled images of the run's classes, its test set has changed, or
            `target_class` is not one of its classes.
    """
    if target_class is not None:
        find_target_class(checkpoint.classifier.classes, target_class)  # fails before the work
    audit = Audit.from_run(checkpoint, data, label_files, columns)
    for note in *audit.notes, *format_prediction_warnings(label_files):
        print(note, file=sys.stderr)
    evaluation = Evaluation.from_audit(audit)
    if max_error is not None:
        certificate = audit.certify_error_rate(max_error)
        claim = f"at most {100 * max_error:g}% of the accepted images are misclassified"
        options = ["--least-confidence"]
    elif target_class is not None and max_miss_rate is not None:
        certificate = audit.certify_miss_rate(target_class, max_miss_rate)
        claim = f"at most {100 * max_miss_rate:g}% of the class {target_class} is missed"
        options = [*_format_option("--target-class", target_class), "--min-probability"]
    else:
        print(json.dumps(evaluation.to_dict(), indent=2) if as_json else evaluation.format_text())
        return

    arguments = [run_path, data or "INPUT", *_format_label_options(label_files, columns), *options]
    text = _format_certificate(certificate, claim, len(audit.labels), arguments)
    if as_json:
        keys = "certified_threshold", "certified_coverage", "labels_needed"
        print(
            json.dumps(evaluation.to_dict() | dict(zip(keys, certificate, strict=True)), indent=2)
        )
        print(text, file=sys.stderr)
    else:
        print(evaluation.format_text(), text, sep="\n\n")


def _format_certificate(
    certificate: Certificate, claim: str, audit_size: int, arguments: Sequence[object]
) -> str:
    """Describe the result. `arguments` of `predict` end with the threshold's option."""
    threshold, coverage, labels_needed = certificate
    if threshold is not None:
        command = "ssl-mnist", "predict", *arguments, threshold, "--sort-into", "sorted"
        lines = [
            f"Certified at 95% confidence: with the threshold {threshold}, {claim}.",
            f"It accepts {coverage:.1%} of the evaluated images. To apply it:",
            f"  {format_command(*command)}",
        ]
    else:
        advice = (
            f"About {labels_needed:,} more labels are needed. Add them to the same audit and "
            "evaluate again, which keeps the guarantee."
            if labels_needed
            else "At the observed rates, more labels will not suffice. Raise the limit, or train "
            "a better model."
        )
        lines = [f"Not certified: the labels do not show that {claim}.", advice]
    assumption = (
        f"The guarantee requires that the {audit_size:,} evaluated images are a uniform random "
        "sample, as from `ssl-mnist suggest --random --run RUN`."
    )
    return "\n".join([*lines, assumption])


def _format_label_options(label_files: Sequence[Path], columns: LabelColumns) -> list[str]:
    options = [("--label-file", str(path)) for path in label_files]
    options += [(f"--{key}-column", heading) for key, heading in asdict(columns).items() if heading]
    return [argument for option in options for argument in _format_option(*option)]


def _format_option(name: str, value: str) -> list[str]:
    """Join a value that argparse would otherwise parse as an option."""
    return [f"{name}={value}"] if value.startswith("-") else [name, value]
