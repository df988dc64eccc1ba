"""`ssl-mnist generate`: a grid of images decoded from a VAE's prior."""

from pathlib import Path

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.outputs import encode_png, require_replaceable
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.inference.generation import decode_prior_grid
from ssl_mnist.reporting.figures import draw_mosaic
from ssl_mnist.runs import Checkpoint


def run_generate(
    checkpoint: Checkpoint, output: Path, size: int, seed: int, interpolate: bool
) -> None:
    """Decode samples of the prior and write them as one PNG file.

    Args:
        checkpoint: A run of a variational model.
        output: The PNG file to write.
        size: Number of images per row and per column.
        seed: Seed of the samples.
        interpolate: Fill each row by interpolating between its first and last sample.

    Raises:
        UserError: The model has no prior, or `output` is a user's file or is not writable.
    """
    require_replaceable(output)
    require_writable(output)
    images = decode_prior_grid(checkpoint.classifier.network, size, seed, interpolate)
    write_atomically(output, encode_png(draw_mosaic(images, size)))
    print(f"Wrote {output}")
