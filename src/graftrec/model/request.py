"""From ids and tables to what a scorer is asked."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.columns import key_column
from graftrec.data.dataset import Dataset
from graftrec.data.event_log import EventLog
from graftrec.data.feature_table import FeatureTable
from graftrec.data.ids import UNKNOWN, Vocabulary, ids_as_text, read_ids
from graftrec.data.tables import Source, read_table
from graftrec.messages import GraftrecError, count, examples, note
from graftrec.scoring import Query


@dataclass(frozen=True)
class Request:
    """All that is known of the users who were asked for, one row each."""

    users: Vocabulary
    query: Query
    seen: sp.csr_array
    described: np.ndarray
    """Whether each user has attributes that the model knows."""

    @classmethod
    def build(
        cls,
        data: Dataset,
        ids: pd.Series,
        history: EventLog | None = None,
        table: FeatureTable | None = None,
    ) -> "Request":
        """`history` adds to the users' events; a row of `table` replaces their attributes."""
        users = Vocabulary(pd.Index(ids.unique(), dtype="str"), data.users.integer)
        numbers = data.users.find(users.ids)
        strangers = numbers == UNKNOWN
        events = data.events.of_users(numbers)
        if history is not None:
            _note_unknown_items(history, data.items)
            events += history.numbered(users, data.items)
            strangers &= ~users.ids.isin(history.users.values)

        attributes, described = None, np.zeros(len(users), bool)
        if (features := data.user_features) is not None:
            rows = numbers
            if table is not None:
                given = users.ids.isin(table.key.values)
                rows = np.where(given, len(data.users) + np.arange(len(users)), numbers)
                features += table.encode(features.encoders, users)
            features = features[np.maximum(rows, 0)]
            attributes, described = features.matrix, features.described & (rows != UNKNOWN)
        if (unknown := users.ids[strangers & ~described]).size:
            note(
                f"the model knows nothing of {count(len(unknown), 'user')} "
                f"({examples(list(unknown[:4]))}), who will get the most popular items."
            )

        shape = len(users), len(data.items)
        query = Query(numbers, events.liked(shape, data.rules.min_rating), attributes)
        return cls(users, query, events.seen(shape), described)


def requested_ids(data: Dataset, users: Iterable[object] | object) -> pd.Series:
    """One id, several, or a frame with a user column."""
    if hasattr(users, "columns"):
        return listed_ids(data, users)
    is_many = isinstance(users, Iterable) and not isinstance(users, str)
    ids = ids_as_text(users if is_many else [users])  # type: ignore[arg-type]
    if (ids == "").any():
        raise GraftrecError("a user id is blank.")
    return ids


def listed_ids(data: Dataset, source: Source) -> pd.Series:
    """The user column of a table."""
    table = read_table(source, "users", known_ids=data.users.ids)
    return read_ids(table.column(key_column(table, "user", data.rules)), data.users).filled


def _note_unknown_items(history: EventLog, items: Vocabulary) -> None:
    ids = history.items.values
    if (unknown := ids[items.find(ids) == UNKNOWN]).size:
        note(
            f"{history.name}: {count(len(unknown), 'item')} that the model does not know "
            f"({examples(list(unknown[:4]))}) cannot inform the lists."
        )
