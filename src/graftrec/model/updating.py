"""Bringing a model up to date without training it again."""

from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.erasure import without_mentions, without_users
from graftrec.data.posted import Posted
from graftrec.data.updates import Updates
from graftrec.data.vocabulary import UNKNOWN
from graftrec.io import append
from graftrec.io.alignment import later_tables
from graftrec.io.events import read_later_events
from graftrec.io.features import FeatureTable, stacked
from graftrec.io.ids import note_erased
from graftrec.io.item_lists import ItemList, ItemSource, read_user_ids
from graftrec.io.links import read_links
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, examples, note
from graftrec.model.erasing import delete_copies, without_traces
from graftrec.model.file.format import Contents
from graftrec.model.posted import PostedEvents
from graftrec.store.event_store import EventStore
from graftrec.util.paths import InputPath


def updated(
    model: Contents,
    events: Source | None = None,
    users: Source | None = None,
    items: Source | None = None,
    *,
    user_links: Source | None = None,
    item_links: Source | None = None,
    retire: ItemSource | None = None,
    restore: ItemSource | None = None,
    forget: ItemSource | None = None,
    append: bool = False,
) -> Contents:
    """The model after the changes that `Recommender.update` describes."""
    model = model if forget is None else with_forgotten(model, forget)
    model = model if items is None else with_items(model, items, new_only=False)
    model = model if users is None else with_users(model, users)
    model = model if events is None else with_events(model, events, all_new=append)
    for role, source in ("item", item_links), ("user", user_links):
        model = model if source is None else with_links(model, source, role)
    retired = model.retired
    if restore is not None:
        retired = retired.difference(_for_everyone(model, restore, "restore"))
    if retire is not None:
        retired = retired.union(_for_everyone(model, retire, "retire"))
    if retire is not None and model.data.rules.items_are_users:
        retired = retired[~model.data.is_forgotten(retired)]
    if forget is not None:
        delete_copies()
    return model._replace(retired=retired)


def with_changes_since(
    model: Contents, current: Contents, updates: Updates, retired: pd.Index
) -> Contents:
    """A refitted `model`, with what its original has gained since it had `updates` and `retired`.

    `current` is that original as it is now. This is the one way by which changes reach a refit
    that was under way.
    """
    tables = {
        role: [each.changed_since(updates.tables[role]) for each in own]
        for role, own in current.data.updates.tables.items()
    }
    data = append.with_updates_of(model.data, current.data, tables)
    data = replace(data, forgotten=data.forgotten | current.data.forgotten)
    described = pd.Index([], dtype="str").append([each.ids for each in tables["item"]]).unique()
    model = _with_data(model, data, data.items.find(described))
    still = model.retired.difference(retired.difference(current.retired))
    return model._replace(retired=still.union(current.retired.difference(retired)))


def with_items(model: Contents, items: Source, *, new_only: bool) -> Contents:
    """With the new items of these tables and, unless `new_only`, the known ones described anew."""
    tables = FeatureTable.read_each(items, "item", model.data.rules, model.data.items)
    tables = later_tables(tables, "item", model.data, model.card.summary)
    # One by one, a table would not count for an item that the one before it brought.
    for table in [stacked(tables)[0]] if new_only and tables else tables:
        before, data = model.data, append.with_table(model.data, table, "item", new_only=new_only)
        is_described = append.describes(data, table, "item")
        described = table.key.values[: None if is_described and not new_only else 0]
        model = _with_data(model, data, data.items.find(described))
        _note_additions(model, before, table.name, is_described)
    return model


def _note_additions(model: Contents, before: Dataset, table: str, is_described: bool) -> None:
    """Report an item table's new columns, and those of its new items that cannot be scored."""
    data = model.data
    if columns := data.item_attributes.columns[len(before.item_attributes.columns) :]:
        note(f"{table}: rules can now also go by {examples([x.name for x in columns], 10)}.")
    has_features = any(each.reads_item_features for each in model.combiner.scorers)
    if (added := len(data.items) - len(before.items)) and not (has_features and is_described):
        lack = "learned from none of these columns" if has_features else "has no item features"
        note(
            f"this {model.card.name} model {lack}, so it cannot tell who will like the "
            f"{count(added, 'new item')} in {table}."
        )


def user_tables(model: Contents, users: Source) -> list[FeatureTable]:
    """Read tables that describe users, with a note if the model cannot use them."""
    if isinstance(users, list | tuple) and (not users or any(map(_is_an_id, users))):
        raise GraftrecError("users= takes a table that describes new users. Ids go first.")
    tables = FeatureTable.read_each(users, "user", model.data.rules, model.data.users)
    if not any(scorer.reads_attributes for scorer in model.combiner.scorers):
        note(f"this {model.card.name} model has no user features: {tables[0].name} is not used.")
    return tables


