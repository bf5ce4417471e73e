"""The store's two tables, and every query on them.

One table has a row for each event, numbered in the order of their commits, and a row with no item
for each erased user. The other has one row, which counts. A model records its position, the last
number that it has taken in, and whoever uses that model reads the rows after it.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, compress
from typing import Any, NamedTuple, Self

from graftrec.data.forgotten import Forgotten
from graftrec.messages import GraftrecError
from graftrec.store.databases import Database
from graftrec.store.posted import PostedEvent

LAYOUT = 1
_ROWS_AT_ONCE = 500
"""In one INSERT. SQLite takes 32,766 parameters."""
_PRUNED_AT_ONCE = 10_000
_COLUMNS = ", ".join(f'"{name}"' for name in PostedEvent._fields)
_TABLES = (
    """CREATE TABLE "{t}" (
        number {key} PRIMARY KEY, event_key BIGINT, received FLOAT8 NOT NULL,
        owner BIGINT NOT NULL, subject BIGINT, "user" TEXT, item TEXT, session BIGINT,
        "time" FLOAT8, rating FLOAT8, weight FLOAT8, quantity FLOAT8, action SMALLINT,
        kind TEXT)""",
    'CREATE INDEX "{t}_owner" ON "{t}" (owner, number)',
    'CREATE INDEX "{t}_subject" ON "{t}" (subject) WHERE subject IS NOT NULL',
    'CREATE UNIQUE INDEX "{t}_key" ON "{t}" (event_key) WHERE event_key IS NOT NULL',
    'CREATE UNIQUE INDEX "{t}_erased" ON "{t}" (owner) WHERE item IS NULL',
)

Positions = Mapping[str, int]
"""A model's position in each store that it has taken rows from, by the store's name."""


class StoreError(GraftrecError):
    """The store cannot be read or written now."""


class State(NamedTuple):
    """The row that counts. All but the first two fields are numbers of rows."""

    layout: int
    name: str
    """Random, so that a position in one store is never taken for one in another."""
    last: int
    pruned: int
    """The events up to here have been deleted."""
    erased: int
    """The latest erasure."""
    purged: int
    """The latest erasure whose deleted rows have been cleared from the disk."""


class Receipt(NamedTuple):
    """What became of the events of one request."""

    stored: int
    duplicates: int
    erased: int


class EventStore:
    """One connection to a store, for one thread at a time. After a failure it connects anew."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._connection: Any = None
        self._identity: object = None
        self._name = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(*self.database.errors):
                connection.close()

    def create(self) -> None:
        """Make the tables, unless they are there."""
        with self._closing_on_failure():
            first = self.database.prepare()
            self._connection = self.database.connect()
            for sql in first:
                self._run(sql)
            self._run(
                'CREATE TABLE IF NOT EXISTS "{t}_state" (layout INTEGER, name TEXT, last BIGINT, '
                "pruned BIGINT, erased BIGINT, purged BIGINT)"
            )
            if not self._run('SELECT 1 FROM "{t}_state"'):
                values = LAYOUT, secrets.token_hex(8)
                self._run('INSERT INTO "{t}_state" VALUES (?, ?, 0, 0, 0, 0)', *values)
                for sql in _TABLES:
                    self._run(sql)
            self._run("COMMIT")
        self.close()

    def state(self) -> State:
        return State(*self._query('SELECT * FROM "{t}_state"')[0])

    def add(self, requests: Sequence[Sequence[PostedEvent]], model: Positions) -> list[Receipt]:
        """Commit the events of several requests at once, except for repeats and erased users'."""
        events = list(chain.from_iterable(requests))
        with self._numbering(len(events), model) as first:
            people = self.database.listed({key for each in events for key in each.people})
            sql = 'SELECT owner FROM "{t}" WHERE item IS NULL AND owner {among}'
            erased = {key for (key,) in self._run(sql, people)}
            numbered = enumerate(events, first)
            stored = self._insert([(n, *x[1:]) for n, x in numbered if erased.isdisjoint(x.people)])
        receipts = []
        for own in requests:
            new = sum(number in stored for number in range(first, first + len(own)))
            refused = sum(not erased.isdisjoint(each.people) for each in own)
            receipts.append(Receipt(new, len(own) - new - refused, refused))
            first += len(own)
        return receipts

    def erase(self, owners: Sequence[int], model: Positions) -> int:
        """Delete the events of these people and about them, and refuse any later ones.

        Gives the erasure's number.
        """
        with self._numbering(len(owners), model) as first:
            for whose in ("item IS NOT NULL AND owner", "subject IS NOT NULL AND subject"):
                sql = f'DELETE FROM "{{t}}" WHERE {whose} {{among}}'
                self._run(sql, self.database.listed(owners))
            self._insert([PostedEvent.erasure(*each) for each in enumerate(owners, first)])
            self._run('UPDATE "{t}_state" SET erased = last')
        return first + len(owners) - 1

    def erase_forgotten(self, forgotten: Forgotten, model: Positions) -> None:
        """Erase whoever still has events here, although a model has forgotten them."""
        rows = self._query(
            'SELECT owner FROM "{t}" WHERE "user" IS NOT NULL '
            'UNION SELECT subject FROM "{t}" WHERE subject IS NOT NULL'
        )
        keys = [key for (key,) in rows]
        if owners := list(compress(keys, forgotten.has_keys(keys))):
            self.erase(owners, model)

    def erased_owners(self) -> set[int]:
        return {key for (key,) in self._query('SELECT owner FROM "{t}" WHERE item IS NULL')}

    def rows_after(self, model: Positions, last: int) -> list[PostedEvent]:
        """The events and erasures that a model lacks, in order, up to the number `last`."""
        sql = f'SELECT {_COLUMNS} FROM "{{t}}" WHERE number > ? AND number <= ? ORDER BY number'
        return list(map(PostedEvent._make, self._query(sql, self.position(model), last)))

    def rows_of(self, owners: Iterable[int], model: Positions) -> list[PostedEvent]:
        """These owners' events and erasures that a model lacks, in no order."""
        sql = f'SELECT {_COLUMNS} FROM "{{t}}" WHERE owner {{among}} AND number > ?'
        rows = self._query(sql, self.database.listed(owners), self.position(model))
        return list(map(PostedEvent._make, rows))

    def position(self, model: Positions) -> int:
        """A model's position in this store."""
        self._connect()
        return model.get(self._name, 0)

    def gap(self, model: Positions) -> str | None:
        """A warning, if events that this model lacks were pruned because a later model had them."""
        if not 0 < self.position(model) < self.state().pruned:
            return None
        return f"{self.database} no longer has all events since this model's. Use a later model."

    def prune(self, model: Positions, before: float) -> bool:
        """Delete a batch of the oldest events that the model has. Whether there were any."""
        [(last,)] = self._query(
            'SELECT max(number) FROM (SELECT number, received FROM "{t}" WHERE item IS NOT NULL '
            'AND number > (SELECT pruned FROM "{t}_state") AND number <= ? ORDER BY number LIMIT ?)'
            " AS oldest WHERE received < ?",
            *(self.position(model), _PRUNED_AT_ONCE, before),
        )
        if last is not None:
            with self._numbering(0, model):
                self._run('DELETE FROM "{t}" WHERE number <= ? AND item IS NOT NULL', last)
                self._run('UPDATE "{t}_state" SET pruned = ? WHERE pruned < ?', last, last)
        return last is not None

    def purge(self) -> None:
        """Clear the disk of what erasures have deleted, if that has not been done."""
        if (state := self.state()).purged < state.erased:
            with self._closing_on_failure():
                self.database.purge(self._connection)
            self._query('UPDATE "{t}_state" SET purged = ? WHERE purged < ?', *[state.erased] * 2)

    @contextmanager
    def _numbering(self, count: int, model: Positions) -> Iterator[int]:
        """A transaction that has `count` numbers to itself, of which it yields the first.

        Writers take turns on the counting row, so that no row appears after one of a later number.
        """
        self._query(self.database.BEGIN)
        with self._closing_on_failure():
            # A store that was restored from a backup may have fallen behind the model.
            [(last,)] = self._run(
                'UPDATE "{t}_state" SET last = ? + CASE WHEN last < ? THEN ? ELSE last END '
                "RETURNING last",
                *(count, *[model.get(self._name, 0)] * 2),
            )
            yield last - count + 1
            self._run("COMMIT")

    def _insert(self, rows: Sequence[tuple[Any, ...]]) -> set[int]:
        """Gives the numbers of those that repeat no event's key and no erasure."""
        numbers, marks = set[int](), f"({', '.join('?' * len(PostedEvent._fields))})"
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            sql = f'INSERT INTO "{{t}}" ({_COLUMNS}) VALUES {", ".join([marks] * len(some))}'
            found = self._run(f"{sql} ON CONFLICT DO NOTHING RETURNING number", *chain(*some))
            numbers.update(number for (number,) in found)
        return numbers

    def _query(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        """A statement outside a transaction. An old connection may have broken while it idled."""
        if not self._connect():
            with suppress(StoreError), self._closing_on_failure():
                return self._run(sql, *values)
            self._connect()
        with self._closing_on_failure():
            return self._run(sql, *values)

    def _connect(self) -> bool:
        """Whether it had to."""
        with self._closing_on_failure():
            identity = self.database.identity()
            if self._connection is not None and identity == self._identity:
                return False
            self.close()
            self._connection, self._identity = self.database.connect(), identity
            [(layout, self._name)] = self._run('SELECT layout, name FROM "{t}_state"')
            if layout > LAYOUT:
                raise StoreError(f"{self.database} was made by a later graftrec. Upgrade this one.")
            return True

    def _run(self, sql: str, *values: Any) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(self.database.spelled(sql), values)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """Closing rolls back. Only a message's first line is kept, since others may quote a row."""
        try:
            yield
        except BaseException as error:
            self.close()
            if not isinstance(error, self.database.errors):
                raise
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise StoreError(f"cannot use the store, {self.database}: {reason}.") from None


def erased_in(database: Database | None) -> set[int]:
    """The keys of the users who were erased from this store, if there is one."""
    if database is None:
        return set()
    with EventStore(database) as store:
        return store.erased_owners()
