"""Text tables, with any usual separator."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from graftrec.data.names import USUAL_NAMES, plain
from graftrec.io.sources import layout
from graftrec.io.sources.layout import Rows, TableSelector
from graftrec.io.sources.user_lines import parse_user_lines
from graftrec.io.table import BYTES_A_CELL, Origin, Table, check_width, need_room
from graftrec.messages import GraftrecError

# Parsers take one character, so MovieLens's "::" is swapped for the ASCII unit separator.
_DOUBLE_COLON = "\x1f"
_SEPARATORS = ("\t", _DOUBLE_COLON, ";", ",", "|")
"""In a tie the earlier wins: a later one is likelier to occur within cells."""
_SAMPLE_CHARACTERS = 1_000_000


def parse_delimited(text: str, name: str, wanted: TableSelector) -> Table:
    """Find the separator and the header, and read every cell as text."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    sample = text[:_SAMPLE_CHARACTERS]
    separator, rows = _separator(sample, wanted)
    if not any(map(layout.filled, rows)):
        return Table(name, pd.DataFrame())
    text = text.replace("::", separator) if separator == _DOUBLE_COLON else text
    if wanted.is_events:
        between = separator if _agreement(rows) else " "
        if (table := parse_user_lines(text, name, between, wanted)) is not None:
            return table
    start, lines = layout.first_table_row(rows), text.count("\n") + (text[-1] != "\n")
    width = max(len(rows[start]), layout.usual_width(rows))
    check_width(width, name)
    need_room(width * min(lines, len(text) // 2) * BYTES_A_CELL / 2, name)
    above = start + sum(cell.count("\n") for row in rows[:start] for cell in row)
    try:
        frame = _cells(text.split("\n", above)[-1], separator, width)
    except pd.errors.ParserError as error:
        raise _explained(error, name, above) from None
    frame.index += above + 1
    if len(frame) < lines - above:
        breaks = sum(frame[each].str.count("\n").to_numpy() for each in frame)
        frame.index += np.cumsum(breaks) - breaks
    return layout.laid_out(name, frame, rows[:start], Origin("line"), wanted)


def _cells(text: str, separator: str, width: int) -> pd.DataFrame:
    """Arrow is five times as fast, but only pandas takes short rows and spaces before quotes."""
    if '"' not in text and f"{separator} " not in text and "\n " not in text:
        names = list(map(str, range(width)))
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            ).to_pandas(types_mapper=lambda _: pd.StringDtype(na_value=np.nan))
    return pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(width),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if _quotes_are_text(text, separator, width) else 0,
    )


def _separator(sample: str, wanted: TableSelector) -> tuple[str, Rows]:
    samples = {separator: _first_rows(sample, separator) for separator in _SEPARATORS}
    best = max(samples, key=lambda each: _agreement(samples[each]))
    if _agreement(samples[best]) and not _is_list_of_users(samples[best]):
        return best, samples[best]
    # These have two columns at least, whereas a list of ids may well have spaces in them.
    if wanted.is_events or wanted.is_links:
        rows = _first_rows(sample, " ")
        if 0 < _agreement(rows) == sum(map(any, rows)):
            return " ", rows
    return ",", samples[","]


def _first_rows(sample: str, separator: str) -> Rows:
    if separator == _DOUBLE_COLON:
        sample = sample.replace("::", separator)
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    with suppress(csv.Error):  # A cell too long for the csv module ends the sample.
        rows.extend(islice(reader, layout.SAMPLE_ROWS))
    return rows or [[sample]]


def _agreement(rows: Rows) -> int:
    """How many rows a separator cuts to one width, if that is more than one cell."""
    width = layout.usual_width(rows)
    return sum(len(row) == width for row in rows) if width > 1 else 0


def _is_list_of_users(rows: Rows) -> bool:
    """A lone "user" over ids like `auth0|42` is a header, not a title over two columns."""
    first, *rest = filter(layout.filled, rows)
    is_lone = len(first) == 1 and plain(first[0]) in USUAL_NAMES["user"]
    return is_lone and not any(map(layout.usual_names, rest[:5]))


def _quotes_are_text(text: str, separator: str, width: int) -> bool:
    """Whether a title such as `"Heroes` would swallow the rows below it, were it read as quoted.

    A cell that truly spans lines leaves one of those lines short of separators.
    """
    if '"' not in text or width == 1:
        return False
    odd = [line for line in text.split("\n") if line.count('"') % 2]
    opens = re.compile(rf'(?:^|{re.escape(separator)}) *"[^"]*$')
    return any(map(opens.search, odd)) and all(
        line.count(separator) == width - 1 for line in text.split("\n") if line.strip()
    )


def _explained(error: Exception, name: str, above: int) -> GraftrecError:
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
        return GraftrecError(
            f"{name}, line {int(found[2]) + above} has {found[3]} cells, where the others have "
            f"{found[1]}.\n  Put quotes around any cell that holds the separator."
        )
    if found := re.search(r"EOF inside string starting at row (\d+)", str(error)):
        return GraftrecError(
            f"{name}, line {int(found[1]) + above + 1} opens a quote that is never closed.\n"
            "  Close it, or check whether the file was cut short."
        )
    return GraftrecError(f"cannot read {name} as a table: {str(error).strip()}")
