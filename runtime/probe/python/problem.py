"""What both frameworks share: the networks' sizes, their first weights, and the data.

src/vision/networks.cpp writes the same networks as ONNX graphs.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Batch = tuple[Floats, NDArray[np.generic]]

CLASSES = 400
CONV6_STAGES = (32, 32), (64, 64), (128, 128)
CONV6_HIDDEN = 256
VGG16_STAGES = (64,) * 2, (128,) * 2, (256,) * 3, (512,) * 3, (512,) * 3
VGG16_HIDDEN = 4096
RESNET18_WIDTHS = 64, 128, 256, 512
GENERATOR_WIDTH = 32
GENERATOR_BLOCKS = 3
CRITIC_WIDTHS = 32, 48, 64
CYCLE_WEIGHT = 10
LEAK = 0.2
NORM_EPSILON = 1e-5
ADAM_EPSILON = 1e-8
LEARNING_RATES = {"conv6": 1e-3, "vgg16": 1e-4, "resnet18": 1e-3, "cyclegan": 2e-4}

DIRECTIONS = 8


@dataclass(frozen=True)
class Problem:
    network: str
    image_size: int
    batch_size: int
    seed: int

    def weights(self, index: int, shape: tuple[int, ...]) -> Floats:
        """He's start for the index-th filter or matrix, in PyTorch's order of axes."""
        values = np.random.default_rng([self.seed, 0, index]).random(shape, np.float32)
        values -= 0.5
        values *= math.sqrt(24 / math.prod(shape[1:]))
        return values

    def batch(self, index: int) -> Batch:
        """Noisy stripes, channels first, and their directions; for CycleGAN, other stripes."""
        random = np.random.default_rng([self.seed, 1, index])
        if self.network == "cyclegan":
            upright = np.zeros(self.batch_size, np.int64)
            return self._stripes(upright, random), self._stripes(upright + DIRECTIONS // 2, random)
        directions = random.integers(DIRECTIONS, size=self.batch_size)
        return self._stripes(directions, random), directions

    def _stripes(self, directions: NDArray[np.int64], random: np.random.Generator) -> Floats:
        count, size = len(directions), self.image_size
        angles = (directions * np.pi / DIRECTIONS).reshape(count, 1, 1, 1)
        rows, columns = np.mgrid[:size, :size]
        phases = random.uniform(0, 2 * np.pi, angles.shape)
        waves = np.sin(columns * np.cos(angles) + rows * np.sin(angles) + phases)
        images: Floats = random.random((count, 3, size, size), np.float32)
        images += 1.5 * waves - 0.5
        images /= 2
        return images
