"""A table or a query in SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

from graftrec.io.sources.selector import TableSelector
from graftrec.io.sources.sql import fetched, is_query, quoted
from graftrec.io.table import Table
from graftrec.messages import GraftrecError

_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' "
    "ORDER BY name"
)


def read_sqlite(path: Path, selector: str | None, wanted: TableSelector) -> Table:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            if is_query(selector):
                return fetched(database.execute(str(selector)), f"the query on {path.name}")
            names = [name for (name,) in database.execute(_TABLES)]
            table = wanted.choose(names, selector, path.name, "table")
            cursor = database.execute(f"SELECT * FROM {quoted(table)}")
            return fetched(cursor, f"{path.name}#{table}")
    except sqlite3.Error as error:
        raise GraftrecError(f"cannot read {path}: {error}.") from error
