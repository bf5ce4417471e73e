"""The user-item graph. Nodes are numbered users first, then items."""

from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graftrec.data.dataset import Dataset
from graftrec.nn.sparse import SparseMatrix
from graftrec.util.sparse import inverse, scaled, with_values

MAX_LEVELS = 5
"""Of ratings, as on the five-star scales that GC-MC was made for."""


class Propagation(nn.Module):
    """Multiplies node vectors by [[0, B], [B', 0]] + diag(own)."""

    own: Tensor | None

    def __init__(self, block: SparseMatrix, own: np.ndarray | None = None) -> None:
        super().__init__()
        self.block = block
        own_weights = None if own is None else torch.from_numpy(own)[:, None]
        self.register_buffer("own", own_weights, persistent=False)

    def forward(self, nodes: Tensor) -> Tensor:
        # Two half products share out evenly among threads; one whole product does not.
        users, items = nodes.split(self.block.shape)
        gathered = torch.cat([self.block(items), self.block(users, transpose=True)])
        return gathered if self.own is None else gathered.addcmul(nodes, self.own)


class Graph:
    """The liked pairs of a dataset in which every user and item has at least one."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        """For parts that need more than edges: ratings, times or features."""
        self.users, self.items = data.shape
        self.degrees = np.concatenate([data.liked.sum(axis=1), data.liked.sum(axis=0)])

    @cached_property
    def edges(self) -> sp.csr_array:
        """A, nodes x nodes."""
        return sp.block_array([[None, self.data.liked], [self.data.liked.T, None]], format="csr")

    @cached_property
    def ratings(self) -> np.ndarray:
        """For each entry of the liked matrix, the pair's latest rating, or NaN."""
        events = self.data.events
        rated, pairs = np.flatnonzero(~np.isnan(events.rating)), events.pair_numbers()
        latest = np.full(self.data.seen.nnz, np.nan, np.float32)
        last = rated[np.diff(pairs[rated], append=-1) != 0]
        latest[pairs[last]] = events.rating[last]
        return latest[self.data.liked[events.user, events.item][events.starts_pair()] > 0]

    @cached_property
    def levels(self) -> sp.csr_array:
        """The liked pairs, each with the rank of its latest rating, from 1 up to MAX_LEVELS."""
        lowest = np.fmin.reduce(self.ratings, initial=np.finfo(np.float32).max)
        _, levels = np.unique(np.nan_to_num(self.ratings, nan=lowest), return_inverse=True)
        distinct = levels.max() + 1
        return with_values(self.data.liked, 1 + levels * min(distinct, MAX_LEVELS) // distinct)

    def links(self, role: Literal["user", "item"]) -> sp.csr_array | None:
        """The links among users or among items, in both directions and with a mean weight of 1."""
        given = self.data.user_links if role == "user" else self.data.item_links
        if given is None or not given.nnz:
            return None
        links = sp.csr_array(given.maximum(given.T))
        return with_values(links, links.data / links.data.mean())

    def adjacency(self) -> Propagation:
        """A: the plain sum over neighbours."""
        return Propagation(SparseMatrix(self.data.liked))

    def normalized(self, self_loops: bool) -> Propagation:
        """D^-1/2 A D^-1/2, where A and its degrees D include self-loops if asked for."""
        degrees = self.degrees + self_loops
        block = scaled(self.data.liked, *np.split(inverse(degrees, 0.5), [self.users]))
        return Propagation(SparseMatrix(block), inverse(degrees) if self_loops else None)
