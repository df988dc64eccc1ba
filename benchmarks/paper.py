"""Synthetic photographs of MNIST digits: dark ink, off center, on unevenly lit paper.

Each function in `SCENES` takes a uint8 digit (28, 28) and a NumPy random generator, and returns the
content of a JPEG or PNG file.
"""

import io

import numpy as np
from PIL import Image


def render_plain(digit, rng):
    """Render the digit on gray paper with a shadow, as a JPEG of 64 to 400 pixels per axis."""
    height, width = rng.integers(64, 401, 2)
    size = int(min(height, width) * rng.uniform(0.5, 1.0))
    resized = (
        np.asarray(Image.fromarray(digit).resize((size, size), Image.Resampling.BICUBIC)) / 255
    )
    threshold = rng.uniform(0.3, 0.7)  # a higher threshold gives a thinner stroke
    ink = np.zeros((height, width))
    top, left = rng.integers(0, height - size + 1), rng.integers(0, width - size + 1)
    ink[top : top + size, left : left + size] = np.clip((resized - threshold) * 5 + 0.5, 0, 1) * (
        resized > 0.1
    )

    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    slope, edge = rng.normal(size=2), rng.normal(size=3)
    light = 0.82 + 0.15 * np.tanh(slope[0] * x + slope[1] * y)
    light *= 1 - rng.uniform(0, 0.35) * (1 + np.tanh(8 * (edge[0] * x + edge[1] * y + edge[2]))) / 2
    scene = light * (1 - rng.uniform(0.6, 0.95) * ink) + rng.normal(0, 0.015, ink.shape)
    file = io.BytesIO()
    image = Image.fromarray((scene.clip(0, 1) * 255).astype(np.uint8))
    image.save(file, "JPEG", quality=int(rng.integers(60, 95)))
    return file.getvalue()


class Page:
    """A canvas of tinted paper, 40 to 400 pixels per axis, with slightly rotated coordinates."""

    def __init__(self, rng):
        self.rng = rng
        self.height = round(np.exp(rng.uniform(np.log(40), np.log(400))))
        self.width = int(np.clip(self.height * np.exp(rng.uniform(-0.3, 0.3)), 40, 400))
        self.size = min(self.height, self.width)
        self.rows, self.columns = np.mgrid[: self.height, : self.width].astype(np.float32)
        dy, dx = self.rows + 0.5 - self.height / 2, self.columns + 0.5 - self.width / 2
        angle = np.radians(rng.uniform(-4, 4) * (rng.random() < 0.6))
        self.x = dx * np.cos(angle) + dy * np.sin(angle)  # pixels from the center
        self.y = dy * np.cos(angle) - dx * np.sin(angle)
        tint = rng.uniform(0.8, 1) * rng.uniform((0.95, 0.95, 0.85), 1)
        self.colors = np.ones((self.height, self.width, 1), np.float32) * tint
        self.line_width = max(1, self.size * rng.uniform(0.005, 0.035))
        self.line_color = self.sample_color(0.05, 0.75)

    def sample_color(self, min_level, max_level):
        """Return a gray, blue or red RGB color with a base level in the given range."""
        hue = [(0, 0, 0), (0, 0.05, 0.35), (0.35, 0, 0)][self.rng.choice(3, p=(0.55, 0.35, 0.1))]
        return np.minimum(self.rng.uniform(min_level, max_level) + np.array(hue), 1)

    def fill_shape(self, depth, color):
        """Darken to `color` where `depth`, the signed distance in pixels inside a shape, is > 0."""
        alpha = np.clip(depth + 0.5, 0, 1)[..., None]
        self.colors = np.minimum(self.colors, self.colors * (1 - alpha) + alpha * color)

    def sample_rectangle(self, height, width):
        """Return the signed distance inside a randomly positioned rectangle, and its center."""
        y, x = self.rng.uniform(-0.5, 0.5, 2) * (self.height - height, self.width - width)
        return np.minimum(height / 2 - abs(self.y - y), width / 2 - abs(self.x - x)), (y, x)

    def draw_digit(self, digit, region_size, center=(0, 0)):
        """Draw the digit at a random scale and position in a square region around `center`."""
        size = min(max(round(region_size * self.rng.uniform(0.55, 1.05)), 24), self.size)
        resized = np.asarray(Image.fromarray(digit).resize((size, size), Image.Resampling.BICUBIC))
        max_offset = max(region_size - size, 0) / 2
        corner = np.add(center, self.rng.uniform(-max_offset, max_offset, 2)) - size / 2
        shape = np.array([self.height, self.width])
        top, left = np.clip(corner + shape / 2, 0, shape - size).round().astype(int)
        ink = np.zeros(shape)
        ink[top : top + size, left : left + size] = resized / 255
        edge_gain = self.rng.uniform(1.5, 5)
        self.fill_shape(
            (ink - self.rng.uniform(0.35, 0.6)) * edge_gain, self.sample_color(0.03, 0.35)
        )

    def encode_image(self):
        """Apply an illumination gradient and noise, and return the page as PNG or JPEG."""
        rng = self.rng
        slope = rng.normal(size=2) / self.size
        light = 1 - rng.uniform(0, 0.15) * (
            1 + np.tanh(2 * (slope[0] * self.x + slope[1] * self.y))
        )
        noise = rng.normal(0, rng.uniform(0, 0.025), light.shape)
        scene = self.colors * light[..., None] + noise[..., None]
        image, file = Image.fromarray((scene.clip(0, 1) * 255).astype(np.uint8)), io.BytesIO()
        if rng.random() < 0.3:
            image.save(file, "PNG", compress_level=1)
        else:
            image.save(file, "JPEG", quality=int(rng.integers(50, 96)))
        return file.getvalue()


