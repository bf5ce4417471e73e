"""Business rules over the item table: which items qualify, which are promoted, and caps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from graftrec.data.attributes import Attributes
from graftrec.messages import GraftrecError, quote
from graftrec.scoring import ItemFilter
from graftrec.scoring.filters import marks, row_arrays
from graftrec.scoring.kernels import kernel
from graftrec.scoring.scores import EXACT_ITEMS, Scores
from graftrec.scoring.topk import NO_ITEM, TopK

Where = str | Iterable[str]
MaxPer = Mapping[str, int] | str | Iterable[str]
Boost = Mapping[str, float] | str | Iterable[str]

MAX_RULES = 50
MAX_BOOSTS = 8
"""Each combination of boosts that some item has is ranked apart."""
MAX_FACTOR = 1e6
_FIRST_DEPTH = 100
"""Of the list from which capped items are left out. It is what a ranker orders in any case."""


@dataclass(frozen=True)
class Rules:
    """The rules of one request. With none, lists are the model's own."""

    allowed: np.ndarray | None = None
    """A flag for each item that meets every `where` rule."""
    caps: tuple[tuple[sp.csr_array, int], ...] = ()
    """For each capped column, items x values, and how many of a list may share a value."""
    boosts: tuple[tuple[np.ndarray, float], ...] = ()
    """Flags for each set of items whose scores are multiplied by one factor. They cover all."""

    @classmethod
    def parse(
        cls,
        attributes: Attributes,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> "Rules":
        """From `COLUMN OP VALUE`, `COLUMN=N` and `RULE:FACTOR`, or mappings for the last two."""
        conditions = _texts(where, "where", MAX_RULES)
        caps = [_cap(x) for x in _texts(max_per, "max_per", MAX_RULES, "=")]
        boosts = [_boost(x) for x in _texts(boost, "boost", MAX_BOOSTS, ":")]
        return cls(
            attributes.matching(conditions) if conditions else None,
            tuple((attributes.groups(column), most) for column, most in caps),
            _disjoint([(attributes.matching([rule]), factor) for rule, factor in boosts]),
        )

    def top(
        self, scores: Scores, within: ItemFilter, k: int, rescore: Callable[[np.ndarray], Scores]
    ) -> TopK:
        """Each user's `k` best permitted items, passing over those that would break a cap.

        `rescore` gives the scores of some of the rows alone.
        """
        if not self.caps:
            return self._boosted(scores, within, k)
        users, catalogue = within.excluded.shape
        listed = TopK.empty(users, k)

        def extend(rows: np.ndarray, scores: Scores, own: ItemFilter, depth: int) -> None:
            found = self._boosted(scores, own, depth := min(depth, catalogue))
            both = TopK.side_by_side([listed.rows(rows), found])
            listed.items[rows], listed.scores[rows] = both.only(self._fit(both.items)).first(k)
            short = rows[(listed.items[rows, -1] == NO_ITEM) & (found.items[:, -1] != NO_ITEM)]
            # In a large catalogue, the items of a full group are too many to list for each user.
            for some in short[:, None] if catalogue > EXACT_ITEMS else [short] * bool(short.size):
                extend(some, rescore(some), self._open(within[some], listed.items[some]), depth + k)

        extend(np.arange(users), scores, within, _FIRST_DEPTH)
        return TopK(listed.items, np.minimum.accumulate(listed.scores, axis=1))

    def _boosted(self, scores: Scores, within: ItemFilter, k: int) -> TopK:
        if not self.boosts:
            return scores.retrieve(k, within)
        parts = []
        for members, factor in self.boosts:
            items, own = scores.retrieve(k, within.within(members))
            # Some models' scores are negative, and a boost must raise those too.
            parts.append(TopK(items, np.where(own > 0, own * factor, own / factor)))
        both = TopK.side_by_side(parts)
        order = np.argsort(-both.scores, axis=1, kind="stable")[:, :k]
        return TopK(*(np.take_along_axis(each, order, axis=1) for each in both))

    def _fit(self, items: np.ndarray) -> np.ndarray:
        """Which of `items`, taken in order, keep every cap."""
        groups = sp.hstack([members[items.ravel()] for members, _ in self.caps], format="csr")
        room = np.concatenate([np.full(x.shape[1], most, np.int32) for x, most in self.caps])
        return _greedy(items != NO_ITEM, *row_arrays(groups), room)

    def _open(self, within: ItemFilter, listed: np.ndarray) -> ItemFilter:
        """Without the `listed` items, and without the groups that those have filled."""
        taken = marks(listed, within.excluded.shape[1])
        within = within.without(taken)
        for members, most in self.caps:
            full = ((taken @ members) >= most).astype(np.float32)
            if len(listed) == 1:
                within = within.within(members @ full.toarray()[0] == 0)
            else:
                # Transposing leaves each row in order, far sooner than sorting would.
                within = within.without((members @ full.T).T.tocsr())
        return within


@kernel
def _greedy(
    is_item: np.ndarray, offsets: np.ndarray, groups: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Along each row, take every item whose groups all have room left."""
    taken = np.zeros(is_item.shape, np.bool_)
    for row in range(len(is_item)):
        starts = offsets[row * is_item.shape[1] :]
        for place in np.flatnonzero(is_item[row]):
            own = groups[starts[place] : starts[place + 1]]
            taken[row, place] = (room[own] > 0).all()
            room[own] -= taken[row, place]
        for place in np.flatnonzero(taken[row]):
            room[groups[starts[place] : starts[place + 1]]] += 1
    return taken


def _disjoint(boosts: list[tuple[np.ndarray, float]]) -> tuple[tuple[np.ndarray, float], ...]:
    """The items of each product of factors, 1 included."""
    by_factor = {1.0: np.ones(len(boosts[0][0]), bool)} if boosts else {}
    for members, factor in boosts:
        earlier, by_factor = by_factor, {}
        for product, items in earlier.items():
            for own, some in (product, items & ~members), (product * factor, items & members):
                if some.any():
                    by_factor[own] = by_factor[own] | some if own in by_factor else some
    return tuple((items, float(np.clip(x, 1e-18, 1e18))) for x, items in by_factor.items())


def _texts(given: Any, name: str, most: int, joint: str = "") -> list[str]:
    """One rule, several, or with a `joint` a mapping, as a list of text."""
    if isinstance(given, Mapping):
        given = [f"{key}{joint}{value}" for key, value in given.items()] if joint else [given]
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    texts = list(given) if is_many else [given] * (given is not None)
    if wrong := [each for each in texts if not isinstance(each, str)]:
        raise GraftrecError(f"{name} takes rules as text, not {quote(wrong[0])}.")
    if len(texts) > most:
        raise GraftrecError(f"{name} has {len(texts):,} rules, and the limit is {most}.")
    return texts


def _cap(text: str) -> tuple[str, int]:
    column, _, most = (each.strip() for each in text.rpartition("="))
    if not (column and most.isdecimal() and len(most) < 10 and int(most) > 0):
        raise GraftrecError(
            f"cannot read the cap {quote(text)}.\n"
            "  Write a column and a whole number from 1 up, as in brand=2."
        )
    return column, int(most)


def _boost(text: str) -> tuple[str, float]:
    rule, _, written = text.rpartition(":")
    try:
        factor = float(written)
    except ValueError:
        factor = np.nan
    if not (rule and 1 / MAX_FACTOR <= factor <= MAX_FACTOR):
        raise GraftrecError(
            f"cannot read the boost {quote(text)}.\n"
            "  Write a rule, a colon and a factor from 1e-6 to 1e6, as in brand=acme:1.5."
        )
    return rule, factor
