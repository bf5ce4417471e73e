"""The `auto` model at serving time: retrieve candidates from every signal, then rank them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.ranking.candidates import SEGMENTS, repeat_candidates, unseen_candidates
from graftrec.ranking.combiner import Combiner, ModelScores
from graftrec.ranking.features import Constants, RankerFeatures, Reference, Signal
from graftrec.ranking.rankers import Ranker
from graftrec.ranking.similar import BlendedAlike
from graftrec.scoring import ItemFilter, Query, Scorer, kernels
from graftrec.scoring.filters import marks, positions_in, row_arrays
from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.scores import distinct_items
from graftrec.scoring.topk import NO_ITEM, TopK
from graftrec.util.sparse import entry_rows

_DEEPER = 4
"""Each further round of a long list retrieves this many times as much as the one before."""
_STEP = 0.2
"""The fall in a scaled score over which a ranker's slope is measured, for reasons."""
_RANKED_AT_ONCE = 1 << 16
_DESCRIPTIVE = ("content", "embedding")
"""The kinds of signal that compare what items are, and not who likes them."""


@dataclass(frozen=True)
class Blend(Combiner):
    """Several scorers, and rankers over them. A score is the probability of being the next like."""

    signals: dict[str, Signal]
    rankers: dict[str, Ranker]
    """By segment. The modes "next" and "cart" may have none, and are then ranked as "history"."""
    item_stats: ItemStats
    is_warm: np.ndarray
    """For each item of the catalogue as it was fitted, whether it had likes to learn from."""
    cold_items_validated: int
    """How many cold items shared, in validation, the probability that the rankers give them."""
    reference: Reference
    constants: Constants = field(default_factory=Constants)

    def modes(self, query: Query) -> np.ndarray:
        modes = np.where(query.has_history, "history", "none")
        if "next/warm" in self.rankers:
            # In a model of sessions, a stranger's history is a new session, whatever its times.
            is_live = (query.users == UNKNOWN) & self.is_for_next_item
            is_live |= query.is_live is not None and query.is_live
            modes[is_live & query.has_history] = "next"
        if "cart/warm" in self.rankers:
            modes[query.has_cart] = "cart"
        return modes

    @cached_property
    def is_for_next_item(self) -> bool:
        """Whether its ordinary lists predict the next item."""
        return any(self.signals[name].view == "last" for name in self.signals_of("history/warm"))

    def scores(self, query: Query, mode: str) -> "BlendScores":
        parts = self.scorers, self.signals, self.item_stats, self.reference, self.constants
        return BlendScores(self, query, mode, RankerFeatures(query, *parts, not self.has_overlap))

    @cached_property
    def alike(self) -> BlendedAlike:
        kinds = {signal.scorer: signal.kind for signal in self.signals.values()}
        cold = self.rankers.get("history/cold")
        # A description that says nothing about new items says nothing about substitutes either.
        read = {x.scorer for name, x in self.signals.items() if not cold or name in cold.sources}
        content = [self.scorers[at] for at in sorted(read) if kinds[at] in _DESCRIPTIVE]
        others = [self.scorers[at] for at, kind in kinds.items() if kind is None]
        return BlendedAlike.from_scorers(content, others, self.item_stats, len(self.is_warm))

    def reading_carts(self, query: Query) -> Query:
        return query if "cart/warm" in self.rankers else super().reading_carts(query)

    def signals_of(self, segment: str) -> list[str]:
        """The signals that a segment's ranker reads."""
        return [name for name in self.rankers[segment].sources if name in self.signals]

    def _with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        size, items = len(data.items), self.reference.items
        return replace(
            super()._with_items(data, changed[self.members["cold"][changed]]),
            item_stats=self.item_stats.padded(size),
            reference=replace(self.reference, items=np.pad(items, (0, size - len(items)))),
        )

    def with_events(self, data: Dataset) -> Self:
        data = data.with_sessions_as_users()
        return replace(super().with_events(data), item_stats=ItemStats.from_dataset(data))

    def _cells(self, catalogue: int) -> int:
        return sum(self.scorers[x.scorer].cells_per_user(catalogue) for x in self.signals.values())

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        """Flags for the "warm" and the "cold" items. One first liked after the fit is both."""
        counts = self.item_stats.user_count
        is_cold = ~np.pad(self.is_warm, (0, len(counts) - len(self.is_warm)))
        return {"warm": ~is_cold | (counts > 0), "cold": is_cold}

    @cached_property
    def has_overlap(self) -> bool:
        """Whether any item is both warm and cold."""
        return bool((self.members["warm"] & self.members["cold"]).any())

    @cached_property
    def cold_item_discount(self) -> np.ndarray:
        """More cold items than validation tried get no more of a list: they split the same share.

        Those that had not sold by the fit and those added later split it apart, so that dead stock
        does not bury an arrival.
        """
        unsold, fitted = self.item_stats.user_count == 0, len(self.is_warm)
        counts = [unsold[:fitted].sum(), unsold[fitted:].sum()]
        shares = self.cold_items_validated / np.maximum(counts, self.cold_items_validated)
        return np.repeat(shares, [fitted, len(unsold) - fitted]).astype(np.float32)


