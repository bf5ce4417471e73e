"""The `auto` model at work: choose candidates by all signals, then rank them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.ranking.combiner import Combiner
from graftrec.ranking.features import RankerFeatures, Signal, standardise
from graftrec.ranking.rankers import Ranker
from graftrec.scoring.content import ContentScorer
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.popularity import TrendScorer
from graftrec.scoring.query import Query
from graftrec.scoring.topk import NO_ITEM, top_k
from graftrec.util.sparse import entry_rows

CANDIDATES = 100


class Segment(NamedTuple):
    """A kind of (user, item) pair. Each has its own ranker, and all score on one scale."""

    has_history: bool
    items: str
    """ "known" items have likes, "new" ones had none to learn from, "own" are in the history."""


SEGMENTS = {
    "known": Segment(True, "known"),
    "new_items": Segment(True, "new"),
    "repeats": Segment(True, "own"),
    "new_users": Segment(False, "known"),
    "new_both": Segment(False, "new"),
}


@dataclass(frozen=True)
class Blend(Combiner):
    """A score estimates the chance that the user's next like is this item."""

    signals: dict[str, Signal]
    rankers: dict[str, Ranker]
    """One for each of SEGMENTS."""
    activity: ItemStats
    learned: np.ndarray
    """For each item of the catalogue as it was fitted, whether it had likes to learn from."""
    new_items_tried: int
    """How many new items shared, in validation, the chance that the rankers give to new items."""

    block_cells: ClassVar[int] = 1 << 20

    def score(self, query: Query, eligible: ItemFilter, k: int) -> np.ndarray:
        scores = np.full(query.history.shape, -np.inf, np.float32)
        allowed = eligible.mask()
        for has_history in np.unique(query.has_history):
            rows = np.flatnonzero(query.has_history == has_history)
            sheet = self.sheet(query if len(rows) == len(query) else query[rows])
            for part, ranker in self.rankers.items():
                if SEGMENTS[part].has_history != has_history:
                    continue
                members = self.members(part, sheet.query) & allowed[rows]
                if not members.any():
                    continue
                items = self.candidates(sheet, part, ranker.sources, members, max(k, CANDIDATES))
                chances = self._chances(part, sheet.inputs(ranker.inputs, items.clip(0)), items)
                row, place = np.nonzero(items != NO_ITEM)
                cells = rows[row], items[row, place]
                # An item that gained likes since the fit is both known and new: the better counts.
                scores[cells] = np.maximum(scores[cells], chances[row, place])
        return scores

    def sheet(self, query: Query) -> RankerFeatures:
        return RankerFeatures(query, self.scorers, self.signals, self.activity, len(self.learned))

    def members(self, part: str, query: Query) -> np.ndarray:
        """(users, items): which pairs are this part's."""
        kind = SEGMENTS[part].items
        members = np.zeros(query.history.shape, bool)
        if kind != "own":
            members |= self._is_new if kind == "new" else ~self._is_new | (self.activity.fans > 0)
        members[entry_rows(query.history), query.history.indices] = kind == "own"
        return members

    def candidates(
        self, sheet: RankerFeatures, part: str, sources: list[str], members: np.ndarray, count: int
    ) -> np.ndarray:
        """(users, at most `count`): the most promising `members`, padded with NO_ITEM."""
        used = np.flatnonzero(members.any(axis=0))
        columns = used if 2 * len(used) < members.shape[1] else slice(None)
        promise = sheet.promise([name for name in sources if name in self.signals], columns)
        if part == "repeats":
            promise = promise.clip(max=8) + 8 * sheet.query.history[:, columns].toarray()
        np.copyto(promise, -np.inf, where=~members[:, columns])
        best = top_k(promise, min(count, len(used))).items
        return np.where(best == NO_ITEM, NO_ITEM, np.arange(members.shape[1])[columns][best])

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        sheet, owners = self.sheet(query), entry_rows(query.history)
        total = np.zeros((len(owners), items.shape[1]), np.float32)
        for name, signal in self.signals.items():
            if (scorer := self.scorers[signal.scorer]).reads_history:
                added = scorer.contributions(signal.view(query), items)
                total += signal.pull * added / sheet.signal(name).scale[owners]
        return total

    def influences(self, query: Query, items: np.ndarray) -> dict[str, np.ndarray]:
        factors = {kind: np.ones(items.shape) for kind in ("content", "trend")}
        for part in ("known", "new_users"):
            rows = np.flatnonzero(query.has_history == SEGMENTS[part].has_history)
            if not len(rows):
                continue
            ranker, sheet = self.rankers[part], self.sheet(query[rows])
            values = sheet.inputs(ranker.inputs, items[rows])
            for kind, factor in factors.items():
                neutral = self._neutral(kind, sheet, ranker.inputs, values, items[rows])
                factor[rows] = np.exp(ranker(values) - ranker(neutral))
        return factors

    def similarities(self, items: np.ndarray, catalogue: int) -> np.ndarray:
        singles = Query.of_single_items(items, catalogue)
        total = np.zeros(singles.history.shape, np.float32)
        pulls: dict[int, float] = {}
        for signal in self.signals.values():
            if self.scorers[signal.scorer].reads_history:
                pulls.setdefault(signal.scorer, signal.pull)
        for at, pull in pulls.items():
            raw = self.scorers[at].similarities(items, catalogue)
            total += pull * standardise(raw, singles, catalogue).scores.clip(-2, 2)
        return total / max(sum(pulls.values()), 1)

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        activity = self.activity.with_new_items(count)
        return replace(super().with_new_items(count, features), activity=activity)

    def with_item_features(self, items: np.ndarray, features: sp.csr_array) -> Self:
        new = np.flatnonzero(self._is_new[items])
        return super().with_item_features(items[new], features[new])

    def with_events(self, data: Dataset) -> Self:
        return replace(super().with_events(data), activity=ItemStats.of(data))

    def _chances(self, part: str, values: np.ndarray, items: np.ndarray) -> np.ndarray:
        chances = np.exp(self.rankers[part](values).clip(-80, 80))
        return chances * self._dilution[items] if SEGMENTS[part].items == "new" else chances

    def _neutral(
        self,
        kind: str,
        sheet: RankerFeatures,
        inputs: list[str],
        values: np.ndarray,
        items: np.ndarray,
    ) -> np.ndarray:
        """`values` for items of average content, or no more popular lately than ever."""
        values = values.copy()
        for at, name in enumerate(inputs):
            source, _, form = name.partition(":")
            scorer = self.scorers[self.signals[source].scorer] if source in self.signals else None
            if kind == "content" and isinstance(scorer, ContentScorer) and form != "scale":
                values[..., at] = 0
            if kind == "trend" and isinstance(scorer, TrendScorer):
                values[..., at] = sheet.inputs([f"popularity:{form}"], items)[..., 0]
        return values

    @cached_property
    def _is_new(self) -> np.ndarray:
        return ~np.pad(self.learned, (0, len(self.activity.fans) - len(self.learned)))

    @cached_property
    def _dilution(self) -> np.ndarray:
        """More new items than validation tried get no more of a list: they split the same chance.

        Those that had not sold by the fit and those added later split it apart, so that dead stock
        does not bury an arrival.
        """
        unsold, fitted = self.activity.fans == 0, len(self.learned)
        counts = [unsold[:fitted].sum(), unsold[fitted:].sum()]
        shares = self.new_items_tried / np.maximum(counts, self.new_items_tried)
        return np.repeat(shares, [fitted, len(unsold) - fitted]).astype(np.float32)
