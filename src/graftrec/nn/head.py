"""The trainable form of `scoring.head`."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from graftrec.nn.sparse import Pairs


class Head(nn.Module):
    """A dot product of the vectors' first columns, plus an MLP over the sum of the others.

    A first dense layer over [user; item] is such a sum, so a backbone applies its two halves once
    a node instead of once a pair.
    """

    def __init__(self, width: int, layers: int) -> None:
        """Each of the `layers` hidden layers is half as wide as the one before."""
        super().__init__()
        widths = [max(2, width >> layer) if layer else width for layer in range(layers)]
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([*widths, 1]))
        self.width = width

    def forward(self, users: Tensor, items: Tensor, pairs: Pairs) -> Tensor:
        """The score of each pair."""
        split = users.shape[1] - self.width
        active = pairs.sums(users[:, split:], items[:, split:])
        for layer in self.layers:
            active = layer(active.relu())
        return active[:, 0] + (pairs.dots(users[:, :split], items[:, :split]) if split else 0)

    def arrays(self) -> list[np.ndarray]:
        stacked = (torch.cat([x.weight.T, x.bias[None]]) for x in self.layers)  # type: ignore[index, list-item]
        return [each.detach().cpu().numpy() for each in stacked]
