"""ATGCN's feature vectors for users and items (Eqs. 2-7)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.classic.pruning import strongest_products
from graftrec.data.dataset import Dataset
from graftrec.data.matrices import mean_rows
from graftrec.nn.layers import FeatureSum
from graftrec.nn.sparse import SparseMatrix

Attending = Literal["none", "features", "interactions"]


class Attention(nn.Module):
    """Scaled multi-head attention within each user's row of slots."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))

    def forward(self, queries: Tensor, slots: Tensor, present: Tensor) -> Tensor:
        """(users, queries, dim) over (users, slots, dim), of which `present` marks the real."""
        q, k, v = (
            x.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(queries), self.key(slots), self.value(slots))
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=present[:, None, None, :])
        return mixed.transpose(1, 2).flatten(2)


class FeatureAttention(nn.Module):
    """A feature vector for every node, from the users' id vectors."""

    present: Tensor

    def __init__(
        self, data: Dataset, dim: int, heads: int, max_features: int, attending: Attending
    ) -> None:
        super().__init__()
        assert data.item_features is not None
        features = data.item_features.matrix
        self.of_items = FeatureSum(features, dim)
        self.item_layer = nn.Linear(dim, dim, bias=False)
        self.of_users = data.user_features and FeatureSum(data.user_features.matrix, dim)

        # Eq. 2, cut to each user's strongest features, since Eq. 3 costs their number squared.
        profiles = strongest_products(mean_rows(data.liked), features, max_features)
        counts = np.diff(profiles.indptr)
        present = np.arange(max(1, counts.max())) < counts[:, None]
        self.register_buffer("present", torch.from_numpy(present), persistent=False)
        slot_rows = np.flatnonzero(present)
        self.slots = SparseMatrix(
            type(profiles)(
                (profiles.data, (slot_rows, profiles.indices)), (present.size, features.shape[1])
            )
        )
        self.interact = Attention(dim, heads) if attending == "interactions" else None
        self.prefer = None if attending == "none" else Attention(dim, heads)

    def forward(self, user_ids: Tensor) -> Tensor:
        slots = self.slots(self.of_items.tokens).unflatten(0, self.present.shape)
        if self.interact is not None:
            slots = self.interact(slots, slots, self.present)  # Eqs. 3 and 4
        if self.prefer is not None:
            users = self.prefer(user_ids[:, None], slots, self.present)[:, 0]  # Eqs. 5 and 6
        else:
            users = slots.sum(dim=1)
        if self.of_users is not None:
            users = users + self.of_users()
        return torch.cat([users, self.item_layer(self.of_items())]).relu()  # Eqs. 6 and 7
