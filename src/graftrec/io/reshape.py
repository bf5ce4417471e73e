"""Bringing the layouts that people have to one row for each event, in the order of the file."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from graftrec.data.names import ITEM_LIST_NAMES, USUAL_NAMES, declared_type, plain
from graftrec.data.schema import Schema
from graftrec.data.vocabulary import UNKNOWN, Vocabulary, is_among
from graftrec.io.infer_types import LIST_PADDING
from graftrec.io.table import Column, Table, matches
from graftrec.messages import GraftrecError, quote

_SEPARATORS = ("|", ";", ",", ">", "^", " ")
_BRACKETED = r"(?s)[\[({].*[\])}]"
_SAMPLE_CELLS = 5_000


def with_numbered_columns_joined(table: Table) -> Table:
    """Columns item1, item2, ... become one column of lists, if there is no item column."""
    stems = [re.fullmatch(r"(\D+)\d+", plain(name)) for name in table.names]
    names = [
        x for x, y in zip(table.names, stems, strict=True) if y and y[1] in USUAL_NAMES["item"]
    ]
    if len(names) < 2 or any(plain(name) in USUAL_NAMES["item"] for name in table.names):
        return table
    rows = zip(*(table.column(name).cells for name in names), strict=True)
    lists = [[each for each in row if each] for row in rows]
    return replace(table, frame=table.frame.drop(columns=names).assign(item=lists))


def with_continuations_filled(table: Table, rules: Schema) -> Table:
    """Order exports give the customer, date and status on an order's first line only."""
    if len(table) < 2 or (continues := _continuation_rows(table, rules)) is None:
        return table
    heads = np.maximum.accumulate(np.where(continues, 0, np.arange(len(table))))
    filled = {}
    for name in table.names:
        has = table.column(name).filled_rows()
        # A column that any later line fills, or that most first lines lack, is the line's own.
        is_own = has[continues].any() or has[heads[continues]].mean() < 0.5
        is_lacking = (~has & has[heads]).any()
        if is_lacking and (name == rules.user_col or not is_own):
            rows = np.where(has, np.arange(len(table)), heads)
            filled[name] = table.frame[name].array.take(rows)
    return replace(table, frame=table.frame.assign(**filled)) if filled else table


def order_columns(table: Table, names: list[str]) -> list[Column]:
    """Those of `names` that may number orders. Shopify calls that column "Name"."""
    found = (table.column(name) for name in names if plain(name) in USUAL_NAMES["order"])
    is_number = r"#?\S*\d\S*"
    return [x for x in found if plain(x.name) != "name" or x.filled.str.fullmatch(is_number).all()]


def _continuation_rows(table: Table, rules: Schema) -> np.ndarray | None:
    """The rows that go on with the order above them. None if there are none that lack anything."""
    has_user = table.column(str(rules.user_col)).filled_rows()
    orders = order_columns(table, [name for name in table.names if name != rules.item_col])
    keys = [each.name for each in orders]
    for key in orders:
        is_same = np.diff(key.codes, prepend=-1) == 0
        continues = is_same & key.filled_rows()
        # An order's lines are together, whereas a position called "order" recurs all over.
        if continues.any() and np.sum(key.filled_rows() & ~is_same) <= 1.1 * len(key.filled):
            return continues
    # With the order's number or date blank as well, as under merged cells.
    for name in filter(None, [*keys, rules.column("time")]):
        if (
            has_user[0]
            and not has_user.all()
            and (table.column(name).filled_rows() == has_user).all()
        ):
            continued = np.count_nonzero(has_user[:-1] & ~has_user[1:])
            if continued >= max(1 if name in keys else 2, has_user.sum() / 10):
                return ~has_user
    return None


def with_one_item_a_row(
    table: Table, rules: Schema, known: Vocabulary | None
) -> tuple[Table, Schema]:
    """Cut up cells that list several items or users, and any lists that run beside them."""
    if _holds_lists(table.frame[rules.user_col]):
        table = _exploded(table, str(rules.user_col), None)
    name, separator = str(rules.item_col), rules.item_separator
    if _holds_lists(table.frame[name]):
        return _exploded(table, name, None), rules
    if separator is None:
        column = table.column(name)
        if known is None or (known.find(column.values) == UNKNOWN).all():
            separator = _item_separator(column)
    if separator in (None, "none"):
        return table, rules
    return _exploded(table, name, separator), rules.with_(item_separator=separator)


