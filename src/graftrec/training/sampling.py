"""An epoch's batches, drawn without a Python loop over events."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch

from graftrec.nn.batch import Batch
from graftrec.nn.sparse import Pairs

STEPS_PER_EPOCH = 8
"""Every step propagates the whole graph. A fixed number of steps keeps an epoch's cost in step
with the data, where a fixed batch size would make it grow with the square."""
MIN_BATCH = 256


class Sampler:
    """Visits every liked pair once an epoch, in batches of about `size`."""

    def __init__(
        self, liked: sp.csr_array, size: int | None, rng: np.random.Generator, device: torch.device
    ) -> None:
        self.liked = liked
        self.degrees = np.diff(liked.indptr)
        size = size or max(MIN_BATCH, -(-liked.nnz // STEPS_PER_EPOCH))
        self.steps = -(-liked.nnz // size)
        self.rng = rng
        self.device = device

    def epoch(self, shared_negatives: int | None) -> Iterator[Batch]:
        return self._by_pair() if shared_negatives is None else self._by_user(shared_negatives)

    def _by_pair(self) -> Iterator[Batch]:
        for pairs in np.array_split(self.rng.permutation(self.liked.nnz), self.steps):
            pairs.sort()
            owners = self._owners[pairs]
            offsets = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
            positives = self.liked.indices[pairs]
            yield Batch(
                torch.as_tensor(owners[offsets[:-1]], device=self.device),
                self._pairs(offsets, positives),
                self._pairs(offsets, self._not_liked(owners, positives)),
            )

    def _by_user(self, negatives: int) -> Iterator[Batch]:
        """Keep a user's pairs together, so that one row of logits serves them all."""
        order = self.rng.permutation(len(self.degrees))
        step = (np.cumsum(self.degrees[order], dtype=np.int64) - 1) * self.steps // self.liked.nnz
        items = self.liked.shape[1]
        for users in np.split(order, np.flatnonzero(np.diff(step)) + 1):
            users.sort()
            rows = self.liked[users]
            shared = self.rng.choice(items, min(negatives, items), replace=False, shuffle=False)
            yield Batch(
                torch.as_tensor(users, device=self.device),
                self._pairs(rows.indptr, rows.indices),
                torch.as_tensor(shared, device=self.device),
            )

    def _not_liked(self, users: np.ndarray, positives: np.ndarray) -> np.ndarray:
        """Draw r, and find the user's r-th item not liked. Unlike rejection, this cannot hang."""
        items = self.liked.shape[1]
        spare = items - self.degrees[users]
        nth = self.rng.integers(np.maximum(spare, 1))
        passed = (
            np.searchsorted(self._gaps, users * items + nth, "right") - self.liked.indptr[users]
        )
        # Someone who likes everything has no negative; the positive itself teaches BPR nothing.
        return np.where(spare > 0, nth + passed, positives)

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.degrees), dtype=np.int64), self.degrees)

    @cached_property
    def _gaps(self) -> np.ndarray:
        """For each pair, how many lower items its user has not liked; ascending across users."""
        place = np.arange(self.liked.nnz) - self.liked.indptr[self._owners]
        return self._owners * self.liked.shape[1] + self.liked.indices - place

    def _pairs(self, offsets: np.ndarray, items: np.ndarray) -> Pairs:
        return Pairs(offsets, items, self.liked.shape[1], self.device)
