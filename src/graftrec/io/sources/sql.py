"""What reading from any database shares."""

import re
from typing import Any

import pandas as pd

from graftrec.io.sources.frames import from_frame
from graftrec.io.sources.sizes import BYTES_A_CELL, need_room
from graftrec.io.table import Table

_ROWS_AT_ONCE = 50_000


def is_query(selector: str | None) -> bool:
    return re.match(r"(?i)[\s(]*(?:select|with)[\s*(]|\s*(?:--|/\*)", selector or "") is not None


def quoted(name: str) -> str:
    """A name as standard SQL spells it, so that it stays a name whatever it holds."""
    return '"{}"'.format(name.replace('"', '""'))


def fetched(cursor: Any, name: str) -> Table:
    names, chunks, cells = [column[0] for column in cursor.description], [], 0
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        need_room((cells := cells + len(rows) * len(names)) * BYTES_A_CELL, name)
        # As objects, or one missing id would turn the others into floats and round them.
        chunks.append(pd.DataFrame(rows, columns=names, dtype=object))
    return from_frame(name, pd.concat(chunks) if chunks else pd.DataFrame(columns=names))
