"""A table or a query in PostgreSQL. No message or name here repeats the address."""

import os
import re
from typing import Any

from graftrec.io.sources.layout import TableSelector
from graftrec.io.sources.sql import fetched, is_query, quoted
from graftrec.io.table import Table
from graftrec.messages import GraftrecError
from graftrec.util.extras import need_extra

# Strict, since a stray @, / or # would make part of a password pass for a host or a table.
_ADDRESS = re.compile(
    r"(?is)[\w+]+://(?P<rest>(?P<login>[^@/?#]*@)?[^@/?#]*(?:/[^@?#]*(?:\?[^#]*)?|\?[^@#]*)?)"
    r"(?:#(?P<selector>.*))?"
)
_TABLES = """
    SELECT table_schema, table_name, table_schema = ANY (current_schemas(false))
    FROM information_schema.tables
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema')
    UNION SELECT schemaname, matviewname, schemaname = ANY (current_schemas(false)) FROM pg_matviews
    ORDER BY 1, 2
"""
_CONNECT_SECONDS = 10


def is_postgres(scheme: str) -> bool:
    return scheme.partition("+")[0] in ("postgres", "postgresql")


def parse_address(address: str, job: str) -> tuple[dict[str, Any], str | None]:
    """The arguments of `psycopg.connect`, and what follows a "#"."""
    need_extra("postgres", job)
    import psycopg

    found = _ADDRESS.fullmatch(address)
    selector = (found["selector"] or "").strip() or None if found else None
    if not found or ("@" in (selector or "") and not is_query(selector)):
        raise _malformed()
    try:
        settings = psycopg.conninfo.conninfo_to_dict(f"postgresql://{found['rest']}")
    except (psycopg.Error, ValueError):
        raise _malformed() from None
    if not re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
        raise _malformed()
    settings.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS))
    settings.setdefault("client_encoding", "UTF8")  # Or a database in SQL_ASCII would give bytes.
    return settings, selector


def read_postgres(address: str, wanted: TableSelector) -> Table:
    settings, selector = parse_address(address, "reading PostgreSQL")
    import psycopg

    try:
        with psycopg.connect(**settings) as database:
            database.read_only = True
            # As ISO text, since Python has no "infinity". The order of day and month stays as set.
            database.execute("SET LOCAL DateStyle = ISO")
            for kind in ("date", "time", "timetz", "timestamp", "timestamptz", "interval"):
                database.adapters.register_loader(kind, psycopg.types.string.TextLoader)
            owner = database.info.dbname
            if is_query(selector):
                query, name = str(selector).rstrip("; \n"), f"the query on {owner}"
            else:
                tables = _by_name(database.execute(_TABLES).fetchall(), selector)
                table = wanted.choose(list(tables), selector, f"the database {owner}", "table")
                query, name = f"SELECT * FROM {tables[table]}", f"{owner}#{table}"
            # A named cursor streams its rows, and takes one statement only.
            with database.cursor("graftrec") as cursor:
                return fetched(cursor.execute(query.encode()), name)
    except psycopg.Error as error:
        reason = error.diag.message_primary or str(error).partition("\n")[0]
        raise GraftrecError(f"cannot read from PostgreSQL: {reason}") from None


def _by_name(rows: list[tuple[str, str, bool]], selector: str | None) -> dict[str, str]:
    """Each table as SQL, under a name that has its schema if that is needed or was given."""
    qualify = "." in (selector or "")
    names = [table for _, table, is_on_path in rows if is_on_path]
    return {
        table if is_on_path and not qualify and names.count(table) == 1 else f"{schema}.{table}": (
            f"{quoted(schema)}.{quoted(table)}"
        )
        for schema, table, is_on_path in rows
    }


def _malformed() -> GraftrecError:
    return GraftrecError(
        "cannot make out the PostgreSQL address. Write it as a string like "
        "postgresql://USER@HOST:PORT/DATABASE#TABLE.\n"
        "  Put the password in PGPASSWORD or ~/.pgpass. In the address, its @ / ? # and % must be "
        "written %40 %2F %3F %23 and %25."
    )
