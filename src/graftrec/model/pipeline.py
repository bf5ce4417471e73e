"""From a query to lists: ranking, variety and reasons."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graftrec.data.vocabulary import Vocabulary
from graftrec.ranking.combiner import Combiner
from graftrec.ranking.diversity import POOL, Diversifier
from graftrec.ranking.explain import Explainer
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import NO_ITEM, TopK, rank


@dataclass(frozen=True)
class Recommendations:
    picks: TopK
    basis: np.ndarray
    """For each user: "history", "attributes" or "popularity"."""
    reasons: np.ndarray | None
    """For each pick."""

    @classmethod
    def joined(cls, parts: list["Recommendations"]) -> "Recommendations":
        picks = TopK(*map(np.concatenate, zip(*(x.picks for x in parts), strict=True)))
        reasons = [x.reasons for x in parts if x.reasons is not None]
        basis = np.concatenate([x.basis for x in parts])
        return cls(picks, basis, np.concatenate(reasons) if reasons else None)


@dataclass(frozen=True)
class Pipeline:
    """All that a worker of a cluster needs of a model."""

    combiner: Combiner
    k: int
    diversifier: Diversifier | None = None
    explainer: Explainer | None = None

    def lists(self, query: Query, eligible: ItemFilter) -> Recommendations:
        if self.diversifier is None:
            picks = self.combiner.rank(query, eligible, self.k)
        else:
            pool = self.combiner.rank(query, eligible, POOL * self.k)
            picks = self.diversifier.choose(query.history, pool, self.k)
        by_history, by_attributes = self.combiner.knows(query)
        basis = np.where(by_history, "history", np.where(by_attributes, "attributes", "popularity"))
        reasons = None if self.explainer is None else self.explainer.reasons(query, picks.items)
        return Recommendations(picks, basis, reasons)


def nearest_items(combiner: Combiner, items: np.ndarray, in_stock: np.ndarray, k: int) -> TopK:
    selves = Query.of_single_items(items, len(in_stock)).history
    others = ItemFilter(selves, in_stock)

    def score(block: slice) -> np.ndarray:
        scores = combiner.similarities(items[block], len(in_stock))
        return others[block].strike(np.where(scores > 0, scores, -np.inf))

    return rank(score, selves.shape, k)


def pick_table(heading: str, owners: Vocabulary, items: Vocabulary, picks: TopK) -> pd.DataFrame:
    row, place = np.nonzero(picks.items != NO_ITEM)
    return pd.DataFrame(
        {
            heading: owners.as_given(row),
            "item": items.as_given(picks.items[row, place]),
            "rank": place + 1,
            "score": picks.scores[row, place],
        }
    )
