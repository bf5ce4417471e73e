"""Item-to-item methods that learn from baskets, and so find what is taken together."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.classic.ease import BalancedEase
from graftrec.classic.neighbours import MAX_PATHS
from graftrec.classic.pruning import strongest_products
from graftrec.data.dataset import Dataset
from graftrec.scoring import BasketPopularityScorer, LinearScorer
from graftrec.scoring.item_stats import TimeQuantiles
from graftrec.util.sparse import inverse, scaled

HALF_LIFE = 0.3
"""Of a basket's weight, as a share of all likes. Chosen on validation rows of Online Retail."""


class BasketEase(BalancedEase):
    """`BalancedEase` with baskets in place of users."""

    grid: ClassVar[Mapping[str, Sequence[float]]] = {}

    def rows(self, data: Dataset) -> sp.csr_array:
        return _weighted_baskets(data)


class BasketCooccurrence(ClosedForm):
    """The share of an item's baskets that hold another. Small and recent ones count most."""

    neighbours = 200

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        baskets = _weighted_baskets(data)
        by_item = scaled(baskets, inverse(np.diff(baskets.indptr))).T.tocsr()
        shares = scaled(by_item, inverse(by_item.sum(axis=1)))
        return LinearScorer(
            [strongest_products(shares, baskets, self.neighbours, off_diagonal=True)]
        )


class BasketPopular(ClosedForm):
    """The items that are most often taken along with others, unlike fuel or a gift card."""

    def fit(self, data: Dataset, run: FitContext) -> BasketPopularityScorer:
        totals = _weighted_baskets(data).power(2).sum(axis=0)
        return BasketPopularityScorer(totals / totals.sum())


def _weighted_baskets(data: Dataset) -> sp.csr_array:
    """Baskets x items, for those of several items. Products of two entries fade by HALF_LIFE."""
    items, _, times = data.baskets
    sizes = np.diff(items.indptr)
    kept = np.flatnonzero((sizes > 1) & (sizes <= MAX_PATHS))
    weights = np.exp2(TimeQuantiles.from_dataset(data).later_share(times[kept]) / (-2 * HALF_LIFE))
    return scaled(items[kept], weights / np.sqrt(np.mean(weights**2)))
