"""Why each pick was made. A past item or attribute is named only if the score falls without it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.messages import printable
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import NO_ITEM, blocks, top_k
from graftrec.util.sparse import entry_rows, scaled

SUSPECTS, FEWEST_SUSPECTS = 30, 3
"""The past items that add most are tried by leaving them out: so many a list, and a pick."""
MAX_ATTRIBUTES = 20
RUNNER_UP = 0.3
"""A second cause is named if it matters at least this much, as a share of the first."""
WORTH_SAYING = 1.15
"""The factor by which content or a trend must lift a pick to be mentioned."""


@dataclass(frozen=True)
class Explainer:
    data: Dataset
    combiner: Combiner

    def reasons(self, query: Query, picks: np.ndarray) -> np.ndarray:
        """A sentence for each of `picks`, (users, k)."""
        texts = np.empty(picks.shape, object)
        for block in blocks(len(query), 4 * len(self.data.items)):
            # An empty place borrows the first pick, or any item; its text is never shown.
            items = np.where(picks[block] == NO_ITEM, picks[block, :1].clip(0), picks[block])
            texts[block] = self._of_block(query[block], items)
        return texts

    def _of_block(self, query: Query, items: np.ndarray) -> list[list[str]]:
        scores = self._scores(query, items)
        past, attributes = self._past(query, items, scores), self._attributes(query, items, scores)
        lifts = self.combiner.influences(query, items)
        content, trend = (
            lifts.get(kind, np.ones(items.shape)) > WORTH_SAYING for kind in ("content", "trend")
        )
        if any(scorer.reads_item_features for scorer in self.combiner.scorers):
            content |= self.data.popularity[items] == 0
        shared = self._shared_features(query, items, content)
        own = query.history[np.arange(len(items)).repeat(items.shape[1]), items.ravel()]
        causes = items, own.reshape(items.shape), past, attributes, shared, trend
        return [[*map(self._sentence, *row)] for row in zip(*causes, strict=True)]

    def _sentence(
        self, item: int, own: float, past: np.ndarray, traits: np.ndarray, shared: int, trend: bool
    ) -> str:
        data, clauses = self.data, []
        if own:
            clauses.append("you keep coming back to it" if own > 1 else "you have had it before")
        elif names := [self._name(each) for each in past if each != NO_ITEM]:
            clauses.append("because you liked " + " and ".join(names))
        if data.user_features and traits[0] != NO_ITEM:
            labels = [data.user_features.label(each) for each in traits if each != NO_ITEM]
            clauses.append("popular among users with " + " and ".join(labels))
        if data.item_features and shared != NO_ITEM and not own:
            clauses.append(f"shares {data.item_features.label(shared)} with what you like")
        if data.demand[item] == 0 and not own:
            clauses.append("new in the catalogue")
        elif trend:
            clauses.append("trending")
        if not clauses:
            is_popular = data.demand[item] >= self._median_popularity
            clauses.append("popular with everyone" if is_popular else "next best of what is left")
        text = printable("; ".join(clauses))
        return text[0].upper() + text[1:]

    def _past(self, query: Query, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """(users, k, 2): the past items that each pick depends on most."""
        history = query.history
        added = self.combiner.contributions(query, items)
        tried, each = np.zeros(history.nnz, bool), max(FEWEST_SUSPECTS, SUSPECTS // items.shape[1])
        for start, stop in pairwise(history.indptr):
            tried[start + np.argsort(-added[start:stop], axis=0, kind="stable")[:each]] = True
        # Contributions only point the way: a blend is not linear, and a history is normalised.
        entries = np.flatnonzero(tried)
        owners = entry_rows(history)[entries]
        copies = query[owners]
        lacking = copies.without(copies.history.indptr[:-1] + entries - history.indptr[owners])
        falls = scores[owners] - self._scores(lacking, items[owners])
        falls[~lacking.has_history] = 1  # With no history left, the scores are of another kind.
        falls[added[entries] <= 0] = 0
        return _main_causes(falls, owners, history.indices[entries], len(query))

    def _attributes(self, query: Query, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The same for the attributes of users who have no history."""
        by_history, by_attributes = self.combiner.knows(query)
        if query.attributes is None or self.data.user_features is None:
            return np.full((*items.shape, 2), NO_ITEM)
        traits = scaled(
            query.attributes, by_attributes & ~by_history, self.data.user_features.is_value
        )
        rows = entry_rows(traits)
        order = np.lexsort((-traits.data, rows))
        is_strong = np.arange(traits.nnz) - traits.indptr[rows] < MAX_ATTRIBUTES
        entries = order[is_strong & (traits.data[order] > 0)]
        owners, lacking = rows[entries], query.attributes[rows[entries]]
        # Set to zero and not removed, so that the user still counts as described.
        lacking.data[
            lacking.indices == np.repeat(traits.indices[entries], np.diff(lacking.indptr))
        ] = 0
        without = self._scores(replace(query[owners], attributes=lacking), items[owners])
        return _main_causes(scores[owners] - without, owners, traits.indices[entries], len(query))

    def _shared_features(self, query: Query, items: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """For the `wanted` picks, the token that most ties each to its user's history."""
        tokens = np.full(items.shape, NO_ITEM)
        if (features := self.data.item_features) is not None and wanted.any():
            profiles = scaled(query.history @ features.matrix, columns=features.is_value)
            ties = features.matrix[items[wanted]] * profiles[np.nonzero(wanted)[0]]
            tokens[wanted] = np.where(ties.sum(axis=1) > 0, ties.argmax(axis=1), NO_ITEM)
        return tokens

    def _scores(self, query: Query, items: np.ndarray) -> np.ndarray:
        catalogue, scores = len(self.data.items), np.empty(items.shape, np.float32)
        for block in blocks(len(query), catalogue, self.combiner.block_cells):
            eligible = ItemFilter.only(items[block], catalogue)
            every = self.combiner.score(query[block], eligible, items.shape[1])
            scores[block] = np.take_along_axis(every, items[block], axis=1)
        return scores

    def _name(self, item: int) -> str:
        title = "" if self.data.titles is None else self.data.titles[item]
        return f'"{title or self.data.items.ids[item]}"'

    @cached_property
    def _median_popularity(self) -> float:
        return float(np.median(self.data.demand[self.data.active_items]))


def _main_causes(
    falls: np.ndarray, owners: np.ndarray, causes: np.ndarray, users: int
) -> np.ndarray:
    """(users, k, 2). `falls`, (causes, k), is what each score loses without a cause."""
    main = np.full((users, falls.shape[1], 2), NO_ITEM)
    for user, (start, stop) in enumerate(pairwise(np.searchsorted(owners, np.arange(users + 1)))):
        if start < stop:
            places, sizes = top_k(np.ascontiguousarray(falls[start:stop].T), min(2, stop - start))
            matters = (sizes > 0) & (sizes >= RUNNER_UP * sizes[:, :1])
            main[user, :, : places.shape[1]] = np.where(matters, causes[start + places], NO_ITEM)
    return main
