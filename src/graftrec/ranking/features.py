"""What a blend's scorers, and the plain facts, say about one block of users."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.util.sparse import entry_rows, with_values

HEAD = 20
"""A user's scores are measured against the mean of their best this many."""
_GROUPS = 512
_LIMIT = 20


@dataclass(frozen=True)
class Signal:
    """One scorer's opinion, from the whole history or from its latest items."""

    scorer: int
    """Its position among the blend's scorers."""
    pull: float
    """Its say in choosing candidates, and in ranking them until validation knows better."""
    half_life: float | None = None

    def view(self, query: Query) -> Query:
        return query if self.half_life is None else query.faded(self.half_life)


class Standardised(NamedTuple):
    scores: np.ndarray
    """(users, items): 0 for a user's average unseen item, and 1 on average for their best."""
    scale: np.ndarray
    """(users, 1): what 1 stands for."""


@dataclass(frozen=True)
class RankerFeatures:
    """Turns an input's name, such as "ease:z" or "item:age", into its values."""

    query: Query
    scorers: list[Scorer]
    signals: dict[str, Signal]
    activity: ItemStats
    fitted: int
    """How many items the catalogue had when fitted. Later ones must not shift the scale."""

    @cached_property
    def _standardised(self) -> dict[str, Standardised]:
        return {}

    def signal(self, name: str) -> Standardised:
        if name not in self._standardised:
            signal = self.signals[name]
            raw = self.scorers[signal.scorer].score(signal.view(self.query))
            self._standardised[name] = standardise(raw, self.query, self.fitted)
        return self._standardised[name]

    def promise(self, names: list[str], columns: np.ndarray | slice) -> np.ndarray:
        """A rough score to choose candidates by. Squares let one strong signal be enough."""
        total = np.zeros((len(self.query), len(self.activity.fans[columns])), np.float32)
        term = np.empty_like(total)
        for name in names:
            scores = self.signal(name).scores[:, columns]
            np.abs(scores, out=term)
            term *= scores
            term *= self.signals[name].pull
            total += term
        return total

    def inputs(self, names: list[str], items: np.ndarray) -> np.ndarray:
        """(users, m, inputs) for `items`, (users, m)."""
        values = np.empty((len(names), *items.shape), np.float32)
        cells = items + np.arange(len(items))[:, None] * len(self.activity.fans)
        for at, name in enumerate(names):
            source, _, form = name.partition(":")
            if source == "item":
                values[at] = self._of_items(form, items)
            elif source == "user":
                values[at] = self._of_users(form)[:, None]
            elif source == "pair":
                values[at] = self._of_pairs(form).take(cells)
            elif form == "scale":
                values[at] = np.log(self.signal(source).scale + 1e-4)
            else:
                z = self.signal(source).scores.take(cells).clip(-_LIMIT, _LIMIT)
                values[at] = z if form == "z" else np.arcsinh(10 * z)
        return np.moveaxis(values, 0, -1)

    def _of_items(self, fact: str, items: np.ndarray) -> np.ndarray:
        floor = {"fans": 1, "loyalty": 0, "age": 0.01, "idle": 0.001}[fact]
        return np.log(getattr(self.activity, fact)[items] + floor)

    def _of_users(self, fact: str) -> np.ndarray:
        history = self.query.history
        sizes = np.diff(history.indptr)
        if fact == "idle":
            latest = np.maximum.reduceat(self.query.times, history.indptr[:-1])
            return np.log(self.activity.clock.behind(latest) + 0.01)
        return np.log(sizes if fact == "size" else history.sum(axis=1) / sizes)

    def _of_pairs(self, fact: str) -> np.ndarray:
        query = self.query
        if fact == "strength":
            values = query.history.data
        elif fact == "place":
            values = np.log1p(query.places)
        else:
            values = np.log(self.activity.clock.behind(query.times) + 0.01)
        return with_values(query.history, values).toarray()


def standardise(scores: np.ndarray, query: Query, fitted: int) -> Standardised:
    """In place. It makes users, and users whom training saw or did not see, comparable."""
    seen = entry_rows(query.history), query.history.indices
    own = scores[seen]
    scores[seen] = 0
    old = scores[:, :fitted]
    unseen = fitted - np.bincount(seen[0][seen[1] < fitted], minlength=len(scores))
    mean = (old.sum(axis=1) / np.maximum(unseen, 1)).astype(np.float32)
    scores[seen] = mean[seen[0]]
    # The best of a few hundred group maxima are nearly the best of all, at one vectorised pass.
    depth, head = max(1, fitted // _GROUPS), min(HEAD, -(-fitted // 10))
    maxima = old[:, : fitted - fitted % depth].reshape(len(scores), depth, -1).max(axis=1)
    scale = np.sort(maxima, axis=1)[:, -head:].mean(axis=1) - mean
    # Where a scorer has nothing to say of unseen items, its rounding errors must stay small.
    np.maximum.at(scale, seen[0], 1e-3 * np.abs(own))
    scale = np.maximum(scale, 1e-3 * np.abs(mean) + 1e-12)[:, None]
    scores[seen] = own
    scores -= mean[:, None]
    scores *= 1 / scale
    return Standardised(scores, scale)
