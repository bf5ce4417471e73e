"""What is known of the users to recommend for."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.vocabulary import UNKNOWN
from graftrec.scoring import kernels
from graftrec.scoring.filters import row_arrays
from graftrec.util.sparse import entry_rows, inverse, scaled, with_values

BACKGROUND = 0.4
"""What a whole history counts for beside a cart, in a model that learned nothing about carts. Set
by hand."""


class Sequences(NamedTuple):
    """Each user's liked events, oldest first and with repeats.

    User u's are those from `offsets[u]` up to `offsets[u + 1]`.
    """

    offsets: np.ndarray
    items: np.ndarray
    times: np.ndarray
    """NaN for an event with no time, which counts as now."""
    entries: np.ndarray
    """For each event, the position of its item among the entries of `Query.history`."""

    @property
    def owners(self) -> np.ndarray:
        """The user of each event."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


@dataclass(frozen=True)
class Query:
    """One row for each user."""

    users: np.ndarray
    """Each user's number in the model's data, or UNKNOWN."""
    history: sp.csr_array
    """The strength of each item liked so far, whether or not training saw it."""
    attributes: sp.csr_array | None = None
    """Rows of the user feature matrix; empty for a user whom nothing describes."""
    latest: sp.csr_array | None = None
    """For each entry of `history`, when it last occurred. NaN counts as now."""
    events: Events | None = None
    """The events behind `history`, with users numbered by their row."""
    is_live: np.ndarray | None = None
    """Whose history is happening now, so that their list should predict the next item."""
    cart: Events | None = None
    """What each user is about to take, and their list should go with; numbered as `events`."""

    @classmethod
    def from_events(cls, data: Dataset, users: np.ndarray, events: Events) -> "Query":
        """For these users of `data`, or UNKNOWN, as if their events were `events`."""
        likes, attributes = events.likes((len(users), len(data.items)), data.rules), None
        if (features := data.user_features) is not None:
            rows = scaled(features.matrix[np.maximum(users, 0)], users != UNKNOWN)
            attributes = replace(features, matrix=rows).described_rows()
        return cls(users, likes.strength, attributes, likes.latest, events)

    @classmethod
    def from_dataset(cls, data: Dataset, users: np.ndarray) -> "Query":
        """For these users of `data`, with all their events."""
        return cls.from_events(data, users, data.events.of_users(users))

    @classmethod
    def from_single_items(cls, items: np.ndarray, catalogue: int) -> "Query":
        """For unknown users who each like one of `items`."""
        ones, offsets = np.ones(len(items), np.float32), np.arange(len(items) + 1, dtype=np.int32)
        history = sp.csr_array((ones, items.astype(np.int32), offsets), (len(items), catalogue))
        return cls(np.full(len(items), UNKNOWN), history)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | np.ndarray) -> "Query":
        def part(whole: Any) -> Any:
            if isinstance(whole, Events):
                return whole.of_users(np.arange(*rows.indices(len(self))) if is_slice else rows)  # type: ignore[union-attr, arg-type]
            return None if whole is None else whole[rows]

        is_slice = isinstance(rows, slice)
        return Query(*(part(getattr(self, field.name)) for field in fields(self)))

    @property
    def catalogue(self) -> int:
        """The number of items."""
        return self.history.shape[1]

    @property
    def has_history(self) -> np.ndarray:
        return np.diff(self.history.indptr) > 0

    @property
    def is_described(self) -> np.ndarray:
        """Which users have attributes."""
        if self.attributes is None:
            return np.zeros(len(self), bool)
        return np.diff(self.attributes.indptr) > 0

    @property
    def has_cart(self) -> np.ndarray:
        if self.cart is None:
            return np.zeros(len(self), bool)
        return np.diff(self.in_cart.indptr) > 0

    @cached_property
    def in_cart(self) -> sp.csr_array:
        """A 1 for each item in each user's cart."""
        return (self.cart or Events.none()).seen(self.history.shape).astype(np.float32)

    @cached_property
    def known(self) -> sp.csr_array:
        """The strength of each item in the history or the cart."""
        return self.history if self.cart is None else self.history.maximum(self.in_cart)

    @cached_property
    def times(self) -> np.ndarray:
        """`latest` as a flat array, with infinity for now."""
        if self.latest is None:
            return np.full(self.history.nnz, np.inf)
        return np.where(np.isnan(self.latest.data), np.inf, self.latest.data)

    @cached_property
    def sequence(self) -> Sequences:
        """The history in order: by time, and then as the rows arrived."""
        history, events = self.history, self.events
        if events is None:
            unknown = np.full(history.nnz, np.nan)
            return Sequences(history.indptr, history.indices, unknown, np.arange(history.nnz))
        entries = kernels.positions(*row_arrays(history), self._offsets, events.item)
        liked = np.flatnonzero((entries >= 0) & events.is_positive)
        order = liked[np.lexsort((events.order[liked], events.time[liked], events.user[liked]))]
        offsets = np.searchsorted(liked, self._offsets)
        return Sequences(offsets, events.item[order], events.time[order], entries[order])

    @cached_property
    def items_since(self) -> np.ndarray:
        """For each entry of `history`, how many of that user's items have a later time."""
        rows = entry_rows(self.history)
        distinct, order = np.unique(self.times, return_inverse=True)
        keys = rows * len(distinct) + order
        return self.history.indptr[rows + 1] - np.searchsorted(np.sort(keys), keys, "right")

    @cached_property
    def steps_since(self) -> np.ndarray:
        """For each entry of `history`, how many events of `sequence` follow its last one."""
        sequence = self.sequence
        following = sequence.offsets[sequence.owners + 1] - np.arange(len(sequence.items)) - 1
        steps = np.full(self.history.nnz, following.max(initial=0))
        np.minimum.at(steps, sequence.entries, following)
        return steps

    def highest(self, by_type: np.ndarray) -> np.ndarray:
        """For each entry of `history`, the highest value among the types of its events."""
        values = np.full(self.history.nnz, by_type.min())
        if (events := self.events) is not None:
            entries = kernels.positions(*row_arrays(self.history), self._offsets, events.item)
            liked = (entries >= 0) & events.is_positive
            np.maximum.at(values, entries[liked], by_type[events.kind[liked].clip(0)])
        return values

    @cached_property
    def _offsets(self) -> np.ndarray:
        """Where each user's `events` start."""
        assert self.events is not None
        rows = np.arange(len(self) + 1, dtype=self.events.user.dtype)
        return np.searchsorted(self.events.user, rows)

    def faded(self, half_life: float, by_steps: bool, least: float) -> "Query":
        """With an item's strength halved for every `half_life` items, or steps, since it.

        An item whose share falls below `least` is left out.
        """
        fading = np.exp2((self.steps_since if by_steps else self.items_since) / -half_life)
        faded = replace(self, history=with_values(self.history, self.history.data * fading))
        return faded.only_entries(np.flatnonzero(fading >= least))

    def only_cart(self) -> "Query":
        """With the cart in place of the history, for unknown users."""
        return Query(np.full(len(self), UNKNOWN), self.in_cart, events=self.cart)

    def with_cart_as_history(self) -> "Query":
        """With each cart as the latest events of its history, whose other items count less."""
        assert self.cart is not None and self.events is not None and self.latest is not None
        cart, has_cart = self.in_cart, self.has_cart
        shares = BACKGROUND * (cart.sum(axis=1) * inverse(self.history.sum(axis=1))).clip(max=1)
        history = scaled(self.history, np.where(has_cart, shares, 1)).maximum(cart)
        times = np.full(history.nnz, np.nan)
        times[kernels.positions(*row_arrays(history), *row_arrays(self.history))] = self.latest.data
        times[kernels.positions(*row_arrays(history), *row_arrays(cart))] = np.nan
        return replace(
            self,
            users=np.where(has_cart, UNKNOWN, self.users),
            history=history,
            latest=sp.csr_array((times, history.indices, history.indptr), history.shape),
            events=self.events + self.cart,
            is_live=has_cart if self.is_live is None else has_cart | self.is_live,
        )

    def without(self, entries: np.ndarray) -> "Query":
        """Less these entries of `history`."""
        return self.only_entries(np.delete(np.arange(self.history.nnz), entries))

    def only_entries(self, kept: np.ndarray) -> "Query":
        """With only these ascending entries of `history`."""
        offsets = np.searchsorted(kept, self.history.indptr).astype(np.int32)
        history, latest = (
            x if x is None else sp.csr_array((x.data[kept], x.indices[kept], offsets), x.shape)
            for x in (self.history, self.latest)
        )
        return replace(self, history=history, latest=latest)

    def renumbered(self, numbers: np.ndarray, catalogue: int) -> "Query":
        """For a catalogue in which item i is `numbers[i]`, or is missing if that is negative."""
        events = self.events
        if events is not None:
            events = replace(events, item=numbers[events.item])
        history, latest = (
            x if x is None else renumbered(x, numbers, catalogue)
            for x in (self.history, self.latest)
        )
        return replace(self, history=history, latest=latest, events=events, cart=None)


def renumbered(matrix: sp.csr_array, numbers: np.ndarray, columns: int) -> sp.csr_array:
    """With column c as `numbers[c]`, which keep their order, or left out if that is negative."""
    moved = numbers[matrix.indices]
    kept = np.flatnonzero(moved >= 0)
    offsets = np.searchsorted(kept, matrix.indptr).astype(np.int32)
    return sp.csr_array((matrix.data[kept], moved[kept], offsets), (matrix.shape[0], columns))
