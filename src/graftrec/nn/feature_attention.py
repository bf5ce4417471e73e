"""ATGCN's feature vectors for users and items (Eqs. 2-7)."""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.classic.pruning import strongest_products
from graftrec.data.dataset import Dataset
from graftrec.data.matrices import mean_rows
from graftrec.nn.layers import FeatureSum
from graftrec.nn.sparse import SparseMatrix

Attending = Literal["none", "features", "interactions"]


class Slots(nn.Module):
    """Each user's features, side by side: a token's vector times its weight for that user."""

    present: Tensor

    def __init__(self, profiles: sp.csr_array) -> None:
        super().__init__()
        counts = np.diff(profiles.indptr)
        present = np.arange(max(1, counts.max())) < counts[:, None]
        places = np.flatnonzero(present), profiles.indices
        shape = present.size, profiles.shape[1]
        self.spread = SparseMatrix(sp.csr_array((profiles.data, places), shape))
        present[:, 0] = True  # A user with no features attends to a zero vector, not to nothing.
        self.register_buffer("present", torch.from_numpy(present), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """(tokens, dim) to (users, slots, dim)."""
        return self.spread(tokens).unflatten(0, self.present.shape)


class _MultiHead(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))


class Interaction(_MultiHead):
    """Self-attention among a user's features (Eqs. 3 and 4)."""

    def forward(self, tokens: Tensor, slots: Slots) -> Tensor:
        # Projecting commutes with filling the slots, and there are far fewer tokens than slots.
        q, k, v = (
            slots(project(tokens)).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=slots.present[:, None, None])
        return mixed.transpose(1, 2).flatten(2)


class Preference(_MultiHead):
    """A user's id vector attends over their features (Eqs. 5 and 6)."""

    def forward(self, users: Tensor, features: Tensor, present: Tensor) -> Tensor:
        # With one query per user, keys and values are projected once per user, not per slot.
        key, value = (each.weight.unflatten(0, (self.heads, -1)) for each in (self.key, self.value))
        query = self.query(users).unflatten(1, (self.heads, -1)) * key.shape[1] ** -0.5
        logits = features @ torch.einsum("uhc,hcd->udh", query, key)
        shares = logits.masked_fill(~present[:, :, None], -torch.inf).softmax(dim=1)
        return torch.einsum("uhd,hcd->uhc", shares.mT @ features, value).flatten(1)


class FeatureAttention(nn.Module):
    """A feature vector for every node, given the users' id vectors."""

    def __init__(
        self, data: Dataset, dim: int, heads: int, max_features: int, attending: Attending
    ) -> None:
        super().__init__()
        assert data.item_features is not None
        features = data.item_features.matrix
        self.of_items = FeatureSum(features, dim)
        self.item_layer = nn.Linear(dim, dim, bias=False)
        self.of_users = FeatureSum(data.user_features.matrix, dim) if data.user_features else None
        # Eq. 2, cut to each user's strongest features, since Eq. 3 costs their number squared.
        self.slots = Slots(strongest_products(mean_rows(data.liked), features, max_features))
        self.interact = Interaction(dim, heads) if attending == "interactions" else None
        self.prefer = None if attending == "none" else Preference(dim, heads)

    def forward(self, user_ids: Tensor) -> Tensor:
        tokens, slots = self.of_items.tokens, self.slots
        features = slots(tokens) if self.interact is None else self.interact(tokens, slots)
        if self.prefer is None:
            users = features.sum(dim=1)
        else:
            users = self.prefer(user_ids, features, slots.present)
        if self.of_users is not None:
            users = users + self.of_users()
        return torch.cat([users, self.item_layer(self.of_items())]).relu()  # Eqs. 6 and 7
