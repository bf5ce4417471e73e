"""How a model turns its scorers into one score, and the model that has a single scorer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.scoring import ItemFilter, PopularityScorer, Query, Scorer
from graftrec.scoring.scores import Scores
from graftrec.scoring.topk import TopK
from graftrec.util.threads import in_threads

_BLOCK_CELLS = 1 << 23
"""Numbers that all scorers together hold for one block of users."""
_BLOCK_USERS = 16, 512
_BYTES_A_CELL = 16


class ModelScores(Scores):
    """A whole model's scores for a block of users, and what they depend on."""

    query: Query

    @abstractmethod
    def contributions(self, items: np.ndarray) -> np.ndarray:
        """As `Scorer.contributions`, in any one unit, for the entries of `query.known`."""

    def chances(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        """As `at`, as the probability of being the user's next like.

        By default that is a guess from how a score compares with the user's best.
        """
        best = self.top(min(20, self.query.catalogue), ItemFilter(self.query.history)).scores
        best = np.repeat(best.clip(0).mean(axis=1) + 1e-12, np.diff(offsets))
        return 0.02 * (self.at(offsets, items) / best).clip(0.01, 3) ** 2

    def lifts(self, items: np.ndarray) -> dict[str, np.ndarray]:
        """By what factor each kind of signal, such as "trend", raises the scores of `items`."""
        return {}


@dataclass(frozen=True)
class Combiner(ABC):
    """A model's scorers and its way of combining them. Every field is saved.

    A pair's score never depends on which other items a filter permits.
    """

    scorers: list[Scorer]

    @abstractmethod
    def modes(self, query: Query) -> np.ndarray:
        """For each user, the name of the way in which they are scored."""

    @abstractmethod
    def scores(self, query: Query, mode: str) -> ModelScores:
        """The scores of a block of users who all have this mode."""

    @cached_property
    def alike(self) -> "Combiner":
        """A combiner that scores the substitutes for a history of one item."""
        return Alike(self.scorers[:1])

    def reading_carts(self, query: Query) -> Query:
        """A query with carts, in the form that this model reads."""
        return query.with_cart_as_history()

    def with_items(self, data: Dataset, known: int, changed: np.ndarray) -> Self:
        """For the items of `data` past the `known` ones, and the `changed` descriptions."""
        changed = changed[changed < known]
        if known == len(data.items) and not len(changed):
            return self
        return self._with_items(data, changed)

    def _with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        return replace(self, scorers=[each.with_items(data, changed) for each in self.scorers])

    def with_events(self, data: Dataset) -> Self:
        """With whatever needs no training brought up to date with the events of `data`."""
        return replace(self, scorers=[each.with_events(data) for each in self.scorers])

    def without_users(self, data: Dataset, kept: np.ndarray) -> Self:
        """As `Scorer.without_users`."""
        return replace(self, scorers=[each.without_users(data, kept) for each in self.scorers])

    def basis(self, query: Query) -> np.ndarray:
        """What each user's list rests on: "history", "links", "attributes" or "popularity"."""
        scorers, has_items = self.scorers, query.has_history | query.has_cart
        holds = {
            "history": has_items & any(each.reads_history for each in scorers),
            "links": np.any([each.is_linked(query) for each in scorers], axis=0),
            "attributes": query.is_described & any(each.reads_attributes for each in scorers),
        }
        return np.select(list(holds.values()), list(holds), "popularity")

    def rank(self, query: Query, within: ItemFilter, k: int) -> TopK:
        """Each user's `k` best permitted items."""
        k = min(k, query.catalogue)
        found = TopK.empty(len(query), k)

        def fill(rows: np.ndarray, scores: ModelScores) -> None:
            found.items[rows], found.scores[rows] = scores.retrieve(k, within[rows])

        self.for_blocks(query, fill)
        return found

    def score_pairs(
        self, query: Query, rows: np.ndarray, items: np.ndarray, as_chances: bool = False
    ) -> np.ndarray:
        """The score of each of `items` for its row of the query, or else `ModelScores.chances`."""
        order, counts = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=len(query))
        starts, found = counts.cumsum() - counts, np.empty(len(items), np.float32)
        # Users with like numbers of pairs share a block, since its rows are padded to the longest.
        users = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]

        def fill(some: np.ndarray, block: np.ndarray, scores: ModelScores) -> None:
            sizes = counts[some[block]]
            offsets = np.r_[0, sizes.cumsum()]
            pairs = order[
                np.repeat(starts[some[block]] - offsets[:-1], sizes) + np.arange(offsets[-1])
            ]
            scoring = scores.chances if as_chances else scores.at
            found[pairs] = scoring(offsets, items[pairs].astype(np.int32))

        for some in np.split(users, np.flatnonzero(np.diff(np.log2(counts[users]) // 3)) + 1):
            self.for_blocks(query[some], partial(fill, some))
        return found

    def for_blocks(
        self, query: Query, work: Callable[[np.ndarray, ModelScores], None], mode: str | None = None
    ) -> None:
        """Call `work` with the rows and the scores of each block of users, on every core.

        Given a `mode`, all users are scored in it.
        """
        modes = self.modes(query) if mode is None else np.full(len(query), mode)
        size = self.block_users(query.catalogue)

        def run(block: np.ndarray) -> None:
            for own, rows in _groups(modes[block], block):
                work(rows, self.scores(query if len(rows) == len(query) else query[rows], own))

        blocks = (np.arange(x, min(x + size, len(query))) for x in range(0, len(query), size))
        in_threads(
            run, blocks, _BYTES_A_CELL * max(_BLOCK_CELLS, size * self._cells(query.catalogue))
        )

    def block_users(self, catalogue: int) -> int:
        """How many users are scored together."""
        return int(np.clip(_BLOCK_CELLS // max(1, self._cells(catalogue)), *_BLOCK_USERS))

    def _cells(self, catalogue: int) -> int:
        return sum(each.cells_per_user(catalogue) for each in self.scorers)


@dataclass(frozen=True)
class Single(Combiner):
    """One scorer's own scores, or popularity for a user who gives it nothing to go by."""

    popularity: np.ndarray

    def modes(self, query: Query) -> np.ndarray:
        return np.where(self.basis(query) == "popularity", "popularity", "personal")

    def scores(self, query: Query, mode: str) -> ModelScores:
        scorer = self.scorers[0] if mode == "personal" else self._fallback
        return _SingleScores(query, scorer, scorer.scores(query))

    def _with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        popularity = self._fallback.with_items(data, changed).shares
        return replace(super()._with_items(data, changed), popularity=popularity)

    def with_events(self, data: Dataset) -> Self:
        return replace(super().with_events(data), popularity=data.popularity_with_guests)

    def _cells(self, catalogue: int) -> int:
        return 4 * super()._cells(catalogue)  # One table alone is quickest if it stays in cache.

    @cached_property
    def _fallback(self) -> PopularityScorer:
        return PopularityScorer(self.popularity)


@dataclass(frozen=True)
class Alike(Combiner):
    """Scores the items that are like each history's one item, by one scorer's similarities."""

    def modes(self, query: Query) -> np.ndarray:
        return np.full(len(query), "alike")

    def scores(self, query: Query, mode: str) -> ModelScores:
        return _PositiveScores(query, self.scorers[0], self._similarities(query))

    def _similarities(self, query: Query) -> Scores:
        return self.scorers[0].similarities(query.history.indices, query.catalogue)


@dataclass(frozen=True)
class _SingleScores(ModelScores):
    query: Query
    scorer: Scorer
    inner: Scores

    def top(self, n: int, within: ItemFilter) -> TopK:
        return self.inner.top(n, within)

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.inner.at(offsets, items)

    def contributions(self, items: np.ndarray) -> np.ndarray:
        return self.scorer.contributions(self.query, items)


@dataclass(frozen=True)
class _PositiveScores(_SingleScores):
    """Only the items that score above 0 are listed."""

    def retrieve(self, n: int, within: ItemFilter) -> TopK:
        found = super().retrieve(n, within)
        return found.only(found.scores > 0)


def _groups(labels: np.ndarray, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    return ((label, rows[labels == label]) for label in dict.fromkeys(labels.tolist()))
