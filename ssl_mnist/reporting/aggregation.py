"""Find runs, and group those that differ only in the seed."""

import json
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ssl_mnist.base.errors import UserError, format_error
from ssl_mnist.config.comparison import flatten_config, is_bookkeeping
from ssl_mnist.config.schema import Config
from ssl_mnist.runs import Run, Summary, find_runs

# Summary fields that always have a column. Any other setting has one only if it was swept.
EXPERIMENT_COLUMNS = ("experiment", "model", "method", "data", "augment")
COLUMNS = (*EXPERIMENT_COLUMNS, "labels", "steps")
# Prefixes of the settings in which a run may differ from its supervised baseline.
METHOD_SETTINGS = ("method", "preset", "unlabeled", "model.reconstruction_")


@dataclass
class RunGroup:
    """Runs with the same settings and data."""

    settings: dict[str, Any]  # the flattened config, without seeds
    runs: dict[int, Summary] = field(default_factory=dict)  # by seed
    variant: dict[str, Any] = field(default_factory=dict)  # its values of the swept settings

    @property
    def first_run(self) -> Summary:
        return next(iter(self.runs.values()))

    @property
    def baseline_settings(self) -> dict[str, Any]:
        """The settings that the group must share with its supervised baseline."""
        return {k: value for k, value in self.settings.items() if not k.startswith(METHOD_SETTINGS)}

    def get_values(self, name: str) -> list[Any]:
        """Return the values of a summary field in seed order, omitting None."""
        values = (getattr(self.runs[seed], name) for seed in sorted(self.runs))
        return [value for value in values if value is not None]

    def format_column(self, name: str) -> str:
        """Format a summary field, listing all its values if `data=auto` made them differ."""
        return " / ".join(sorted({str(value) for value in self.get_values(name) if value}))


@dataclass
class Results:
    """The runs found by `collect_results`."""

    runs: list[tuple[Run, Summary]] = field(default_factory=list)
    groups: list[RunGroup] = field(default_factory=list)
    duplicates: list[Run] = field(default_factory=list)  # same group and seed as an earlier run
    unfinished: list[Run] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def compute_gains(self, group: RunGroup) -> list[float]:
        """Return the test accuracy of `group` minus that of its supervised baseline, per seed.

        Only seeds that both ran count. The result is empty unless there is exactly one baseline.
        """
        supervised = (other for other in self.groups if other.first_run.method == "supervised")
        baselines = [g for g in supervised if g.baseline_settings == group.baseline_settings]
        if len(baselines) != 1 or baselines[0] is group:
            return []
        baseline = {seed: run.test_accuracy for seed, run in baselines[0].runs.items()}
        pairs = ((run.test_accuracy, baseline.get(seed)) for seed, run in group.runs.items())
        return [left - right for left, right in pairs if left is not None and right is not None]


def collect_results(directories: Sequence[Path]) -> Results:
    """Read and group the runs at any depth under `directories`.

    Raises:
        UserError: No run is finished and readable.
    """
    results = Results()
    runs: dict[Path, Run] = {}
    for directory in directories:
        if not (matches := {run.directory.resolve(): run for run in find_runs(directory)}):
            results.errors.append(f"There are no runs under {directory}. Pass a parent of runs.")
        runs |= matches

    groups: dict[str, RunGroup] = {}
    for run in runs.values():
        if not run.is_finished:
            results.unfinished.append(run)
            continue
        try:
            summary, config = run.read_summary(), run.read_config()
        except (UserError, OSError) as error:
            results.errors.append(format_error(error))
            continue
        settings = _extract_settings(config, summary)
        key = json.dumps(settings, sort_keys=True, default=str)
        results.runs.append((run, summary))
        group = groups.setdefault(key, RunGroup(settings))
        if group.runs.setdefault(summary.seed, summary) is not summary:
            results.duplicates.append(run)
    if not groups:
        causes = results.errors + [f"{run.directory} did not finish." for run in results.unfinished]
        raise UserError("\n".join(["There is no finished run to report.", *causes]))
    results.groups = sorted(groups.values(), key=_make_sort_key)
    _assign_variants(results.groups)
    return results


def _extract_settings(config: Config, summary: Summary) -> dict[str, Any]:
    """Return what must be equal for two runs to be averaged: requested settings and data."""
    settings = dict(flatten_config(config.to_dict()))
    if summary.data == "auto":  # the outcome of model selection is a result, not a setting
        overrides = (override.lstrip("+").partition("=") for override in config.overrides)
        settings = {key: value for key, _, value in overrides}
    keys = (key for key in settings if key.split(".")[-1] != "seed" and not is_bookkeeping(key))
    data = {"labels": summary.labels, "data version": summary.data_fingerprint}
    return {key: settings[key] for key in keys} | data


def _make_sort_key(group: RunGroup) -> list[str]:
    """Pad integers, so that they sort numerically."""
    return [cell.zfill(9) if cell.isdigit() else cell for cell in map(group.format_column, COLUMNS)]


def _assign_variants(groups: Sequence[RunGroup]) -> None:
    """Find the swept settings: those that vary among groups with equal `EXPERIMENT_COLUMNS`."""
    experiments = defaultdict(list)
    for group in groups:
        experiments[tuple(map(group.format_column, EXPERIMENT_COLUMNS))].append(group.settings)
    swept_keys = dict.fromkeys(
        key
        for configs in experiments.values()
        for key in dict.fromkeys(key for config in configs for key in config)
        if key not in COLUMNS and len({repr(config.get(key, ...)) for config in configs}) > 1
    )
    for group in groups:
        group.variant = {key: group.settings[key] for key in swept_keys if key in group.settings}


def build_series(groups: Sequence[RunGroup]) -> dict[str, list[RunGroup]]:
    """Join the groups with a test accuracy that differ only in the number of labels.

    Returns:
        The groups by series name: the method, then each setting that distinguishes the series,
        as in `self_training, steps=200`.
    """
    groups = [group for group in groups if group.get_values("test_accuracy")]
    columns = (name for name in COLUMNS if name not in ("method", "labels"))
    varying = [name for name in columns if len({g.format_column(name) for g in groups}) > 1]
    series = defaultdict(list)
    for group in groups:
        settings = {name: text for name in varying if (text := group.format_column(name))}
        assignments = (f"{key}={value}" for key, value in (settings | group.variant).items())
        series[", ".join([group.format_column("method"), *assignments])].append(group)
    return series


def compute_mean_and_sd(values: Sequence[float]) -> tuple[float, float | None]:
    """Return the mean and the sample standard deviation, which is None for a single value."""
    return statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None
