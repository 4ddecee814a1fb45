"""ARPL-EMA's classifier for each view, and the pair of networks that make confusing samples."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spallwatch.training.layers import Ema, block

FEATURES = 64
NOISE = 32


class OrdersBackbone(nn.Module):
    """(batch, hypotheses, 32, 32) to features.

    Rows are different harmonics, not neighbouring pixels, so they enter as channels. Convolutions
    run along slip with weights shared by the hypotheses, which meet only after the best slip is
    taken.
    """

    def __init__(self, shape: Sequence[int], attention: bool, width: int = 48) -> None:
        super().__init__()
        hypotheses, rows, columns = shape
        self.lines = nn.Conv2d(rows - 1, width, (1, 3), padding=(0, 1), bias=False)
        self.facts = nn.Conv2d(columns, width, 1, bias=False)
        self.identity = nn.Parameter(0.3 * torch.randn(width, hypotheses, 1))
        self.slips = nn.Sequential(
            nn.LeakyReLU(0.1),
            block(width, width, (1, 3), (1, 2)),
            block(width, width, (1, 3), (1, 2)),
            Ema(width, 4) if attention else nn.Identity(),
        )
        self.joint = nn.Sequential(
            block((width + columns) * hypotheses, 192, (1, 1)),
            block(192, 128, (1, 1)),
            nn.Flatten(),
            nn.Linear(128, FEATURES),
        )

    def forward(self, images: Tensor) -> Tensor:
        facts = images[:, :, -1:].permute(0, 3, 1, 2)
        maps = self.lines(images[:, :, :-1].transpose(1, 2)) + (self.facts(facts) + self.identity)
        best = self.slips(maps).amax(3, keepdim=True)
        return self.joint(torch.cat([best, facts], 1).flatten(1)[:, :, None, None])


class RawBackbone(nn.Module):
    """(batch, slices, 32, 32) to features, averaged over the slices of a window."""

    def __init__(self, shape: Sequence[int], attention: bool, width: int = 32) -> None:
        super().__init__()
        self.shape = tuple(shape)
        self.layers = nn.Sequential(
            # Neighbouring samples lie along a row, so the first filters are long and flat.
            block(1, width, (1, 15), (1, 2)),
            block(width, width, (3, 3), (2, 2)),
            block(width, 2 * width, (3, 3), (2, 2)),
            Ema(2 * width, 4) if attention else nn.Identity(),
            block(2 * width, FEATURES),
            Ema(FEATURES, 4) if attention else nn.Identity(),
        )

    def forward(self, images: Tensor) -> Tensor:
        features = self.layers(images.reshape(-1, 1, *self.shape[1:])).mean((2, 3))
        return features.reshape(-1, self.shape[0], FEATURES).mean(1)


class Arpl(nn.Module):
    """A backbone, a reciprocal point for each class, and the learned margin."""

    def __init__(self, backbone: nn.Module, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.points = nn.Parameter(0.1 * torch.randn(classes, FEATURES))
        self.margin = nn.Parameter(torch.zeros(()))

    def distances(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the mean squared distances to the points, each (batch, classes)."""
        features = self.backbone(images)
        products = features @ self.points.T
        squares = features.square().mean(1, keepdim=True) + self.points.square().mean(1)
        euclidean = squares - 2 * products / FEATURES
        return euclidean - products, euclidean

    def forward(self, images: Tensor) -> Tensor:
        return self.distances(images)[0]


def generator(shape: Sequence[int]) -> nn.Module:
    planes = shape[0]
    return nn.Sequential(
        nn.Linear(NOISE, 16 * 8 * 8),
        nn.Unflatten(1, (16, 8, 8)),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 16 * planes, 3, padding=1),
        nn.PixelShuffle(4),
    )


def discriminator(shape: Sequence[int]) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(shape[0], 16, 4, 4),
        nn.LeakyReLU(0.2),
        nn.Conv2d(16, 16, 2, 2),
        nn.LeakyReLU(0.2),
        nn.Flatten(),
        nn.Linear(math.prod(shape[1:]) // 4, 1),
    )
