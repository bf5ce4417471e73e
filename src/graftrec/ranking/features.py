"""The features that a ranker reads about each candidate, computed for the candidates only.

A feature is named SOURCE:FORM. The source is a signal, or `item`, `user`, `pair` or `goal`.
docs/model-file.md defines each.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from graftrec.scoring import ItemFilter, Query, Scorer
from graftrec.scoring.filters import positions_in, row_arrays
from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.scores import Scores
from graftrec.scoring.topk import NO_ITEM, TopK
from graftrec.util.sparse import entry_rows

_HEAD_SAMPLE = 7
"""Of a signal's best items, how many show what its scale owes to each item of a history."""

View = Literal["all", "recent", "last", "cart"]


@dataclass(frozen=True)
class Signal:
    """One scorer applied to one view of the user."""

    scorer: int
    """Its position among the blend's scorers."""
    weight: float
    """Its weight in choosing candidates, and in ranking them where nothing was validated."""
    view: View = "all"
    """The whole history; one that fades by time, "recent", or by order, "last"; or the cart."""
    half_life: float | None = None
    """Of a view that fades, in items or events."""
    kind: str | None = None
    """What reasons call it, such as "content" or "trend"."""

    def seen_by(self, query: Query, constants: "Constants") -> Query:
        """The query as this signal's scorer is given it."""
        if self.view == "cart":
            return query.only_cart()
        if self.half_life is None:
            return query
        return query.faded(self.half_life, self.view == "last", constants.faded_away)


@dataclass(frozen=True)
class Constants:
    """Every number that a blend's candidates and features depend on. They are saved with it.

    They were set by hand. Halving or doubling `retrieved`, `ranked` or `head` moves NDCG@10 by
    under 0.5% on validation rows of Amazon Toys, and halving `log_gain` costs 1%.
    """

    retrieved: int = 40
    """Candidates from each signal."""
    ranked: int = 100
    """Of the union of those, how many of each segment reach its ranker."""
    head: int = 20
    """A signal is scaled by the mean of a user's best this many, or their best tenth if fewer."""
    own_items: int = 16
    """Of a history, how many items set a floor under the scale."""
    z_limit: float = 20
    log_gain: float = 10
    repeat_weight: float = 8
    """In choosing among a user's own items, what a unit of strength adds to the retrieval score."""
    faded_away: float = 0.01
    """An item that has faded to less is left out, which saves most of a long history's work."""
    conversion_rates: list[float] = field(default_factory=list)
    """With a goal, `Dataset.conversion_rates` at the fit."""
    log_offsets: dict[str, float] = field(
        default_factory=lambda: {
            "item:user_count": 1,
            "item:repeat_rate": 0,
            "item:age": 0.01,
            "item:recency": 0.001,
            "recency": 0.01,
            "scale": 1e-4,
        }
    )
    """Added before taking a logarithm."""


@dataclass(frozen=True)
class Reference:
    """The items that signals are scaled by. They are fixed, so that later items shift no score."""

    items: np.ndarray
    """A flag for each item of the catalogue."""
    sample: np.ndarray
    """A random sample of those items, over which a signal's mean is taken."""

    @classmethod
    def sampled(cls, items: np.ndarray, size: int) -> "Reference":
        sample = np.random.default_rng(0).permutation(np.flatnonzero(items))[:size]
        return cls(items, np.sort(sample).astype(np.int32))

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.items))


class ScaledScores(NamedTuple):
    """A signal's scores for a block of users, with what it takes to scale them."""

    raw: Scores
    best: TopK
    """Each user's best unseen items among the reference items."""
    mean: np.ndarray
    """(users, 1): the raw score that maps to 0."""
    scale: np.ndarray
    """(users, 1): how far above that lies the raw score that maps to 1."""

    def z(self, items: np.ndarray) -> np.ndarray:
        """The scaled scores of `items`, (users, m)."""
        scores = self.raw.gather(items)
        scores -= self.mean
        scores /= self.scale
        return scores


