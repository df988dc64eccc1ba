"""The `ssl-mnist` command line: parse the arguments and call the subcommand's handler.

A handler is imported only once its subcommand is selected, so that `--help` is fast and no
subcommand pays for another's imports. It receives the parsed arguments as keywords, with RUN
loaded as `checkpoint`, and the column flags combined as `columns`.
"""

import argparse
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ssl_mnist.base.errors import exit_on_user_error
from ssl_mnist.base.startup import initialize_process

if TYPE_CHECKING:
    from ssl_mnist.io.label_file import LabelColumns
    from ssl_mnist.runs import Checkpoint

DATA_KINDS = ("auto", "glyphs", "images", "photos")
SUBCOMMANDS = {  # name: (handler, summary)
    "evaluate": ("commands.evaluate:run_evaluate", "Measure accuracy, and certify a threshold."),
    "predict": ("commands.predict:run_predict", "Classify images and write a CSV row per image."),
    "count": ("commands.count:run_count", "Estimate the size of each class, from an audit."),
    "import-labels": (
        "commands.import_labels:run_import_labels",
        "Write a label for each file that was moved within a sorted directory.",
    ),
    "label": ("cli:run_label", "Label images in the browser, then train, audit and sort them."),
    "suggest": ("commands.suggest:run_suggest", "Select images to label and add them to a CSV."),
    "generate": ("commands.generate:run_generate", "Decode a grid of samples from a VAE's prior."),
    "export": ("cli:run_export", "Export the classifier as an ONNX model."),
    "report": ("commands.report:run_report", "Aggregate runs into tables and plots."),
}
REQUIRED_OPTIONS = {  # subcommand: {option: the option that it requires}
    "evaluate": {"--target-class": "--max-miss-rate", "--max-miss-rate": "--target-class"},
    "predict": {"--target-class": "--min-probability", "--min-probability": "--target-class"},
    "suggest": {"--target-class": "--run"},
}
EXCLUSIVE_OPTIONS = {
    "evaluate": {"--max-error": "--max-miss-rate"},
    "suggest": {"--target-class": "--random"},
}


def run_label(
    input_path: Path,
    labels: Path,
    port: int,
    no_browser: bool,
    columns: LabelColumns,
    class_names: list[str],
) -> None:
    """Serve the labeling app, which is a layer above `ssl_mnist.commands`."""
    from ssl_mnist.app import serve

    serve(input_path, labels, port, not no_browser, columns, class_names)


def run_export(checkpoint: Checkpoint, output: Path, raw: bool) -> None:
    """Export the classifier to `output`, and print the input format of the ONNX model."""
    from ssl_mnist.commands.export import export_onnx

    print(f"Wrote {output}. {export_onnx(checkpoint.classifier, output, raw)}")


def _parse_integer(minimum: int, maximum: int, text: str) -> int:
    if not text.isdecimal() or not minimum <= int(text) <= maximum:
        raise argparse.ArgumentTypeError(f"{text} is not an integer from {minimum} to {maximum:,}")
    return int(text)


def _parse_probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text} is not a number from 0 to 1")


def _parse_rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text} is not a fraction above 0 and below 1, such as 0.05")


def _parse_names(text: str) -> list[str]:
    if not all(names := [name.strip() for name in text.split(",")]):
        raise argparse.ArgumentTypeError(f"{text!r} has an empty name; expected names like cat,dog")
    return names


