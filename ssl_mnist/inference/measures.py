"""The VAE metrics of Davidson et al. (2018): test likelihood, and k-NN accuracy on the latents."""

import math
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from ssl_mnist.base.errors import UserError
from ssl_mnist.base.images import to_float
from ssl_mnist.base.seeding import use_seed
from ssl_mnist.data.dataset import ImageSet
from ssl_mnist.data.sources import Source
from ssl_mnist.data.splits import sample_labeled_indices
from ssl_mnist.inference.classifier import Classifier
from ssl_mnist.inference.forward import run_inference, use_eval_mode
from ssl_mnist.networks.pixel_losses import compute_pixel_entropies
from ssl_mnist.networks.variational import VariationalNetwork

DECODE_BATCH_SIZE = 500


def measure_likelihood(classifier: Classifier, source: Source, samples: int) -> dict[str, float]:
    """Return the ELBO and importance-sampled log-likelihood of the binarized test set, in nats."""
    network = classifier.network
    if not isinstance(network, VariationalNetwork) or source.test is None:
        raise UserError("measures.likelihood requires a VAE and a test set. Set it to null.")
    with use_eval_mode(network), use_seed(0):
        images = to_float(classifier.prepare_inputs(source.test.images)).bernoulli()
        batches = images.split(max(DECODE_BATCH_SIZE // samples, 1))
        log_weights = torch.cat([compute_log_weights(network, x, samples) for x in batches], dim=1)
    log_likelihood = float(log_weights.logsumexp(0).mean()) - math.log(samples)
    return {"elbo": float(log_weights.mean()), "log_likelihood": log_likelihood}


def compute_log_weights(network: VariationalNetwork, images: Tensor, samples: int) -> Tensor:
    """Return log p(x | z) + log p(z) − log q(z | x) for z ~ q, (samples, N)."""
    posterior = network.get_posterior(network.encode(images))
    latents = posterior.sample((samples,))
    logits = network.decode(latents.flatten(0, 1)).view(samples, len(images), -1)
    log_likelihoods = -compute_pixel_entropies(logits, images.flatten(1)).sum(2)
    return log_likelihoods + network.get_prior().log_prob(latents) - posterior.log_prob(latents)


def measure_knn_accuracy(
    classifier: Classifier, source: Source, labels: Sequence[int], neighbors: int, seeds: int
) -> dict[str, float]:
    """Return the k-NN test accuracy on the latents for each label count, averaged over `seeds`."""
    from sklearn.neighbors import KNeighborsClassifier

    def compute_latents(images: ImageSet) -> Tensor:
        return run_inference(classifier.network, classifier.prepare_inputs(images.images)).latents

    if source.test is None:
        raise UserError("measures.neighbors requires a test set. Set it to null.")
    test_latents, test_labels = compute_latents(source.test), source.test.labels

    def score_split(count: int, seed: int) -> float:
        labeled = source.train.take_subset(sample_labeled_indices(source.train.labels, count, seed))
        model = KNeighborsClassifier(neighbors).fit(compute_latents(labeled), labeled.labels)
        return float(model.score(test_latents, test_labels))

    return {
        f"knn_accuracy_{n}": fmean(score_split(n, seed) for seed in range(seeds)) for n in labels
    }
