"""From ids and tables to what a model is asked."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.vocabulary import UNKNOWN, Vocabulary, is_among
from graftrec.io.columns import key_column
from graftrec.io.events import EventLog
from graftrec.io.features import FeatureTable
from graftrec.io.ids import ids_as_text, note_unknown, read_ids
from graftrec.io.item_lists import ItemList, ItemSource
from graftrec.io.sources import read_table
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, examples, note
from graftrec.scoring import ItemFilter, Query
from graftrec.util.paths import InputPath
from graftrec.util.sparse import with_rows

VISITOR = "visitor"
"""The user that a list of item ids belongs to, if none is named."""


class Listed(NamedTuple):
    """Items that a request lists, by their numbers."""

    shared: np.ndarray
    """Those for all its users."""
    per_user: sp.csr_array
    """Users x items."""


class Stored(NamedTuple):
    """What a server has of a request's users. It takes the place of the model's own events."""

    events: Events
    """Users are numbered by their place in the request."""
    is_live: np.ndarray
    """Who is on a visit, and so should get the next item."""


@dataclass(frozen=True)
class Request:
    """All that is known of the users who were asked for, one row each."""

    users: Vocabulary
    query: Query
    within: ItemFilter
    is_stranger: np.ndarray | None = None
    """Whom neither the model nor the request says anything about."""

    @classmethod
    def build(
        cls,
        data: Dataset,
        ids: pd.Series,
        history: EventLog | None = None,
        table: FeatureTable | None = None,
        repeats: bool = False,
        stored: Stored | None = None,
    ) -> "Request":
        """`history` adds to the users' events; a row of `table` replaces their attributes."""
        users = Vocabulary(pd.Index(ids.unique(), dtype="str"), data.users.integer)
        numbers = data.users.find(users.ids)
        strangers = numbers == UNKNOWN
        later = Events.none()
        if history is not None:
            fate = "cannot inform the lists"
            note_unknown(history.items.values, data.items, "item", history.name, fate)
            later = history.numbered(users, data.items)
            strangers &= ~is_among(users.ids, history.users.values)
        query, barred = build_query(data, numbers, later, repeats, stored)
        if table is not None and data.user_features is not None:
            assert query.attributes is not None
            given = np.flatnonzero(is_among(users.ids, table.key.values))
            fresh = table.encode(data.user_features.encoders, users)[given].described_rows()
            query = replace(query, attributes=with_rows(query.attributes, given, fresh))
        return cls(users, query, ItemFilter(barred), strangers & ~query.is_described)

    def with_carts(self, carts: ItemList) -> "Request":
        """An item that is listed for everyone is in every user's cart."""
        known = carts.items != UNKNOWN
        listed = (
            pd.Series(carts.items[known]).groupby(carts.users[known].to_numpy()).agg(list).to_dict()
        )
        cart = Events.from_lists([listed.get("", []) + listed.get(x, []) for x in self.users.ids])
        return replace(self, query=replace(self.query, cart=cart))

    def note_strangers(self) -> None:
        if (unknown := self.users.ids[self.is_stranger & ~self.query.has_cart]).size:
            note(
                f"the model knows nothing of {count(len(unknown), 'user')} "
                f"({examples(list(unknown[:4]))}), who will get the most popular items."
            )

    def limited(
        self, data: Dataset, retired: pd.Index, only: ItemSource | None, exclude: ItemSource | None
    ) -> "Request":
        """With `only` these items, and never the retired ones or those to `exclude`."""
        available = None
        if (numbers := data.items.find(retired)).size:
            available = np.ones(len(data.items), bool)
            available[numbers[numbers != UNKNOWN]] = False
        chosen, banned = self._listed(data, only, "only"), self._listed(data, exclude, "exclude")
        return replace(self, within=build_filter(self.within.excluded, available, chosen, banned))

    def _listed(self, data: Dataset, source: ItemSource | None, role: str) -> Listed | None:
        if source is None:
            return None
        given = ItemList.read(source, role, data)
        others = given.users[(given.users != "") & ~is_among(given.users, self.users.ids)]
        note_unknown(others, data.users, "user", given.name, "cannot be matched")
        listed = Listed(given.shared(), given.pairs(self.users, len(data.items)))
        left = self.users.ids[np.diff(listed.per_user.indptr) == 0]
        if role == "only" and left.size and not listed.shared.size:
            note(
                f"{given.name} allows no item for {count(len(left), 'user')} "
                f"({examples(list(left[:4]))}), who will get no list."
            )
        return listed


