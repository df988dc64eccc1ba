"""Model selection on the user's images: which candidates are worth their time.

Quick trials of the kinds of data are stacked. Their weights decide which network is trained, and
the final weights are fitted on the finished candidates.
"""

from collections import defaultdict
from typing import NamedTuple

import torch

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.hardware import choose_accelerator, choose_precision, use_threads
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.resolvers import list_choices
from ssl_mnist.config.schema import Config
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.statistics import compute_image_statistics, score_intensity
from ssl_mnist.embeddings.encoder import Encoder
from ssl_mnist.embeddings.weights import WeightsUnavailableError
from ssl_mnist.ensemble.stacking import stack_out_of_fold
from ssl_mnist.pipeline.encoders import build_encoder, drop_unavailable_members, list_members
from ssl_mnist.pipeline.trials import TrialRunner
from ssl_mnist.propagation.cross_validation import OutOfFold
from ssl_mnist.propagation.propagator import LabelPropagator

MIN_WEIGHT = 1 / 3  # the fraction of the weight from which a network is worth its time
MIN_PHOTO_SIZE = 56  # smaller images are small crops, which pretrained encoders often fail on
HANDWRITING_ACCURACY = 0.7  # from this accuracy on a plain background, nothing is downloaded
PROMISING_ACCURACY, SMALL_POOL_SIZE, LARGE_POOL_SIZE = 0.5, 200, 4000


class Selection(NamedTuple):
    config: Config  # with nothing left to select, and no `auto`
    reason: str | None = None  # if there was more than one candidate
    warning: str | None = None  # if an encoder is unavailable
    encoder: Encoder | None = None  # already fitted, in a resumed run

    @property
    def messages(self) -> list[str]:
        return [message for message in (self.warning, self.reason) if message]


def select_model(overrides: ConfigOverrides, config: Config, train: ImageSet) -> Selection:
    """Select what `config` leaves open, from the training images and their visible labels."""
    config, kinds = resolve_auto_settings(config, len(train.labels)), config.data.candidate_kinds
    if not needs_selection(config):
        return Selection(config)
    with use_threads(int(config.threads)):
        selector, reason = _Selector(overrides, config, train), None
        if len(kinds) == 1:
            selected = selector.compose_candidate(kinds[0])
        else:
            selected, basis = selector.select_kind(kinds)
            reason = f"Selected {' '.join(selected.selected_overrides)} {basis}."
    selected = selected.replace(data=selected.data.replace(name=config.data.name))
    return Selection(resolve_auto_settings(selected, len(train.labels)), reason, selector.warning)


def select_encoder(
    images: ImageSet, kind: str = "auto"
) -> tuple[Encoder, LabelPropagator, Selection]:
    """Return the first unfitted encoder and the graph settings that training would use."""
    overrides = ConfigOverrides([f"data={kind}", "clip.model=null"])
    selection = select_model(overrides, overrides.compose_config(), images)
    config = selection.config
    features = next(iter(list_members(config.features).values()))
    encoder = build_encoder(config.replace(features=features))
    return encoder, LabelPropagator(config.data.graph.neighbors), selection


def needs_selection(config: Config) -> bool:
    """Return whether `config` has candidates among which none has been selected."""
    return bool(config.data.candidate_kinds) and not config.selected_overrides


def resolve_auto_settings(config: Config, image_count: int) -> Config:
    """Replace each `auto` by its value for this machine and this many training images."""
    trainer = config.trainer
    if trainer.accelerator == "auto":
        trainer = trainer.replace(accelerator=choose_accelerator())
    if trainer.precision == "auto":
        trainer = trainer.replace(precision=choose_precision(trainer.accelerator))
    steps = max(round(config.full_steps * min(image_count / 50_000, 1) ** 0.25 / 10), 1) * 10
    threads = torch.get_num_threads() if config.threads == "auto" else config.threads
    steps = steps if config.steps == "auto" else int(config.steps)
    return config.replace(steps=steps, threads=threads, trainer=trainer)


