"""From format 1 to format 2, whose names are used here."""

import hashlib
from typing import TYPE_CHECKING, Any

from ssl_mnist.config.registry import map_targets

if TYPE_CHECKING:
    from torch import Tensor

    from ssl_mnist.data.dataset import ImageSet

type Stored = dict[str, Any]

_MODELS = {  # by the network's name in format 1: its class, and its module's
    "conv": ("ConvAutoencoder", "ConvModule"),
    "dual": ("DualAutoencoder", "DualModule"),
    "mirror": ("MirrorAutoencoder", "MirrorModule"),
    "dense": ("DenseAutoencoder", None),
    "gaussian": ("GaussianVAE", "GaussianModule"),
    "vmf": ("VonMisesFisherVAE", "VonMisesFisherModule"),
}


def compute_gray_digests(images: ImageSet) -> Tensor:
    """Hash each image as format 1 did: in gray, with its brightest pixel at 255."""
    import torch

    from ssl_mnist.preprocessing.intensity import to_gray_levels

    digests = torch.zeros_like(images.labels)
    for chunk in images.collection.iterate_chunks():
        for index, image in zip(chunk.indices, chunk.images, strict=True):
            gray = to_gray_levels(torch.tensor(image)[None]).byte()
            digest = hashlib.sha256(gray.numpy().tobytes())
            digests[index] = int.from_bytes(digest.digest()[:8], "little", signed=True)
    return digests


def convert_summary(summary: Stored) -> Stored:
    keys = "estimated_accuracy", "estimated_interval", "unreached", "data_fingerprint"
    missing = dict.fromkeys(keys)
    return summary | missing | {"kind": _get_kind(summary["data"]), "unknown_classes": []}


def convert_config(config: Stored) -> Stored:
    config = map_targets(config, str)  # a copy, in which no node is shared
    data, model = config["data"], config["model"]
    data |= {"kind": _get_kind(data["name"]), "channels": 1, "size": 28, "folds": 0}
    data["graph"].setdefault("neighbors", 15)  # format 1 stored it only in the term
    if (name := model["network"]) in _MODELS:
        model["_target_"] = _MODELS[name][1] or model["_target_"]
        model |= {"network": None, "name": "mirror" if name == "mirror" else model["name"]}
    else:
        model["network"] = _get_network_name(name)
    features = {
        "_target_": "GradientHistograms",
        "projection": {"components": 128, "whitening": 0.2},
        **{key: data["graph"][key] for key in ("deskew", "signed")},
    }
    for method in filter(None, (config["method"], config["method"].get("fallback"))):
        for term in filter(None, method["terms"].values()):
            if term["_target_"].endswith(".Reconstruction"):
                del term["loss"]  # a setting of the model in format 2
            if term["_target_"].endswith(".GraphLabels"):
                features |= {key: term.pop(key) for key in ("deskew", "signed")}
                refinement = {"rounds": term.pop("rounds"), "balanced": term.pop("balanced", False)}
                term["refinements"] = [refinement]
                term.setdefault("borderline_share", 0)
    added = {"features": features, "estimate": {"folds": 0, "length": 0.3}, "callbacks": {}}
    return config | added | {"overrides": [], "chosen": []}


def convert_checkpoint(state: Stored) -> Stored:
    classifier = state["classifier"]
    typical, normalization = classifier.pop("typical"), classifier.pop("normalization")
    classifier |= {
        "network_name": _get_network_name(classifier["network_name"]),
        "image_format": {"channels": 1, "height": 28, "width": 28, "normalization": normalization},
        "features": None,
        "novelty_space": "codes",
        "calibration": {"temperature": classifier.pop("temperature")},
        "novelty": typical
        and {
            "anchors": typical["codes"],
            "unreachedness": typical["codes"].new_zeros(len(typical["codes"])).float(),
            "typical_distance": typical["reach"],
        },
    }
    weights = state["state_dict"].items()
    return state | {
        "config": convert_config(state["config"]),
        "fingerprints": {},  # those of format 1 were of the preprocessed images
        "gray_digests": True,
        "state_dict": {key.replace(".stored_terms.", ".term_modules."): x for key, x in weights},
        "callbacks": {"History": state["callbacks"].get("Scalars", {"history": []})},
    }


def _get_kind(data_name: str) -> str | None:
    return data_name if data_name in ("glyphs", "images") else None


def _get_network_name(name: str) -> str:
    return _MODELS[name][0] if name in _MODELS else f"ssl_mnist.networks.{name}.Autoencoder"
