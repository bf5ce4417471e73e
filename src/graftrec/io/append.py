"""Adding later events, users and items to a dataset, which records them for the next refit.

Known ids keep their numbers.
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_KIND, Events
from graftrec.data.features import Features
from graftrec.data.links import LinkList
from graftrec.data.names import is_made_up
from graftrec.data.posted import Posted, are_logged
from graftrec.data.schema import Schema
from graftrec.data.updates import SentTable
from graftrec.data.vocabulary import UNKNOWN
from graftrec.io.attributes import with_attributes
from graftrec.io.columns import named
from graftrec.io.event_features import commonest_values
from graftrec.io.events import EventLog
from graftrec.io.features import FeatureTable
from graftrec.io.text_embeddings import with_later_texts


def with_log(data: Dataset, log: EventLog, *, all_new: bool = False) -> Dataset:
    """Add the events that `data` lacks, or with `all_new` every one, and their ids."""
    for role in ("user", "item"):
        if table := _newcomers(log, role, data):
            data = with_table(data, table, role, new_only=True)
    data = data.with_ids("user", log.users.filled).with_ids("item", log.items.values)
    later = {"events": log.numbered(data.users, data.items), "guests": log.guests(data.items)}
    for field, events in later.items():
        before, data = getattr(data, field), _without_posted(data, field, events)
        known = getattr(data, field)
        data = _with_events(data, field, known + events if all_new else known.merged(events))
        if getattr(data, field) is not before:
            data = _with_record(data, replace(data.updates.posted, log_read_at=time.time()))
    return data


def with_posted(data: Dataset, field: str, events: Events) -> Dataset:
    """Add a store's events to the "events" or "guests"."""
    return _with_appended(data, field, events, np.ones(len(events), bool))


def with_table(data: Dataset, table: FeatureTable, role: str, *, new_only: bool = False) -> Dataset:
    """Add a table's new users or items and, unless `new_only`, describe the known ones anew.

    The values that rules go by follow any table that was given, also for known items.
    """
    first = len(getattr(data, f"{role}s")) if new_only else 0
    data = data.with_ids(role, table.key.values)
    ids, features = getattr(data, f"{role}s"), _features(data, role)
    rows, owners = ids.find(table.key.values), table.key.numbers_in(ids)
    rows, changes = rows[rows >= first], {}
    if features is not None and table.has_any(features.encoders):
        changes[f"{role}_features"] = table.describe(features, ids, rows)
    known = getattr(data, f"{role}_embeddings")
    widths = {name: each.shape[1] for name, each in known.items() if table.find_embedding(name)}
    fresh = table.embeddings(widths, ids.subset(rows))
    vectors = {name: _with_dense_rows(known[name], rows, each) for name, each in fresh.items()}
    data = replace(data, **changes, **{f"{role}_embeddings": known | vectors})  # type: ignore[arg-type]

    columns = [name for name in table.columns if not table.names_users(name)]
    if role == "user":  # A model keeps no personal detail that it does not use.
        used = {table.find(x.name) for x in (features.encoders if features else ()) if x.tokens[1:]}
        columns = [name for name in columns if name in used]
    else:
        data = with_later_texts(_with_item_values(data, table, first), table, rows)
    sent = table.as_sent(columns, {name: each[owners] for name, each in vectors.items()})
    return replace(data, updates=data.updates.with_table(role, sent.keep(owners >= first)))


def with_links(data: Dataset, links: LinkList, role: str) -> Dataset:
    """Add links and their new users or items. A link of weight 0 is taken away."""
    if not len(links):
        return data
    data = data.with_ids(role, links.ids)
    matrix = links.matrix(getattr(data, f"{role}s"), getattr(data, f"{role}_links"))
    return replace(data, updates=data.updates.with_links(role, links), **{f"{role}_links": matrix})


def describes(data: Dataset, table: FeatureTable, role: str) -> bool:
    """Whether the table has any of the features or embeddings that the model learned from."""
    features, embeddings = _features(data, role), getattr(data, f"{role}_embeddings")
    has_features = features is not None and table.has_any(features.encoders)
    return has_features or any(map(table.find_embedding, embeddings))


