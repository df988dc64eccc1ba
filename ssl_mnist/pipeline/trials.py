"""Quick out-of-fold predictions of the candidates in model selection."""

from collections.abc import Iterator
from functools import cache, partial

import torch

from ssl_mnist.base.seeding import draw_sample
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.schema import Config
from ssl_mnist.data.dataset import ImageSet, preprocess_images
from ssl_mnist.data.splits import sample_labeled_indices
from ssl_mnist.data.tensors import TrainingData
from ssl_mnist.pipeline.encoders import build_encoder, fit_ensemble
from ssl_mnist.propagation import cross_validation
from ssl_mnist.propagation.cross_validation import OutOfFold
from ssl_mnist.propagation.propagator import LabelPropagator

MAX_LABELS, MAX_CLASSES = 250, 50  # these bound the time of a trial
NETWORK_STEPS = 150


class TrialRunner:
    """Cross-validates configs on a sample of the labels of `train`, which indices refer to."""

    def __init__(self, train: ImageSet, config: Config) -> None:
        self.train, self.trainer = (
            train._replace(classes=train.classes[:MAX_CLASSES]),
            config.trainer,
        )
        labels = train.labels.masked_fill(train.labels >= MAX_CLASSES, -1)
        count = min(int((labels >= 0).sum()), MAX_LABELS)
        self.indices = sample_labeled_indices(labels, count, seed=0).sort().values
        self.labeled, counts = self.train.take_subset(self.indices), labels[self.indices].bincount()
        can_hold_out = int(counts[counts > 1].sum()) >= cross_validation.MIN_HELD_OUT_LABELS
        self.has_enough_labels = (counts > 0).sum() > 1 and can_hold_out

    def run_propagation(self, config: Config, pool_size: int) -> OutOfFold | None:
        """Run Poisson learning on a sample of the pool."""
        pool = draw_sample((self.train.labels < 0).nonzero()[:, 0], pool_size)
        sample = self.train.take_subset(torch.cat([self.indices, pool]))
        indices, embeddings, _ = build_encoder(config).embed_readable(sample.images)
        propagator, labels = LabelPropagator(config.data.graph.neighbors), sample.labels[indices]
        return propagator.propagate_labels(embeddings, labels, len(sample.classes)).out_of_fold

    def run_regression(self, config: Config) -> OutOfFold | None:
        """Fit the frozen encoders' ensemble to the labeled images alone."""
        embeddings = (encoder := build_encoder(config)).embed_images(self.labeled.images)
        return fit_ensemble(
            encoder, embeddings, self.labeled.labels, self.labeled.classes
        ).out_of_fold

    def iterate_network_folds(self, config: Config) -> Iterator[OutOfFold]:
        """Train a short supervised run on each fold, and yield the predictions so far."""
        from ssl_mnist.pipeline.folds import train_fold  # Lightning is slow to import

        settings = "model=conv", "method=supervised", "method.batch.labeled=64"
        config = ConfigOverrides(config.selected_overrides).compose_config(*settings)
        encoder, labels = build_encoder(config), self.labeled.labels
        images = preprocess_images(self.labeled.images, encoder.image_format)
        data = TrainingData(images=images, labels=labels, class_count=len(self.labeled.classes))
        folds = cross_validation.split_folds(encoder.embed_images(images), labels, 3)
        config = config.replace(trainer=self.trainer, steps=NETWORK_STEPS)
        fit_fold = cache(partial(train_fold, config, encoder, data))
        for count in range(1, len(folds) + 1):
            if out_of_fold := cross_validation.cross_validate(fit_fold, folds[:count], labels):
                yield out_of_fold
