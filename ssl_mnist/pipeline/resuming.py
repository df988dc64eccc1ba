"""Validating and restoring an unfinished run."""

import os
import sys

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.hardware import can_run_on, choose_accelerator, choose_precision
from ssl_mnist.base.images import ImageFormat
from ssl_mnist.config.comparison import HARDWARE_KEYS, find_differences, flatten_config
from ssl_mnist.config.composition import ConfigOverrides, get_override_key
from ssl_mnist.config.plugins import import_stored_target, require_safe
from ssl_mnist.config.schema import Config
from ssl_mnist.data.splits import Split
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.io.intensity_scale import IntensityScale
from ssl_mnist.pipeline.model_selection import Selection, needs_selection, resolve_auto_settings
from ssl_mnist.pipeline.stages import sample_split
from ssl_mnist.runs import Provenance, Run


def read_trusted_config(run: Run) -> Config:
    """Return the run's config, or raise a UserError if it names code outside the allowlist."""
    config = run.read_config()
    require_safe(config.model_dump(by_alias=True, exclude={"data", "overrides"}))
    if config.model.network:
        import_stored_target(config.model.network)
    return config


def read_resumed_config(run: Run, overrides: ConfigOverrides, requested: Config) -> Config:
    """Return the config for `resume=`. Any other override must agree with it."""
    config, keys = read_trusted_config(run), overrides.keys - {"resume"}
    if run.is_finished:
        raise UserError(
            f"{run.directory} has finished: there is nothing to resume. Start a new run."
        )
    prefixes = tuple(f"{key}." for key in keys if "." in key)
    names = keys | {f"{key}.name" for key in keys}
    if changes := [
        x for x in find_differences(config, requested) if x in names or x.startswith(prefixes)
    ]:
        raise UserError(
            f"A run resumes with its own settings, and {', '.join(changes)} would change. "
            "Give resume= alone, or start a new run."
        )
    return _adapt_hardware(config, requested)


def restore_run(
    run: Run, overrides: ConfigOverrides, requested: Config, split: Split
) -> tuple[Split, Selection]:
    """Return the split in the run's scale, and the run's config and fitted encoder.

    Raises:
        UserError: If `requested` or `split` differs from what the run started with.
    """
    state = run.read_training_state()
    stored = Provenance.from_state(state)
    if changes := compare_with_run(overrides, requested, stored.config, split):
        raise UserError(
            f"{run.directory} holds an unfinished run with other settings "
            f"({', '.join(changes[:4])}). Resume it unchanged, or choose another hydra.run.dir."
        )
    if not has_same_data(stored, split):
        raise UserError(
            f"The training data or its labels have changed since {run.directory} started. "
            "Restore them, or start a new run."
        )
    config = _adapt_hardware(stored.config, requested)
    old, new = (dict(flatten_config(x.to_dict())) for x in (stored.config, config))
    if changes := [
        f"{key}={new[key]} instead of {old[key]}" for key in HARDWARE_KEYS if new[key] != old[key]
    ]:
        print(f"Resuming with {', '.join(changes)}: the result is not bit-exact.", file=sys.stderr)
    # Refitting the projection on other hardware could give other components.
    encoder, image_format = state["classifier"]["encoder"], state["classifier"]["image_format"]
    encoder = encoder and Encoder.from_state(encoder, ImageFormat(**image_format))
    scale = state["classifier"]["scale"] and IntensityScale(**state["classifier"]["scale"])
    if not split.source.is_built_in and scale != split.source.scale:
        split = sample_split(config, split.source.with_scale(scale))
    return split, Selection(config, encoder=encoder)


def compare_with_run(
    overrides: ConfigOverrides, requested: Config, stored: Config, split: Split
) -> list[str]:
    """Return the keys at which the configs differ, assuming that model selection would agree."""
    if needs_selection(requested) and requested.data.name == stored.data.name:
        keys = overrides.keys - {"data", *["experiment"] * (requested.preset == stored.preset)}
        selected = (x for x in stored.selected_overrides if get_override_key(x) not in keys)
        requested = overrides.compose_config(*selected)
        data, features = requested.data.replace(name=stored.data.name), requested.features
        if names := stored.features.get("members"):  # those that were available
            features = features | {
                "members": {x: features.get("members", {}).get(x) for x in names}
            }
        requested = requested.replace(data=data, features=features)
        if stored.frozen_features:
            requested = requested.replace(frozen_features=stored.frozen_features)
    return find_differences(stored, resolve_auto_settings(requested, len(split.source_indices)))


def has_same_data(stored: Provenance, split: Split) -> bool:
    """Compare the training set's fingerprint or, if the run has none, its labeled images."""
    if "train" in stored.fingerprints:
        return stored.fingerprints["train"] == split.fingerprints["train"]
    labeled = split.train.take_subset(split.train.labeled_indices)
    return stored.labeled_images.compute_digests(labeled).equal(stored.labeled_images.digests)


def _adapt_hardware(stored: Config, requested: Config) -> Config:
    """Keep the stored hardware settings, except those that are requested or are unavailable."""
    old, new = stored.trainer, requested.trainer
    accelerator, precision, threads = new.accelerator, new.precision, requested.threads
    if accelerator == "auto":
        accelerator = old.accelerator if can_run_on(old.accelerator) else choose_accelerator()
    if precision == "auto":
        precision = choose_precision(accelerator) if "16" in old.precision else old.precision
    if threads == "auto":
        threads = min(int(stored.threads), os.cpu_count() or 1)
    changes = new.model_dump(include={"max_time", "enable_progress_bar"})
    trainer = old.replace(**changes, accelerator=accelerator, precision=precision)
    return stored.replace(threads=threads, trainer=trainer)
