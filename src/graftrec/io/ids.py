"""Reading ids: mending what spreadsheets do to them, and reporting unknown ones."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.parse import parse_numbers, says_nothing
from graftrec.io.table import Column, Table
from graftrec.messages import count, examples, note, quote


def read_ids(column: Column, known: Vocabulary | None = None) -> Column:
    """Mend a column that a spreadsheet turned into `17850.0`; refuse ids that lost digits."""
    values, filled = column.values, column.filled
    if column.dtype.kind == "f":
        # From here on, a float cannot tell one whole number from the next.
        lost = np.abs(parse_numbers(values)) >= 2 ** (24 if column.dtype.itemsize == 4 else 53)
    else:
        lost = values.str.fullmatch(r"-?\d[.,]\d+E\+\d+").to_numpy()
    if lost.any():
        column.reject(lost, "is an id that was rounded as a number. Store the ids as text.")
    if known is not None:
        column = _unescaped(column, known)
    floats = filled[filled.str.fullmatch(r"-?\d+\.0")]
    if floats.empty or (known is not None and (known.find(floats) != UNKNOWN).any()):
        return column
    example = floats.iloc[0]
    if len(floats) < len(filled):
        if (twice := floats[floats.str.removesuffix(".0").isin(filled)]).size:
            one = twice.iloc[0]
            note(f"{column.table}: {quote(one)} and {quote(one[:-2])} are read as two ids.")
        return column
    note(f"{column.table}: ids like {quote(example)} are read as {quote(example[:-2])}.")
    return replace(column, values=values.str.removesuffix(".0"))


def _unescaped(column: Column, known: Vocabulary) -> Column:
    """Our CSV writes an apostrophe before an id like "=A", and such a file may come back."""
    escaped = column.values[column.values.str.match(r"'[=+\-@]")]
    escaped = escaped[(known.find(escaped) == UNKNOWN) & (known.find(escaped.str[1:]) != UNKNOWN)]
    if escaped.empty:
        return column
    merged, values = pd.factorize(escaped.str[1:].combine_first(column.values))
    return replace(column, values=pd.Series(values), codes=merged[column.codes])


def note_placeholder(users: Column) -> None:
    """R and databases write a missing id as NA or NULL, which would be one busy user."""
    rows = np.bincount(users.codes) * (users.values != "").to_numpy()
    busiest = users.values.iloc[[rows.argmax()]]
    if says_nothing(busiest).all() and rows.max() > max(10, len(users.codes) / 100):
        note(
            f"{users.table}: the user {quote(busiest.iloc[0])} has {rows.max():,} events. If "
            "those are guests', leave their cells empty."
        )


def note_unknown(ids: pd.Series, known: Vocabulary, noun: str, source: str, fate: str) -> None:
    if (unknown := ids[known.find(ids) == UNKNOWN].unique()).size:
        note(
            f"{source}: {count(len(unknown), noun)} that the model does not know "
            f"({examples(list(unknown[:4]))}) {fate}."
        )


def ids_as_text(ids: Iterable[object]) -> pd.Series:
    """Ids from a request: the integer 7 and "7" are one id."""
    frame = pd.DataFrame({"id": pd.Series(list(ids), dtype=object)})
    column = Table("the request", frame).column("id")
    return column.cells
