"""Items that are alike: substitutes, which are described alike and liked by the same people."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graftrec.ranking.combiner import Alike
from graftrec.scoring import ItemFilter, LinearScorer, Query, Scorer, SubsetScorer
from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.scores import Scores, distinct_items
from graftrec.scoring.topk import TopK
from graftrec.scoring.vectors import DotScorer

RETRIEVED = 100
"""Candidates from each scorer, at the least."""
CONTENT_FLOOR, BEHAVIOUR_FLOOR = 0.1, 0.5
"""Added to the two similarities before they are multiplied, so that either counts without the
other. Content weighs more, since people who like an item also like its complements."""
TRUSTED_LIKES = 10
"""With this many likes, an item's behavioural similarities count by half."""
LEAST_DEMAND = 0.5
"""The factor on the similarity of an item that shows no sign of selling."""


@dataclass(frozen=True)
class BlendedAlike(Alike):
    """The product of a similarity of descriptions, one of behaviour, and the item's demand."""

    content: int
    """How many of the scorers, from the first, compare descriptions."""
    item_stats: ItemStats
    fitted_items: int

    @classmethod
    def from_scorers(
        cls, content: list[Scorer], others: list[Scorer], item_stats: ItemStats, fitted_items: int
    ) -> "BlendedAlike":
        """Of `others` it takes the cosines of one with embeddings, and one neighbourhood."""
        behaviour = [
            next((x for x in others if isinstance(_inner(x), kind)), None)
            for kind in (DotScorer, LinearScorer)
        ]
        chosen = [each for each in behaviour if each is not None] or others[-1:]
        return cls([*content, *chosen], len(content), item_stats, fitted_items)

    @cached_property
    def trust(self) -> np.ndarray:
        """For each item, how far its behavioural similarities can be believed."""
        counts = self.item_stats.user_count
        return np.sqrt(counts / (counts + TRUSTED_LIKES))

    @cached_property
    def demand(self) -> np.ndarray:
        """For each item a factor up to 1, which is lower if it has few likes or has gone quiet."""
        counts, age, silence = (
            getattr(self.item_stats, x) for x in ("user_count", "age", "recency")
        )
        # The chance of so long a silence, had its likes kept coming evenly since the first.
        by_chance = (1 - silence / np.maximum(age, silence + 1e-3)) ** (counts - 1).clip(0)
        sells = np.minimum(1, 20 * by_chance) * counts / (counts + 2)
        sells[self.fitted_items :] = 1
        return (LEAST_DEMAND + (1 - LEAST_DEMAND) * sells).astype(np.float32)

    def _similarities(self, query: Query) -> Scores:
        items = query.history.indices
        return _Product(self, items, [x.similarities(items, query.catalogue) for x in self.scorers])


@dataclass(frozen=True)
class _Product(Scores):
    alike: BlendedAlike
    items: np.ndarray
    parts: list[Scores]

    def top(self, n: int, within: ItemFilter) -> TopK:
        found = [part.top(max(n, RETRIEVED), within).items for part in self.parts]
        none = np.empty((len(self.items), 0), np.int32)
        return self.best_of(distinct_items(np.hstack([none, *found])), n, within)

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        alike, rows = self.alike, np.repeat(np.arange(len(self.items)), np.diff(offsets))
        values = [part.at(offsets, items).clip(0) for part in self.parts]
        content = sum(values[: alike.content]) / max(alike.content, 1)
        scaled = [
            x / peak[rows] for x, peak in zip(values[alike.content :], self._peaks, strict=True)
        ]
        behaviour = (
            sum(scaled) / max(len(scaled), 1) * alike.trust[self.items[rows]] * alike.trust[items]
        )
        product = content * behaviour + BEHAVIOUR_FLOOR * content + CONTENT_FLOOR * behaviour
        most = 1 + BEHAVIOUR_FLOOR + CONTENT_FLOOR if alike.content else CONTENT_FLOOR
        return (product * alike.demand[items] / most).astype(np.float32)

    @cached_property
    def _peaks(self) -> list[np.ndarray]:
        """For each behavioural part, the similarity of each item's nearest other."""
        others = ItemFilter(Query.from_single_items(self.items, len(self.alike.trust)).history)
        parts = self.parts[self.alike.content :]
        return [part.top(1, others).scores[:, 0].clip(1e-9) for part in parts]


def _inner(scorer: Scorer) -> Scorer:
    return scorer.inner if isinstance(scorer, SubsetScorer) else scorer
