"""Time and memory: speed.py [FUNCTION…]. Requires an idle machine.

`PEER_PYTHON` names an interpreter with the dependency group `peers`; `make benchmark` sets it.
"""

import copy
import gc
import os
import sys
import tempfile
import time
import timeit
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from harness import (
    PEER_PYTHON,
    SSL_MNIST,
    add_smoke_overrides,
    limit_cases,
    run_benchmarks,
    select_size,
    time_process,
    time_training,
)
from lightning import Callback
from PIL import Image
from real_data import load_mnist
from scipy import stats

from ssl_mnist import VonMisesFisher
from ssl_mnist.base.hardware import choose_precision
from ssl_mnist.base.images import to_bytes, to_float
from ssl_mnist.base.startup import configure_allocator
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.data.augmentations import RandomWarp
from ssl_mnist.io.download import get_dataset_directory
from ssl_mnist.methods.terms.graph_labels import compute_hardness
from ssl_mnist.pipeline.job import run_job
from ssl_mnist.runs import Run

KERAS_COMMAND = PEER_PYTHON, Path(__file__).with_name("keras_peers.py")
PRECISIONS = dict.fromkeys([choose_precision("cpu"), "32-true"])  # bf16 only where it is native
REFERENCE_STEPS = select_size(100, 10)


def print_cost(name, result):
    """Print the time and peak memory of a `ProcessResult`."""
    print(f"{name}: {result.seconds:.1f} s, {result.gigabytes:.3f} GB", flush=True)


def time_default_run():
    """Time the default configuration on `mnist_5k` and on MNIST."""
    for override in limit_cases(["data=mnist_5k", "labels=100"]):
        run, result = time_training(override)
        print_cost(f"{override}, accuracy {run.summary['test_accuracy']:.2%}", result)


def compare_with_checkout():
    """Time training processes interleaved with those of the checkout at `BASELINE`, if set."""
    if "BASELINE" not in os.environ:
        return
    for precision, preset in limit_cases(product(PRECISIONS, ("labels=100", "experiment=fast"))):
        overrides = add_smoke_overrides(f"trainer.precision={precision}", preset)
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            baseline, current = (
                time_process(*SSL_MNIST, "train", *overrides, **environment).seconds
                for environment in ({"PYTHONPATH": os.environ["BASELINE"]}, {})
            )
        ratio = current / baseline
        print(*overrides, f"{current:.1f} s against {baseline:.1f} s: {ratio:.2f}", flush=True)


def train_with_callback(callback_class, *arguments):
    """Train in this process, with normal logging and checkpoints and one additional callback."""
    callback = f"+callbacks.benchmark._target_={Path(__file__).stem}.{callback_class.__name__}"
    overrides = ConfigOverrides.from_arguments(add_smoke_overrides(*arguments, callback))
    config = overrides.compose_config()
    configure_allocator()
    gc.freeze()
    with tempfile.TemporaryDirectory() as directory:
        run_job(overrides, config, Run(directory), time.time())
    gc.unfreeze()


