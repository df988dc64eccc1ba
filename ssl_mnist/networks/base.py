"""The interface of every network: `encode`, `classify` and, with a decoder, `decode`."""

from torch import Tensor, nn

from ssl_mnist.base.errors import UserError


class Network(nn.Module):
    """An encoder, a linear classification head on its latents, and an optional decoder.

    `encode` returns the *encoding*, from which `to_latent` computes the *latents*. In a plain
    autoencoder the two are equal. In a VAE the encoding holds the posterior's parameters, and the
    latents are the posterior's mode.

    A subclass is constructed with the keywords `image_format` and `classes`, and those of its
    config.

    Args:
        encoder: Maps images (N, C, H, W) to the encoding.
        decoder: Maps latents (N, latent_size) to pixel logits (N, C, H, W). May be None.
        latent_size: Number of latent dimensions.
        classes: Number of classes.
    """

    uses_embeddings = False  # True if the inputs are embeddings (N, D) instead of images

    def __init__(
        self, encoder: nn.Module, decoder: nn.Module | None, latent_size: int, classes: int
    ) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.head: nn.Module = nn.Linear(latent_size, classes)
        self.latent_size = latent_size

    def encode(self, images: Tensor) -> Tensor:
        """Return the encoding (N, encoding_size) of images (N, C, H, W) in [0, 1]."""
        return self.encoder(images)

    def to_latent(self, encoding: Tensor) -> Tensor:
        """Return the latents (N, latent_size) of an encoding, deterministically."""
        return encoding

    def classify(self, encoding: Tensor) -> Tensor:
        """Return the class logits (N, classes) of an encoding."""
        return self.head(self.to_latent(encoding))

    def decode(self, latents: Tensor) -> Tensor:
        """Return the pixel logits (N, C, H, W) of latents (N, latent_size).

        Raises:
            UserError: If the network has no decoder.
        """
        if self.decoder is None:
            raise UserError(f"{type(self).__name__} has no decoder. Set model= to an autoencoder.")
        return self.decoder(latents)

    def reconstruct(self, encoding: Tensor) -> Tensor:
        """Return the pixel logits (N, C, H, W) of an encoding."""
        return self.decode(self.to_latent(encoding))

    def forward(self, images: Tensor) -> Tensor:
        """Return the class logits (N, classes) of images (N, C, H, W) in [0, 1]."""
        return self.classify(self.encode(images))

    def initialize_decoder_bias(self, mean_image: Tensor) -> None:
        """Set the decoder's last bias, if any, so that the initial output is the mean image.

        A decoder that has to learn a dark background can saturate at an all-black output.

        Args:
            mean_image: (C, H, W) in [0, 1]. A bias that is not per pixel is set from its mean.
        """
        parameters = self.decoder.named_parameters() if self.decoder else ()
        if biases := [parameter for name, parameter in parameters if "bias" in name]:
            is_per_pixel = biases[-1].numel() == mean_image.numel()
            target = mean_image.flatten() if is_per_pixel else mean_image.mean()
            biases[-1].data.copy_(target.logit(eps=1e-3))
