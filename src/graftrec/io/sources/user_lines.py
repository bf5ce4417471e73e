"""Text files with a line for each user: the user's id, then their items in order.

The data sets of LightGCN and S3-Rec have this layout.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graftrec.data.names import ITEM_LIST_NAMES, is_usual, plain
from graftrec.io.parse import looks_like_date
from graftrec.io.sources.layout import SAMPLE_ROWS, Rows, TableSelector
from graftrec.io.table import BYTES_A_ROW, Origin, Table, need_room
from graftrec.messages import GraftrecError

_SAMPLE_CHARACTERS = 1_000_000
_WIDEST_TABLE = 5
"""Events with no header have no more columns than this, unless all rows are alike."""


def parse_user_lines(text: str, name: str, separator: str, wanted: TableSelector) -> Table | None:
    """A table with a row for each item of each line, or None if the text has another layout."""
    lines = text[:_SAMPLE_CHARACTERS].split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    rows = [
        line.split() if separator == " " else line.strip().rstrip(separator).split(separator)
        for line in lines
        if line.strip(f" {separator}")
    ]
    if not rows or any('"' in line for line in lines):
        return None
    has_header = len(rows[0]) == 2 and plain(rows[0][1]) in ITEM_LIST_NAMES
    above = int(has_header) or _title_rows(rows)
    if (has_header and max(map(len, rows)) < 3) or (not has_header and _names_columns(rows[:5])):
        return None
    rows = rows[above:]
    # CiteULike's lines start with their number of items, and the line's number is the user.
    is_counted = len(set(map(len, rows))) > 2 and all(x[0] == str(len(x) - 1) for x in rows)
    if not (
        has_header or is_counted or wanted.user_lines or _are_user_lines(rows, name, separator)
    ):
        return None

    need_room(text.count(separator) * BYTES_A_ROW, name)
    padding = f" \t{separator}"
    whole = pc.utf8_trim(
        pc.split_pattern(pa.array([text], pa.large_string()), "\n")[0].values, padding
    )
    cells = (
        pc.utf8_split_whitespace(whole) if separator == " " else pc.split_pattern(whole, separator)
    )
    line, flat = pc.list_parent_indices(cells).to_numpy(), cells.flatten().to_pandas().astype("str")
    is_first = np.diff(line, prepend=-1) != 0
    users = flat[is_first].str.removesuffix(":").array.take(line)
    frame = pd.DataFrame(
        {"user": line if is_counted else users, "item": flat.mask(is_first, "").array}
    )
    # A user with no items keeps a row, which is reported as left out.
    is_kept = ~is_first | ((np.diff(line, append=-1) != 0) & (flat != "").to_numpy())
    if above:
        is_kept &= line > np.unique(line[flat != ""])[above - 1]
    frame = frame.set_axis(line + 1)[is_kept]
    return Table(name, frame, origin=Origin("line"), has_user_lines=True)


def _names_columns(rows: Rows) -> bool:
    return any(is_usual(cell) for row in rows if not row[0].startswith("#") for cell in row)


def _title_rows(rows: Rows) -> int:
    """How many of the first rows are comments, or words above nothing but numbers."""
    is_numbers = [all(cell.strip(" :").isdigit() for cell in row) for row in rows]
    if True in is_numbers[:5] and all(is_numbers[is_numbers.index(True) :]):
        return is_numbers.index(True)
    return next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)


def _are_user_lines(rows: Rows, name: str, separator: str) -> bool:
    """Whether rows with no header list items, and are no table of users, items and ratings."""
    rows = [row for row in rows if len(row) > 1]
    later = pd.Series([cell.strip() for row in rows for cell in row[1:]], dtype="str")
    widths = Counter(map(len, rows))
    if max(widths, default=0) < 3 or (later == "").any() or looks_like_date(later).any():
        return False
    is_ragged = len(widths) > 2 and max(widths.values()) < 0.8 * len(rows)
    if len({row[0] for row in rows}) < len(rows):
        if (is_ragged or (separator == " " and len(widths) > 1)) and not later.str.fullmatch(
            r"\d{9,}"
        ).any():
            raise GraftrecError(
                f"{name} has lines of many lengths, like lists of items, but they do not each "
                "start with another user.\n  Start each line with the id of its user or basket."
            )
        return False
    # A rating or a time looks unlike the ids beside it.
    is_number = later.str.fullmatch(r"\d+")
    is_alike = not later.str.fullmatch(r"\d+\.\d+").any() and is_number.nunique() == 1
    is_alike &= later[is_number].str.len().ge(9).nunique() < 2
    if len(widths) > 1 or len(rows) == 1:
        is_wide = max(widths) > _WIDEST_TABLE
        if len(rows) == 1:
            return is_wide and is_alike
        return is_wide or (
            is_alike and (max(widths) > 3 or separator == " " or not is_number.any())
        )
    # With lines of one length, items show by turning up in other places too.
    places = [set(each) for each in zip(*rows, strict=True)][1:]
    is_varied = 2 * min(map(len, places)) > max(map(len, places)) or len(rows) < 20
    roams = sum(map(len, places)) >= 1.2 * len(set().union(*places))
    is_distinct = all(len(set(row[1:])) == len(row) - 1 for row in rows)
    return (
        is_alike and is_varied and roams and (len(places) > 2 or (is_distinct and len(rows) >= 20))
    )
