"""The one reader: whatever the user has becomes a table."""

import os
from collections.abc import Container

from graftrec.io.sources.files import read_place
from graftrec.io.sources.frames import from_memory
from graftrec.io.sources.layout import TableSelector
from graftrec.io.sources.parts import joined
from graftrec.io.sources.postgres import is_postgres, read_postgres
from graftrec.io.table import Source, Table
from graftrec.messages import GraftrecError
from graftrec.util.paths import InputPath, url_scheme


def read_table(
    source: Source,
    role: str,
    known_ids: Container[str] = (),
    *,
    may_be_empty: bool = False,
    user_lines: bool = False,
) -> Table:
    """Read `source`. A frame has no name of its own, so messages call it by its `role`.

    `TableSelector` explains `known_ids` and `user_lines`.
    """
    wanted = TableSelector(role, known_ids, user_lines)
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise GraftrecError(f"the list of {role} is empty. Give a path or a data frame.")
    table = joined(_read(each, wanted) for each in sources)
    if len(table) == 0 and not may_be_empty:
        raise GraftrecError(f"{table.name} is empty: it has no rows of data.")
    return table


def _read(source: Source, wanted: TableSelector) -> Table:
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return from_memory(source, wanted.role)
    if (scheme := url_scheme(source)) is None:
        return read_place(InputPath.from_source(source), wanted)
    if is_postgres(scheme):
        return read_postgres(os.fspath(source), wanted)
    # The rest of an address may hold a password or a token.
    raise GraftrecError(
        f"graftrec does not read {scheme}:// addresses. Give a file, or a postgresql:// address."
    )
