"""A fitted model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.event_log import read_later_events
from graftrec.data.feature_table import FeatureTable
from graftrec.data.ids import ids_as_text
from graftrec.data.tables import Source
from graftrec.files import PathLike
from graftrec.messages import GraftrecError, count, note, quote
from graftrec.model import storage
from graftrec.model.card import ModelCard
from graftrec.model.request import Request, listed_ids, requested_ids
from graftrec.scoring import Query, Scorer
from graftrec.scoring.topk import NO_ITEM, Picks, rank

BASES = ("history", "attributes", "popularity")


class Ranking(NamedTuple):
    picks: Picks
    basis: np.ndarray
    """For each user, a position in BASES."""


@dataclass(frozen=True, repr=False, eq=False)
class Recommender:
    """Made by `graftrec.fit` or `graftrec.load`. A score is the weighted sum of the scorers'."""

    card: ModelCard
    data: Dataset
    scorers: list[Scorer]
    weights: list[float]

    def __repr__(self) -> str:
        users, items = self.data.shape
        return f"<{self.card.name} model of {count(users, 'user')} and {count(items, 'item')}>"

    def recommend(
        self,
        ids: Iterable[str | int] | str | int | None = None,
        k: int = 10,
        *,
        for_users: Source | None = None,
        history: Source | None = None,
        users: Source | None = None,
        items: Source | None = None,
    ) -> pd.DataFrame:
        """The `k` best unseen items for each user, as columns user, item, rank, score and basis.

        Args:
            ids: Whom to recommend for. With neither this nor `for_users`, it is the users of
                `history` if that is given, else everyone known.
            for_users: A table with a user column, as another way to say whom.
            history: Events that the model has not seen; they add to what it knows.
            users: A table that describes new users.
            items: A table that describes new items, which can then be recommended.
        """
        model = self if items is None else self.with_items(items)
        data = model.data
        log = table = None
        if history is not None:
            log = read_later_events(history, "history", data.rules, data.users, data.items)
        if isinstance(users, list | tuple):
            raise GraftrecError("users= takes a table that describes new users. Ids go first.")
        if users is not None:
            table = FeatureTable.read(users, "user", data.rules, data.users)
            if not any(scorer.reads_attributes for scorer in self.scorers):
                note(f"this {self.card.name} model has no user features: {table.name} is not used.")

        asked = [] if ids is None else [requested_ids(data, ids)]
        if for_users is not None:
            asked.append(listed_ids(data, for_users))
        if not asked and log is not None:
            asked = [log.users.values]
        elif not asked:
            asked = [data.users.ids.to_series(), *([table.key.values] if table else [])]
        request = Request.build(data, pd.concat(asked), log, table)

        picks, basis = model.rank(request, k)
        user, place = np.nonzero(picks.items != NO_ITEM)
        return pd.DataFrame(
            {
                "user": request.users.as_given(user),
                "item": data.items.as_given(picks.items[user, place]),
                "rank": place + 1,
                "score": picks.scores[user, place],
                "basis": pd.Index(BASES)[basis[user]],
            }
        )

    def titles(self, items: Iterable[str | int]) -> list[str]:
        """The title of each item, or the empty string where it has none."""
        numbers = self.data.items.find(ids_as_text(items))
        titles = self.data.titles
        return ["" if titles is None or number < 0 else titles[number] for number in numbers]

    def with_items(self, items: Source) -> "Recommender":
        """A copy that can also recommend the new items of this table. Known ones are unchanged."""
        table = FeatureTable.read(items, "item", self.data.rules, self.data.items)
        data = table.add_new_items(self.data)
        known, features = len(self.data.items), data.item_features
        new = np.arange(known, len(data.items))
        if len(new) and not any(scorer.reads_item_features for scorer in self.scorers):
            note(
                f"this {self.card.name} model has no item features, so it cannot tell who will "
                f"like the {count(len(new), 'new item')} in {table.name}."
            )
        rows = None if features is None else features.matrix[new]
        scorers = [scorer.with_new_items(len(new), rows) for scorer in self.scorers]
        return replace(self, data=data, scorers=scorers)

    def rank(self, request: Request, k: int) -> Ranking:
        """As `recommend`, in numbers rather than ids."""
        if not isinstance(k, Integral) or k < 1:
            raise GraftrecError(f"k must be a whole number of 1 or more, not {quote(k)}.")
        query = request.query
        by_history = query.has_history & any(each.reads_history for each in self.scorers)
        by_attributes = request.described & any(each.reads_attributes for each in self.scorers)
        basis = np.select([by_history, by_attributes], [0, 1], 2)
        unknowable = ~(by_history | by_attributes)

        def score(block: slice) -> np.ndarray:
            scores = self._score(query[block])
            scores[unknowable[block]] = self.data.popularity
            return scores

        return Ranking(rank(score, request.seen, int(k)), basis)

    def _score(self, query: Query) -> np.ndarray:
        total = None
        for scorer, weight in zip(self.scorers, self.weights, strict=True):
            scores = scorer.score(query)
            if weight != 1:
                scores *= weight
            total = scores if total is None else np.add(total, scores, out=total)
        assert total is not None
        return total

    def save(self, path: PathLike) -> None:
        """Write one file. If that fails, whatever was at `path` is left as it was."""
        storage.write(path, storage.Contents(self.card, self.data, self.scorers, self.weights))


def load(path: PathLike) -> Recommender:
    """Open a saved model. The file holds arrays and JSON only, so no code in it can run."""
    return Recommender(*storage.read(path))
