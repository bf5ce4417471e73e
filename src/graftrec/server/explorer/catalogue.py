"""Items and the item table's columns, as the page shows them."""

import numpy as np

from graftrec.data.attributes import UNRECORDED, Attribute
from graftrec.data.events import as_day
from graftrec.messages import GraftrecError, quote, silenced
from graftrec.server.handlers import Json
from graftrec.server.loading import Snapshot

SUGGESTED_VALUES = 1_000
SHOWN_VALUES, SHOWN_CHARACTERS = 5, 80
"""Of one item in one column."""


def describe_items(snapshot: Snapshot, items: list[str], columns: list[str], most: int) -> Json:
    """Each item's title, and its values in `columns` and in the first `most` that are not text."""
    loaded = snapshot.loaded
    attributes = loaded.model.data.item_attributes
    usual = [each for each in attributes.columns if each.kind != "text"][:most]
    names = {each.name for each in (*usual, *map(attributes.find, columns)) if each is not None}

    def describe(item: str) -> Json:
        if (number := loaded.item_numbers.get(item)) is None:
            return {"is_known": False, "values": []}
        title = loaded.item_json(number).get("title")
        values = [(x.name, _cell(x, number)) for x in attributes.columns if x.name in names]
        return {
            "is_known": True,
            "is_available": bool(snapshot.available[number]),
            "title": title,
            "popularity": float(loaded.model.data.popularity_with_guests[number]),
            "values": [(name, text) for name, text in values if text not in ("", title)],
        }

    return {"items": list(map(describe, items))}


def column_values(snapshot: Snapshot, column: str) -> Json:
    """A column's commonest values, each with its number of items, and its range if it has one."""
    if (found := snapshot.loaded.model.data.item_attributes.find(column)) is None:
        raise GraftrecError(f"the model has no item column {quote(column)}.")
    sizes = np.bincount(found.members.indices, minlength=len(found.values))
    commonest = np.argsort(-sizes, kind="stable")[:SUGGESTED_VALUES]
    values = zip(value_texts(found, commonest), sizes[commonest].tolist(), strict=True)
    return {
        "values": [(text, size) for text, size in values if text != UNRECORDED],
        "range": found.range and [_text(found, each) for each in found.range],
    }


def count_matching(snapshot: Snapshot, rule: str) -> Json:
    """How many items meet a rule. One that cannot be read is refused, as it is for a list."""
    with silenced():
        return {"items": int(snapshot.loaded.model.data.item_attributes.matching([rule]).sum())}


def value_texts(column: Attribute, places: np.ndarray) -> list[str]:
    """Some of a column's values, as a rule would spell them."""
    return [_text(column, each) for each in column.values[places].tolist()]


def _text(column: Attribute, value: str | float) -> str:
    if isinstance(value, str):
        return value
    if column.kind == "boolean":
        return "true" if value else "false"
    return as_day(value) if column.kind == "date" else f"{value:.15g}"


def _cell(column: Attribute, item: int) -> str:
    places = column.members.indices[slice(*column.members.indptr[item : item + 2])]
    text = ", ".join(filter(None, value_texts(column, places[:SHOWN_VALUES])))
    is_cut = len(places) > SHOWN_VALUES or len(text) > SHOWN_CHARACTERS
    return text[:SHOWN_CHARACTERS] + "…" * is_cut