def _parse_path(text: str, suffix: str = "") -> Path:
    if not text.lower().endswith(suffix):
        raise argparse.ArgumentTypeError(f"{text} must end in {suffix}")
    # The shell leaves the ~ of `--output=~/x`. Path.expanduser would reject a file named `~x.png`.
    return Path(os.path.expanduser(text))  # noqa: PTH111


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        """Parse the arguments, and check the dependencies between a subcommand's options."""
        namespace, remaining = super().parse_known_args(*args, **kwargs)
        present = {
            option
            for action in self._actions
            for option in action.option_strings
            if getattr(namespace, action.dest, action.default) is not action.default
        }
        for option, other in REQUIRED_OPTIONS.get(self.prog.split()[-1], {}).items():
            if option in present and other not in present:
                self.error(f"{option} requires {other}")
        for option, other in EXCLUSIVE_OPTIONS.get(self.prog.split()[-1], {}).items():
            if {option, other} <= present:
                self.error(f"{option} cannot be combined with {other}")
        return namespace, remaining


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of all subcommands. Hydra parses the arguments of `train`."""
    parser = _Parser("ssl-mnist", description="Classify small images from very few labels.")
    subparsers = parser.add_subparsers(metavar="SUBCOMMAND", required=True)
    subparsers.add_parser("train", help="Train a classifier; takes Hydra's key=value overrides.")

    def add_subcommand(name: str, requires_run: bool = True) -> Callable[..., object]:
        handler, summary = SUBCOMMANDS[name]
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(handler=f"ssl_mnist.{handler}")
        if requires_run:
            subparser.add_argument("run", metavar="RUN", **path, help="run directory or checkpoint")
        if name not in ("generate", "export", "report"):
            for column in "label", "file":
                summary = f"heading of the label file's {column} column, if it is not recognized"
                subparser.add_argument(f"--{column}-column", metavar="NAME", help=summary)
        return subparser.add_argument

    path: dict[str, Any] = {"type": _parse_path}
    images = path | {"help": "directory, image, .npz, .npy, CSV of pixel rows or IDX file"}
    seed = {"type": partial(_parse_integer, 0, 2**32), "default": 0, "help": "random seed (0)"}
    csv_file, png_file, onnx_file = (
        {"type": partial(_parse_path, suffix=suffix), "metavar": f"F{suffix}"}
        for suffix in (".csv", ".png", ".onnx")
    )

    label_files = path | {"dest": "label_files", "action": "append", "default": [], "metavar": "F"}
    as_json = {"dest": "as_json", "action": "store_true", "help": "print JSON instead of tables"}

    add = add_subcommand("evaluate")
    add("data", metavar="DATA", nargs="?", **images)
    add("--label-file", **label_files, help="label file of DATA; repeatable")
    add("--json", **as_json)
    rate = {"type": _parse_rate}
    add("--max-error", **rate, metavar="E", help="certify a confidence threshold for this error")
    add("--target-class", metavar="C", help="the class that must not be missed")
    add("--max-miss-rate", **rate, metavar="R", help="certify a threshold on the probability of C")

    add = add_subcommand("predict")
    add("input_paths", metavar="INPUT", nargs="+", **images)
    add("--output", **path, metavar="F.csv", help="also writes F.review.png (default: stdout)")
    add("--sort-into", **path, metavar="DIR", help="also copy each image to DIR/CLASS/")
    threshold = {"dest": "min_confidence", "type": _parse_probability, "metavar": "P"}
    threshold_help = "images below this confidence (0.9), and unusual ones, go to DIR/unsure/CLASS/"
    add("--least-confidence", **threshold, default=0.9, help=threshold_help)
    add("--label-file", **label_files, help="labels that override the predictions; repeatable")
    add(
        "--probabilities",
        dest="with_probabilities",
        action="store_true",
        help="add p_CLASS columns",
    )
    add("--target-class", metavar="C", help="the class that --min-probability applies to")
    add("--min-probability", type=_parse_probability, metavar="P", help="predict C if p_C >= P")

    add = add_subcommand("count")
    add("input_path", metavar="INPUT", **images)
    add("--label-file", **label_files, required=True, help="labels of a random sample; repeatable")
    add("--by-directory", action="store_true", help="also count each subdirectory")
    add("--json", **as_json)

    add = add_subcommand("import-labels", requires_run=False)
    add("directory", metavar="DIR", **path, help="the directory of predict --sort-into")
    add("--output", **csv_file, required=True, help="label file to create or update")

    add = add_subcommand("label", requires_run=False)
    add("input_path", metavar="INPUT", **images)
    add("--labels", **csv_file, default="labels.csv", help="label file (labels.csv)")
    names = {"type": _parse_names, "default": [], "metavar": "A,B"}
    add("--class-names", **names, help="classes whose best candidates are found by name")
    parse_port = partial(_parse_integer, 0, 65535)
    add("--port", type=parse_port, default=0, metavar="N", help="TCP port (any free port)")
    add("--no-browser", action="store_true", help="print the URL without opening a browser")

    add = add_subcommand("suggest", requires_run=False)
    add("input_path", metavar="INPUT", **images)
    parse_count = partial(_parse_integer, 1, 5000)
    add("--count", type=parse_count, metavar="N", required=True, help="number of images to add")
    add("--run", **path, help="select the images that are most informative for this run")
    add("--random", dest="at_random", action="store_true", help="sample uniformly, for an audit")
    add("--target-class", metavar="C", help="select the images most likely to be C, with --run")
    add("--data", dest="kind", choices=DATA_KINDS, default="auto", help="data kind, without --run")
    add("--seed", **seed)
    add("--output", **csv_file, required=True, help="label file to create or append to")

    add = add_subcommand("generate")
    add("--output", **png_file, required=True)
    add("--interpolate", action="store_true", help="interpolate between two samples in each row")
    parse_size = partial(_parse_integer, 2, 100)
    add("--size", type=parse_size, default=15, metavar="N", help="images per row and column (15)")
    add("--seed", **seed)

    add = add_subcommand("export")
    add("--output", **onnx_file, required=True)
    add("--raw", action="store_true", help="include preprocessing, for RGB images of any size")

    add = add_subcommand("report", requires_run=False)
    add("directories", metavar="DIR", **path, nargs="+", help="searched recursively for runs")
    add("--output", **path, metavar="OUT", required=True, help="output directory")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    """Run the subcommand in `argv`, which defaults to the arguments of the process."""
    argv = sys.argv[1:] if argv is None else list(argv)
    if argv[:1] == ["train"]:
        from ssl_mnist import train

        train.main(argv[1:])
        return
    arguments = vars(build_parser().parse_args(argv or ["--help"]))
    with exit_on_user_error():
        initialize_process("torch")
        if run_path := arguments.pop("run", None):
            from ssl_mnist.runs import Run

            arguments["checkpoint"] = Run(run_path).read_checkpoint()
            if argv[0] == "evaluate":  # which prints a command for the same run
                arguments["run_path"] = run_path
        if "label_column" in arguments:
            from ssl_mnist.io.label_file import LabelColumns

            names = arguments.pop("file_column"), arguments.pop("label_column")
            arguments["columns"] = LabelColumns(*names)
        try:
            pkgutil.resolve_name(arguments.pop("handler"))(**arguments)
        except BrokenPipeError:  # the reader closed the pipe, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