@dataclass(frozen=True)
class BlendScores(ModelScores):
    """A blend's scores for a block of users of one mode."""

    blend: Blend
    query: Query
    mode: str
    features: RankerFeatures

    @property
    def segments(self) -> list[str]:
        return [name for name in self.blend.rankers if SEGMENTS[name].mode == self.mode]

    def candidates(self, within: ItemFilter, depth: int = 1) -> dict[str, np.ndarray]:
        """For each segment, the (users, m) items that reach its ranker, in training and serving."""
        history, found = self.query.history, {}
        is_excluded = kernels.positions(*within.arrays[1:], *row_arrays(history)) >= 0
        unseen = within if is_excluded.all() else within.without(history)
        for segment in self.segments:
            kind, signals = SEGMENTS[segment].items, self.blend.signals_of(segment)
            if kind != "repeat":
                own = unseen.within(self.blend.members[kind])
                found[segment] = unseen_candidates(self.features, signals, own, depth)
            elif not is_excluded.all():
                found[segment] = repeat_candidates(self.features, signals, within, depth)
        return {segment: items for segment, items in found.items() if items.size}

    def top(self, n: int, within: ItemFilter) -> TopK:
        """In rounds whose sizes do not depend on `n`, so that a longer list starts as a shorter."""
        depth, found = 1, self._round(within, 1, n)
        while (found.items[:, n - 1 : n] == NO_ITEM).any() or found.items.shape[1] < n:
            depth *= _DEEPER
            more = self._round(within.without(marks(found.items, self.query.catalogue)), depth, n)
            if (more.items == NO_ITEM).all():
                break
            found = TopK.side_by_side([found, more])
            found = found.only(found.items != NO_ITEM).first(n)
        # A later round can hold an item that the ranker would have put earlier.
        found = TopK(found.items, np.minimum.accumulate(found.scores, axis=1))
        return TopK.side_by_side([found, TopK.empty(len(self.query), n - found.items.shape[1])])

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        counts = np.diff(offsets)
        is_given = np.arange(counts.max(initial=0)) < counts[:, None]
        padded = np.full(is_given.shape, NO_ITEM, np.int32)
        padded[is_given] = items
        return self.gather(padded)[is_given]

    def chances(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.at(offsets, items)

    def gather(self, items: np.ndarray) -> np.ndarray:
        scores, step = np.zeros(items.shape, np.float32), max(1, _RANKED_AT_ONCE // len(items))
        for start in range(0, items.shape[1], step):
            some, own = items[:, start : start + step], scores[:, start : start + step]
            for segment, is_member in self._memberships(some).items():
                # Of an item that is both warm and cold, the better score counts.
                np.maximum(own, self._probabilities(segment, some) * is_member, out=own)
        return scores

    def contributions(self, items: np.ndarray) -> np.ndarray:
        """To first order, what the log of each score loses without each entry of the history."""
        features, history = self.features, self.query.known
        slopes: dict[str, np.ndarray] = {}
        for segment, is_member in self._memberships(items).items():
            signals = [x for x in self.blend.signals_of(segment) if self._scorer(x).reads_history]
            lower = {name: features.signal(name).z(items) - _STEP for name in signals}
            for name, fall in self._falls(
                segment, items, {x: {x: lower[x]} for x in signals}
            ).items():
                slopes[name] = slopes.get(name, 0) + is_member * fall / _STEP
        total = np.zeros((history.nnz, items.shape[1]), np.float32)
        for name, slope in slopes.items():
            viewed = features.view(name).history
            falls = features.z_falls(name, items) * slope[entry_rows(viewed)]
            total[kernels.positions(*row_arrays(history), *row_arrays(viewed))] += falls
        return total

    def lifts(self, items: np.ndarray) -> dict[str, np.ndarray]:
        """Against an item that is average by that kind, or no more popular lately than ever."""
        lifts: dict[str, np.ndarray] = {}
        for segment, is_member in self._memberships(items).items():
            neutral: dict[str, dict[str, np.ndarray]] = {}
            for name in self.blend.signals_of(segment):
                if (kind := self.blend.signals[name].kind) == "trend":
                    neutral.setdefault(kind, {})[name] = self.features.signal("popularity").z(items)
                elif kind is not None:
                    neutral.setdefault(kind, {})[name] = np.zeros(items.shape, np.float32)
            for kind, fall in self._falls(segment, items, neutral).items():
                lifts[kind] = np.where(is_member, np.exp(fall.clip(max=80)), lifts.get(kind, 1))
        return lifts

    def _round(self, within: ItemFilter, depth: int, n: int) -> TopK:
        """The best of every segment's candidates. Beyond a segment's count, one would run dry."""
        if not (found := self.candidates(within, depth)):
            return TopK.empty(len(self.query), 1)
        items = np.hstack([*found.values()])
        if self.blend.has_overlap:
            scores = self.gather(items := distinct_items(items))
        else:
            scores = np.hstack([self._probabilities(*each) for each in found.items()])
        return TopK(items, scores).best(min(n, depth * self.blend.constants.ranked))

    def _probabilities(self, segment: str, items: np.ndarray) -> np.ndarray:
        ranker = self.blend.rankers[segment]
        scores = np.exp(ranker(self.features.matrix(ranker.features, items)).clip(-80, 80))
        is_cold = SEGMENTS[segment].items == "cold"
        return scores * self.blend.cold_item_discount[items] if is_cold else scores

    def _memberships(self, items: np.ndarray) -> dict[str, np.ndarray]:
        """For each segment that any of `items` belongs to, which do."""
        is_own = positions_in(self.query.history, items) >= 0
        is_unseen, found = ~is_own & (items != NO_ITEM), {}
        for segment in self.segments:
            kind = SEGMENTS[segment].items
            found[segment] = (
                is_own if kind == "repeat" else is_unseen & self.blend.members[kind][items]
            )
        return {segment: flags for segment, flags in found.items() if flags.any()}

    def _falls(
        self, segment: str, items: np.ndarray, changes: dict[str, dict[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """For each change, which sets some signals' scaled scores, how far the ranker's fall."""
        ranker, falls = self.blend.rankers[segment], {}
        values = self.features.matrix(ranker.features, items)
        before = ranker(values)
        for label, change in changes.items():
            moved = values
            for name, z in change.items():
                moved = self.features.moved(moved, ranker.features, name, z)
            falls[label] = before - ranker(moved)
        return falls

    def _scorer(self, signal: str) -> Scorer:
        return self.blend.scorers[self.blend.signals[signal].scorer]
