"""From ids and tables to what a model is asked."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.columns import key_column
from graftrec.io.events import EventLog
from graftrec.io.features import FeatureTable
from graftrec.io.ids import ids_as_text, note_unknown, read_ids
from graftrec.io.item_lists import ItemList, ItemSource
from graftrec.io.sources import read_table
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, examples, note
from graftrec.scoring import ItemFilter, Query
from graftrec.util.sparse import scaled, with_rows


@dataclass(frozen=True)
class Request:
    """All that is known of the users who were asked for, one row each."""

    users: Vocabulary
    query: Query
    eligible: ItemFilter

    @classmethod
    def build(
        cls,
        data: Dataset,
        ids: pd.Series,
        history: EventLog | None = None,
        table: FeatureTable | None = None,
        repeats: bool = False,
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
            strangers &= ~users.ids.isin(history.users.values)
        query, barred = build_query(data, numbers, later, repeats)
        if table is not None and data.user_features is not None:
            assert query.attributes is not None
            given = np.flatnonzero(users.ids.isin(table.key.values))
            fresh = table.encode(data.user_features.encoders, users)[given].described_rows()
            query = replace(query, attributes=with_rows(query.attributes, given, fresh))
        if (unknown := users.ids[strangers & ~query.is_described]).size:
            note(
                f"the model knows nothing of {count(len(unknown), 'user')} "
                f"({examples(list(unknown[:4]))}), who will get the most popular items."
            )
        return cls(users, query, ItemFilter(barred))

    def limited(
        self, data: Dataset, retired: pd.Index, chosen: ItemSource | None, banned: ItemSource | None
    ) -> "Request":
        """With only the `chosen` items, and never the `banned` or the retired."""
        only, exclude = (
            None if source is None else ItemList.read(source, role, data)
            for source, role in ((chosen, "only"), (banned, "exclude"))
        )
        if only is None and exclude is None and retired.empty:
            return self
        size, barred, granted = len(data.items), self.eligible.barred, None
        in_stock = np.ones(size, bool)
        numbers = data.items.find(retired)
        in_stock[numbers[numbers != UNKNOWN]] = False
        if exclude is not None:
            self._note_strangers(data, exclude)
            in_stock[exclude.shared()] = False
            barred = barred + exclude.pairs(self.users, size)
        listed = np.full(size, only is None)
        if only is not None:
            self._note_strangers(data, only)
            listed[only.shared()] = True
            granted = scaled(only.pairs(self.users, size), columns=in_stock)
            if (left := self.users.ids[(np.diff(granted.indptr) == 0) & ~listed.any()]).size:
                note(
                    f"{only.name} allows no item for {count(len(left), 'user')} "
                    f"({examples(list(left[:4]))}), who will get no list."
                )
        return replace(self, eligible=ItemFilter(barred, listed & in_stock, granted))

    def _note_strangers(self, data: Dataset, listed: ItemList) -> None:
        others = listed.users[(listed.users != "") & ~listed.users.isin(self.users.ids)]
        note_unknown(others, data.users, "user", listed.name, "cannot be matched")


def build_query(
    data: Dataset, users: np.ndarray, later: Events, repeats: bool
) -> tuple[Query, sp.csr_array]:
    """The query, and what each user is not to be given. `later` numbers users by their place."""
    events, shape = later, (len(users), len(data.items))
    if (is_known := users != UNKNOWN).any():
        events = data.events.of_users(users)
        events = events.merged(later) if len(later) else events
    likes, seen, attributes = events.likes(shape, data.rules), events.seen(shape), None
    if (features := data.user_features) is not None:
        rows = scaled(features.matrix[np.maximum(users, 0)], is_known)
        attributes = replace(features, matrix=rows).described_rows()
    query = Query(users, likes.strength, attributes, likes.latest)
    return query, data.with_own_items(seen > likes.strength.sign() if repeats else seen, users)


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