def _with_dense_rows(array: np.ndarray, rows: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """A copy with these rows replaced."""
    if len(rows):
        array = array.copy()
        array[rows] = fresh
    return array


def _with_item_values(data: Dataset, table: FeatureTable, first: int) -> Dataset:
    """With the table's titles for the items from `first` on, and its values for rules."""
    given = table.titles(data.items, table.title_column())
    if (taken := (given != "") & (np.arange(len(given)) >= first)).any():
        data = replace(data, titles=given.where(taken, "" if data.titles is None else data.titles))
    attributes = data.item_attributes
    for part in table.parts:
        owners = part.key.numbers_in(data.items)
        owners = np.where(owners < first, UNKNOWN, owners) if part.from_events else owners
        attributes = with_attributes(attributes, part, owners, {})
    return replace(data, item_attributes=attributes)


def with_updates_of(data: Dataset, source: Dataset, tables: dict[str, list[SentTable]]) -> Dataset:
    """Add the events and links that came to `source` by update, and these of its `tables`.

    `data` is a later fit. An event that its own log has gained is not added a second time.
    """
    for role, own in tables.items():
        for sent in (each for each in own if len(each.ids)):
            data = with_table(data, FeatureTable.from_sent(sent, data.rules), role)
    for role, links in source.updates.links.items():
        news = links.news_to(getattr(data, f"{role}_links"), getattr(data, f"{role}s"))
        data = with_links(data, news, role)
    for field, first in source.updates.first_orders.items():
        events = getattr(source, field)
        sent_events = events[events.order >= first]
        data = data.with_ids("item", source.items.ids[np.unique(sent_events.item)])
        if field == "events":
            data = data.with_ids("user", source.users.ids[np.unique(sent_events.user)])
        related = _renumbered(events.of_pairs(sent_events), source, data, field)
        logged, is_sent = getattr(data, field).of_pairs(related), related.order >= first
        is_posted = source.updates.posted.flags(field, later := related[is_sent])
        is_lacking = _are_not_logged(later, is_posted, logged, related[~is_sent], data.rules)
        data = _without_posted(data, field, later[is_lacking & ~is_posted])
        data = _with_appended(data, field, later[is_lacking], is_posted[is_lacking])
    return _with_record(data, data.updates.posted.up_to(source.updates.posted))


def _with_appended(data: Dataset, field: str, events: Events, is_posted: np.ndarray) -> Dataset:
    # Numbered from 0, or the numbers would grow with every refit.
    known, ranks = getattr(data, field), np.argsort(np.argsort(events.order)).astype(np.int32)
    if is_posted.any():
        orders = known.next_order + ranks[is_posted]
        data = _with_record(data, data.updates.posted.with_orders(field, orders))
    return _with_events(data, field, known + replace(events, order=ranks))


def _without_posted(data: Dataset, field: str, logged: Events) -> Dataset:
    """Without the posted events that the `logged` ones are about to replace."""
    known, record = getattr(data, field), data.updates.posted
    if not (is_gone := record.flags(field, known)).any():
        return data
    is_gone[is_gone] = are_logged(known[is_gone], logged - known[~is_gone], data.rules)
    if len(left := known[~is_gone]) == len(known):
        return data
    first = min(data.updates.first_orders[field], left.next_order)
    updates = replace(
        data.updates,
        first_orders=data.updates.first_orders | {field: first},
        posted=record.within(field, left),
    )
    return replace(data, updates=updates, **{field: left})


def _with_record(data: Dataset, posted: Posted) -> Dataset:
    return replace(data, updates=replace(data.updates, posted=posted))


def _are_not_logged(
    sent: Events, is_posted: np.ndarray, logged: Events, logged_before: Events, rules: Schema
) -> np.ndarray:
    """Which of the `sent` events the log has not gained.

    One with no time may match any time, and one that was posted a time near its own.
    """

    def comparable(events: Events) -> Events:
        # Each fit has its own unit of weight, and an update need not give quantities.
        is_return = (events.quantity <= 0).astype(np.float32)
        return replace(events, weight=np.zeros_like(events.weight), quantity=is_return)

    gained, wanted = comparable(logged) - comparable(logged_before), comparable(sent)
    is_missing, untimed = wanted.is_missing_from(gained).copy(), np.isnan(sent.time)
    left = gained - wanted[~untimed]
    is_missing[untimed] = wanted[untimed].is_missing_from(replace(left, time=left.time * np.nan))
    if (loose := is_missing & is_posted).any():
        is_missing[loose] = ~are_logged(wanted[loose], gained - wanted[~is_missing], rules)
    return is_missing


def _renumbered(events: Events, source: Dataset, data: Dataset, field: str) -> Events:
    item, user = data.items.find(source.items.ids[events.item]), events.user
    if field == "events":
        user = data.users.find(source.users.ids[user])
    kinds = np.r_[pd.Index(data.rules.event_types).get_indexer(source.rules.event_types), NO_KIND]
    events = replace(events, kind=kinds.astype(np.int16)[events.kind])
    return replace(events, user=user, item=item)[item != UNKNOWN].sorted()


def _with_events(data: Dataset, field: str, grown: Events) -> Dataset:
    """With `grown` in place of its "events" or "guests", which are the start of it."""
    if len(grown) == len(known := getattr(data, field)):
        return data
    updates = data.updates.with_events(field, known.next_order)
    return replace(data, updates=updates, **{field: grown})  # type: ignore[arg-type]


def _features(data: Dataset, role: str) -> Features | None:
    return data.user_features if role == "user" else data.item_features


def _newcomers(log: EventLog, role: str, data: Dataset) -> FeatureTable | None:
    """What the events' own columns say of their users or items, if the model reads any of them."""
    features, title = _features(data, role), data.rules.title_col if role == "item" else None
    read = [each.name for each in features.encoders] if features else [title or ""]
    read += [each.name for each in data.item_attributes.columns if role == "item"]
    read += getattr(data, f"{role}_embeddings").keys() & data.rules.feature_kinds.keys()
    names = [named(log.table, name) for name in read if name and not is_made_up(name)]
    if not (unused := [name for name in log.unused_columns if name in names]):
        return None
    is_new = getattr(data, f"{role}s").find(getattr(log, f"{role}s").filled) == UNKNOWN
    return commonest_values(log, role, unused) if is_new.any() else None
