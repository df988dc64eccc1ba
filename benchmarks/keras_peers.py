"""Keras versions of the two reference models, as speed baselines. `KERAS_BACKEND` is the backend.

keras_peers.py vmf MNIST_DIRECTORY          prints the test loss after 50 epochs
keras_peers.py conv MNIST_DIRECTORY POLICY  prints images/s; POLICY is float32 or mixed_bfloat16
"""

import gzip
import sys
import time
from pathlib import Path
from typing import override

import keras
import numpy as np
from harness import select_size
from keras import layers, ops


def load_images(directory, split):
    """Return the images (N, 784) in [0, 1] of the MNIST split "train" or "t10k"."""
    path = Path(directory, f"{split}-images-idx3-ubyte")
    content = (
        path.read_bytes()
        if path.exists()
        else gzip.decompress(path.with_suffix(".gz").read_bytes())
    )
    images = np.frombuffer(content, np.uint8, offset=16).reshape(-1, 784)
    return images[: select_size(None, 1000)].astype("float32") / 255


class VonMisesFisherSampler(layers.Layer):
    """Sample a vMF distribution around each input's direction, with κ = 20 in four dimensions."""

    def __init__(self):
        super().__init__()
        cosines = np.linspace(-1, 1, 200_001)
        cdf = np.cumsum(np.exp(20 * (cosines - 1)) * np.sqrt(1 - cosines**2))
        probabilities = (np.arange(100_000) + 0.5) / 100_000
        self.quantiles = np.interp(probabilities, cdf / cdf[-1], cosines).astype("float32")
        self.seeds = keras.random.SeedGenerator(0)

    @override
    def call(self, inputs):
        loc = ops.normalize(inputs)
        indices = keras.random.randint((ops.shape(loc)[0], 1), 0, 100_000, seed=self.seeds)
        cosine = ops.take(self.quantiles, indices)
        noise = keras.random.normal(ops.shape(loc), seed=self.seeds)
        tangent = ops.normalize(noise - ops.sum(noise * loc, 1, keepdims=True) * loc)
        return cosine * loc + ops.sqrt(1 - cosine**2) * tangent


def train_vmf(directory):
    """Train the vMF-VAE, and print its test loss."""
    train, test = load_images(directory, "train"), load_images(directory, "t10k")
    encoder = [keras.Input((784,)), layers.Dense(256, "relu"), layers.Dense(4)]
    model = keras.Sequential(
        [*encoder, VonMisesFisherSampler(), layers.Dense(256, "relu"), layers.Dense(784)]
    )
    model.compile("adam", lambda x, logits: ops.sum(ops.binary_crossentropy(x, logits, True), 1))
    epochs = select_size(50, 1)
    history = model.fit(train, train, 100, epochs, verbose=0, validation_data=(test, test))
    print(history.history["val_loss"][-1])


def time_conv(directory, policy):
    """Time the second phase of report/conv_augmented_semi: 128 images encoded, 64 decoded."""
    from tensorflow.keras.preprocessing.image import ImageDataGenerator

    keras.mixed_precision.set_global_policy(policy)
    maps = inputs = keras.Input((28, 28, 1))
    for _ in range(3):
        maps = layers.Conv2D(32, 3, padding="same", activation="relu")(maps)
        maps = layers.MaxPooling2D(padding="same")(maps)
    predictions = layers.Dense(10, "softmax")(
        layers.Flatten()(layers.Lambda(lambda x: x[:64])(maps))
    )
    maps = layers.Lambda(lambda x: x[64:])(maps)
    for padding in "same", "same", "valid":
        maps = layers.UpSampling2D()(layers.Conv2D(32, 3, padding=padding, activation="relu")(maps))
    model = keras.Model(
        inputs, [predictions, layers.Conv2D(1, 3, padding="same", activation="sigmoid")(maps)]
    )
    model.compile("adamw", ["sparse_categorical_crossentropy", "mse"])

    generator = ImageDataGenerator(
        rotation_range=8, width_shift_range=0.08, height_shift_range=0.08
    )
    flow = generator.flow(load_images(directory, "train").reshape(-1, 28, 28, 1), batch_size=128)
    labels = np.arange(64) % 10

    def generate_batches():
        while True:
            batch = next(flow)
            if len(batch) == 128:
                yield batch, (labels, batch[64:])

    epoch_end_times, steps = [], select_size(100, 2)
    timer = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: epoch_end_times.append(time.perf_counter())
    )
    model.fit(generate_batches(), epochs=3, steps_per_epoch=steps, verbose=0, callbacks=[timer])
    # The first epoch is excluded, since it traces the graph.
    print(2 * steps * 128 / (epoch_end_times[-1] - epoch_end_times[0]))


if __name__ == "__main__":
    {"vmf": train_vmf, "conv": time_conv}[sys.argv[1]](*sys.argv[2:])
