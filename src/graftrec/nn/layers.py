"""Small layers that several parts use."""

import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graftrec.nn.sparse import SparseMatrix


def graph_norm(width: int, scale: float = 1.0) -> nn.BatchNorm1d:
    """Batch norm whose batch is the whole graph, so its statistics are exact at any time."""
    norm = nn.BatchNorm1d(width, track_running_stats=False)
    nn.init.constant_(norm.weight, scale)
    return norm


class FeatureSum(nn.Module):
    """For each row of a feature matrix, the weighted sum of learned token vectors."""

    def __init__(self, features: sp.csr_array, width: int, scale: float = 0.1) -> None:
        super().__init__()
        self.features = SparseMatrix(features)
        self.tokens = nn.Parameter(torch.randn(features.shape[1], width) * scale)

    def forward(self) -> Tensor:
        return self.features(self.tokens)
