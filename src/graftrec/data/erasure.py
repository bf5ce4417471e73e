"""Taking erased people out of a dataset."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.attributes import Attribute
from graftrec.data.dataset import Dataset
from graftrec.data.features import ColumnEncoder
from graftrec.data.names import PERSON_NAMES, plain
from graftrec.data.texts import REVIEWS
from graftrec.data.updates import SentTable
from graftrec.data.vocabulary import UNKNOWN

_SAMPLE = 200
_WORD = re.compile(r"""[^|,;\s\[\]{}'"]+""")


def without_users(data: Dataset, users: np.ndarray, fixed_items: int) -> Dataset:
    """Without these users and all that is theirs, which includes their item if items are users.

    Scorers go by the numbers of the first `fixed_items` items, so one of those stays as a blank.
    """
    if not len(users):
        return data
    ids, theirs = data.users.ids[users], data.events.of_users(users)
    data = data.subset(users=np.delete(np.arange(len(data.users)), users))
    updates = data.updates.without("user", ids)
    if data.rules.encoder is not None and REVIEWS in data.item_embeddings:
        # Where nobody else had the item, its mean review is theirs alone.
        vectors = data.item_embeddings[REVIEWS].copy()
        vectors[np.setdiff1d(theirs.item, data.events.item)] = 0
        data = replace(data, item_embeddings=data.item_embeddings | {REVIEWS: vectors})
    if data.rules.items_are_users:
        own = data.items.find(ids)
        data = data.with_blank_items(own[(own != UNKNOWN) & (own < fixed_items)])
        data = data.subset(items=np.delete(np.arange(len(data.items)), own[own >= fixed_items]))
        columns = tuple(each.tidied() for each in data.item_attributes.columns)
        data = replace(data, item_attributes=replace(data.item_attributes, columns=columns))
        updates = updates.without("item", ids)
    # Later events are numbered from the last one that is left.
    firsts = {x: min(y, getattr(data, x).next_order) for x, y in updates.first_orders.items()}
    posted = updates.posted.within("events", data.events).within("guests", data.guests)
    return replace(data, updates=replace(updates, first_orders=firsts, posted=posted))


def without_mentions(data: Dataset) -> Dataset:
    """Without erased ids in the columns of users' or items' tables that hold user ids."""
    people, found = data.users.ids.str.lower(), set()

    def mentions(name: str, values: pd.Index) -> np.ndarray:
        # A user called Drama takes no genre along, and user 7 no shoe size.
        sample = values[values != ""][:_SAMPLE]
        is_person = sample.str.lower().isin(people) | data.forgotten.has_in_any_case(sample)
        is_telling = plain(name) in PERSON_NAMES or not sample.str.isdigit().all()
        if not (is_telling and is_person.sum() > len(sample) / 2):
            return np.zeros(len(values), bool)
        found.add(plain(name))
        return data.forgotten.has_in_any_case(values)

    def encoder(old: ColumnEncoder) -> ColumnEncoder:
        is_erased = mentions(old.name, pd.Index(old.tokens, dtype="str"))
        tokens = (f"(erased {at})" if is_erased[at] else x for at, x in enumerate(old.tokens))
        return old.model_copy(update={"tokens": tuple(tokens)})

    def attribute(old: Attribute) -> Attribute:
        if not (old.is_text and (is_erased := mentions(old.name, old.values)).any()):
            return old
        return replace(old, values=old.values[~is_erased], members=old.members[:, ~is_erased])

    def word(match: re.Match[str]) -> str:
        return "" if data.forgotten.has_in_any_case([match[0]])[0] else match[0]

    def table(old: SentTable) -> SentTable:
        pairs = zip(old.columns, old.cells, strict=True)
        cells = [
            y.str.replace(_WORD, word, regex=True) if plain(x) in found else y for x, y in pairs
        ]
        return replace(old, cells=cells)

    users, items = (
        x and replace(x, encoders=tuple(map(encoder, x.encoders)))
        for x in (data.user_features, data.item_features)
    )
    columns = tuple(map(attribute, data.item_attributes.columns))
    tables = {role: list(map(table, own)) for role, own in data.updates.tables.items()}
    return replace(
        data,
        user_features=users,
        item_features=items,
        item_attributes=replace(data.item_attributes, columns=columns),
        updates=replace(data.updates, tables=tables),
    )
