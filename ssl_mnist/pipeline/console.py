"""What the training command prints before and after training."""

from ssl_mnist.base.shell import format_command, shorten_path
from ssl_mnist.data.splits import Split
from ssl_mnist.io.collection import make_read_error
from ssl_mnist.io.names import format_list
from ssl_mnist.pipeline.result import TrainingResult
from ssl_mnist.reporting.gallery import format_legend
from ssl_mnist.runs import Run, Summary
from ssl_mnist.uncertainty.label_issues import find_singleton_labels

MAX_LISTED_ISSUES, MAX_LISTED_CLASSES = 10, 60
MIN_SINGLETON_CLASSES = 3  # from which their fraction estimates the unseen classes' (Good, 1953)


def describe_split(split: Split) -> list[str]:
    """Describe how the user's files were read, so that a misreading is visible before training."""
    if split.source.is_built_in:
        return []
    train = split.train
    counts = train.labels[train.labeled_indices].bincount(minlength=len(train.classes)).tolist()
    entries = (f"{name} ({count:,})" for name, count in zip(train.classes, counts, strict=True))
    classes, pool_size = format_list(entries, MAX_LISTED_CLASSES), len(train.labels) - sum(counts)
    lines = [f"Classes, with their label counts: {classes or 'none'}. Unlabeled: {pool_size:,}."]
    lines += dict.fromkeys(note for part in split.source if part for note in part.collection.notes)
    if count := split.excluded_count:
        lines.append(f"Not scored: {count:,} test images that are copies of labeled images.")
    return lines


def describe_failures(split: Split) -> list[str]:
    """Name the unreadable images that training skips, in at most one message."""
    summary = f"Skipping the unlabeled images that cannot be read ({len(split.read_failures):,}):"
    return [f"{summary}\n{make_read_error(split.read_failures)}"] if split.read_failures else []


def describe_result(run: Run, result: TrainingResult) -> list[str]:
    """Return the final summary and, for the user's own data, advice."""
    summary, directory = run.read_summary(), shorten_path(run.directory)
    source = f", pseudo-labels from the {summary.pseudo_labels}" if summary.pseudo_labels else ""
    kind = f" ({summary.kind})" if summary.kind not in (None, summary.data) else ""
    sizes = f"{summary.labels:,} labeled, {summary.unlabeled:,} unlabeled"
    rows = {
        "method": f"{summary.method} on {summary.model}{source}",
        "data": f"{summary.data}{kind}: {sizes}",
        "accuracy": _describe_accuracy(summary),
    }
    if summary.candidate_weights:
        rows["combined"] = _describe_weights(summary.candidate_weights)
    if summary.unreached is not None:
        rows["estimate"] = _describe_estimate(summary)
    if summary.test_reconstruction_loss is not None and summary.test_accuracy is None:
        rows["test loss"] = f"{summary.test_reconstruction_loss:.2f}"
    rows |= {name.replace("_", " "): f"{value:.4g}" for name, value in summary.measures.items()}
    rows |= {
        "time": f"{summary.seconds:.1f} seconds on {summary.device}, {summary.precision}",
        "run directory": format_command(directory),
        "curves": format_command("tensorboard", "--logdir", directory),
    }
    lines = [f"{name:<{max(map(len, rows))}}  {value}" for name, value in rows.items()]
    return lines if result.split.source.is_built_in else lines + _list_advice(run, result)


def _describe_accuracy(summary: Summary) -> str:
    if summary.test_accuracy is not None:
        unknown = format_list(summary.unknown_classes, 20)
        note = unknown and f"; classes without a training label count as errors: {unknown}"
        return f"{summary.test_accuracy:.2%} of {summary.test_size:,} test images{note}"
    if summary.unreached is None:
        return "none: this method trains no classifier"
    return "not measured: there is no test set"


def _describe_weights(weights: dict[str, float]) -> str:
    listed = [f"{name} {weight:.0%}" for name, weight in weights.items() if weight >= 0.05]
    rest = sum(weight for weight in weights.values() if weight < 0.05)
    return ", ".join(listed + [f"others {rest:.0%}"] * (rest >= 0.005))


def _describe_estimate(summary: Summary) -> str:
    fraction = (summary.unreached or 0) / max(summary.unlabeled, 1)
    note = f"{fraction:.1%} of the pool is out of distribution"
    if summary.estimated_interval is None:
        reason = "too few labels were held out" if summary.labels else "there are no labels"
        return f"none: {reason}; {note}"
    interval = "{:.1%} to {:.1%}".format(*summary.estimated_interval)
    return f"{summary.estimated_accuracy:.1%} ({interval}) on in-distribution images; {note}"


def _list_advice(run: Run, result: TrainingResult) -> list[str]:
    (_, estimate, ood_indices, issues, _), train, lines = result.assessment, result.split.train, []

    def describe_label(index: int) -> str:
        return f"{train.collection.names[index]} is labeled {train.classes[train.labels[index]]!r}"

    if estimate and estimate.includes_baseline:
        lines.append(
            f"The interval reaches the majority-class baseline of {estimate.baseline:.0%}. "
            "Label more images, and check that the classes can be distinguished."
        )
    if ood_indices is not None and len(ood_indices):
        lines.append(
            f"{len(ood_indices):,} images resemble no labeled one: see "
            f"{shorten_path(run.get_figure_path('unreached'))}. Label a few, if only as junk."
        )
    if issues:
        figure = shorten_path(run.get_figure_path("suspect_labels"))
        lines.append(f"Label issues ({len(issues)}, in {run.label_issues_path.name} and {figure}):")
    for index, suggestion, _ in issues[:MAX_LISTED_ISSUES]:
        lines.append(f"  {describe_label(index)} and resembles {train.classes[suggestion]!r}")
    counts = train.labels[train.labeled_indices].bincount().tolist()
    if (singleton_count := counts.count(1)) >= MIN_SINGLETON_CLASSES and max(counts) > 2:
        lines.append(
            f"{singleton_count} classes have one label, so the pool probably has more classes: "
            f"about {singleton_count / sum(counts):.0%} of it, if the labels are a random sample."
        )
    for index in find_singleton_labels(train.labels)[:MAX_LISTED_ISSUES]:
        lines.append(f"Only {describe_label(index)}. Is that a typo?")
    return lines + format_legend(train.classes)
