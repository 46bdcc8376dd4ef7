"""The four models in PyTorch."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 384))
        self.join = nn.Linear(128, 128)
        self.feed = nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, 128))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.project(x).unflatten(-1, (3, 4, 32)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(q, k, v)
        x = x + self.join(attended.transpose(1, 2).flatten(2))
        return x + self.feed(x)


class MeanOverTokens(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.mean(1)


class FlattenChannelsLast(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


MODELS = {
    "logreg": lambda: [nn.Linear(100, 2)],
    "mlp": lambda: [nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10)],
    "cnn": lambda: [
        *(nn.Conv2d(1, 16, 8, 2, 3), nn.Tanh(), nn.MaxPool2d(2, 1)),
        *(nn.Conv2d(16, 32, 4, 2), nn.Tanh(), nn.MaxPool2d(2, 1)),
        *(FlattenChannelsLast(), nn.Linear(512, 32), nn.Tanh(), nn.Linear(32, 10)),
    ],
    "transformer": lambda: [nn.Embedding(8192, 128), Block(), Block(), MeanOverTokens(), nn.Linear(128, 4)],
}


def as_tensorflow(tensors: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """Views of a model's parameters, or of their gradients, in TensorFlow.js's layout."""
    axes = {1: (0,), 2: (1, 0), 4: (2, 3, 1, 0)}
    return [t.detach() if len(t) == 8192 else t.detach().permute(axes[t.dim()]) for t in tensors]


def make_model(name: str, weights: list[np.ndarray]) -> nn.Module:
    model = nn.Sequential(*MODELS[name]())
    for view, weight in zip(as_tensorflow(model.parameters()), weights, strict=True):
        view.copy_(torch.from_numpy(weight))
    return model


def as_input(x: np.ndarray, channels_last: bool = False) -> torch.Tensor:
    """With one channel the two layouts hold the same bytes, but their strides choose other kernels."""
    tensor = torch.from_numpy(x)
    if x.ndim < 4:
        return tensor
    return tensor.permute(0, 3, 1, 2) if channels_last else tensor.reshape(len(x), 1, *x.shape[1:3])
