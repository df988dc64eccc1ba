"""Test accuracy against label count and training time, with ±1 standard deviation over seeds."""

from collections.abc import Sequence

from PIL import Image

from ssl_mnist.reporting.aggregation import RunGroup, build_series, compute_mean_and_sd
from ssl_mnist.reporting.figures import create_figure, render_figure

ERROR_TICKS = (0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 30, 50, 90)
MIN_ERROR = 0.05  # in %; a logarithmic axis cannot show 0


def draw_accuracy_plots(groups: Sequence[RunGroup]) -> dict[str, Image.Image]:
    """Return the plots by file stem; none if no group has a test accuracy."""
    series = build_series(groups)
    return {f"accuracy_by_{x}": _draw_plot(series, x) for x in ("labels", "seconds") if series}


def _draw_plot(series: dict[str, list[RunGroup]], x_field: str) -> Image.Image:
    figure = create_figure(8, 4.6 + 0.2 * len(series))
    axes = figure.add_subplot()
    for name, groups in series.items():
        x = [compute_mean_and_sd(group.get_values(x_field))[0] for group in groups]
        accuracies = [compute_mean_and_sd(group.get_values("test_accuracy")) for group in groups]
        center, lower, upper = (
            [max(100 * (1 - mean + sign * (sd or 0)), MIN_ERROR) for mean, sd in accuracies]
            for sign in (0, -1, 1)
        )
        (line,) = axes.plot(x, center, "o-" if x_field == "labels" else "o", label=name[:100])
        axes.vlines(x, lower, upper, color=line.get_color(), alpha=0.6)
        if x_field == "labels":
            axes.fill_between(x, lower, upper, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(yscale="log", xlabel=x_field, ylabel="test accuracy, % (error on a log scale)")
    if x_field == "labels":
        counts = sorted({group.first_run.labels for groups in series.values() for group in groups})
        axes.set_xscale("log")
        axes.set_xticks(counts, [f"{count:,}" for count in counts])
    min_error, max_error = axes.get_ylim()
    axes.set_yticks(ERROR_TICKS, [f"{100 - tick:g}" for tick in ERROR_TICKS])
    axes.set_ylim(max_error * 1.3, min_error / 1.3)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False)
    return render_figure(figure)
