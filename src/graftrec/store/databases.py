"""SQLite and PostgreSQL behind one interface, so that the store's SQL is written once."""

import json
import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from graftrec.io.sources.postgres import is_postgres, parse_address
from graftrec.messages import GraftrecError, quote
from graftrec.util.paths import PathLike, url_scheme

WAIT_SECONDS = 10
"""For a lock or a connection, before the store counts as unavailable."""


class Database(ABC):
    """The address of a store, and what its SQL dialect does differently."""

    table: str
    is_writable: bool
    BEGIN: ClassVar[str]
    KEY: ClassVar[str]
    """The type of a 64-bit primary key."""
    AMONG: ClassVar[str]
    """Tests a column against one parameter that `listed` has made."""

    @property
    @abstractmethod
    def errors(self) -> tuple[type[Exception], ...]:
        """What its driver raises."""

    @abstractmethod
    def connect(self) -> Any:
        """A DB-API connection in autocommit mode."""

    @abstractmethod
    def listed(self, numbers: Iterable[int]) -> str:
        """The parameter of `AMONG`."""

    @abstractmethod
    def prepare(self) -> list[str]:
        """Make an empty database if need be. Gives the statements that precede making tables."""

    @abstractmethod
    def purge(self, connection: Any) -> None:
        """Clear what deleted rows have left on disk, as far as that is in our hands."""

    def spelled(self, sql: str) -> str:
        """The store's SQL in this dialect. It has {t} for the table and ? for a parameter."""
        return sql.format(t=self.table, among=self.AMONG, key=self.KEY)

    def identity(self) -> object:
        """Something that differs once an open connection leads to the wrong place."""
        return None


@dataclass(frozen=True)
class Sqlite(Database):
    path: Path
    is_writable: bool
    table = "graftrec_events"
    BEGIN = "BEGIN IMMEDIATE"
    KEY = "INTEGER"
    AMONG = "IN (SELECT value FROM json_each(?))"

    def __str__(self) -> str:
        return str(self.path)

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        return sqlite3.Error, OSError

    def connect(self) -> sqlite3.Connection:
        # Even a reader must make two files beside the database, unless a writer has made them.
        is_at_rest = not (self.is_writable or self._log.exists())
        mode = "immutable=1" if is_at_rest else "mode=rw" if self.is_writable else "mode=ro"
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?{mode}",
            WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_size_limit = 16000000")
        return connection

    def listed(self, numbers: Iterable[int]) -> str:
        return json.dumps(list(numbers))

    def prepare(self) -> list[str]:
        with suppress(FileExistsError):
            self.path.touch(0o600, exist_ok=False)
        return ["PRAGMA journal_mode = WAL", self.BEGIN]

    def purge(self, connection: sqlite3.Connection) -> None:
        # secure_delete would miss the stale copies that moving rows between pages leaves.
        connection.execute("VACUUM")
        [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        if is_busy:
            raise sqlite3.OperationalError("another program keeps its write-ahead log in use")

    def identity(self) -> object:
        """A connection to a file that was deleted or replaced would take events and lose them."""
        about = os.stat(self.path)  # noqa: PTH116 - it precedes every query, and Path's is slower.
        return about.st_ino if self.is_writable else (about.st_mtime_ns, self._log.exists())

    @property
    def _log(self) -> Path:
        return Path(f"{self.path}-wal")


@dataclass(frozen=True)
class Postgres(Database):
    settings: dict[str, Any] = field(repr=False)
    table: str
    is_writable = True
    BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
    KEY = "BIGINT"
    AMONG = "= ANY (?::bigint[])"

    def __str__(self) -> str:
        return f"the PostgreSQL table {self.table}"

    @property
    def errors(self) -> tuple[type[Exception], ...]:
        import psycopg

        return (psycopg.Error,)

    def connect(self) -> Any:
        import psycopg

        # Or a host that has vanished would be waited for until TCP gives up, after minutes.
        patience: dict[str, Any] = {
            "tcp_user_timeout": 1000 * WAIT_SECONDS,
            "keepalives_idle": WAIT_SECONDS,
        }
        connection = psycopg.connect(**(patience | self.settings), autocommit=True)
        # A frozen server must not keep the others from writing.
        for name in ("lock_timeout", "idle_in_transaction_session_timeout"):
            connection.execute(f"SET {name} = '{WAIT_SECONDS}s'".encode())
        # Plans are kept, and one that was made for the empty table would scan the full one.
        connection.execute("SET enable_seqscan = off; SET jit = off")
        return connection

    def listed(self, numbers: Iterable[int]) -> str:
        return f"{{{','.join(map(str, numbers))}}}"

    def prepare(self) -> list[str]:
        # CREATE IF NOT EXISTS fails if two servers start at once.
        return [self.BEGIN, "SELECT pg_advisory_xact_lock(hashtext('graftrec'))"]

    def purge(self, connection: Any) -> None:
        """Its files, log and backups are its administrator's."""

    def spelled(self, sql: str) -> str:
        return super().spelled(sql).replace("?", "%s")


def default_store(model: PathLike) -> Path:
    """Beside the name that was given, so that a link can move on to the next model."""
    return Path(f"{os.fspath(model)}.events.sqlite").expanduser()


def store_beside(*models: PathLike) -> Path | None:
    """The first of these models' default stores that exists."""
    return next(filter(os.path.exists, map(default_store, models)), None)


def find_database(store: PathLike | None) -> Database | None:
    """The database that a postgresql:// address or an SQLite file's name stands for."""
    if store is None or (text := os.fspath(store)) == "none":
        return None
    if (scheme := url_scheme(text)) is None:
        path = Path(text.removeprefix("sqlite:///")).expanduser().resolve()
        places = [path.parent, path] if os.path.exists(path) else [path.parent]  # noqa: PTH110
        return Sqlite(path, all(os.access(x, os.W_OK) for x in places))
    if not is_postgres(scheme):
        raise GraftrecError(
            f"--store takes no {scheme}:// address. Give a postgresql:// address, an SQLite file "
            "or none."
        )
    settings, table = parse_address(text, "a store in PostgreSQL")
    if table is not None and not re.fullmatch(r"[a-z_][a-z0-9_]{0,49}", table):
        raise GraftrecError(
            f"a store's table cannot be called {quote(table)}. Use up to 50 small letters, digits "
            "and underscores."
        )
    return Postgres(settings, table or Sqlite.table)
