"""The registry of built-in classes and functions.

A stored run refers to them by registry name, so moving one changes this table and needs no
migration. A registry name has no dot, which distinguishes it from an import path.
"""

from collections.abc import Callable, Mapping
from typing import Any

_NAMES_BY_MODULE = {
    "lightning.pytorch.callbacks": "EarlyStopping ModelCheckpoint",
    "lightning.pytorch.loggers": "CSVLogger",
    "ssl_mnist.data.augmentations": "RandomBinarize RandomColor RandomCutout RandomDropout "
    "RandomGain RandomOverlay RandomSharpness RandomStrokes RandomWarp",
    "ssl_mnist.embeddings.clip": "ClipEncoder",
    "ssl_mnist.embeddings.combined": "CombinedEncoder",
    "ssl_mnist.embeddings.histograms": "GradientHistograms",
    "ssl_mnist.embeddings.pretrained": "PretrainedEncoder",
    "ssl_mnist.inference.kmeans_head": "fit_kmeans_head",
    "ssl_mnist.inference.measures": "measure_knn_accuracy measure_likelihood",
    "ssl_mnist.methods.terms.classification": "Classification",
    "ssl_mnist.methods.terms.fixmatch": "FixMatch",
    "ssl_mnist.methods.terms.graph_labels": "GraphLabels",
    "ssl_mnist.methods.terms.mean_teacher": "MeanTeacher",
    "ssl_mnist.methods.terms.pseudo_label": "PseudoLabel",
    "ssl_mnist.methods.terms.reconstruction": "Reconstruction",
    "ssl_mnist.methods.terms.soft_graph_labels": "SoftGraphLabels",
    "ssl_mnist.methods.terms.teacher_labels": "TeacherLabels",
    "ssl_mnist.methods.terms.vat": "VirtualAdversarial",
    "ssl_mnist.models.base": "AutoencoderModule",
    "ssl_mnist.models.classifier": "ClassifierModule",
    "ssl_mnist.models.conv": "ConvModule DualModule MirrorModule",
    "ssl_mnist.models.dense": "DeepDenseModule DenseModule",
    "ssl_mnist.models.probe": "ProbeModule",
    "ssl_mnist.models.variational": "GaussianModule VariationalModule VonMisesFisherModule",
    "ssl_mnist.networks.conv": "ConvAutoencoder",
    "ssl_mnist.networks.dense": "DenseAutoencoder",
    "ssl_mnist.networks.dual": "DualAutoencoder",
    "ssl_mnist.networks.gaussian": "GaussianVAE",
    "ssl_mnist.networks.mirror": "MirrorAutoencoder",
    "ssl_mnist.networks.probe": "LinearProbe",
    "ssl_mnist.networks.vmf": "VonMisesFisherVAE",
    "ssl_mnist.runs.migrations.format_1": "compute_gray_digests",
}
IMPORT_PATHS = {
    name: f"{module}.{name}" for module, names in _NAMES_BY_MODULE.items() for name in names.split()
}
_REGISTRY_NAMES = {path: name for name, path in IMPORT_PATHS.items()}


def to_stored_name(target: str | type) -> str:
    """Return the registry name of a built-in, and the import path of anything else.

    >>> to_stored_name("ssl_mnist.networks.conv.ConvAutoencoder"), to_stored_name("my.Network")
    ('ConvAutoencoder', 'my.Network')
    """
    path = target if isinstance(target, str) else f"{target.__module__}.{target.__qualname__}"
    return _REGISTRY_NAMES.get(path, path)


def map_targets(node: Any, convert: Callable[[str], Any]) -> Any:
    """Return a copy of a config node with `convert` applied to each `_target_`."""
    if isinstance(node, list):
        return [map_targets(child, convert) for child in node]
    if not isinstance(node, Mapping):
        return node
    return {
        key: convert(str(child)) if key == "_target_" else map_targets(child, convert)
        for key, child in node.items()
    }
