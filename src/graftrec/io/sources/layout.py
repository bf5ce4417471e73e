"""Finding the wanted table in a source: which sheet, past any title, under any header."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graftrec.data.names import TABLE_NAMES, is_usual, plain
from graftrec.io.table import Origin, Table, unique_names
from graftrec.messages import GraftrecError, examples, quote

Rows = list[list[str]]

SAMPLE_ROWS = 100


@dataclass(frozen=True)
class TableSelector:
    """What a table is read for, which helps to choose a sheet and to recognise a header."""

    role: str
    known_ids: Container[str] = ()
    """A first row that starts with one of these is data, not a header."""

    user_lines: bool = False
    """Whether a file with no header is known to have a line for each user."""

    @property
    def is_events(self) -> bool:
        return self.role in ("events", "test", "history")

    @property
    def is_links(self) -> bool:
        return self.role.endswith(" links")

    def choose(self, names: Sequence[str], selector: str | None, owner: str, noun: str) -> str:
        """The one that `selector` names; with none, the only one, or the one named for the role."""
        if selector is not None and selector in names:
            return selector
        if selector is not None:
            found = [name for name in names if name.casefold() == selector.casefold()]
        else:
            usual = TABLE_NAMES.get(self.role, ())
            found = [name for name in names if len(names) == 1 or plain(name) in usual]
        if len(found) == 1:
            return found[0]
        if not names:
            raise GraftrecError(f"{owner} is empty: it has no {noun} of data.")
        problem = f"no {noun} {quote(selector)}" if selector else f"several {noun}s"
        raise GraftrecError(
            f"{owner} has {problem}. It has {examples(names, 20)}.\n"
            f'  Name one after a "#", as in {quote(f"...#{names[0]}")}.'
        )


def laid_out(
    name: str, frame: pd.DataFrame, above: Rows, origin: Origin, wanted: TableSelector
) -> Table:
    """`frame` holds text, from the table's first row on. `above` are the rows before that."""
    is_filled = (frame != "").to_numpy()
    if not is_filled.any():
        return Table(name, pd.DataFrame())
    frame = frame.iloc[:, int(np.argmax(is_filled.any(axis=0))) :]
    frame = frame if is_filled.any(axis=1).all() else frame[is_filled.any(axis=1)]
    first = list(frame.iloc[0])
    has_header = _is_header(first, wanted)
    frame = frame.set_axis(unique_names(first if has_header else [""] * len(first), name), axis=1)
    titles = np.flatnonzero([filled(row) for row in above]) + 1
    left_out = {"a title above the table": titles} if len(titles) else {}
    table = Table(name, frame[int(has_header) :], has_header, origin, left_out)
    if not has_header:
        return table
    # Files joined end to end repeat their header, and perhaps their byte-order mark.
    is_repeat = table.frame.iloc[:, 0].isin([first[0], "\ufeff" + first[0]])
    if is_repeat.any():
        is_repeat &= (table.frame.iloc[:, 1:] == first[1:]).all(axis=1)
    return table.leave_out(is_repeat.to_numpy(), "the header again")


def first_table_row(rows: Rows) -> int:
    """Skip blank rows and titles, which fill fewer cells than the header does."""
    width = usual_width(rows)
    used = [at for at, row in enumerate(rows) if filled(row)]
    wide = [at for at in used if filled(rows[at]) >= min(width, 2)] or used
    # A header may lack the separator that ends each row of data.
    whole = [at for at in wide if len(rows[at]) >= width - bool(usual_names(rows[at]))]
    start = (whole or wide)[0]
    for at in whole[1:5]:
        title, row = rows[start], rows[at]
        # One usual name proves little: "Book" may well be a value.
        names_more = usual_names(row) >= min(width, 2) > usual_names(title)
        if names_more or (usual_names(row) and filled(row) > filled(title)):
            start = at
    return start


def filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def usual_names(row: list[str]) -> int:
    return 0 if _has_number(row) else sum(map(is_usual, row))


def _has_number(row: list[str]) -> bool:
    return any(re.fullmatch(r"-?[\d.]+", cell.strip()) for cell in row)


def _is_header(row: list[str], wanted: TableSelector) -> bool:
    if is_usual(row[0]) or plain(row[0]) == "id":
        return True
    ids = row[: 2 if wanted.is_links else 1]
    return not (_has_number(row) or any(each.strip() in wanted.known_ids for each in ids))
