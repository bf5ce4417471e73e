"""Reading the columns of an item table as the real values that business rules go by."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.attributes import TRUTHS, Attribute, Attributes
from graftrec.data.names import last_word, plain
from graftrec.data.schema import FeatureKind, Schema
from graftrec.io.features import FeatureTable
from graftrec.io.infer_types import (
    CODE_WORDS,
    LIST_PADDING,
    NEARLY_ALL,
    guess_kind,
    is_prose,
    some_separator,
)
from graftrec.io.parse import date_order, parse_numbers, parse_ratings, parse_times, says_nothing
from graftrec.io.table import Column
from graftrec.messages import GraftrecError, note, quote

_NO_TEXT = ("", "null", "nan", "n/a", "#n/a", "\\n")
"""Not "none", "unknown" or "NA", which may well be a colour, a brand or a region."""


def with_attributes(
    known: Attributes, table: FeatureTable, owners: np.ndarray, kinds: Mapping[str, FeatureKind]
) -> Attributes:
    """`known` with the table's columns, for the items that it lists.

    `owners` has each row's item, or a negative number to skip it. `kinds` spares guessing again.
    """
    if not (is_used := owners >= 0).any():
        return known
    items, places = np.unique(owners[is_used], return_inverse=True)
    title = table.title_column()
    for name in table.columns:
        column = table.table.column(name)
        old = known.find(f"{name} of {table.name}") or known.find(name)
        # Where text is replaced in full, nothing speaks against another kind.
        if old is None or (old.is_text and old.members[items].nnz == old.members.nnz):
            if table.names_users(name) or (name != title and is_prose(column)):
                continue
            empty = _empty_attribute(column, kinds.get(name), table.rules, known.size)
            old = replace(empty, name=old.name) if old else empty
        fresh, by_value = _read_values(column, old)
        cells = np.ones(len(places), bool), (places, column.codes[is_used])
        members = sp.csr_array(cells, (len(items), len(column.values))) @ by_value
        known = known.with_column(old.with_rows(items, replace(fresh, members=members)))
    return known


def _empty_attribute(
    column: Column, kind: FeatureKind | None, rules: Schema, size: int
) -> Attribute:
    """The kind of a column, and how to read it. What is a category to a model may be a number."""
    chosen = {
        plain(x): y for x, y in rules.feature_kinds.items() if y not in ("ignore", "embedding")
    }
    kind = kind or chosen.get(plain(column.name)) or guess_kind(column)
    values, members = np.empty(0), sp.csr_array((size, 0), dtype=bool)
    text = Attribute(column.name, "category", pd.Index([], dtype="str"), members)
    if kind == "list":
        return replace(text, kind="list", separator=some_separator(column))
    if kind == "date":
        try:
            order = date_order(column, rules.date_order)
        except GraftrecError:  # A feature has stopped the fit by now, and another column need not.
            return text
        return replace(text, kind="date", values=values, date_order=order)
    if _holds_numbers(column, kind == "number"):
        return replace(text, kind="number", values=values)
    return replace(text, kind="text") if kind == "text" else text


def _holds_numbers(column: Column, is_measure: bool) -> bool:
    """Whether its values are numbers, or words such as yes and no. Codes are text."""
    values = column.values[~says_nothing(column.values)]
    if values.empty or values.str.fullmatch(r"\d{16,}").any():  # A float would round those.
        return False
    if is_measure or values.str.lower().isin([*TRUTHS, *TRUTHS.values()]).all():
        return list(values.str.lower()) != ["f"]  # Alone, that is more often "female".
    if last_word(column.name) in CODE_WORDS or values.str.match(r"0\d+$").any():
        return False
    return bool(np.mean(~np.isnan(parse_numbers(values[:1000]))) >= NEARLY_ALL)


def _read_values(column: Column, form: Attribute) -> tuple[Attribute, sp.csr_array]:
    """`form` with the column's values, and a matrix that gives those of each distinct cell."""
    cells = column.values
    if form.is_text:
        if form.kind == "list" or (form.kind == "category" and cells.str.contains(r"\|").any()):
            cells = cells.str.split(form.separator).explode().astype("str").str.strip(LIST_PADDING)
        cells = cells[~cells.str.lower().isin(_NO_TEXT)]
        values, rows = pd.Index(cells, dtype="str"), cells.index.to_numpy()
    else:
        if form.kind == "date":
            form = replace(form, date_order=date_order(column, form.date_order))
        numbers = (
            parse_times(cells, form.date_order) if form.kind == "date" else parse_ratings(cells)
        )
        if (odd := cells[np.isnan(numbers) & ~says_nothing(cells)]).size:
            note(
                f"{column.table}: a {column.name} such as {quote(odd.iloc[0])} is no {form.kind}, "
                "so rules take it as missing."
            )
        values = numbers[rows := np.flatnonzero(~np.isnan(numbers))]
    entries = np.ones(len(rows), bool), (rows, np.arange(len(rows)))
    return replace(form, values=values), sp.csr_array(entries, (len(column.values), len(rows)))
