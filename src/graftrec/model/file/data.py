"""The part of the model file that holds the dataset: its layout, migrations and checks."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.attributes import UNRECORDED, Attribute, Attributes
from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_KIND, NO_SESSION, Events, is_constant
from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.forgotten import Forgotten
from graftrec.data.links import LinkList
from graftrec.data.posted import Posted
from graftrec.data.schema import Schema
from graftrec.data.texts import ITEM_TEXT
from graftrec.data.updates import SentTable, Updates
from graftrec.data.vocabulary import Vocabulary
from graftrec.model.file.safetensors import need, packed

_SAVED = (
    "users",
    "items",
    "events",
    "guests",
    "rules",
    "user_features",
    "item_features",
    "user_embeddings",
    "item_embeddings",
    "user_links",
    "item_links",
    "item_attributes",
    "titles",
    "text_hashes",
    "updates",
    "forgotten",
)


def pack_data(data: Dataset) -> dict[str, Any]:
    tree = {name: packed(getattr(data, name)) for name in _SAVED}
    for columns in tree["events"], tree["guests"]:
        # Most logs have no ratings, weights or quantities, so one value stands for the column.
        columns |= {
            x: y[:1] for x, y in columns.items() if x not in ("user", "item") and is_constant(y)
        }
    return tree


def migrate_data(tree: dict[str, Any], version: int) -> None:
    """Bring the dataset in a file of an older format to the current layout, in place."""
    if version < 2:
        # Its events had no weights or quantities, and its scorers counted a repeat once.
        blank = np.full(len(tree["events"]["user"]), np.nan, np.float32)
        tree["events"] |= {"weight": blank, "quantity": blank}
        tree["rules"] |= {"use_strength": False, "quantity_col": "none"}
        tree["retired"] = pd.Index([], dtype="str")
    if version < 3:
        tree["guests"] = packed(Events.none())
    if version < 4:
        for events in tree["events"], tree["guests"]:
            events["order"] = np.zeros(len(events["user"]), np.int32)
            events["action"] = np.zeros(len(events["user"]), np.int8)
            events["basket"] = np.full(len(events["user"]), NO_SESSION, np.int32)
            events["kind"] = np.full(len(events["user"]), NO_KIND, np.int16)
        tree["rules"]["literal"] = True
        tree |= {"updates": packed(Updates.none()), "user_embeddings": {}, "item_embeddings": {}}
        tree |= {"user_links": None, "item_links": None, "text_hashes": None}
        tree["forgotten"] = packed(Forgotten.none(tree["events"]["item"]))
        tree["item_attributes"] = packed(_recovered_attributes(tree))


def _recovered_attributes(tree: dict[str, Any]) -> Attributes:
    """The values that an older file's tokens and titles give exactly, unlike bins and words."""
    features, size = _unpack_features(tree["item_features"]), len(tree["items"]["ids"])
    encoders, blocks = (features.encoders, features.blocks()) if features else ((), [])
    found = Attributes(size, lost=tuple(each.name for each in encoders))
    if features is not None:
        is_filled = features.matrix[:, ~features.is_value].toarray().T == 0
    for at, (encoder, block) in enumerate(zip(encoders, blocks, strict=True)):
        if encoder.kind in ("category", "list") and block.nnz:
            # Any list may have lost a member, and a category is lost where no token is left.
            has_other = is_filled[at] & ((encoder.kind == "list") | (np.diff(block.indptr) == 0))
            members = sp.hstack([block, sp.csr_array(has_other[:, None])], "csr", bool)
            values = pd.Index([*encoder.tokens[1:], UNRECORDED], dtype="str")
            column = Attribute(encoder.name, encoder.kind, values, members, encoder.separator)
            found = found.with_column(column.tidied())
    if (titles := tree["titles"]) is not None and (name := tree["rules"].get("title_col")):
        members = sp.diags_array(titles != "", format="csr", dtype=bool)
        members.eliminate_zeros()
        found = found.with_column(Attribute(name, "text", titles, members).tidied())
    return found


def unpack_data(tree: dict[str, Any]) -> Dataset:
    return Dataset(
        users=Vocabulary(**tree["users"]),
        items=Vocabulary(**tree["items"]),
        events=_unpack_events(tree["events"]),
        rules=Schema(**tree["rules"]),
        item_attributes=_unpack_attributes(**tree["item_attributes"]),
        user_features=_unpack_features(tree["user_features"]),
        item_features=_unpack_features(tree["item_features"]),
        user_embeddings=tree["user_embeddings"],
        item_embeddings=tree["item_embeddings"],
        user_links=tree["user_links"],
        item_links=tree["item_links"],
        forgotten=Forgotten(**tree["forgotten"]),
        titles=tree["titles"],
        text_hashes=tree["text_hashes"],
        guests=_unpack_events(tree["guests"]),
        updates=_unpack_updates(tree["updates"]),
    )


