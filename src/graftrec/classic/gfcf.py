"""The ideal low-pass filter of GF-CF (Shen et al., 2021)."""

import numpy as np

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.classic.ridge import embed_cold_items
from graftrec.classic.svd import main_directions
from graftrec.data.dataset import Dataset
from graftrec.scoring import VectorScorer
from graftrec.util.sparse import normalised

RANK = 256
"""GF-CF's usual rank. Validation on Amazon Toys is flat from 128 to 512."""


class GFCF(ClosedForm):
    """The history, projected on the smoothest directions of the normalised graph."""

    uses = frozenset({"item"})

    def fit(self, data: Dataset, run: FitContext) -> VectorScorer:
        items, rng = data.active_items, np.random.default_rng(run.seed)
        graph = normalised(data.liked[data.active_users][:, items])
        _, basis = main_directions(graph, min(RANK, min(graph.shape) // 4), rng, passes=3)
        root = np.sqrt(data.liked.sum(axis=0))[items, None]
        vectors, from_features = embed_cold_items(
            data.item_features, len(data.items), items, basis * root
        )
        from_history = np.zeros_like(vectors)
        from_history[items] = basis / root
        return VectorScorer(vectors, from_features, from_history, vectors[:0], None)
