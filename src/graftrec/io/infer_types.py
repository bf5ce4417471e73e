"""Guessing what kind of feature a column holds."""

import numpy as np
import pandas as pd

from graftrec.data.names import USUAL_NAMES, declared_type, last_word, plain
from graftrec.data.schema import FeatureKind
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.parse import looks_like_date, parse_numbers, says_nothing
from graftrec.io.table import Column
from graftrec.util.characters import UNSPACED

LIST_SEPARATORS = ("|", ";", ",", "\uff1b", "\uff0c", "\u3001", ">", " / ", "\n")
LIST_PADDING = " []{}'\""
"""Lists are often saved as ['a', 'b']."""

NEARLY_ALL = 0.9
CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode"}
_TITLE_WORDS = 20
_ROW_NUMBERS = {"index", "row", "rownumber", "no", "nr"}
_MEASURE_WORDS = {
    *("age", "year", "years", "price", "cost", "amount", "income", "count", "size", "weight"),
    *("height", "length", "duration", "runtime", "minutes", "pages", "episodes"),
    *("date", "born", "joined", "created", "added", "released"),  # A spreadsheet's day numbers.
}


def guess_kind(column: Column) -> FeatureKind:
    """By a declared type, the column's name and its values."""
    if (declared := declared_type(column.name)) == "token_seq":
        return "text" if plain(column.name) in USUAL_NAMES["title"] else "list"
    if declared in ("token", "float"):
        return "category" if declared == "token" else "number"
    says_something = ~says_nothing(column.values)
    values = column.values[says_something]
    if values.empty or last_word(column.name) in CODE_WORDS:
        return "category"
    rows = np.bincount(column.codes)[says_something]
    repeats = len(values) <= rows.sum() / 2

    numbers = parse_numbers(values)
    if np.average(~np.isnan(numbers), weights=rows) >= NEARLY_ALL:
        if plain(column.name) in USUAL_NAMES["time"]:
            return "date"
        if values.str.match(r"0\d+$").any():
            return "category"  # Only a code, such as a ZIP code, is written with a leading zero.
        is_whole = not (numbers % 1 > 0).any()
        is_code = is_whole and repeats and last_word(column.name) not in _MEASURE_WORDS
        return "category" if is_code else "number"
    if np.average(looks_like_date(values), weights=rows) >= NEARLY_ALL:
        return "date"
    if list_separator(column) is not None:
        return "list"
    joined_words = rf"^[\w-]*[A-Za-z]{{3}}[-_][A-Za-z]{{3}}[\w-]*$|[{UNSPACED}]{{3}}"
    has_words = values.str.contains(rf"\S\s+\S|{joined_words}").mean() >= 0.5
    is_long = _word_counts(values).mean() > 5
    return "text" if is_long or (has_words and not repeats) else "category"


def _word_counts(values: pd.Series) -> pd.Series:
    """In a script with no spaces, a word has about two characters."""
    return values.str.count(f"[{UNSPACED}]{{1,2}}|[^\\s{UNSPACED}]+")


def is_prose(column: Column) -> bool:
    """Whether it holds descriptions, which are longer than any title or list of tags."""
    first = column.filled[:1000]
    return bool(_word_counts(first).mean() > _TITLE_WORDS and list_separator(column) is None)


def why_useless(column: Column, is_only_column: bool) -> str | None:
    """The reason why a column can tell nothing about any id, or None if it may."""
    if column.filled.empty:
        return "always blank"
    # Alone, a constant still says that an id is in the table, as a list of bargains does.
    if len(column.values) == 1 and len(column.codes) > 1 and not is_only_column:
        return "the same in every row"
    if len(column.values) == len(column.codes) > 1:
        if last_word(column.name) == "id" and not list_separator(column):
            return "an id"
        if plain(column.name) in _ROW_NUMBERS and not np.isnan(parse_numbers(column.values)).any():
            return "a row number"
    return None


def holds_titles(column: Column) -> bool:
    """Names that are nearly all different, for a table whose columns have none of their own."""
    values = column.filled
    if len(values) < 0.8 * len(column.codes) or guess_kind(column) != "text":
        return False
    return bool(values.str.count(r"\S+").mean() <= _TITLE_WORDS)


def list_separator(column: Column) -> str | None:
    """The character that cuts cells into short parts that recur, as clauses of prose do not."""
    if declared_type(column.name) == "token_seq":
        return " "
    values = column.filled
    for separator in LIST_SEPARATORS:
        cut = values.str.contains(separator, regex=False)
        if not cut.any():
            continue
        # A few cells are enough if their parts are what the other cells hold.
        cells = values if cut.mean() >= 0.1 else values[cut]
        parts = cells.str.split(separator).explode().astype("str").str.strip(LIST_PADDING)
        if cut.mean() < 0.1:
            if Vocabulary(pd.Index(values)).find(parts).min() >= 0:
                return separator
            continue
        is_short = _word_counts(parts).mean() <= 4
        if is_short and (separator == "|" or parts.duplicated(keep=False).mean() >= 0.5):
            return separator
    return None


def some_separator(column: Column) -> str:
    """The separator of a column that is known to hold lists."""
    present = (x for x in LIST_SEPARATORS if column.values.str.contains(x, regex=False).any())
    return list_separator(column) or next(present, "|")
