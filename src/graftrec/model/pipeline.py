"""The one path from a query to lists: retrieve and rank, apply the rules, explain.

Python, the command line, the server and a cluster's workers all take it.
"""

from dataclasses import dataclass

import numpy as np

from graftrec.ranking.combiner import Combiner, ModelScores
from graftrec.ranking.diversity import POOL, Diversifier
from graftrec.ranking.explain import Explainer
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import TopK


@dataclass(frozen=True)
class Recommendations:
    """A list for each row of a query."""

    top: TopK
    basis: np.ndarray
    """What each list rests on: "history", "attributes" or "popularity"."""
    reasons: np.ndarray | None
    """A sentence for each listed item, if they were asked for."""

    @classmethod
    def joined(cls, parts: list["Recommendations"]) -> "Recommendations":
        top = TopK(*map(np.concatenate, zip(*(x.top for x in parts), strict=True)))
        reasons = [x.reasons for x in parts if x.reasons is not None]
        basis = np.concatenate([x.basis for x in parts])
        return cls(top, basis, np.concatenate(reasons) if reasons else None)


@dataclass(frozen=True)
class Pipeline:
    """A model with the options of one request. It is all that a cluster's worker needs."""

    combiner: Combiner
    k: int
    diversifier: Diversifier | None = None
    explainer: Explainer | None = None

    def recommend(self, query: Query, within: ItemFilter) -> Recommendations:
        top = TopK.empty(len(query), k := min(self.k, query.catalogue))
        reasons = None if self.explainer is None else np.empty(top.items.shape, object)

        def fill(rows: np.ndarray, scores: ModelScores) -> None:
            own = within if len(rows) == len(query) else within[rows]
            top.items[rows], top.scores[rows] = found = self._top(scores, own, k)
            if self.explainer is not None and reasons is not None:
                reasons[rows] = self.explainer.reasons(scores, found.items)

        self.combiner.for_blocks(query, fill)
        by_history, by_attributes = self.combiner.knows(query)
        basis = np.where(by_history, "history", np.where(by_attributes, "attributes", "popularity"))
        return Recommendations(top, basis, reasons)

    def _top(self, scores: ModelScores, within: ItemFilter, k: int) -> TopK:
        if self.diversifier is None:
            return scores.retrieve(k, within)
        pool = scores.retrieve(min(POOL * k, scores.query.catalogue), within)
        return self.diversifier.choose(scores.query.history, pool, k)


def nearest_items(combiner: Combiner, items: np.ndarray, available: np.ndarray, k: int) -> TopK:
    size = len(available)
    k = min(k, size)
    others = ItemFilter(Query.from_single_items(items, size).history, available)
    parts = []
    for start in range(0, len(items), 128):
        rows = slice(start, start + 128)
        found = combiner.similarities(items[rows], size).retrieve(k, others[rows])
        parts.append(found.only(found.scores > 0))
    return TopK(*map(np.concatenate, zip(*parts, strict=True)))
