"""The four networks in PyTorch."""

import torch
from problem import (
    CLASSES,
    CONV6_HIDDEN,
    CONV6_STAGES,
    CRITIC_WIDTHS,
    GENERATOR_BLOCKS,
    GENERATOR_WIDTH,
    LEAK,
    RESNET18_WIDTHS,
    VGG16_HIDDEN,
    VGG16_STAGES,
    Problem,
)
from torch import nn


def stages(widths: tuple[tuple[int, ...], ...]) -> list[nn.Module]:
    layers, inputs = [], 3
    for stage in widths:
        for width in stage:
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
            inputs = width
        layers.append(nn.MaxPool2d(2))
    return layers


def conv6() -> nn.Module:
    return nn.Sequential(
        *stages(CONV6_STAGES),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(CONV6_STAGES[-1][-1], CONV6_HIDDEN),
        nn.ReLU(inplace=True),
        nn.Linear(CONV6_HIDDEN, CLASSES),
    )


def vgg16(image_size: int) -> nn.Module:
    return nn.Sequential(
        *stages(VGG16_STAGES),
        nn.Flatten(),
        nn.Linear(VGG16_STAGES[-1][-1] * (image_size // 32) ** 2, VGG16_HIDDEN),
        nn.ReLU(inplace=True),
        nn.Linear(VGG16_HIDDEN, VGG16_HIDDEN),
        nn.ReLU(inplace=True),
        nn.Linear(VGG16_HIDDEN, CLASSES),
    )


class Residual(nn.Module):
    def __init__(self, body: list[nn.Module], shortcut: list[nn.Module] | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut or [])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


def resnet18() -> nn.Module:
    def normed(inputs: int, width: int, kernel: int, stride: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, width, kernel, stride, kernel // 2, bias=False)
        return [convolution, nn.BatchNorm2d(width)]

    inputs = RESNET18_WIDTHS[0]
    layers = [*normed(3, inputs, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for width in sorted(RESNET18_WIDTHS * 2):
        stride = width // inputs
        body = [*normed(inputs, width, 3, stride), nn.ReLU(inplace=True)]
        body += normed(width, width, 3, 1)
        shortcut = normed(inputs, width, 1, stride) if stride > 1 else None
        layers += [Residual(body, shortcut), nn.ReLU(inplace=True)]
        inputs = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, CLASSES))


def generator() -> nn.Module:
    def mirrored(inputs: int, width: int, kernel: int) -> list[nn.Module]:
        return [nn.ReflectionPad2d(kernel // 2), nn.Conv2d(inputs, width, kernel)]

    def settled(width: int) -> list[nn.Module]:
        return [nn.InstanceNorm2d(width), nn.ReLU(inplace=True)]

    narrow, wide = GENERATOR_WIDTH, 4 * GENERATOR_WIDTH
    layers = [*mirrored(3, narrow, 7), *settled(narrow)]
    for width in 2 * narrow, wide:
        layers += [nn.Conv2d(width // 2, width, 3, 2, 1), *settled(width)]
    for _ in range(GENERATOR_BLOCKS):
        body = [*mirrored(wide, wide, 3), *settled(wide), *mirrored(wide, wide, 3)]
        layers.append(Residual([*body, nn.InstanceNorm2d(wide)]))
    for width in 2 * narrow, narrow:
        layers += [nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1), *settled(width)]
    return nn.Sequential(*layers, *mirrored(narrow, 3, 7), nn.Tanh())


def critic() -> nn.Module:
    layers, inputs = [], 3
    for width in CRITIC_WIDTHS:
        layers.append(nn.Conv2d(inputs, width, 4, 2, 1))
        layers += [nn.InstanceNorm2d(width)] * (inputs > 3) + [nn.LeakyReLU(LEAK, inplace=True)]
        inputs = width
    return nn.Sequential(*layers, nn.Conv2d(inputs, 1, 4, 1, 1))


def build(problem: Problem) -> nn.ModuleList:
    """A classifier alone, or CycleGAN's two generators and two critics."""
    makers = {
        "conv6": [conv6],
        "vgg16": [lambda: vgg16(problem.image_size)],
        "resnet18": [resnet18],
        "cyclegan": [generator, generator, critic, critic],
    }
    parts = nn.ModuleList(make() for make in makers[problem.network])
    learnt = nn.Conv2d, nn.ConvTranspose2d, nn.Linear
    for index, layer in enumerate(each for each in parts.modules() if isinstance(each, learnt)):
        layer.weight.data = torch.from_numpy(problem.weights(index, tuple(layer.weight.shape)))
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return parts