def build_filter(
    excluded: sp.csr_array,
    available: np.ndarray | None,
    only: Listed | None,
    exclude: Listed | None,
) -> ItemFilter:
    """The one place where a request's lists of items become a filter.

    `excluded` is what `build_query` gives, and `available` flags the items that anyone may get.
    """
    users, catalogue = excluded.shape
    within = ItemFilter(excluded)
    if only is not None:
        allowed = np.zeros(catalogue, bool)
        allowed[only.shared] = True
        if users == 1:  # Then a long list is retrieved from, and not ranked whole.
            allowed[only.per_user.indices] = True
        within = ItemFilter(
            excluded, allowed, only.per_user if users > 1 and only.per_user.nnz else None
        )
    if exclude is not None:
        within = within.without(exclude.per_user)
        if exclude.shared.size:
            available = np.ones(catalogue, bool) if available is None else available.copy()
            available[exclude.shared] = False
    return within.within(available)


def build_query(
    data: Dataset, users: np.ndarray, later: Events, repeats: bool, stored: Stored | None = None
) -> tuple[Query, sp.csr_array]:
    """The query, and what each user is not to be given. `later` numbers users by their place."""
    events = later
    if stored is not None or (users != UNKNOWN).any():
        events = data.events.of_users(users) if stored is None else stored.events
        # An event that is given again counts once, in its new place.
        events = (events - later) + later if len(later) else events
    is_live = np.bincount(later.user[np.isnan(later.time)], minlength=len(users)) > 0
    is_live = is_live if stored is None else is_live | stored.is_live
    query = replace(Query.from_events(data, users, events), is_live=is_live)
    return query, data.barred(events, query.history, users, repeats)


def history_table(data: Dataset, history: Source, users: pd.Series | None) -> Source:
    """`history` itself, or if it is a list of item ids, those as the events of the one user."""
    if not isinstance(history, list | tuple | np.ndarray | pd.Series | pd.Index):
        return history
    if not all(isinstance(each, str | Integral) for each in history):
        return history
    ids = ids_as_text(history)
    is_known = data.items.find(ids) != UNKNOWN
    # The command line gives a tuple of files, where a mistyped name must stay an error.
    is_bare = not isinstance(history, tuple) and not ids.str.contains(r"[./]").any()
    if any(InputPath.from_source(x).files for x in ids[~is_known][:3]) or not (
        is_known.any() or is_bare
    ):
        return history
    if users is not None and len(users) != 1:
        raise GraftrecError(
            "a list of item ids is the history of one user. For several, give a table with a user "
            "column."
        )
    user = VISITOR if users is None else users.iloc[0]
    return pd.DataFrame({"user": user, "item": ids}) if len(ids) else None


def requested_ids(data: Dataset, users: Iterable[object] | object) -> pd.Series:
    """One id, several, or a frame with a user column."""
    return listed_ids(data, users) if hasattr(users, "columns") else some_ids(users, "a user")


def some_ids(given: Iterable[object] | object, whose: str) -> pd.Series:
    """One id or several, as text."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    ids = ids_as_text(given if is_many else [given])  # type: ignore[arg-type]
    if (ids == "").any():
        raise GraftrecError(f"{whose} id is blank.")
    return ids


def listed_ids(data: Dataset, source: Source) -> pd.Series:
    """The user column of a table."""
    table = read_table(source, "users", known_ids=data.users.ids)
    return read_ids(table.column(key_column(table, "user", data.rules)), data.users).filled
