"""The fusions that GraphTransfer is compared with. Each joins the side to the backbone's output."""

from typing import Any

import torch
from torch import Tensor, nn

from graftrec.nn.fusions.fusion import Fusion
from graftrec.nn.layers import ViewAttention
from graftrec.nn.network import Vectors

SLOW = 1 / 32
"""Scales a fusion's learned weights, and so their learning rate. At the rate that suits id
embeddings, they shut the side out within an epoch. It was chosen on generated data."""


class Concatenation(Fusion):
    """[g; a], so that the two scores add up (Eq. 22)."""

    is_columnwise = True

    def after(self, nodes: Tensor) -> Tensor:
        return torch.cat([nodes, self.side_nodes], dim=1)


class Summation(Fusion):
    """g + a."""

    is_columnwise = True

    def after(self, nodes: Tensor) -> Tensor:
        return nodes + self.side_nodes


class WeightedSummation(Fusion):
    """W1 a + W2 g for users, and W3 a + W4 g for items (Eq. 24). It starts as the plain sum."""

    def __init__(self, config: Any, side: Vectors, dim: int) -> None:
        super().__init__(config, side, dim)
        self.changes = nn.Parameter(torch.zeros(4, *[side.users.shape[1]] * 2))

    @property
    def weights(self) -> Tensor:
        """W1 to W4: the identity, plus what has been learned."""
        return torch.eye(self.changes.shape[1]).to(self.changes) + SLOW * self.changes

    def after(self, nodes: Tensor) -> Tensor:
        w1, w2, w3, w4 = self.weights
        users, items = nodes.split([len(self.side_users), len(self.side_items)])
        return torch.cat([self.side_users @ w1 + users @ w2, self.side_items @ w3 + items @ w4])


class AttentionFusion(Fusion):
    """AM-GCN's attention over the two vectors of each node."""

    def __init__(self, config: Any, side: Vectors, dim: int) -> None:
        super().__init__(config, side, dim)
        self.attention = ViewAttention(side.users.shape[1], 16, per_node=True, scale=SLOW)

    def after(self, nodes: Tensor) -> Tensor:
        return self.attention([nodes, self.side_nodes])
