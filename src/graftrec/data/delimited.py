"""Finding the separator and the header of a text table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Container
from itertools import islice

import pandas as pd

from graftrec.data.names import USUAL_NAMES, is_usual, plain

# Parsers take one character, so MovieLens's "::" is swapped for the ASCII unit separator.
_DOUBLE_COLON = "\x1f"
_SEPARATORS = ("\t", _DOUBLE_COLON, ";", ",", "|")
"""In a tie the earlier wins: a later one is likelier to occur within cells."""
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_ROWS = 100


def parse_delimited(text: str, known_ids: Container[str]) -> tuple[pd.DataFrame, list[str] | None]:
    """Return the rows as text, indexed by their number in the file, and the header if any."""
    sample = text[:_SAMPLE_CHARACTERS]
    samples = {separator: _first_rows(sample, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda each: _agreement(samples[each]))
    if not any(map(_filled, samples[separator])):
        return pd.DataFrame(), None
    if not _agreement(samples[separator]) or _is_list_of_users(samples[separator]):
        separator = ","
    rows = samples[separator]
    start = _first_table_row(rows)
    frame = pd.read_csv(
        io.StringIO(text.replace("::", separator) if separator == _DOUBLE_COLON else text),
        sep=separator,
        names=range(max(len(rows[start]), _usual_width(rows))),
        skiprows=start,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    frame.index += start + 1
    if not _is_header(rows[start], known_ids):
        return frame, None
    header = frame.iloc[0]
    # Files joined end to end repeat their header.
    return frame[(frame != header).any(axis=1)], list(header)


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    if separator == _DOUBLE_COLON:
        sample = sample.replace("::", separator)
    lines = io.StringIO(sample, newline="")
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _SAMPLE_ROWS))


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _agreement(rows: list[list[str]]) -> int:
    """How many rows a separator cuts to one width, if that is more than one cell."""
    width = _usual_width(rows)
    return sum(len(row) == width for row in rows) if width > 1 else 0


def _is_list_of_users(rows: list[list[str]]) -> bool:
    """A lone "user" over ids like `auth0|42` is a header, not a title over two columns."""
    first, *rest = filter(_filled, rows)
    is_lone = len(first) == 1 and plain(first[0]) in USUAL_NAMES["user"]
    return is_lone and not any(map(_usual_names, rest[:5]))


def _first_table_row(rows: list[list[str]]) -> int:
    """Skip blank rows and titles, which fill fewer cells than the header does."""
    width = _usual_width(rows)
    filled = [at for at, row in enumerate(rows) if _filled(row)]
    wide = [at for at in filled if _filled(rows[at]) >= min(width, 2)] or filled
    # A header may lack the separator that ends each row of data.
    whole = [at for at in wide if len(rows[at]) >= width - bool(_usual_names(rows[at]))]
    start = (whole or wide)[0]
    for at in whole[1:5]:
        title, row = rows[start], rows[at]
        # One usual name proves little: "Book" may well be a value.
        names_more = _usual_names(row) >= min(width, 2) > _usual_names(title)
        if names_more or (_usual_names(row) and _filled(row) > _filled(title)):
            start = at
    return start


def _usual_names(row: list[str]) -> int:
    return 0 if _has_number(row) else sum(map(is_usual, row))


def _has_number(row: list[str]) -> bool:
    return any(re.fullmatch(r"-?[\d.]+", cell.strip()) for cell in row)


def _is_header(row: list[str], known_ids: Container[str]) -> bool:
    if is_usual(row[0]) or plain(row[0]) == "id":
        return True
    return not (_has_number(row) or row[0].strip() in known_ids)
