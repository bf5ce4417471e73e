"""Another model as the side, GraphTransfer's fourth scenario: EASE, the strongest single scorer."""

import numpy as np
import scipy.sparse as sp

from graftrec.algorithm import FitContext
from graftrec.classic.ease import BalancedEase
from graftrec.nn.graph import Graph
from graftrec.nn.network import Train, Vectors
from graftrec.nn.sides.side import Side
from graftrec.scoring import LinearScorer, SubsetScorer
from graftrec.util.sparse import inverse, unit_vectors

_PASSES = 3


class EaseSide(Side):
    """A truncated SVD of EASE's scores, with unit rows so that a liked pair scores near 1."""

    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        scorer, modelled = BalancedEase({}).fit(graph.data, FitContext()), np.arange(graph.items)
        if isinstance(scorer, SubsetScorer):
            modelled, scorer = scorer.items, scorer.inner
        assert isinstance(scorer, LinearScorer)
        placing = sp.eye_array(graph.items, dtype=np.float32, format="csr")[modelled]
        factors = [graph.data.liked[:, modelled], *scorer.factors, placing]
        # Subspace iteration, from a fixed start: the scores themselves are too many to form.
        items = np.random.default_rng(0).standard_normal((graph.items, width), np.float32)
        for _ in range(_PASSES):
            users = items
            for factor in reversed(factors):
                users = factor @ users
            users = items = np.linalg.qr(users)[0]
            for factor in factors:
                items = factor.T @ items
        mix, strengths, _ = np.linalg.svd(items.T @ items, hermitian=True)
        root = strengths**0.25
        return Vectors(unit_vectors(users @ mix * root), unit_vectors(items @ mix * inverse(root)))
