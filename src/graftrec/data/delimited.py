"""Finding the separator and the header of a text table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Container
from itertools import islice

import pandas as pd

from graftrec.data.names import is_usual

# Parsers take one character, so MovieLens's "::" is swapped for the ASCII unit separator.
_DOUBLE_COLON = "\x1f"
_SEPARATORS = ("\t", ",", ";", "|", _DOUBLE_COLON)
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_ROWS = 100


def parse_delimited(text: str, known_ids: Container[str]) -> tuple[pd.DataFrame, list[str] | None]:
    """Return the rows as text, indexed by their number in the file, and the header if any."""
    sample = text[:_SAMPLE_CHARACTERS]
    samples = {separator: _first_rows(sample, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda each: _evidence(samples[each]))
    if _evidence(samples[separator])[0] == 0:
        separator = ","
    rows = samples[separator]
    if not any(map(_filled, rows)):
        return pd.DataFrame(), None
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


def _evidence(rows: list[list[str]]) -> tuple[int, int, int]:
    """A separator is likely if it uncovers usual names, or cuts most rows to one width."""
    width = _usual_width(rows)
    if any(_filled(row) > 1 and any(map(is_usual, row)) for row in rows[:10]):
        return 2, sum(len(row) == width for row in rows), width
    return int(width > 1), sum(len(row) == width for row in rows), width


def _first_table_row(rows: list[list[str]]) -> int:
    """Skip blank rows and titles, which fill fewer cells than the table does."""
    width = _usual_width(rows)
    wide = [at for at, row in enumerate(rows) if _filled(row) >= min(width, 2)]
    # One short, since data rows may end in a separator that the header lacks.
    named = [at for at in wide[:5] if len(rows[at]) >= width - 1 and any(map(is_usual, rows[at]))]
    named.sort(key=lambda at: -sum(map(is_usual, rows[at])))
    whole = [at for at in wide if len(rows[at]) >= width]
    return (named[:1] or whole or [at for at, row in enumerate(rows) if _filled(row)])[0]


def _is_header(row: list[str], known_ids: Container[str]) -> bool:
    has_number = any(re.fullmatch(r"-?[\d.]+", cell.strip()) for cell in row)
    return any(map(is_usual, row)) or not (has_number or row[0].strip() in known_ids)
