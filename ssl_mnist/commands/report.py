"""`ssl-mnist report`: results.csv, results.md, results.tex and the accuracy plots."""

from collections.abc import Sequence
from pathlib import Path

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import SIGNATURE, encode_png, require_replaceable
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.reporting.aggregation import collect_results
from ssl_mnist.reporting.plots import draw_accuracy_plots
from ssl_mnist.reporting.tables import encode_runs_csv, format_latex, format_markdown

CSV_SIGNATURE = "format_version,experiment,model,method,"  # the header, since CSV has no comments


def run_report(directories: Sequence[Path], output: Path) -> None:
    """Aggregate the runs under `directories`, write the files to `output` and print the tables.

    Raises:
        UserError: A file in `output` is not an earlier report or is not writable, in which case
            nothing is written; or some runs are unreadable, and the others were reported.
    """
    require_writable(output / "results.csv")
    results = collect_results(directories)
    plots, markdown = draw_accuracy_plots(results.groups), format_markdown(results)
    links = "".join(f"\n![{name.replace('_', ' ')}]({name}.png)\n" for name in plots)
    contents = {
        "results.csv": encode_runs_csv(results),
        "results.md": f"# Results\n\n{markdown}{links}\n<!-- {SIGNATURE} -->\n".encode(),
        "results.tex": f"% {SIGNATURE}\n{format_latex(results)}".encode(),
        **{f"{name}.png": encode_png(plot) for name, plot in plots.items()},
    }
    for name in contents:
        require_replaceable(output / name, CSV_SIGNATURE if name == "results.csv" else SIGNATURE)
        require_writable(output / name)
    for name, content in contents.items():
        write_atomically(output / name, content)
    print(markdown, f"Wrote {output}", sep="\n")
    if results.errors:
        raise UserError("\n".join(results.errors))
