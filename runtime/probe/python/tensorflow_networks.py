"""The four networks in TensorFlow, with channels last."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import layers
from problem import (
    CLASSES,
    CONV6_HIDDEN,
    CONV6_STAGES,
    CRITIC_WIDTHS,
    GENERATOR_BLOCKS,
    GENERATOR_WIDTH,
    LEAK,
    NORM_EPSILON,
    RESNET18_WIDTHS,
    VGG16_HIDDEN,
    VGG16_STAGES,
    Problem,
)

Tensor = Any


class Networks:
    """Gives each layer its weights as it is made, so in the same order as PyTorch's."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._made = 0

    def conv6(self, x: Tensor) -> Tensor:
        x = layers.GlobalAveragePooling2D()(self._stages(x, CONV6_STAGES))
        return self._dense(self._dense(x, CONV6_HIDDEN, "relu"), CLASSES)

    def vgg16(self, x: Tensor) -> Tensor:
        x = layers.Flatten()(layers.Permute((3, 1, 2))(self._stages(x, VGG16_STAGES)))
        for _ in range(2):
            x = self._dense(x, VGG16_HIDDEN, "relu")
        return self._dense(x, CLASSES)

    def resnet18(self, x: Tensor) -> Tensor:
        def normed(x: Tensor, width: int, kernel: int, stride: int) -> Tensor:
            x = self._convolve(x, width, kernel, stride, kernel // 2, use_bias=False)
            return layers.BatchNormalization(momentum=0.9, epsilon=NORM_EPSILON)(x)

        x = layers.ReLU()(normed(x, RESNET18_WIDTHS[0], 7, 2))
        x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
        for width in sorted(RESNET18_WIDTHS * 2):
            stride = width // x.shape[-1]
            body = normed(layers.ReLU()(normed(x, width, 3, stride)), width, 3, 1)
            x = layers.ReLU()(body + (normed(x, width, 1, stride) if stride > 1 else x))
        return self._dense(layers.GlobalAveragePooling2D()(x), CLASSES)

    def generator(self, x: Tensor) -> Tensor:
        def mirrored(x: Tensor, width: int, kernel: int) -> Tensor:
            margins = [[0, 0], *[[kernel // 2] * 2] * 2, [0, 0]]
            return self._convolve(keras.ops.pad(x, margins, mode="reflect"), width, kernel)

        def settled(x: Tensor) -> Tensor:
            return layers.ReLU()(instance_norm(x))

        narrow, wide = GENERATOR_WIDTH, 4 * GENERATOR_WIDTH
        x = settled(mirrored(x, narrow, 7))
        for width in 2 * narrow, wide:
            x = settled(self._convolve(x, width, 3, 2, 1))
        for _ in range(GENERATOR_BLOCKS):
            x = instance_norm(mirrored(settled(mirrored(x, wide, 3)), wide, 3)) + x
        for width in 2 * narrow, narrow:
            # "same" would drop the last row and column, and PyTorch drops the first.
            x = layers.Conv2DTranspose(width, 3, 2, kernel_initializer=self._start())(x)
            x = settled(layers.Cropping2D(((1, 0), (1, 0)))(x))
        return keras.ops.tanh(mirrored(x, 3, 7))

    def critic(self, x: Tensor) -> Tensor:
        for index, width in enumerate(CRITIC_WIDTHS):
            x = self._convolve(x, width, 4, 2, 1)
            x = layers.LeakyReLU(LEAK)(instance_norm(x) if index else x)
        return self._convolve(x, 1, 4, 1, 1)

    def _stages(self, x: Tensor, widths: tuple[tuple[int, ...], ...]) -> Tensor:
        for stage in widths:
            for width in stage:
                x = self._convolve(x, width, 3, 1, 1, activation="relu")
            x = layers.MaxPooling2D(2)(x)
        return x

    def _convolve(
        self, x: Tensor, width: int, kernel: int, stride: int = 1, margin: int = 0, **more: Any
    ) -> Tensor:
        # "same" is the fast way, but with a stride it pads only the far sides.
        same = stride == 1 and 2 * margin == kernel - 1
        if margin and not same:
            x = layers.ZeroPadding2D(margin)(x)
        padding = "same" if same else "valid"
        start = self._start()
        return layers.Conv2D(width, kernel, stride, padding, kernel_initializer=start, **more)(x)

    def _dense(self, x: Tensor, width: int, activation: str | None = None) -> Tensor:
        return layers.Dense(width, activation, kernel_initializer=self._start())(x)

    def _start(self) -> Callable[..., Tensor]:
        index = self._made
        self._made += 1

        def start(shape: tuple[int, ...], dtype: object = None) -> Tensor:
            *window, inputs, outputs = shape
            values = self._problem.weights(index, (outputs, inputs, *window))
            return tf.constant(values.transpose(*range(2, len(shape)), 1, 0))

        return start


def instance_norm(x: Tensor) -> Tensor:
    return layers.GroupNormalization(-1, epsilon=NORM_EPSILON, center=False, scale=False)(x)


def build(problem: Problem) -> list[keras.Model]:
    """A classifier alone, or CycleGAN's two generators and two critics."""
    networks = Networks(problem)
    names = ["generator"] * 2 + ["critic"] * 2 if problem.network == "cyclegan" else []
    parts = []
    for name in names or [problem.network]:
        images = keras.Input((problem.image_size, problem.image_size, 3))
        parts.append(keras.Model(images, getattr(networks, name)(images)))
    return parts
