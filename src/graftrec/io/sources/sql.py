"""Reading a table or a query from SQLite, and the steps that PostgreSQL shares."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from graftrec.io.sources.frames import from_frame
from graftrec.io.sources.layout import TableSelector
from graftrec.io.table import BYTES_A_CELL, Table, need_room
from graftrec.messages import GraftrecError

_ROWS_AT_ONCE = 50_000
_SQLITE_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' "
    "ORDER BY name"
)


def read_sqlite(path: Path, selector: str | None, wanted: TableSelector) -> Table:
    """Read without writing, also in a read-only folder if no program has the database open."""
    try:
        try:
            return _read_sqlite(path, "mode=ro", selector, wanted)
        except sqlite3.OperationalError as error:
            # In WAL mode, even a reader must make two files beside the database.
            if not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise
        log, before = Path(f"{path.resolve()}-wal"), path.stat().st_mtime_ns
        table = _read_sqlite(path, "immutable=1", selector, wanted) if not log.exists() else None
    except sqlite3.Error as error:
        raise GraftrecError(f"cannot read {path}: {error}.") from error
    if table is None or log.exists() or path.stat().st_mtime_ns != before:
        raise GraftrecError(
            f"cannot safely read {path}: its latest rows may be in {log.name}, which SQLite can "
            "use only in a folder that it may write to.\n  Copy both files to such a folder."
        )
    return table


def _read_sqlite(path: Path, mode: str, selector: str | None, wanted: TableSelector) -> Table:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        if is_query(selector):
            return fetched(database.execute(str(selector)), f"the query on {path.name}")
        names = [name for (name,) in database.execute(_SQLITE_TABLES)]
        table = wanted.choose(names, selector, path.name, "table")
        return fetched(database.execute(f"SELECT * FROM {quoted(table)}"), f"{path.name}#{table}")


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
