"""A causal transformer over packed sequences. `scoring.transformer` is its twin for serving."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.sequential.batches import SequenceBatch

INITIAL_SCALE = 0.02
"""The spread of the first weights, as is usual for transformers."""


class ByteDropout(nn.Module):
    """Dropout from one random byte a number. PyTorch's own costs more than the layers between."""

    def __init__(self, chance: float) -> None:
        super().__init__()
        self.threshold = round(256 * chance)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.threshold):
            return values
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
        return values * ((draws >= self.threshold).float() * (256 / (256 - self.threshold)))


class Block(nn.Module):
    """Self-attention, then a feed-forward layer, each normalised first and added to its input."""

    def __init__(self, width: int, heads: int, dropout: ByteDropout) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor, groups: list[tuple[int, int]]) -> Tensor:
        projected = self.project(self.first_norm(tokens)).split([n * size for n, size in groups])
        attended = []
        for part, (count, length) in zip(projected, groups, strict=True):
            by_head = part.view(count, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            queries, keys, values = by_head.unbind()
            mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
            attended.append(mixed.transpose(1, 2).reshape(count * length, -1))
        tokens = tokens + self.dropout(self.mix(torch.cat(attended)))
        return tokens + self.dropout(self.narrow(self.widen(self.second_norm(tokens)).relu()))


class Transformer(nn.Module):
    """Turns each token's item vector into a vector that scores the item after it."""

    def __init__(self, width: int, layers: int, heads: int, length: int, dropout: float) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.randn(length, width) * INITIAL_SCALE)
        self.dropout = ByteDropout(dropout)
        self.first_norm, self.last_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.blocks = nn.ModuleList(Block(width, heads, self.dropout) for _ in range(layers))

    def forward(self, vectors: Tensor, batch: SequenceBatch) -> Tensor:
        tokens = self.dropout(
            self.first_norm(vectors + self.positions.index_select(0, batch.positions))
        )
        for block in self.blocks:
            tokens = block(tokens, batch.groups)
        return self.last_norm(tokens)

    def arrays(self) -> dict[str, np.ndarray]:
        """Its weights by name, as `TransformerScorer` holds them."""
        return {
            name: each.detach().cpu().numpy().copy() for name, each in self.state_dict().items()
        }
