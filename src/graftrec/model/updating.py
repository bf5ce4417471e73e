"""Bringing a model up to date without training it again."""

from numbers import Integral

import numpy as np
import pandas as pd

from graftrec.io import append
from graftrec.io.events import read_later_events
from graftrec.io.features import FeatureTable, stacked
from graftrec.io.item_lists import ItemList, ItemSource
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, examples, note
from graftrec.model.file.format import Contents
from graftrec.util.paths import InputPath


def updated(
    model: Contents,
    events: Source | None = None,
    users: Source | None = None,
    items: Source | None = None,
    *,
    retire: ItemSource | None = None,
    restore: ItemSource | None = None,
) -> Contents:
    """The model after the changes that `Recommender.update` describes."""
    model = model if items is None else with_items(model, items, new_only=False)
    model = model if users is None else with_users(model, users)
    model = model if events is None else with_events(model, events)
    model = model if restore is None else with_restored(model, restore)
    return model if retire is None else with_retired(model, retire)


def with_items(model: Contents, items: Source, *, new_only: bool) -> Contents:
    tables = FeatureTable.read_each(items, "item", model.data.rules, model.data.items)
    # One by one, a table would not count for an item that the one before it brought.
    for table in [stacked(tables)[0]] if new_only and tables else tables:
        model = _with_item_table(model, table, new_only)
    return model


def _with_item_table(model: Contents, table: FeatureTable, new_only: bool) -> Contents:
    data = append.with_item_table(model.data, table, new_only=new_only)
    known, rows = len(model.data.items), data.items.find(table.key.values)
    combiner = model.combiner.with_items(data, known, rows[: 0 if new_only else None])
    if len(data.items) > known and not any(x.reads_item_features for x in combiner.scorers):
        note(
            f"this {model.card.name} model has no item features, so it cannot tell who will "
            f"like the {count(len(data.items) - known, 'new item')} in {table.name}."
        )
    return model._replace(data=data, combiner=combiner)


def user_tables(model: Contents, users: Source) -> list[FeatureTable]:
    if isinstance(users, list | tuple) and (not users or any(map(_is_an_id, users))):
        raise GraftrecError("users= takes a table that describes new users. Ids go first.")
    tables = FeatureTable.read_each(users, "user", model.data.rules, model.data.users)
    if not any(scorer.reads_attributes for scorer in model.combiner.scorers):
        note(f"this {model.card.name} model has no user features: {tables[0].name} is not used.")
    return tables


def _is_an_id(source: object) -> bool:
    is_bare = isinstance(source, str) and not (
        {".", "/"} & set(source) or InputPath.from_source(source).files
    )
    return is_bare or isinstance(source, Integral)


def with_users(model: Contents, users: Source) -> Contents:
    for table in user_tables(model, users):
        model = model._replace(data=append.with_user_table(model.data, table))
    return model


def with_events(model: Contents, events: Source) -> Contents:
    before = model.data
    log = read_later_events(events, "events", before, with_guests=True)
    data = append.with_log(before, log)
    added = len(data.events) + len(data.guests) - len(before.events) - len(before.guests)
    if known := len(log.table) - added:
        note(f"{log.name}: the model already had {count(known, 'event')}, not added again.")
    if (new := data.items.ids[len(before.items) :]).size:
        note(
            f"{log.name}: added {count(len(new), 'item')} that the model did not know "
            f"({examples(list(new[:4]))})."
        )
    combiner = model.combiner.with_items(data, len(before.items), np.arange(0))
    return model._replace(data=data, combiner=combiner.with_events(data))


def with_retired(model: Contents, retire: ItemSource) -> Contents:
    return model._replace(retired=model.retired.union(_for_everyone(model, retire, "retire")))


def with_restored(model: Contents, restore: ItemSource) -> Contents:
    back = _for_everyone(model, restore, "restore")
    return model._replace(retired=model.retired.difference(back))


def _for_everyone(model: Contents, source: ItemSource, role: str) -> pd.Index:
    listed = ItemList.read(source, role, model.data)
    if listed.is_per_user:
        raise GraftrecError(
            f"{listed.name} has a user column, but --{role} applies to everyone.\n"
            "  Give only an item column, or use recommend --exclude."
        )
    return model.data.items.ids[listed.shared()]