def _holds_lists(cells: pd.Series) -> bool:
    return cells.dtype == object and any(map(pd.api.types.is_list_like, cells))


def _item_separator(column: Column) -> str | None:
    """What separates items in the cells, if anything. Ids may hold any of the candidates too."""
    if declared_type(column.name) == "token_seq":
        return " "
    if not matches(column.values, r"[|;,>^ \[({]")[:_SAMPLE_CELLS].any():
        return None
    cells = column.filled[:_SAMPLE_CELLS]
    if (is_json := cells.str.match(r"\[\s*\{")).any():
        column.reject(
            column.values.isin(cells[is_json]).to_numpy(),
            "is JSON within a cell. Save the file as JSON Lines or Parquet, or list only the ids.",
        )
    is_bracketed = cells.str.fullmatch(_BRACKETED).all() and not cells.str.match(r"\{\w{8}-").all()
    is_list = is_bracketed or plain(column.name) in ITEM_LIST_NAMES
    # Few users have the very same basket, whereas titles recur.
    is_varied = len(column.values) > len(column.codes) / 2
    for separator in _SEPARATORS:
        if cells.str.contains(separator, regex=False).mean() < (1e-9 if is_bracketed else 0.2):
            continue
        parts = _split(cells, separator)
        is_first = ~parts.index.duplicated()
        # A list's members come first in one cell and later in another. A colour or size does not.
        roams = parts[is_first].isin(parts[~is_first].unique()).mean() >= 0.25
        # Cells that all have two or three parts may be composite keys, such as store|product.
        is_ragged = parts.index.value_counts().nunique() > 1 or len(parts) > 3 * len(cells)
        are_ids = parts.str.fullmatch(r"\S*\d\S*|\S").mean() >= 0.9
        if separator == " " and not are_ids:
            is_cut = is_bracketed or (is_list and roams and is_varied)
        else:
            is_cut = (is_varied or are_ids) and (is_list or (roams and is_ragged))
            is_cut |= is_bracketed or (is_list and (roams or separator == "|"))
        if is_cut:
            return separator
    return "," if is_bracketed else None


def _split(cells: pd.Series, separator: str) -> pd.Series:
    """The parts of each cell, under that cell's index."""
    text = cells.astype(pd.ArrowDtype(pa.large_string()))
    padding = LIST_PADDING + "()" if text[text != ""].str.fullmatch(_BRACKETED).all() else " "
    text = text.str.strip(padding + separator)
    parts = (text.str.split() if separator == " " else text.str.split(separator)).explode()
    return parts.str.strip(padding).astype("str").fillna("")


def _exploded(table: Table, name: str, separator: str | None) -> Table:
    def parts(each: str) -> pd.Series:
        if separator is None:
            return table.frame[each].reset_index(drop=True).explode()
        return _split(table.column(each).cells, separator)

    ids = parts(name)
    beside = {each: parts(each) for each in table.names if each != name}
    lists = {x: y.array for x, y in beside.items() if y.index.equals(ids.index)}
    frame = table.frame.drop(columns=[name, *lists]).iloc[ids.index]
    return replace(table, frame=frame.assign(**lists, **{name: ids.array})[table.names])


def with_visitors(table: Table, rules: Schema) -> Table:
    """A signed-out visitor's own id stands in for the blank user."""
    users = table.column(str(rules.user_col))
    if rules.column("visitor") is None or (has_user := users.filled_rows()).all():
        return table
    visitors = table.column(str(rules.visitor_col))
    ids, theirs = users.cells, visitors.cells
    strangers = theirs[~has_user & ~is_among(theirs, theirs[theirs == ids])]
    if (twice := strangers[is_among(strangers, users.filled)]).size:
        raise GraftrecError(
            f"{table.name}: {quote(twice.iloc[0])} is an id in both {quote(users.name)} and "
            f"{quote(visitors.name)}, so signed-out visitors could be taken for users.\n"
            f"  Go by one with --user-col, or give --session-col {quote(visitors.name)}."
        )
    return replace(
        table, frame=table.frame.assign(**{users.name: ids.where(has_user, theirs).array})
    )
