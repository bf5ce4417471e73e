"""ATGCN's feature embeddings for users and items (Eqs. 2-7)."""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.classic.pruning import strongest_products
from graftrec.data.dataset import Dataset
from graftrec.nn.layers import FeatureSum
from graftrec.nn.neighbours import padded_rows
from graftrec.nn.sparse import FixedPairs, SparseMatrix
from graftrec.util.sparse import mean_rows

Attending = Literal["none", "features", "interactions"]

LENGTH = 1.5
"""The length of every feature embedding, about twice that of a new id embedding. On validation
events of Amazon Beauty and MovieLens 100K it beat 1, which beat 0.5 and 0.3."""
QUERY_SCALE = 0.3
"""Slows the sharpening of a user's attention, which otherwise overfits Amazon Beauty."""


class FeatureAttention(nn.Module):
    """A feature embedding for every user and then every item, given the users' id embeddings.

    An item has the sum of its features' embeddings (Eq. 7), and a user the mean of their items'
    (Eq. 2). Attention then moves weight among each user's strongest features (Eqs. 3-6).
    """

    def __init__(
        self, data: Dataset, dim: int, heads: int, max_features: int, attending: Attending
    ) -> None:
        super().__init__()
        assert data.item_features is not None
        features, history = data.item_features.matrix, mean_rows(data.liked)
        self.of_items, self.history = FeatureSum(features, dim), SparseMatrix(history)
        self.of_users = FeatureSum(data.user_features.matrix, dim) if data.user_features else None
        self.attention = None
        if attending != "none":
            strongest = strongest_products(history, features, max_features)
            self.attention = UserAttention(strongest, dim, heads, attending == "interactions")

    def forward(self, user_ids: Tensor) -> Tensor:
        items = self.of_items()
        users = self.history(items)
        if self.attention is not None:
            users = users + self.attention(user_ids, self.of_items.tokens)
        if self.of_users is not None:
            users = users + self.of_users()
        return torch.cat([_standardised(users), _standardised(items)])


def _standardised(embeddings: Tensor) -> Tensor:
    """Centred and of one length. It replaces the paper's ReLU, under which most units died."""
    centred = embeddings - embeddings.mean(dim=0)
    return centred * (LENGTH * (centred.square().sum(dim=1, keepdim=True) + 1e-12).rsqrt())


class UserAttention(nn.Module):
    """Multi-head attention over each user's strongest features, which fill a few slots.

    A feature's weight in the user's history multiplies its odds, as if it had a slot for each time
    that it occurs. Tensors have users on their last axis, so that a softmax over so few slots is
    still vectorised.
    """

    weights: Tensor
    """(slots, users): each feature's weight in the history, or 0 for an empty slot."""
    pair_numbers: Tensor

    def __init__(self, strongest: sp.csr_array, dim: int, heads: int, interacts: bool) -> None:
        super().__init__()
        (tokens, is_filled), width = padded_rows(strongest), strongest.shape[1]
        weights = np.zeros(tokens.shape, np.float32)
        weights[is_filled] = strongest.data
        self.register_buffer("weights", torch.from_numpy(weights.T.copy()), persistent=False)
        self.heads, self.slots = heads, FixedPairs.from_lists(tokens, width)
        self.user_query = nn.Linear(dim, dim, bias=False)
        self.token_pairs = None
        if interacts:
            # Users share most pairs of features, so each distinct pair is scored only once.
            keys, numbers = np.unique(tokens.T[:, None] * width + tokens.T, return_inverse=True)
            offsets = np.searchsorted(keys, np.arange(width + 1) * width)
            self.token_pairs = FixedPairs(offsets, keys % width, width)
            self.register_buffer(
                "pair_numbers", torch.from_numpy(numbers.ravel()), persistent=False
            )
            self.query, self.key = (nn.Linear(dim, dim, bias=False) for _ in range(2))

    def forward(self, user_ids: Tensor, tokens: Tensor) -> Tensor:
        """(users, dim): the attended mean of each user's strongest features, less the plain one."""
        total, heads = self.weights.sum(dim=0), tokens.chunk(self.heads, dim=1)
        changes = [(x * total - self.weights).T for x in self.shares(user_ids, tokens)]
        return torch.cat(list(map(self.slots.weighted_sum, changes, heads)), dim=1)

    def shares(self, user_ids: Tensor, tokens: Tensor) -> list[Tensor]:
        """For each head, (slots, users): the share of a user's attention that each feature gets."""
        # Trained embeddings are short, and unnormalised they would leave all logits near 0.
        tokens, (slots, users) = F.layer_norm(tokens, tokens.shape[1:]), self.weights.shape
        prior, scale = self.weights.clamp(min=1e-20).log(), (tokens.shape[1] / self.heads) ** -0.5
        user_queries, shares = self.user_query(user_ids) * (scale * QUERY_SCALE), []
        for head in range(self.heads):
            part = slice(head * (size := tokens.shape[1] // self.heads), (head + 1) * size)
            logits = self.slots.dots(user_queries[:, part], tokens[:, part]).view(users, slots).T
            if self.token_pairs is None:
                shares.append((logits + prior).softmax(dim=0))
                continue
            # Eqs. 3 and 4: slot l becomes the mean of itself and of what it attends to. That is
            # linear, so the mixing can act on the logits and shares and not on the embeddings.
            query, key = (F.linear(tokens, x.weight[part]) for x in (self.query, self.key))
            pairs = self.token_pairs.dots(query * scale, key).index_select(0, self.pair_numbers)
            mixing, logits = (
                (pairs.view(slots, slots, users) + prior).softmax(dim=1),
                logits.contiguous(),
            )
            own = ((logits + (mixing * logits).sum(dim=1)) / 2 + prior).softmax(dim=0)  # Eq. 5
            shares.append((own + (mixing * own[:, None]).sum(dim=0)) / 2)
        return shares
