"""ATGCN's feature vectors for users and items (Eqs. 2-7)."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from graftrec.classic.pruning import strongest_products
from graftrec.data.dataset import Dataset
from graftrec.nn.layers import FeatureSum
from graftrec.nn.sparse import SparseMatrix
from graftrec.util.sparse import mean_rows

Attending = Literal["none", "features", "interactions"]

BLOCK_USERS = 1024
"""Users attended to at once. Larger temporaries cost more in page faults than in arithmetic."""
MAX_HELD_USERS = 50_000
"""With more, slots are computed again in the backward pass rather than held, at 25 kB a user."""


class TopFeatures(nn.Module):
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

    def project(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """Projecting commutes with filling the slots, and tokens are far fewer than slots."""
        return self.query(tokens), self.key(tokens), self.value(tokens)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, present: Tensor) -> Tensor:
        q, k, v = (
            x.unflatten(2, (self.heads, -1)).transpose(1, 2) for x in (queries, keys, values)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=present[:, None, None])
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
        profiles = strongest_products(mean_rows(data.liked), features, max_features)
        starts = range(0, len(data.users), BLOCK_USERS)
        self.blocks = nn.ModuleList(TopFeatures(profiles[at : at + BLOCK_USERS]) for at in starts)
        self.interact = Interaction(dim, heads) if attending == "interactions" else None
        self.prefer = None if attending == "none" else Preference(dim, heads)

    def forward(self, user_ids: Tensor) -> Tensor:
        tokens = self.of_items.tokens
        tables = (tokens,) if self.interact is None else self.interact.project(tokens)
        blocks = zip(user_ids.split(BLOCK_USERS), self.blocks, strict=True)
        attend: Callable[..., Tensor] = self._of_block
        if len(user_ids) > MAX_HELD_USERS:
            attend = partial(checkpoint, attend, use_reentrant=False)
        users = torch.cat([attend(*each, *tables) for each in blocks])
        if self.of_users is not None:
            users = users + self.of_users()
        return torch.cat([users, self.item_layer(self.of_items())]).relu()  # Eqs. 6 and 7

    def _of_block(self, user_ids: Tensor, slots: TopFeatures, *tables: Tensor) -> Tensor:
        filled = [slots(table) for table in tables]
        features = filled[0] if self.interact is None else self.interact(*filled, slots.present)
        if self.prefer is None:
            return features.sum(dim=1)
        return self.prefer(user_ids, features, slots.present)