class _Selector:
    def __init__(self, overrides: ConfigOverrides, config: Config, train: ImageSet) -> None:
        self.overrides, self.config, self.train = overrides, config, train
        self.trials, self.statistics = TrialRunner(train, config), compute_image_statistics(train)
        self.is_small = self.statistics.image_size < MIN_PHOTO_SIZE
        self.warning: str | None = None

    def select_kind(self, kinds: list[str]) -> tuple[Config, str]:
        """Return the config of the network to train, and the reason as the end of a sentence."""
        glyphs = self._find_candidate("glyphs", kinds)
        if not self.trials.has_enough_labels:
            return self._select_without_trials(glyphs, kinds)
        trials: dict[str, OutOfFold] = {}
        if glyphs and (result := self._try_glyphs(glyphs)):
            trials["glyphs"] = result
        is_accurate = any(trial.accuracy >= HANDWRITING_ACCURACY for trial in trials.values())
        is_handwriting = is_accurate and self.statistics.has_plain_background
        photos = None if is_handwriting else self._find_candidate("photos", kinds)
        if photos and (result := self.trials.run_regression(photos)):
            if result.accuracy == 1 and not self.is_small:  # no network could earn a weight
                return photos, "by cross-validation, in which it made no error"
            trials["photos"] = result
        images = self.compose_candidate("images")
        for result in self.trials.iterate_network_folds(images):
            trials["images"] = result
            if stack_out_of_fold(trials).weights["images"] < MIN_WEIGHT / 2:
                break  # the remaining folds would not change the outcome
        weights = stack_out_of_fold(trials).weights if trials else {"images": 1.0}
        kind = self._choose_kind(trials, weights)
        selected = {"glyphs": glyphs, "photos": photos}.get(kind) or images
        if photos and kind != "photos":
            selected = selected.replace(frozen_features=photos.features)
        listing = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
        return selected, f"by short trials, with these weights: {listing}"

    def _choose_kind(self, trials: dict[str, OutOfFold], weights: dict[str, float]) -> str:
        """Return the kind to train. A network's trial is short, so it need not lead.

        On small crops, a network can gain 40 points from the pool and from longer training. So it
        is skipped only if the encoders are twice as accurate, and the final weights decide.
        """
        leader, is_plain = next(iter(weights)), self.statistics.has_plain_background
        accuracies = defaultdict(float, {name: trial.accuracy for name, trial in trials.items()})
        is_hopeless = accuracies["photos"] > 2 * accuracies["images"]
        if self.is_small and not is_hopeless:
            is_glyph = is_plain and weights.get("glyphs", 0) > weights.get("images", 0)
            return "glyphs" if is_glyph else "images"
        return "images" if leader == "photos" and weights.get("images", 0) >= MIN_WEIGHT else leader

    def _select_without_trials(self, glyphs: Config | None, kinds: list[str]) -> tuple[Config, str]:
        cause = "since too few labels can be held out"
        if self.config.data.class_names and (photos := self._find_candidate("photos", kinds)):
            return photos, f"for the class names, {cause}"
        selected = glyphs if self.statistics.has_plain_background else None
        if not selected and not self.is_small:
            selected = self._find_candidate("photos", kinds)
        return selected or self.compose_candidate("images"), f"from image statistics, {cause}"

    def compose_candidate(self, kind: str) -> Config:
        """Return the config of one kind, with the variant that suits these images."""
        if kind == "images":
            variant = "color" if self.statistics.is_color else "gray"
            kind = f"images/{'exact' if score_intensity(self.trials.labeled) >= 0.9 else variant}"
        config = self._compose_kind(kind)
        if kind == "photos":
            config, self.warning = drop_unavailable_members(config)
        return config

    def _try_glyphs(self, config: Config) -> OutOfFold | None:
        """Try a large pool only if it could decide, since cleanup is slow on large images."""
        result = self.trials.run_propagation(config, SMALL_POOL_SIZE)
        is_close = result and PROMISING_ACCURACY <= result.accuracy < HANDWRITING_ACCURACY
        if is_close and self.statistics.has_plain_background:
            return self.trials.run_propagation(config, LARGE_POOL_SIZE)
        return result

    def _find_candidate(self, kind: str, kinds: list[str]) -> Config | None:
        """Return the kind's config, unless the user's settings or a failed download rule it out."""
        try:
            config = self._compose_kind(kind) if kind in kinds else None
        except UserError:
            return None
        if config is None or kind != "photos":
            return config
        if config.model.name != "probe" or config.model.network or not config.method.is_classifying:
            return None
        try:
            return self.compose_candidate(kind)
        except WeightsUnavailableError as error:
            self.warning = f"Continuing without data=photos. {error}"
            return None

    def _compose_kind(self, kind: str) -> Config:
        """Compose with `data=kind`, and with the preset's variant for that kind if there is one."""
        experiment = f"{kind}/{self.config.preset}"
        added = [f"experiment={experiment}"] if experiment in list_choices("experiment") else []
        config = self.overrides.compose_config(f"data={kind}", *added)
        return config.replace(trainer=self.config.trainer)
