"""Checking that the parts of a model file fit together, so that no later call trips over them."""

from dataclasses import fields

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.features import Features
from graftrec.model.card import ModelCard
from graftrec.ranking.blend import Blend
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query


def check_card(card: ModelCard) -> None:
    _need(bool(card.evidence() and str(card.summary)))


def check_data(data: Dataset, retired: pd.Index) -> None:
    users, items = data.shape
    _need(users > 0 and items > 0 and isinstance(retired, pd.Index))
    _need(data.users.ids.is_unique and data.items.ids.is_unique)
    _need(data.titles is None or (isinstance(data.titles, pd.Index) and len(data.titles) == items))
    _check_events(data.events, range(users), items)
    _check_events(data.guests, range(-1, 2**31), items)
    _check_features(data.user_features, users)
    _check_features(data.item_features, items)


def check_combiner(combiner: Combiner, data: Dataset) -> None:
    """By use: it answers for a user with a history and for one without."""
    items, described = len(data.items), data.user_features
    history = sp.csr_array((np.ones(1, np.float32), [0], [0, 1, 1]), (2, items))
    attributes = None if described is None else described.matrix[[0, 0]]
    query = Query(np.zeros(2, np.int32), history, attributes)
    _need(len(combiner.scorers) > 0)
    _need(all(each.score(query).shape == (2, items) for each in combiner.scorers))
    combiner.rank(query, ItemFilter(sp.csr_array((2, items), dtype=bool)), 1)
    for scorer in combiner.scorers:
        _need(all(_fits(getattr(scorer, each.name), each.type) for each in fields(scorer)))
    if isinstance(combiner, Blend):
        _need(all(x.scorer in range(len(combiner.scorers)) for x in combiner.signals.values()))


def _fits(value: object, declared: object) -> bool:
    return declared not in (float, np.ndarray) or isinstance(value, declared)


def _check_events(events: Events, users: range, items: int) -> None:
    for name, column in vars(events).items():
        _need(column.shape == events.user.shape and column.ndim == 1)
        _need(column.dtype.kind == ("i" if name in ("user", "item") else "f"))
    if len(events):
        _need(int(events.user[0]) in users and int(events.user[-1]) in users)
        _need((events.user[1:] >= events.user[:-1]).all())
        _need(events.item.min() >= 0 and events.item.max() < items)


def _check_features(features: Features | None, rows: int) -> None:
    if features is not None:
        _need(features.matrix.shape == (rows, len(features.is_value)))
        _need(all(0 < len(each.tokens) == len(each.weights) for each in features.encoders))


def _need(holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError("its parts do not fit together")