def _unpack_events(columns: dict[str, np.ndarray]) -> Events:
    size = len(columns["user"])
    return Events(
        **{x: y if len(y) == size else np.broadcast_to(y, size) for x, y in columns.items()}
    )


def _unpack_attributes(size: int, columns: list[dict[str, Any]], lost: list[str]) -> Attributes:
    return Attributes(size, tuple(Attribute(**each) for each in columns), tuple(lost))


def _unpack_updates(tree: dict[str, Any]) -> Updates:
    tables = {role: [SentTable(**x) for x in tree["tables"][role]] for role in ("user", "item")}
    links = {role: LinkList(**each) for role, each in tree["links"].items()}
    return Updates(tree["first_orders"], tables, links, Posted(**tree["posted"]))


def _unpack_features(tree: dict[str, Any] | None) -> Features | None:
    if tree is None:
        return None
    return Features(tuple(ColumnEncoder(**each) for each in tree["encoders"]), tree["matrix"])


def check_data(data: Dataset, retired: pd.Index) -> None:
    users, items = data.shape
    need(users + len(data.guests) > 0 and items > 0 and isinstance(retired, pd.Index))
    need(data.users.ids.is_unique and data.items.ids.is_unique)
    need(data.titles is None or (isinstance(data.titles, pd.Index) and len(data.titles) == items))
    _check_events(data.events, range(users), items)
    _check_events(data.guests, range(-1, 2**63), items)
    for field, first in data.updates.first_orders.items():
        need(field in ("events", "guests") and isinstance(first, int))
    for sent in (*data.updates.tables["user"], *data.updates.tables["item"]):
        need(len(sent.columns) == len(sent.cells))
        _check_embeddings(sent.embeddings, len(sent.ids))
        need(
            all(
                isinstance(x, pd.Index) and len(x) == len(sent.ids) for x in (sent.ids, *sent.cells)
            )
        )
    need(data.rules.goal in (None, *data.rules.event_types))
    need(data.forgotten.hashes.dtype == np.uint64 and len(data.forgotten.has([""])) == 1)
    posted = data.updates.posted
    need(all(isinstance(each, int) and 0 <= each < 2**62 for each in posted.positions.values()))
    need(isinstance(posted.log_read_at, int | float))
    for field, orders in posted.orders.items():
        need(field in data.updates.first_orders and orders.ndim == 1 and orders.dtype.kind == "i")
    need(data.item_attributes.size == items)
    for column in data.item_attributes.columns:
        need(column.members.shape == (items, len(column.values)) and column.members.dtype == bool)
        need(column.is_text == (column.kind in ("category", "list", "text")))
    _check_features(data.user_features, users)
    _check_features(data.item_features, items)
    _check_embeddings(data.user_embeddings, users)
    _check_embeddings(data.item_embeddings, items)
    need(data.text_hashes is None or len(data.text_hashes) == len(data.item_embeddings[ITEM_TEXT]))
    for links, size in (data.user_links, users), (data.item_links, items):
        need(links is None or (isinstance(links, sp.csr_array) and links.shape == (size, size)))
    for role, listed in data.updates.links.items():
        need(role in ("user", "item") and len(listed.sources) == len(listed.targets) == len(listed))


def _check_embeddings(embeddings: dict[str, np.ndarray], rows: int) -> None:
    need(all(x.ndim == 2 and len(x) == rows and x.dtype == np.float32 for x in embeddings.values()))


def _check_events(events: Events, users: range, items: int) -> None:
    for name, column in vars(events).items():
        need(column.shape == events.user.shape and column.ndim == 1)
        need(
            column.dtype.kind == ("f" if name in ("rating", "time", "weight", "quantity") else "i")
        )
    if len(events):
        need(int(events.user[0]) in users and int(events.user[-1]) in users)
        need((events.user[1:] >= events.user[:-1]).all())
        need(events.item.min() >= 0 and events.item.max() < items)


def _check_features(features: Features | None, rows: int) -> None:
    if features is not None:
        need(features.matrix.shape == (rows, len(features.is_value)))
        need(all(0 < len(each.tokens) == len(each.weights) for each in features.encoders))
