"""What one person did, and how its categories compare with those of their list."""

import numpy as np

from graftrec.data.attributes import Attribute
from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_KIND, Events, as_day
from graftrec.data.features import CATEGORY_WORDS
from graftrec.data.names import plain
from graftrec.server.explorer.catalogue import value_texts
from graftrec.server.handlers import Json, stored_events
from graftrec.server.live import Rows
from graftrec.server.loading import LoadedModel, Snapshot
from graftrec.server.schemas import RecommendRequest

SHOWN_CATEGORIES = 6


def events_of(loaded: LoadedModel, who: RecommendRequest, rows: Rows) -> Events:
    """The events that a list for `who` rests on: the model's, and those posted since."""
    _, stored = stored_events(loaded, [who], rows)
    return Events.none() if stored is None else stored.events


def page(snapshot: Snapshot, events: Events, offset: int, k: int) -> Json:
    """A row for each item of `events`, latest first, with its latest day, type and rating."""
    data = snapshot.loaded.model.data
    starts = np.append(np.flatnonzero(events.starts_pair()), len(events))
    lasts, is_liked = starts[1:] - 1, events.are_liked(data.rules)
    # An event with no time counts as now, as it does for a list.
    order = np.lexsort((events.order[lasts], events.time[lasts]))[::-1]

    def row(pair: int) -> Json:
        last, ratings = lasts[pair], events.rating[starts[pair] : starts[pair + 1]]
        time, kind, given = events.time[last], events.kind[last], ratings[~np.isnan(ratings)]
        return {
            "item": data.items.ids[events.item[last]],
            "is_liked": bool(is_liked[pair]),
            "events": len(ratings),
            "day": None if np.isnan(time) else as_day(time),
            "type": None if kind == NO_KIND else data.rules.event_types[kind],
            "rating": f"{given[-1]:g}" if len(given) else None,
        }

    rows = list(map(row, order[offset : offset + k]))
    return {"total": len(order), "liked": int(is_liked.sum()), "items": rows}


def category_column(data: Dataset) -> Attribute | None:
    """The item table's column of categories: one with a usual name, or else the first."""
    columns = [x for x in data.item_attributes.columns if x.kind in ("category", "list")]
    usual = [x for word in CATEGORY_WORDS for x in columns if word in plain(x.name)]
    return next((x for x in usual + columns if len(x.values) > 1), None)


def category_mix(snapshot: Snapshot, events: Events, liked: list[str], picks: list[str]) -> Json:
    """For the main categories, how many of the liked items and of `picks` are in each.

    An item of several categories counts in full in each of them.
    """
    loaded = snapshot.loaded
    data = loaded.model.data
    own = events.item[events.starts_pair()][events.are_liked(data.rules)]
    groups = {
        "likes": np.union1d(own, loaded.known_items(liked)).astype(int),
        "picks": np.array(loaded.known_items(picks), int),
    }
    totals = {name: len(items) for name, items in groups.items()}
    if (column := category_column(data)) is None:
        return totals | {"values": []}
    sizes = {name: column.members[items].sum(axis=0) for name, items in groups.items()}
    shares = np.add(*(sizes[name] / max(totals[name], 1) for name in groups))
    main = np.argsort(-shares, kind="stable")[:SHOWN_CATEGORIES]
    values = [
        {"name": text} | {name: int(sizes[name][at]) for name in groups}
        for at, text in zip(main, value_texts(column, main), strict=True)
        if text and shares[at]
    ]
    return totals | {"values": values}
