"""The one path from a query to lists: retrieve and rank, apply the rules, explain.

Python, the command line, the server and a cluster's workers all take it.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.vocabulary import UNKNOWN
from graftrec.messages import GraftrecError, quote
from graftrec.ranking.combiner import Combiner, ModelScores
from graftrec.ranking.diversity import POOL, Diversifier
from graftrec.ranking.explain import Explainer, SimilarityExplainer
from graftrec.ranking.rules import Rules
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import NO_ITEM, TopK


@dataclass(frozen=True)
class Recommendations:
    """A list for each row of a query."""

    top: TopK
    basis: np.ndarray
    """`Combiner.basis`."""
    reasons: np.ndarray | None
    """A sentence for each listed item, if they were asked for."""

    @classmethod
    def joined(cls, parts: list["Recommendations"]) -> "Recommendations":
        top = TopK(*map(np.concatenate, zip(*(x.top for x in parts), strict=True)))
        reasons = [x.reasons for x in parts if x.reasons is not None]
        basis = np.concatenate([x.basis for x in parts])
        return cls(top, basis, np.concatenate(reasons) if reasons else None)

    @property
    def listed_reasons(self) -> pd.Index:
        """The reasons of all lists, one after the other."""
        assert self.reasons is not None
        return pd.Index(self.reasons[self.top.items != NO_ITEM], dtype="str")


@dataclass(frozen=True)
class Pipeline:
    """A model with the options of one request. It is all that a cluster's worker needs."""

    combiner: Combiner
    k: int
    diversifier: Diversifier | None = None
    explainer: Explainer | None = None
    rules: Rules = field(default_factory=Rules)

    def for_similar(self, kind: str) -> "Pipeline":
        """The same options, for the queries that `item_query` makes of this kind."""
        if kind not in ("alike", "together"):
            raise GraftrecError(f"--kind cannot be {quote(kind)}. Choose alike or together.")
        if kind == "together":
            return self
        explainer = self.explainer and SimilarityExplainer(self.explainer.data, self.combiner)
        return replace(self, combiner=self.combiner.alike, explainer=explainer)

    def recommend(self, query: Query, within: ItemFilter) -> Recommendations:
        within = within.within(self.rules.allowed)
        if query.cart is not None:
            query, within = self.combiner.reading_carts(query), within.without(query.in_cart)
        top = TopK.empty(len(query), k := min(self.k, query.catalogue))
        reasons = None if self.explainer is None else np.empty(top.items.shape, object)

        def fill(rows: np.ndarray, scores: ModelScores) -> None:
            own = within if len(rows) == len(query) else within[rows]
            top.items[rows], top.scores[rows] = found = self._top(scores, own, k)
            if self.explainer is not None and reasons is not None:
                reasons[rows] = self.explainer.reasons(scores, found.items)

        self.combiner.for_blocks(query, fill)
        return Recommendations(top, self.combiner.basis(query), reasons)

    def _top(self, scores: ModelScores, within: ItemFilter, k: int) -> TopK:
        def rescore(rows: np.ndarray) -> ModelScores:
            return self.combiner.scores(some := query[rows], self.combiner.modes(some)[0])

        query = scores.query
        if self.diversifier is None:
            return self.rules.top(scores, within, k, rescore)
        pool = self.rules.top(scores, within, min(POOL * k, query.catalogue), rescore)
        return self.diversifier.choose(query.known, pool, k)


def item_query(data: Dataset, items: np.ndarray, kind: str) -> Query:
    """A row for each of `items`: as a history for "alike", and as a cart for "together"."""
    if kind == "alike":
        return Query.from_single_items(items, len(data.items))
    nobody = Query.from_events(data, np.full(len(items), UNKNOWN), Events.none())
    return replace(nobody, cart=Events.from_lists(items[:, None].tolist()))
