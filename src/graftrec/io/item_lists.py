"""Lists of ids: items for `--only`, `--exclude` and `--retire`, and users for `--forget`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.names import LESSER_NAMES, USUAL_NAMES, is_made_up, is_usual, last_word, plain
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.columns import id_column
from graftrec.io.ids import ids_as_text, note_unknown, read_ids
from graftrec.io.parse import parse_numbers
from graftrec.io.sources import read_table
from graftrec.io.table import Source, Table
from graftrec.messages import GraftrecError, examples, quote
from graftrec.util.paths import InputPath, url_scheme

_PEOPLE = (
    LESSER_NAMES["user"]
    | USUAL_NAMES["visitor"]
    | {
        "mail",
        "phone",
        "account",
        "person",
        "recipient",
        "subscriber",
        "contact",
        "contactid",
        "subscriberid",
        "recipientid",
        "customernumber",
        "customername",
    }
)

ItemSource = Source | Iterable[str | int]
"""A table with an item column and perhaps a user column, or just the ids."""


@dataclass(frozen=True)
class ItemList:
    """A list as it was read: an entry for each row."""

    name: str
    users: pd.Series
    """For each entry a user's id, or the empty string for everyone."""
    ids: pd.Series
    """For each entry an item's id."""
    items: np.ndarray
    """For each entry an item's number, or UNKNOWN."""

    @classmethod
    def read(cls, source: ItemSource, role: str, data: Dataset) -> "ItemList":
        """Unknown items are reported. An empty list is fine: nothing may be out of stock."""
        if _is_one_id(source, data):
            source = [source]
        if isinstance(source, str | os.PathLike) or hasattr(source, "columns"):
            table = read_table(source, role, _AnyId(data), may_be_empty=True)
            name, (users, ids) = table.name, _entries(table, data)
        else:
            name, ids = f"the {role} list", ids_as_text(source)
            users = _everyone(ids)
        users, ids = users[ids != ""], ids[ids != ""]
        fate = "will stay retired if they arrive" if role == "retire" else "cannot be matched"
        note_unknown(ids, data.items, "item", name, fate)
        return cls(name, users, ids, data.items.find(ids))

    @property
    def is_per_user(self) -> bool:
        return bool((self.users != "").any())

    def shared(self) -> np.ndarray:
        """The items that are listed for everyone."""
        return np.unique(self.items[(self.users == "").to_numpy() & (self.items != UNKNOWN)])

    def pairs(self, users: Vocabulary, items: int) -> sp.csr_array:
        """A row for each of `users`, marking the items that are listed for them alone."""
        rows = users.find(self.users)
        known = (rows != UNKNOWN) & (self.items != UNKNOWN)
        marks = np.ones(known.sum(), np.float32)
        return sp.csr_array((marks, (rows[known], self.items[known])), (len(users), items))


def read_user_ids(source: ItemSource, data: Dataset) -> list[str]:
    """The distinct ids of a table's user column, or those of a list, or a single one."""
    is_known = isinstance(source, str) and source in data.users.ids
    if isinstance(source, Integral) or (is_known and not InputPath.from_source(str(source)).files):
        source = [source]
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "columns")):
        ids = ids_as_text(source)
    elif len((table := read_table(source, "users", data.users.ids, may_be_empty=True)).names) == 1:
        ids = _ids(table, table.names[0], data.users)
        ids = pd.concat([pd.Series(table.names), ids]) if _is_an_id(table, data) else ids
    elif name := id_column(table, "user", data.rules):
        ids = _ids(table, name, data.users)
    elif table.names:  # A guess could erase the wrong people.
        raise GraftrecError(
            f"{table.name} has no user column, only {examples(table.names)}.\n"
            '  List the ids in a column called "user".'
        )
    else:
        return []
    return ids[ids != ""].unique().tolist()


@dataclass(frozen=True)
class _AnyId:
    data: Dataset

    def __contains__(self, text: object) -> bool:
        return text in self.data.items.ids or text in self.data.users.ids


def _entries(table: Table, data: Dataset) -> tuple[pd.Series, pd.Series]:
    if len(table.names) == 1 and _is_an_id(table, data):
        ids = pd.concat([pd.Series(table.names), _ids(table, table.names[0], data.items)])
        return _everyone(ids), ids.reset_index(drop=True)
    if len(table) == 0:
        return (pd.Series(dtype="str"),) * 2
    user, item = (id_column(table, role, data.rules) for role in ("user", "item"))
    if not table.has_header and len(table.names) > 1:
        user, item = table.names[:2]
        if (data.items.find(table.column(item).values) == UNKNOWN).all():
            user, item = None, user  # An id and a remark.
    if item is None:
        free = (name for name in table.names if name != user)
        item = max(
            free,
            key=lambda x: np.mean(table.column(x).numbers_in(data.items) >= 0) > 0.5,
            default=None,
        )
    if item is None:
        raise GraftrecError(
            f"{table.name} has no item column, only {examples(table.names)}.\n"
            f"  List the items in a column called {quote(data.rules.item_col)}."
        )
    ids, user = _ids(table, item, data.items), user or _unnamed_user_column(table, item, data)
    return _everyone(ids) if user is None else _ids(table, user, data.users), ids


def _is_one_id(source: ItemSource, data: Dataset) -> bool:
    """Whether `source` is a lone id. Text is one only if the model knows it, and no file does."""
    if not isinstance(source, str):
        return isinstance(source, Integral)
    if url_scheme(source) is not None and source not in data.items.ids:
        return False
    if InputPath.from_source(source).files:
        return False
    if source.strip() not in data.items.ids and not {".", "/"} & set(source):
        raise GraftrecError(f"there is no file {quote(source)}, and no such item in the model.")
    return source.strip() in data.items.ids


def _unnamed_user_column(table: Table, item: str, data: Dataset) -> str | None:
    """A column of users under another name. Overlooked, it would make the list everyone's."""
    for name in (x for x in table.names if x != item and not is_made_up(x)):
        ids = table.column(name).filled
        is_known = data.users.find(ids) != UNKNOWN
        is_named = plain(name) in _PEOPLE or ids.str.fullmatch(r"\S+@\S+\.\w+").any()
        # A quantity or a rank may equal a user's number by chance.
        are_numbers = not np.isnan(parse_numbers(ids)).any()
        if is_known.any() and (is_named or (not are_numbers and is_known.mean() >= 0.5)):
            return name
        is_id_first = last_word(name) == "id" and table.names.index(name) < table.names.index(item)
        if len(ids) and (is_named or (is_id_first and is_known.all())):
            raise GraftrecError(
                f"{table.name}: cannot tell whether the list is per user. The column {quote(name)} "
                f"has {examples(list(ids[:3]))}, and the model's users are like "
                f"{examples(list(data.users.ids[:3]))}.\n  Give their ids in a column called "
                f"{quote(data.rules.user_col)}, or remove the column if the list is for everyone."
            )
    return None


def _is_an_id(table: Table, data: Dataset) -> bool:
    """A first line that names no column is an unknown id, which must be reported."""
    [name] = table.names
    is_label = is_usual(name) or is_made_up(name) or last_word(name) == "id"
    return not (is_label or any(id_column(table, role, data.rules) for role in ("user", "item")))


def _ids(table: Table, name: str, known: Vocabulary) -> pd.Series:
    column = read_ids(table.column(name), known)
    return column.cells


def _everyone(ids: pd.Series) -> pd.Series:
    return pd.Series("", pd.RangeIndex(len(ids)), dtype="str")