def with_users(model: Contents, users: Source) -> Contents:
    """With the new users of these tables, and the known ones described anew."""
    for table in later_tables(user_tables(model, users), "user", model.data, model.card.summary):
        model = _with_data(model, append.with_table(model.data, table, "user"), np.arange(0))
    return model


def with_events(model: Contents, events: Source, *, all_new: bool = False) -> Contents:
    """With the events that it lacks, or with `all_new` every one."""
    before = model.data
    log = read_later_events(events, "events", before, with_guests=True)
    data = append.with_log(before, log, all_new=all_new)
    if known := int(log.is_event.sum()) - (_event_count(data) - _event_count(before)):
        note(
            f"{log.name}: the model already had {count(known, 'event')}, not added again. "
            "If they did happen again, add --append."
        )
    model = _with_data(model, data, np.arange(0))
    if (new := model.data.items.ids[len(before.items) :]).size:
        note(
            f"{log.name}: added {count(len(new), 'item')} that the model did not know "
            f"({examples(list(new[:4]))})."
        )
    return model


def with_links(model: Contents, source: Source, role: str) -> Contents:
    """With these links between users or between items, and any new ids among them."""
    links, summary = read_links(source, role, model.data.rules, getattr(model.data, f"{role}s"))
    for line in summary.left_out_lines():
        note(f"{summary.name}: {line}.")
    if summary.new:
        note(f"{summary.name}: added {count(summary.new, role)} that the model did not know.")
    if getattr(model.data, f"{role}_links") is None:
        note(f"the model was fitted without {role} links, so it needs a new fit to use them.")
    return _with_data(model, append.with_links(model.data, links, role), np.arange(0))


def with_forgotten(model: Contents, source: ItemSource) -> Contents:
    """Without these people, now and in any later input."""
    if not (ids := read_user_ids(source, model.data)):
        return model
    is_unknown = (model.data.users.find(pd.Index(ids)) == UNKNOWN) & ~model.data.is_forgotten(ids)
    if unknown := int(is_unknown.sum()):
        note(f"the model does not know {unknown:,} of the users to forget, and never will.")
    data = replace(model.data, forgotten=model.data.forgotten.with_ids(ids))
    return _with_data(model, data, np.arange(0))


def with_store(model: Contents, store: EventStore) -> Contents:
    """With all of the store's erasures, and the events after the model's position in it."""
    state, before, record = store.state(), model.data, model.data.updates.posted
    if gap := store.gap(record.positions):
        note(gap)
    rows = store.rows_after(record.positions, state.last)
    record = record.up_to(Posted({state.name: state.last} if rows else {}, {}))
    forgotten = before.forgotten.with_keys(store.erased_owners())
    data = replace(before, forgotten=forgotten, updates=replace(before.updates, posted=record))
    data = PostedEvents(model.card, data).added_to_data(rows, new_items=True)
    if added := _event_count(data) - _event_count(before):
        note(f"took {count(added, 'event')} from {store.database}.")
    return _with_data(model, data, np.arange(0))


def _with_data(model: Contents, data: Dataset, described: np.ndarray) -> Contents:
    """The model on `data`, which has grown from its own and has new features for `described`.

    Every change comes through here, so no erased user gets in or stays.
    """
    before, combiner = model.data, model.combiner
    has_news = data.updates.links is not before.updates.links
    has_news |= _event_count(data) > _event_count(before)
    has_erasures = len(data.forgotten.hashes) != len(before.forgotten.hashes)
    first = 0 if has_erasures else len(before.users)
    erased = first + np.flatnonzero(data.is_forgotten(data.users.ids[first:]))
    note_erased(int(np.sum(erased >= len(before.users))))
    has_tables = data.updates.tables is not before.updates.tables
    data = without_users(data, erased, len(before.items))
    if data.forgotten and (has_erasures or has_tables):
        data = without_mentions(data)
    if len(known := erased[erased < len(before.users)]):
        model = without_traces(model, data, known)
        combiner = combiner.without_users(before, np.delete(np.arange(len(before.users)), known))
    combiner = combiner.with_items(data, len(before.items), described)
    combiner = combiner.with_events(data) if has_news or len(known) else combiner
    return model._replace(data=data, combiner=combiner)


def _event_count(data: Dataset) -> int:
    return len(data.events) + len(data.guests)


def _is_an_id(source: object) -> bool:
    is_bare = isinstance(source, str) and not (
        {".", "/"} & set(source) or InputPath.from_source(source).files
    )
    return is_bare or isinstance(source, Integral)


def _for_everyone(model: Contents, source: ItemSource, role: str) -> pd.Index:
    """The listed ids. Unknown ones count too, since they may yet arrive."""
    listed = ItemList.read(source, role, model.data)
    if listed.is_per_user:
        raise GraftrecError(
            f"{listed.name} has a user column, but --{role} applies to everyone.\n"
            "  Give only an item column, or use recommend --exclude."
        )
    return pd.Index(listed.ids.unique(), dtype="str")
