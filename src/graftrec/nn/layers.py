"""Small layers that several parts use."""

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graftrec.nn.graph import Graph
from graftrec.nn.sparse import SparseMatrix
from graftrec.util.sparse import unit_rows


def graph_norm(width: int, scale: float = 1.0) -> nn.BatchNorm1d:
    """Batch norm whose batch is the whole graph, so its statistics are exact at any time."""
    norm = nn.BatchNorm1d(width, track_running_stats=False)
    nn.init.constant_(norm.weight, scale)
    return norm


class FeatureSum(nn.Module):
    """For each row of a feature matrix, the weighted sum of learned token embeddings."""

    def __init__(self, features: sp.csr_array, width: int, scale: float = 0.1) -> None:
        super().__init__()
        self.features = SparseMatrix(features)
        self.tokens = nn.Parameter(torch.randn(features.shape[1], width) * scale)

    def forward(self) -> Tensor:
        return self.features(self.tokens)


class NodeFeatures(FeatureSum):
    """A feature vector for each user, then for each item. A side with no table gets zeros."""

    def __init__(self, graph: Graph, width: int) -> None:
        tables = (graph.data.user_features, graph.users), (graph.data.item_features, graph.items)
        blocks = [unit_rows(f.matrix) if f else sp.csr_array((size, 1)) for f, size in tables]
        super().__init__(sp.block_diag(blocks, format="csr"), width)


class ViewAttention(nn.Module):
    """A weighted mean of each node's views, by softmax(q . tanh(W z + b)).

    AM-GCN gives each node its own weights; HAN averages the logits over the nodes.
    """

    def __init__(self, width: int, hidden: int, *, per_node: bool, scale: float = 1) -> None:
        """`scale` multiplies the logits, so a low one slows the attention's learning."""
        super().__init__()
        self.per_node, self.scale = per_node, scale
        self.logits = nn.Sequential(
            nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, 1, bias=False)
        )

    def forward(self, views: list[Tensor]) -> Tensor:
        stacked = torch.stack(views)
        logits = self.logits(stacked) * self.scale
        shares = (logits if self.per_node else logits.mean(dim=1, keepdim=True)).softmax(dim=0)
        return (shares * stacked).sum(dim=0)


def keep_signal(network: nn.Module) -> None:
    """Start each dense layer with no bias, and with weights that keep the scale of its input.

    PyTorch's defaults shrink the signal and add a bias, so after a few layers all nodes are alike.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            nn.init.xavier_uniform_(layer.weight, gain=2**0.5)
        for name, weights in layer.named_parameters(recurse=False):
            if name.startswith("bias"):
                nn.init.zeros_(weights)