class ReferenceLoop(Callback):
    """After every `REFERENCE_STEPS` training steps, time as many equivalent steps in plain PyTorch.

    The reference also classifies the images of each validation and of the relabeling step. It
    has no logging and no checkpoints.
    """

    def on_train_start(self, trainer, module):
        self.network, self.teacher = copy.deepcopy(module.network), copy.deepcopy(module.network)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), 3e-3, weight_decay=0.05, fused=True
        )
        self.reference_seconds, self.start = 0.0, time.perf_counter()

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step % REFERENCE_STEPS:
            return
        start, datamodule, network = time.perf_counter(), module.datamodule, self.network
        term = module.method.terms["pseudo_label"]
        decoded = module.method.terms["reconstruction"].subset
        targets, hardness = term.propagated_labels, term.hardness.clone()
        ema_parameters = list(self.teacher.parameters()), list(network.parameters())
        for step in range(REFERENCE_STEPS):
            if step % 50 == 0:
                hard_indices = hardness.topk(len(targets) // 25).indices
            mined_indices = hard_indices[torch.randint(len(hard_indices), (32,))]
            indices = torch.cat([torch.randint(len(targets), (104,)), mined_indices])
            images = datamodule.phase_augmentation(datamodule.data.images[indices] / 255)
            images, labels = datamodule.augmentation(images), targets[indices]
            with torch.autocast("cpu", enabled=trainer.precision == "bf16-mixed"):
                latents = network.encoder(images)
                logits = network.head(latents).float()
                losses = F.cross_entropy(logits, labels, reduction="none", label_smoothing=0.2)
                reconstructions = network.decoder(latents[decoded]).float().sigmoid()
                pixel_loss = F.mse_loss(reconstructions, images[decoded])
            batch_hardness = compute_hardness(logits.detach(), labels)
            hardness[indices] = hardness[indices].lerp(batch_hardness, 0.7)
            self.optimizer.zero_grad()
            (0.1 * losses[:8].mean() + losses[8:].mean() + 8 * pixel_loss).backward()
            self.optimizer.step()
            with torch.no_grad():
                torch._foreach_lerp_(*ema_parameters, 0.03)
        self.reference_seconds += time.perf_counter() - start

    def on_validation_end(self, trainer, module):
        self.time_inference(module.teacher.reference, module.datamodule.val.images)

    def time_inference(self, batch_norm_images, images):
        """Update the teacher's batch-norm statistics and classify `images`, as reference time."""
        start = time.perf_counter()
        with torch.no_grad():
            self.teacher.train()(batch_norm_images / 255)
            for batch in images.split(250):
                self.teacher.eval()(batch / 255)
        self.reference_seconds += time.perf_counter() - start

    def on_train_end(self, trainer, module):
        relabeled = module.method.terms["pseudo_label"].is_uncertain
        self.time_inference(module.teacher.reference, module.datamodule.data.images[relabeled])
        seconds = time.perf_counter() - self.start - self.reference_seconds
        print(
            f"\nssl-mnist {seconds:.1f} s, plain PyTorch {self.reference_seconds:.1f} s, "
            f"ratio {seconds / self.reference_seconds:.3f}"
        )


def measure_loop_overhead():
    """Compare the training loop's time with that of `ReferenceLoop`."""
    # The reference takes half of the wall time, so the checkpoint interval is twice the default.
    overrides = "data=mnist_dev", "trainer.accelerator=cpu", "checkpoint_seconds=10"
    # On the small pool of smoke mode, label propagation may be below the default `min_accuracy`.
    smoke_overrides = select_size([], ["method.propagation.min_accuracy=0"])
    train_with_callback(ReferenceLoop, *overrides, *smoke_overrides)


def compare_vmf_with_keras():
    """Compare the test loss and time of `vmf_fast` with those of the Keras vMF-VAE."""
    run, result = time_training("experiment=vmf_fast")
    print(f"vmf_fast: loss {run.summary['test_reconstruction_loss']:.1f}, {result.seconds:.1f} s")
    for backend in limit_cases(["tensorflow", "jax"]):
        keras = time_process(
            *KERAS_COMMAND, "vmf", get_dataset_directory("MNIST"), KERAS_BACKEND=backend
        )
        ratio = keras.seconds / result.seconds
        print(f"{backend}: loss {float(keras.output):.1f}, {keras.seconds:.1f} s, {ratio:.1f}×")


class LastPhaseThroughput(Callback):
    """Print the images per second of the last phase, whose batches have 128 images."""

    def on_train_batch_end(self, trainer, module, *_):
        steps = module.scheduler.phases[-1].steps
        if trainer.global_step == steps.start:
            self.start = time.perf_counter()
        if trainer.global_step == steps.stop:
            rate = 128 * len(steps) / (time.perf_counter() - self.start)
            print(f"\nssl-mnist, {trainer.precision}: {rate:,.0f} images/s")


def compare_conv_with_keras():
    """Compare the training throughput of `report/conv_augmented_semi` with that of Keras."""
    for precision in limit_cases(PRECISIONS):
        overrides = "experiment=report/conv_augmented_semi", f"trainer.precision={precision}"
        train_with_callback(LastPhaseThroughput, *overrides)
        policy = "float32" if precision == "32-true" else "mixed_bfloat16"
        rate = float(
            time_process(*KERAS_COMMAND, "conv", get_dataset_directory("MNIST"), policy).output
        )
        print(f"Keras, {policy}: {rate:,.0f} images/s")


def compare_sampling_with_scipy():
    """Time 100,000 von Mises-Fisher samples, including construction of the distribution."""
    count = select_size(100_000, 1000)

    def time_sampler(sampler, loc):
        return 1000 * min(timeit.repeat(partial(sampler, loc), number=1, repeat=9))

    for dimensions in 4, 64:
        loc = F.normalize(torch.randn(dimensions, dtype=torch.float64), dim=0)
        scipy_ms = time_sampler(lambda loc: stats.vonmises_fisher(loc, 20).rvs(count), loc.numpy())
        for dtype in torch.float32, torch.float64:
            ms = time_sampler(lambda loc: VonMisesFisher(loc, 20.0).sample((count,)), loc.to(dtype))
            ratio = scipy_ms / ms
            print(f"d={dimensions} {dtype}: {ms:.1f} ms, SciPy {scipy_ms:.1f} ms, {ratio:.1f}×")


def time_prediction():
    """Time `--help`, and `predict` on one PNG file and on the MNIST test set as PNG files."""

    def time_command(*command):
        return min(time_process(*command).seconds for _ in range(select_size(3, 1)))

    run, _ = time_training("data=mnist_5k", f"steps={select_size(100, 10)}")
    images = load_mnist()[1].images
    with tempfile.TemporaryDirectory() as directory:
        for index, image in enumerate(images):
            Image.fromarray(image).save(f"{directory}/{index}.png")
        import_seconds = time_command(sys.executable, "-c", "import torch")
        file_seconds = time_command(*SSL_MNIST, "predict", run.directory, f"{directory}/0.png")
        directory_seconds = time_command(*SSL_MNIST, "predict", run.directory, directory)
    ratio, rate = file_seconds / import_seconds, len(images) / (directory_seconds - file_seconds)
    print(f"--help {time_command(*SSL_MNIST, '--help'):.2f} s")
    print(f"predict 1 file {file_seconds:.2f} s, import torch {import_seconds:.2f} s, {ratio:.2f}×")
    print(f"predict {len(images):,} PNG files: {rate:,.0f} images/s")


def time_subcommands():
    """Time the process of each subcommand and of the estimator, on 600 and on 60,000 images."""

    def time_subcommand(name, *arguments):
        print_cost(name, time_process(*SSL_MNIST, *arguments))

    steps = select_size(100, 10)
    run = time_training("data=mnist_5k", f"steps={steps}")[0].directory
    vae_run = time_training("data=mnist_5k", "steps=10", "model=vmf")[0].directory
    images, labels = load_mnist("FashionMNIST")[0]
    script = (
        "import sys, numpy, ssl_mnist; X, y = numpy.load(sys.argv[1]).values(); y[100:] = -1;"
        f"ssl_mnist.SemiSupervisedClassifier(steps={steps}).fit(X, y).predict(X)"
    )
    with tempfile.TemporaryDirectory() as directory:
        time_subcommand("export", "export", run, "--output", f"{directory}/model.onnx")
        time_subcommand("generate", "generate", vae_run, "--output", f"{directory}/samples.png")
        time_subcommand("report", "report", run, vae_run, "--output", directory)
        for size in limit_cases([600, 60_000]):
            np.savez(pool := f"{directory}/{size}.npz", images=images[:size], labels=labels[:size])
            suggest = "suggest", pool, "--count", 100, "--output", f"{directory}/{size}.csv"
            time_subcommand(f"predict, {size}", "predict", run, pool)
            time_subcommand(f"evaluate, {size}", "evaluate", run, pool)
            time_subcommand(f"suggest, {size}", *suggest)
            time_subcommand(f"suggest --run, {size}", *suggest, "--run", run)
            result = time_process(sys.executable, "-c", script, pool)
            print_cost(f"estimator, {steps} steps, {size}", result)


def measure_pool_scaling():
    """Measure time and memory on one and on ten independently warped copies of MNIST."""
    (images, labels), steps = load_mnist()[0], select_size(300, 20)
    batches = torch.from_numpy(images)[:, None].split(1000)
    warp = RandomWarp(12, log_scale=0.1, shear=0.2, elastic=0.02)
    torch.manual_seed(0)
    for copy_count in limit_cases([1, 10]):
        pool = torch.cat([to_bytes(warp(to_float(batch)))[:, 0] for batch in batches * copy_count])
        with tempfile.TemporaryDirectory() as directory:
            np.savez(f"{directory}/pool", images=pool.numpy(), labels=np.tile(labels, copy_count))
            overrides = f"data.path={directory}/pool.npz", "labels=100", f"steps={steps}"
            _, result = time_training("data=glyphs", *overrides)
        print_cost(f"{len(pool):,} images, {steps} steps", result)


def measure_class_scaling():
    """Measure time and memory on three-digit images, labeled by the last digit or the number."""
    images, digits = load_mnist()[0]
    indices = np.random.default_rng(0).integers(len(images), size=(3, select_size(20_000, 500)))
    numbers = 100 * digits[indices[0]] + 10 * digits[indices[1]] + digits[indices[2]]
    for class_count in limit_cases([10, 1000]):
        with tempfile.TemporaryDirectory() as directory:
            path = f"{directory}/pool.npz"
            np.savez(path, images=np.dstack(images[indices]), labels=numbers % class_count)
            overrides = f"data.path={path}", f"labels={2 * class_count}", "steps=20"
            _, result = time_training("data=glyphs", *overrides)
        print_cost(f"{class_count} classes", result)


if __name__ == "__main__":
    run_benchmarks(
        time_default_run,
        compare_with_checkout,
        measure_loop_overhead,
        compare_vmf_with_keras,
        compare_conv_with_keras,
        compare_sampling_with_scipy,
        time_prediction,
        time_subcommands,
        measure_pool_scaling,
        measure_class_scaling,
    )