def render_boxed(digit, rng):
    """Render the digit in a form box, some of whose edges may lie outside the image."""
    page = Page(rng)
    shape = np.array([page.height, page.width]) * (
        rng.uniform(0.7, 1.1) + rng.uniform(-0.05, 0.05, 2)
    )
    depth, center = page.sample_rectangle(*shape)
    page.fill_shape(page.line_width / 2 - abs(depth - page.line_width / 2), page.line_color)
    page.draw_digit(digit, min(*shape, page.size), center)
    return page.encode_image()


def render_ruled(digit, rng):
    """Render the digit over horizontal lines, and with probability 0.2 also vertical lines."""
    page = Page(rng)
    spacing = page.size * rng.uniform(0.3, 0.9)
    width = max(1, page.line_width * 0.7)
    for axis in [page.y, page.x][: 1 + (rng.random() < 0.2)]:
        distance = abs((axis + rng.uniform(0, spacing)) % spacing - spacing / 2)
        page.fill_shape(width / 2 - distance, page.line_color)
    page.draw_digit(digit, page.size)
    return page.encode_image()


def render_specks(digit, rng):
    """Render the digit with one to three specks at random positions."""
    page = Page(rng)
    for _ in range(rng.integers(1, 4)):
        row, column = rng.uniform(0, (page.height, page.width))
        radius = max(0.8, page.size * rng.uniform(0.005, 0.035))
        page.fill_shape(
            radius - np.hypot(page.rows - row, page.columns - column), page.sample_color(0.03, 0.5)
        )
    page.draw_digit(digit, page.size * rng.uniform(0.6, 1))
    return page.encode_image()


def render_on_table(digit, rng):
    """Render the digit on paper with a dark, textured background on some or all sides."""
    page = Page(rng)
    shape = np.array([page.height, page.width]) * rng.uniform(0.55, 1.05, 2)
    depth, center = page.sample_rectangle(*shape)
    texture = 1 + rng.uniform(0, 0.15) * np.sin(page.rows * rng.uniform(10, 60) / page.size)
    page.fill_shape(
        -depth, texture[..., None] * rng.uniform(0.05, 0.5) * rng.uniform((1, 0.7, 0.5), 1)
    )
    page.draw_digit(digit, min(*shape, page.size), center)
    return page.encode_image()


SCENES = {
    "plain": render_plain,
    "box": render_boxed,
    "ruled": render_ruled,
    "speck": render_specks,
    "table": render_on_table,
}


def render_blank(rng):
    """Render a random scene without a digit."""
    scene = list(SCENES.values())[rng.integers(len(SCENES))]
    return scene(np.zeros((28, 28), np.uint8), rng)
