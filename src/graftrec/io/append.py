"""A dataset that takes in later events, users and items. Known ids keep their numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.features import Features
from graftrec.data.names import is_made_up
from graftrec.io.columns import named
from graftrec.io.event_features import commonest_values
from graftrec.io.events import EventLog
from graftrec.io.features import FeatureTable


def with_log(data: Dataset, log: EventLog) -> Dataset:
    """Add the events that `data` lacks, and the users and items that they bring."""
    if table := _newcomers(log, "user", data.user_features):
        data = with_user_table(data, table, new_only=True)
    if table := _newcomers(log, "item", data.item_features, data.rules.title_col):
        data = with_item_table(data, table, new_only=True)
    data = _with_item_ids(_with_user_ids(data, log.users.filled), log.items.values)
    return replace(
        data,
        events=data.events + (log.numbered(data.users, data.items) - data.events),
        guests=data.guests + (log.guests(data.items) - data.guests),
    )


def with_user_table(data: Dataset, table: FeatureTable, *, new_only: bool = False) -> Dataset:
    """Add the table's new users and, unless `new_only`, describe the known ones anew."""
    first = len(data.users) if new_only else 0
    data = _with_user_ids(data, table.key.values)
    if data.user_features is None:
        return data
    rows = data.users.find(table.key.values)
    features = table.describe(data.user_features, data.users, rows[rows >= first])
    return replace(data, user_features=features)


def with_item_table(data: Dataset, table: FeatureTable, *, new_only: bool) -> Dataset:
    first = len(data.items) if new_only else 0
    data = _with_item_ids(data, table.key.values)
    rows = data.items.find(table.key.values)
    if data.item_features is not None:
        features = table.describe(data.item_features, data.items, rows[rows >= first])
        data = replace(data, item_features=features)
    given = table.titles(data.items, table.title_column())
    taken = (given != "") & (np.arange(len(given)) >= first)
    if not taken.any():
        return data
    return replace(data, titles=given.where(taken, "" if data.titles is None else data.titles))


def _newcomers(
    log: EventLog, role: str, features: Features | None, title_col: str | None = None
) -> FeatureTable | None:
    """What the events' own columns say of their users or items, if the model reads any of them."""
    read = [each.name for each in features.encoders] if features else [title_col or ""]
    names = [named(log.table, name) for name in read if name and not is_made_up(name)]
    unused = [name for name in log.unused_columns if name in names]
    has_ids = role == "item" or len(log.users.filled)
    return commonest_values(log, role, unused) if unused and has_ids else None


def _with_user_ids(data: Dataset, ids: pd.Series) -> Dataset:
    users, features = data.users.extended(ids), data.user_features
    return replace(data, users=users, user_features=features and features.padded(len(users)))


def _with_item_ids(data: Dataset, ids: pd.Series) -> Dataset:
    items, features, titles = data.items.extended(ids), data.item_features, data.titles
    if titles is not None:
        titles = titles.append(pd.Index([""] * (len(items) - len(titles)), dtype="str"))
    features = features and features.padded(len(items))
    data = replace(data, items=items, item_features=features, titles=titles)
    return _with_user_ids(data, ids) if data.rules.items_are_users else data
