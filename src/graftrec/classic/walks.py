"""Item-to-item scorers from paths through users: a random walk, and nearness in time."""

import numpy as np
import scipy.sparse as sp

from graftrec.classic.pruning import strongest_products
from graftrec.data.dataset import Dataset
from graftrec.scoring import LinearScorer
from graftrec.util.sparse import entry_rows, inverse, normalised, only_entries, scaled

NEIGHBOURS = 200
MAX_PATHS = 1000
"""A user links about this many of their items; all pairs of a crawler's would be quadratic."""
WINDOW = 10
"""Items this few places apart in a history count as following one another."""


def walk(data: Dataset, rng: np.random.Generator) -> LinearScorer:
    """Item to user to item over the normalised graph, as in RP3beta (Paudel et al., 2016)."""
    graph = normalised(data.likes.strength)
    kept = rng.random(graph.nnz) * np.diff(graph.indptr)[entry_rows(graph)] < MAX_PATHS
    graph = only_entries(graph, kept)
    return _nearest(graph.T.tocsr(), graph, NEIGHBOURS)


def sequence(data: Dataset, rng: np.random.Generator) -> LinearScorer:
    """What users liked shortly before or after an item."""
    latest, size = data.likes.latest, len(data.items)
    timed = np.flatnonzero(~np.isnan(latest.data))
    users = entry_rows(latest)[timed]
    # The items of one basket share a time, and their numbers must not decide their order.
    items = latest.indices[timed][np.lexsort((rng.random(len(timed)), latest.data[timed], users))]
    near = sp.csr_array((size, size), dtype=np.float32)
    for gap in range(1, WINDOW + 1):
        firsts = np.flatnonzero(users[gap:] == users[:-gap])
        weights = np.full(len(firsts), gap**-0.5, np.float32)
        near += sp.csr_array((weights, (items[firsts], items[firsts + gap])), near.shape)
    near = near + near.T
    totals = near.sum(axis=1)
    near = scaled(near, inverse(totals, 0.75), inverse(totals, 0.25))
    return _nearest(near, sp.eye_array(size, dtype=np.float32, format="csr"), NEIGHBOURS // 2)


def _nearest(left: sp.csr_array, right: sp.csr_array, k: int) -> LinearScorer:
    weights = strongest_products(left, right, k, lambda x, rows, others: x * (rows != others))
    return LinearScorer([weights], np.zeros(left.shape[0], np.float32))
