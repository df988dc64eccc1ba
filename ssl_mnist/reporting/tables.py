"""Aggregated runs as CSV, Markdown and LaTeX tables."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from ssl_mnist.io.csv_writing import encode_csv
from ssl_mnist.reporting import aggregation
from ssl_mnist.reporting.aggregation import Results, RunGroup

# The MNIST (train, test) accuracy in % that Duclos published, by experiment and label count.
PUBLISHED_ACCURACY = {
    "report/deep_supervised": {100: (70.0, 50.7), 1000: (96.1, 86.4)},
    "report/dense_supervised": {100: (99.0, 66.0), 1000: (98.4, 87.4)},
    "report/dense_kmeans": {100: (80.0, 56.7), 1000: (96.3, 85.8)},
    "report/dense_semi": {100: (99.0, 67.5), 1000: (98.0, 87.0)},
    "report/dense_augmented": {100: (99.0, 73.0), 1000: (97.5, 92.0)},
    "report/dense_augmented_semi": {100: (94.0, 76.2), 1000: (94.4, 91.9)},
    "report/conv_supervised": {100: (87.0, 63.9), 1000: (98.2, 92.0)},
    "report/conv_augmented": {100: (85.0, 63.5), 1000: (99.0, 94.3)},
    "report/conv_augmented_semi": {100: (100.0, 86.1), 1000: (99.9, 95.7)},
}


def encode_runs_csv(results: Results) -> bytes:
    """Return a CSV file with a row per run: its summary, its directory and the swept settings."""
    variants = {id(run): group.variant for group in results.groups for run in group.runs.values()}
    swept_keys = _list_swept_keys(results)
    rows = [[*asdict(results.runs[0][1]), "run", *swept_keys]]
    for run, summary in results.runs:
        variant = map(variants.get(id(summary), {}).get, swept_keys)
        values = *asdict(summary).values(), str(run.directory), *variant
        rows.append(list(map(_format_csv_cell, values)))
    return encode_csv(rows)


def format_latex(results: Results) -> str:
    """Format the test accuracy by series and label count as a LaTeX `tabular`."""
    table = _build_accuracy_table(results)
    header, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in table)
    begin = r"\begin{tabular}{l" + "r" * (len(table[0]) - 1) + "}"
    lines = [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "% Test accuracy in percent, mean and sd over seeds.\n" + "\n".join(lines) + "\n"


def format_markdown(results: Results) -> str:
    """Format a table of all groups, the accuracy by label count, and the runs that are omitted."""
    rows = [_build_group_row(group, results) for group in results.groups]
    keys = dict.fromkeys(key for row in rows for key in row)
    header = [key for key in keys if any(row.get(key) for row in rows)]
    text = "Mean ± sd over seeds.\n\n"
    text += _format_table([header, *([row.get(key, "") for key in header] for row in rows)])
    if len(accuracy_table := _build_accuracy_table(results)) > 1:
        text += f"\nTest accuracy in %, by number of labels.\n\n{_format_table(accuracy_table)}"
    notes = {
        "Unfinished": [str(run.directory) for run in results.unfinished],
        "Duplicate seeds, counted once": [str(run.directory) for run in results.duplicates],
        "Unreadable": results.errors,
    }
    for heading, items in notes.items():
        if items:
            text += f"\n{heading}:\n\n" + "".join(f"- {_escape_markdown(item)}\n" for item in items)
    return text


def _format_table(rows: Sequence[Sequence[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(map(_escape_markdown, row))} |\n" for row in rows)


def _list_swept_keys(results: Results) -> list[str]:
    return list(dict.fromkeys(key for group in results.groups for key in group.variant))


def _build_accuracy_table(results: Results) -> list[list[str]]:
    """Return a header and a row per series, with a column per label count."""
    series = aggregation.build_series(results.groups)
    counts = sorted({group.first_run.labels for groups in series.values() for group in groups})
    rows = [["method", *(f"{count:,}" for count in counts)]]
    for name, groups in series.items():
        accuracies = {group.first_run.labels: group.get_values("test_accuracy") for group in groups}
        rows.append([name, *(_format_mean(accuracies.get(count, []), 100) for count in counts)])
    return rows


def _build_group_row(group: RunGroup, results: Results) -> dict[str, str]:
    first_run, accuracies = group.first_run, group.get_values("test_accuracy")
    published = PUBLISHED_ACCURACY.get(first_run.experiment or "", {}).get(first_run.labels)
    published = published if first_run.data == "mnist" else None
    first_phase_accuracies = [phases[0] for phases in group.get_values("phase_test_accuracy")]
    losses = [] if accuracies else group.get_values("test_reconstruction_loss")
    return {
        **{name: group.format_column(name) for name in aggregation.COLUMNS},
        **{key: str(group.variant.get(key, "")) for key in _list_swept_keys(results)},
        "seeds": str(len(group.runs)),
        "train %": _format_mean(group.get_values("train_accuracy"), 100),
        "after phase 1 %": _format_mean(first_phase_accuracies, 100),
        "test %": _format_mean(accuracies, 100),
        "test % per seed": ", ".join(f"{100 * accuracy:.2f}" for accuracy in accuracies),
        "gain over supervised": _format_mean(results.compute_gains(group), 100, "+"),
        "Duclos train / test %": "{} / {}".format(*published) if published else "",
        "reconstruction loss": _format_mean(losses),
        **{
            name: _format_mean([run.measures[name] for run in group.runs.values()], digits=3)
            for name in first_run.measures
        },
        "seconds": _format_mean(group.get_values("seconds"), digits=0),
    }


def _format_mean(values: Sequence[float], scale: float = 1, sign: str = "", digits: int = 2) -> str:
    """Format the scaled values as `mean ± sd`, or one value alone."""
    if not values:
        return ""
    mean, sd = aggregation.compute_mean_and_sd([scale * value for value in values])
    return f"{mean:{sign}.{digits}f}" + ("" if sd is None else f" ± {sd:.{digits}f}")


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*<>\[\]|&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    names = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater"}
    table = {symbol: rf"\text{name}{{}}" for symbol, name in (names | {"|": "bar"}).items()}
    table |= {char: f"\\{char}" for char in "&%$#_{}"} | {"±": r"$\pm$", "[": "{[}", "*": "{*}"}
    return " ".join(text.split()).translate(str.maketrans(table))


def _format_csv_cell(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)
