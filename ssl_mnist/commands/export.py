"""`ssl-mnist export`: the classifier as an ONNX model."""

import importlib.util
from pathlib import Path

from ssl_mnist.base.atomic import write_atomically
from ssl_mnist.base.errors import UserError
from ssl_mnist.base.outputs import require_replaceable
from ssl_mnist.commands.output_paths import require_writable
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.onnx_export import get_raw_format, serialize_onnx


def export_onnx(classifier: Classifier, output: Path, is_raw: bool = False) -> str:
    """Write the model to `output`, and return a description of the input that it expects."""
    if importlib.util.find_spec("onnxscript") is None:
        raise UserError("export requires the onnx extra. In the checkout: pip install '.[onnx]'")
    require_replaceable(output)
    require_writable(output)
    is_raw |= classifier.network.uses_embeddings or classifier.frozen_branch is not None
    write_atomically(output, serialize_onnx(classifier.require_trained(), is_raw))
    if is_raw:
        dtype, band_count = get_raw_format(classifier)
        return (
            f"Its input 'picture' is one decoded, upright image of any size, as {dtype} "
            f"H×W×{band_count}, with the training data's bands and units."
        )
    return (
        f"Its input 'images' is float32 N×{'×'.join(map(str, classifier.image_format.shape))} in "
        f"[0, 1], already normalized as {classifier.image_format.normalization!r}. Resizing is not "
        "enough: use ssl_mnist.load(RUN).prepare(X), or export with --raw."
    )