@dataclass(frozen=True)
class RankerFeatures:
    """Computes features by name for one block of users. Each signal is scored on first use."""

    query: Query
    scorers: list[Scorer]
    signals: dict[str, Signal]
    item_stats: ItemStats
    reference: Reference
    constants: Constants
    is_as_fitted: bool
    """Whether every item with likes had them at the fit."""
    _scaled: dict[str, ScaledScores] = field(default_factory=dict)
    _views: dict[tuple[View, float | None], Query] = field(default_factory=dict)

    @property
    def head(self) -> int:
        """How many of a user's best items set a signal's scale."""
        return min(self.constants.head, -(-self.reference.count // 10))

    def signal(self, name: str) -> ScaledScores:
        if name not in self._scaled:
            scorer = self.scorers[self.signals[name].scorer]
            self._scaled[name] = self.scaled(scorer.scores(self.view(name)))
        return self._scaled[name]

    def view(self, name: str) -> Query:
        """The query as this signal's scorer is given it."""
        signal = self.signals[name]
        if (key := (signal.view, signal.half_life)) not in self._views:
            self._views[key] = signal.seen_by(self.query, self.constants)
        return self._views[key]

    def scaled(self, raw: Scores) -> ScaledScores:
        """Scaling makes users comparable, whether or not training saw them."""
        sample, weights = self._sample
        best = raw.top(self.constants.retrieved, self._unseen)
        mean = np.einsum("um,um->u", raw.gather(sample), weights)[:, None]
        scale = np.maximum(best.scores[:, : self.head], mean).mean(axis=1, keepdims=True) - mean
        # Where a scorer has nothing to say of unseen items, its rounding errors must stay small.
        own = np.abs(raw.gather(self._some_own)) * (self._some_own != NO_ITEM)
        size = np.maximum(np.abs(mean[:, 0]), own.max(axis=1, initial=0))
        return ScaledScores(raw, best, mean, np.maximum(scale, 1e-3 * size[:, None] + 1e-12))

    def retrieval_score(self, names: list[str], items: np.ndarray) -> np.ndarray:
        """A cheap score to choose among candidates by. Squares let one strong signal be enough."""
        total = np.zeros(items.shape, np.float32)
        for name in names:
            z = self.signal(name).z(items)
            z *= np.abs(z)
            z *= self.signals[name].weight
            total += z
        return total

    def matrix(self, names: list[str], items: np.ndarray) -> np.ndarray:
        """(users, m, features): the features `names` of `items`, (users, m)."""
        values, limit = np.empty((len(names), *items.shape), np.float32), self.constants.z_limit
        scaled: dict[str, np.ndarray] = {}
        for at, name in enumerate(names):
            source, _, form = name.rpartition(":")
            if source == "item":
                stats = getattr(self.item_stats, form).take(items)
                values[at] = np.log(stats + self.constants.log_offsets[name])
            elif source == "user":
                values[at] = self._of_users(form)[:, None]
            elif source in ("pair", "goal"):
                values[at] = self.of_pairs(form, items)
            elif form == "scale":
                values[at] = np.log(self.signal(source).scale + self.constants.log_offsets[form])
            else:
                if source not in scaled:
                    scaled[source] = self.signal(source).z(items).clip(-limit, limit)
                values[at] = self._of_signal(source, form, scaled[source])
        return np.moveaxis(values, 0, -1)

    def z_falls(self, name: str, items: np.ndarray) -> np.ndarray:
        """(entries of the signal's view, m): what the scaled scores of `items` lose without each.

        That is the entry's contribution, less what the scale shrinks by: the user's best items
        lose too, and the entry's own item may join them.
        """
        view, signal, size = self.view(name), self.signal(name), items.shape[1]
        some_best = signal.best.items[:, : self.head : -(-self.head // _HEAD_SAMPLE)].clip(0)
        scorer = self.scorers[self.signals[name].scorer]
        lost, owners = (
            scorer.contributions(view, np.hstack([items, some_best])),
            entry_rows(view.history),
        )
        z, mean, scale = signal.z(items)[owners], signal.mean[owners], signal.scale[owners]
        head_loss = lost[:, size:].mean(axis=1, keepdims=True)
        last_of_head = np.maximum(signal.best.scores[owners, self.head - 1, None], mean) - head_loss
        own = (signal.raw.at(*row_arrays(view.history)) - scorer.self_contributions(view))[:, None]
        head_loss -= np.maximum(own - last_of_head, 0) / self.head
        left = (1 - head_loss / (scale + np.abs(mean))).clip(0.2, 2)
        return z - (z * scale + mean * (1 - left) - lost[:, :size]) / (scale * left)

    def of_pairs(self, form: str, items: np.ndarray) -> np.ndarray:
        """A `pair` or `goal` feature of `items`, or 0 for those that are not in the history."""
        query = self.query
        if form == "strength":
            values = query.history.data
        elif form == "conversion":
            values = np.log(query.highest(np.array(self.constants.conversion_rates, np.float32)))
        elif form == "recency":
            values = self._recency(query.times)
        else:
            values = np.log1p(query.items_since if form == "items_since" else query.steps_since)
        return np.append(values, 0)[positions_in(query.history, items)]

    def moved(self, values: np.ndarray, names: list[str], source: str, z: np.ndarray) -> np.ndarray:
        """A copy of `values` from `matrix`, as it would be if a signal's scaled scores were `z`."""
        values = values.copy(order="K")
        for at, name in enumerate(names):
            own, _, form = name.rpartition(":")
            if own == source and form != "scale":
                values[..., at] = self._of_signal(source, form, z)
        return values

    def _of_signal(self, name: str, form: str, z: np.ndarray) -> np.ndarray:
        if form == "gap":
            return (z - 1) * self.signal(name).scale
        return z if form == "z" else np.arcsinh(self.constants.log_gain * z)

    def _of_users(self, form: str) -> np.ndarray:
        history = self.query.history
        sizes = np.diff(history.indptr).clip(1)
        if form == "cart_size":
            return np.log(np.diff(self.query.in_cart.indptr).clip(1))
        if form == "recency":
            return self._recency(np.maximum.reduceat(self.query.times, history.indptr[:-1]))
        return np.log(
            sizes
            if form == "size"
            else np.where(self.query.has_history, history.sum(axis=1) / sizes, 1)
        )

    def _recency(self, times: np.ndarray) -> np.ndarray:
        later = self.item_stats.quantiles.later_share(times)
        return np.log(later + self.constants.log_offsets["recency"])

    @cached_property
    def _unseen(self) -> ItemFilter:
        is_whole = self.reference.count == self.query.catalogue
        return ItemFilter(self.query.known, None if is_whole else self.reference.items)

    @cached_property
    def _some_own(self) -> np.ndarray:
        """(users, m): the first few items of each history."""
        history = self.query.known
        entries = history.indptr[:-1, None] + np.arange(self.constants.own_items)
        items = np.append(history.indices, NO_ITEM).take(entries, mode="clip")
        return np.where(entries < history.indptr[1:, None], items, NO_ITEM).astype(np.int32)

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The sample for each user, and weights that average its unseen items."""
        items = np.tile(self.reference.sample, (len(self.query), 1))
        unseen = positions_in(self.query.history, items) < 0
        counts = np.maximum(unseen.sum(axis=1, keepdims=True), 1)
        return items, (unseen / counts).astype(np.float32)
