"""From format 2 to format 3: registry names, label propagation as a stage, and renamed keys."""

import re
from typing import Any

from ssl_mnist.config.registry import map_targets

type Stored = dict[str, Any]


def _parse_renames(text: str) -> dict[str, str]:
    return dict(pair.split(">") for pair in text.split())


_TARGETS = _parse_renames(
    "Backbone>PretrainedEncoder RandomFocus>RandomSharpness RandomGhost>RandomOverlay "
    "likelihood>measure_likelihood neighbor_accuracy>measure_knn_accuracy"
)
_ARGUMENTS = {  # by registry name
    "GraphLabels": "borderline_share>hard_pool_fraction doubtful_share>low_confidence_fraction "
    "revisit_fraction>hard_batch_fraction vote>relabel vote_in>relabel_phase",
    "PretrainedEncoder": "folder>directory side>image_size",
    "RandomCutout": "side>size",
    "RandomStrokes": "chances>stroke_count",
    "VirtualAdversarial": "probe>xi",
    "measure_knn_accuracy": "draws>seeds",
}
_CONFIG = "start_from_mean>initialize_decoder_bias chosen>selected_overrides"
_PHASES = "core>confident voted>relabeled labels>supervised taught>pseudo_labeled"
_CLASSIFIER = (
    "arguments>network_arguments trained>is_trained features>encoder novelty_space>ood_space "
    "novelty>ood_detector kmeans>kmeans_arguments"
)
_STATE_KEYS = {
    r"^phase_number$": "scheduler.index",
    r"^phase_networks\.": "scheduler.snapshots.",
    r"(?<=\.pseudo_label\.)revisit$": "is_hard",
    r"(?<=\.pseudo_label\.)closeness$": "hardness",
}


def convert_config(config: Stored) -> Stored:
    config = _rename_arguments(map_targets(config, _to_registry_name))
    config = _rename_keys(config, _CONFIG)
    config["schedule"] = _rename_keys(config["schedule"], "decoder_speed>decoder_lr_multiplier")
    config["data"] = data = _rename_keys(config["data"], "choose_from>candidate_kinds")
    if data.get("kind") == "photos":
        del data["normalization"], data["channels"], data["size"]
    if network := config["model"].get("network"):
        config["model"]["network"] = _to_registry_name(network)
    transforms = config["augment"]["transforms"]
    config["augment"]["transforms"] = _rename_keys(transforms, "ghost>overlay focus>sharpness")
    for method in filter(None, (config["method"], config["method"].get("fallback"))):
        _convert_method(method)
    return config | {"format_version": 3}


def convert_summary(summary: Stored) -> Stored:
    return {"estimated_recall": None, "candidate_weights": None} | summary


def _convert_method(method: Stored) -> None:
    method.pop("_target_", None)
    if method.get("pseudo_labels"):
        method["phases"] = _rename_keys(method["phases"], _PHASES)
    for name in "terms", "weights":
        method[name] = _rename_keys(method[name], "beliefs>soft_pseudo_label")
    for term in filter(None, method["terms"].values()):
        if term["_target_"] in ("GraphLabels", "SoftGraphLabels"):
            method["propagation"] = {
                "neighbors": term.pop("neighbors"),
                "refinements": term.pop("refinements"),
                "expected_accuracy": term.pop("expected_accuracy", 0.6),
                "min_accuracy": term.pop("least_accuracy", 0.0),
                "pixel_graph": term.pop("pixel_graph", False),
                "ensemble": term["_target_"] == "SoftGraphLabels",
            }
        if term.get("relabel_phase") == "voted" and "relabeled" in method["phases"]:
            term["relabel_phase"] = "relabeled"


def convert_checkpoint(state: Stored) -> Stored:
    config = convert_config(state["config"])
    classifier = _rename_keys(state["classifier"], _CLASSIFIER)
    space = classifier["ood_space"]
    classifier |= {
        "network_name": _to_registry_name(classifier["network_name"]),
        "scale": None,
        "frozen_branch": None,
        "ood_space": {"codes": "latents", "features": "embeddings"}.get(space, space),
        "calibration": _rename_keys(
            classifier["calibration"], "distrust>ood_smoothing onset>ood_onset"
        ),
    }
    if detector := classifier["ood_detector"]:
        renames = "unreachedness>anchor_scores typical_distance>max_distance"
        classifier["ood_detector"] = _rename_keys(detector, renames)
    if encoder := classifier["encoder"]:
        name = _to_registry_name(encoder["name"])
        arguments = _rename_keys(encoder["arguments"], _ARGUMENTS.get(name, ""))
        encoder |= {"name": name, "arguments": arguments}
        classifier["encoder"] = _rename_keys(encoder, "fitted>projection")
    weights = state["state_dict"]
    for pattern, replacement in _STATE_KEYS.items():
        weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
    propagation = config["method"].get("propagation")
    has_targets = any(key.endswith(".targets") for key in weights)  # a buffer of `GraphLabels`
    return state | {
        "format_version": 3,
        "config": config,
        "classifier": classifier,
        "state_dict": weights,
        "callbacks": _rename_keys(
            state["callbacks"], "History>ScalarHistory KeepCheckpoint>PeriodicCheckpoint"
        ),
        "labeled_signatures": None,
        "digest_function": "compute_gray_digests" if state.pop("gray_digests", False) else None,
        "uses_fallback": bool(propagation and not propagation["ensemble"] and not has_targets),
    }


def _to_registry_name(path: str) -> str:
    name = path.rpartition(".")[2]
    is_built_in = path.startswith("ssl_mnist.") or re.fullmatch(
        r"lightning\.pytorch\.\w+\.(EarlyStopping|ModelCheckpoint|CSVLogger)", path
    )
    return _TARGETS.get(name, name) if is_built_in else path


def _rename_keys(node: Stored, renames: str) -> Stored:
    return {_parse_renames(renames).get(key, key): value for key, value in node.items()}


def _rename_arguments(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    renamed = _rename_keys(node, _ARGUMENTS.get(node.get("_target_", ""), ""))
    return {key: _rename_arguments(child) for key, child in renamed.items()}
