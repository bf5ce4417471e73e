"""Fixed lists of neighbours to attend over, and the random walks that choose them."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graftrec.classic.pruning import strongest_products
from graftrec.classic.similarity import nearest_rows
from graftrec.nn.batch import Batch
from graftrec.nn.sparse import FixedPairs
from graftrec.scoring.topk import blocks
from graftrec.util.sparse import entry_rows, only_entries

_TIED_GROUPS = 8
"""Groups that are considered for each neighbour, so that ties among groups are spread too."""


class Neighbours(nn.Module):
    """The entries of a sparse matrix, as lists that are padded to one length."""

    columns: Tensor
    present: Tensor

    def __init__(self, pattern: sp.csr_array) -> None:
        super().__init__()
        columns, present = padded_rows(pattern)
        self.register_buffer("columns", torch.from_numpy(columns), persistent=False)
        self.register_buffer("present", torch.from_numpy(present), persistent=False)
        self.pairs = FixedPairs.from_lists(columns, pattern.shape[1])

    def gather(self, table: Tensor) -> Tensor:
        """(columns, ...) to (rows, places, ...)."""
        return table.index_select(0, self.columns.flatten()).unflatten(0, self.columns.shape)

    def attend(self, logits: Tensor, values: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Each row's mean of `values`, weighted by the softmax of `logits`, (rows, places).

        Places that are flagged `hidden` count as absent. A row with no neighbour gives zero.
        """
        shown = self.present if hidden is None else self.present & ~hidden
        shares = logits.masked_fill(~shown, -1e9).softmax(dim=1) * shown
        return self.pairs.weighted_sum(shares, values)


class Partners(nn.Module):
    """Which user-item pair each place of a `Neighbours` stands for."""

    keys: Tensor

    def __init__(self, pattern: sp.csr_array, *, of_users: bool) -> None:
        """`pattern` is users x items if `of_users`, else items x users."""
        super().__init__()
        partners = torch.from_numpy(padded_rows(pattern)[0])
        own = torch.arange(pattern.shape[0])[:, None]
        users, items = (own, partners) if of_users else (partners, own)
        self.register_buffer("keys", users << 32 | items, persistent=False)

    def targets(self, batch: Batch | None) -> Tensor | None:
        """The places of the pairs that this batch is to predict, and so must not be shown."""
        if batch is None:
            return None
        users, items = batch.liked()
        wanted = (users << 32 | items).sort().values
        return wanted[torch.searchsorted(wanted, self.keys).clamp(max=len(wanted) - 1)] == self.keys


def padded_rows(pattern: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns, padded with 0 to one length, and which places hold a real one."""
    counts = np.diff(pattern.indptr)
    present = np.arange(max(1, counts.max())) < counts[:, None]
    columns = np.zeros(present.shape, np.int64)
    columns[present] = pattern.indices
    return columns, present


def torch_rng() -> np.random.Generator:
    """A NumPy generator that follows PyTorch's seed."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def at_most(matrix: sp.csr_array, count: int, rng: np.random.Generator) -> sp.csr_array:
    """A random `count` of each row's entries, with their values."""
    order = np.lexsort((rng.random(matrix.nnz), entry_rows(matrix)))
    is_kept = np.empty(matrix.nnz, bool)
    is_kept[order] = np.arange(matrix.nnz) - matrix.indptr[entry_rows(matrix)] < count
    return only_entries(matrix, is_kept)


def nearest_with_random_ties(
    matrix: sp.csr_array, k: int, rng: np.random.Generator
) -> sp.csr_array:
    """Each row's `k` nearest other rows by cosine, for a binary matrix with many equal rows.

    Ties that go to the lowest number would make a few rows everyone's neighbours. So equal rows
    form a group, in which each links to the next `k` in a random ring. A row of a smaller group
    also links to one random member of each of the nearest groups.
    """
    size = matrix.shape[0]
    hashes = matrix.astype(np.int64) @ rng.integers(2**40, size=matrix.shape[1])
    _, firsts, group, sizes = np.unique(hashes, True, True, True)
    members, starts = np.lexsort((rng.random(size), group)), sizes.cumsum() - sizes
    is_described = np.diff(matrix.indptr)[:, None] > 0
    rows, steps = np.nonzero((np.arange(1, k + 1) < sizes[group, None]) & is_described)
    own = group[rows]
    ring = starts[own] + (members.argsort()[rows] - starts[own] + steps + 1) % sizes[own]
    near = nearest_rows(matrix[firsts], _TIED_GROUPS * k)[group]
    drawn = starts[near.indices] + rng.integers(sizes[near.indices])
    similarities = np.r_[np.ones(len(ring)), near.data + rng.random(near.nnz) * 1e-4]
    places = np.r_[rows, entry_rows(near)], members[np.r_[ring, drawn]]
    candidates = sp.csr_array((similarities.astype(np.float32), places), (size, size))
    return strongest_products(candidates, sp.eye_array(size, format="csr"), k)


def most_visited(
    steps: Sequence[sp.csr_array], counted: slice, walks: int, most: int, rng: np.random.Generator
) -> sp.csr_array:
    """How often walks from each node reach its `most` commonest others.

    A walk follows a random entry of each of `steps` in turn. Only the `counted` stops are visits.
    """
    size, found = steps[0].shape[0], []
    for block in blocks(size, walks * len(steps)):
        starts = np.arange(size)[block]
        stops = np.stack(list(_stops(starts.repeat(walks), steps, rng))[counted])
        owners = np.broadcast_to(np.arange(len(starts)).repeat(walks), stops.shape)
        real = (stops >= 0) & (stops != starts[owners])
        ones = np.ones(real.sum(), np.float32)
        visits = sp.csr_array((ones, (owners[real], stops[real])), (len(starts), size))
        # Ties are broken at random, or the lowest numbers would be everyone's neighbours.
        visits.data += rng.random(visits.nnz, np.float32) / 2
        found.append(strongest_products(visits, sp.eye_array(size, format="csr"), most).floor())
    return sp.vstack(found, format="csr")


def _stops(
    here: np.ndarray, steps: Sequence[sp.csr_array], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Where each walk is after each step, or -1 once it has met a dead end."""
    for step in steps:
        ways = np.where(here < 0, 0, step.indptr[here + 1] - step.indptr[here])
        entries = (step.indptr[here] + rng.integers(np.maximum(ways, 1)))[ways > 0]
        here = np.full(len(here), -1)
        here[ways > 0] = step.indices[entries]
        yield here
