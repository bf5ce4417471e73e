"""A dataset that takes in later events, users and items. Known ids keep their numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.columns import title_column
from graftrec.data.dataset import Dataset
from graftrec.data.event_log import EventLog
from graftrec.data.feature_table import FeatureTable


def with_log(data: Dataset, log: EventLog) -> Dataset:
    """Add the events that `data` lacks, and the users and items that they bring."""
    data = _with_item_ids(_with_user_ids(data, log.users.values), log.items.values)
    return data.with_events(data.events + (log.numbered(data.users, data.items) - data.events))


def with_user_table(data: Dataset, table: FeatureTable) -> Dataset:
    data = _with_user_ids(data, table.key.values)
    if data.user_features is None:
        return data
    rows = data.users.find(table.key.values)
    return replace(data, user_features=table.describe(data.user_features, data.users, rows))


def with_item_table(data: Dataset, table: FeatureTable, *, new_only: bool) -> Dataset:
    """Add the table's new items and, unless `new_only`, describe the known ones anew."""
    first = len(data.items) if new_only else 0
    data = _with_item_ids(data, table.key.values)
    rows = data.items.find(table.key.values)
    rows = rows[rows >= first]
    if data.item_features is not None:
        data = replace(data, item_features=table.describe(data.item_features, data.items, rows))
    name = data.rules.title_col or title_column(table.table, table.key.name, data.rules)
    given = table.titles(data.items, name)
    taken = (given != "") & (np.arange(len(given)) >= first)
    if not taken.any():
        return data
    return replace(data, titles=given.where(taken, "" if data.titles is None else data.titles))


def _with_user_ids(data: Dataset, ids: pd.Series) -> Dataset:
    users, features = data.users.extended(ids), data.user_features
    return replace(data, users=users, user_features=features and features.padded(len(users)))


def _with_item_ids(data: Dataset, ids: pd.Series) -> Dataset:
    items, features, titles = data.items.extended(ids), data.item_features, data.titles
    if titles is not None:
        titles = titles.append(pd.Index([""] * (len(items) - len(titles)), dtype="str"))
    features = features and features.padded(len(items))
    return replace(data, items=items, item_features=features, titles=titles)
