"""Reading posted events by a model's data rules, as `update` would read them from a file."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_KIND, NO_SESSION
from graftrec.data.forgotten import id_key
from graftrec.data.names import plain
from graftrec.io.checks import check_not_lacking
from graftrec.io.columns import EVENT_ROLES
from graftrec.io.event_types import read_types
from graftrec.io.events import EventLog, read_later_events
from graftrec.io.ids import is_plain_id, session_hash
from graftrec.io.outcomes import outcome_kind
from graftrec.io.summary import Summary
from graftrec.io.table import Origin, Table
from graftrec.messages import GraftrecError, examples, silenced
from graftrec.store.posted import PostedEvent

MAX_EVENTS, MAX_SHAPES = 10_000, 100
"""In one request: events, and different sets of keys, each of which is read as a table."""
MAX_CELL = 1_000
_REMEMBERED = 100_000
_ID_KEYS = ("event_id", "id")
_SEPARATOR = re.compile(r"[|;,>^ \[({]")
_ISO_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?")
_EPOCH_TIME = re.compile(r"([1-9]\d{8,9}(?:\.\d+)?)|[1-9]\d{11,12}")

Row = Mapping[str, Any]
_Cells = dict[str, str]
_Meaning = tuple[Any, ...]
"""The fields of `PostedEvent` after its time. It is empty for an impression."""


class _Roles(NamedTuple):
    """The keys whose values differ from event to event, and do not bear on what it means."""

    user: str | None
    item: str | None
    session: str | None
    time: str | None


class Reading(NamedTuple):
    """What was made of a request's rows."""

    events: list[PostedEvent]
    unused_keys: list[str]


class EventReader:
    """Turns a request's rows into events.

    The reader of tables takes 10 ms for any table, which is several lists' worth. So what it made
    of each set of keys, and of each combination of values such as a type and a rating, is
    remembered. Later rows that differ only in plain ids and times need no table.
    """

    def __init__(self, data: Dataset, fitted_on: Summary, items: Mapping[str, int]) -> None:
        if data.rules.literal and data.rules.column("session") is None:
            # The rules of an older file recognise no session column unless they name it.
            data = replace(data, rules=data.rules.with_(session_col="session"))
        self._data, self._items, rules = data, items, data.rules
        named = {plain(name) for role in EVENT_ROLES if (name := rules.column(role))}
        self._id_keys = [key for key in _ID_KEYS if plain(key) not in named]
        described = (x.name for each in fitted_on.tables if each.from_events for x in each.columns)
        self._ignored = {*self._id_keys, rules.text_col, rules.title_col} | {
            name for name in (*fitted_on.unused_columns, *described) if not outcome_kind(name)
        }
        self._roles: dict[tuple[str, ...], tuple[_Roles, list[str]]] = {}
        """By a row's keys: their roles, and those that have none."""
        self._meanings: dict[tuple[object, ...], _Meaning] = {}

    def read_quickly(self, rows: Sequence[Row]) -> Reading | None:
        """As `read`, in microseconds, or None if a row is unlike those that were read before."""
        reading, now = Reading([], []), time.time()
        for row in rows:
            cells = self._cells(row)
            if (known := self._roles.get(tuple(cells))) is None:
                return None
            roles, unused = known
            reading.unused_keys.extend(unused)
            user, item, session, written = (cells.get(key) for key in roles)  # type: ignore[arg-type]
            meaning = self._meanings.get(_meaning_key(cells, roles))
            seconds = None if written is None else _seconds(written)
            is_timed = seconds is not None or written is None
            if meaning is None or not (is_timed and self._are_plain(user, str(item), session)):
                return None
            if meaning:
                hashed = NO_SESSION if session is None else session_hash(session, self._data.rules)
                fields = user, str(item), hashed, seconds, meaning
                reading.events.append(self._event(row, 0, now, *fields))
        return reading

    def read(self, rows: Sequence[Row]) -> Reading:
        """The events of these rows, in order. An impression has none, and a list of items more."""
        cells, now = list(map(self._cells, rows)), time.time()
        shapes = defaultdict(list)
        for at, own in enumerate(cells):
            shapes[tuple(own)].append(at)
        if len(shapes) > MAX_SHAPES:
            raise GraftrecError(
                f"the events have {len(shapes):,} sets of keys, and the limit is {MAX_SHAPES}."
            )
        events: list[list[PostedEvent]] = [[] for _ in rows]
        total, unused = 0, list[str]()
        for keys, places in shapes.items():
            log = self._log([cells[at] for at in places], places)
            if (total := total + len(log.table)) > MAX_EVENTS:
                raise GraftrecError(f"the request has over {MAX_EVENTS:,} events, the limit.")
            roles = self._remember(keys, log)
            unused += log.unused_columns
            for at, user, item, session, seconds, meaning in _fields(log):
                if roles is not None:
                    self._meanings[_meaning_key(cells[at], roles)] = meaning
                if meaning:
                    fields = user or None, item, session, seconds, meaning
                    events[at].append(self._event(rows[at], len(events[at]), now, *fields))
        return Reading([each for own in events for each in own], unused)

    def _cells(self, row: Row) -> _Cells:
        """The row as text, less the blanks and the columns that the model's fit had no use for."""
        cells = {
            key: text
            for key, value in row.items()
            if key not in self._ignored and (text := cell_text(value))
        }
        if any(len(text) > MAX_CELL or "\0" in text for text in cells.values()):
            raise GraftrecError(f"a value has a NUL, or is over {MAX_CELL:,} characters long.")
        rules = self._data.rules
        if rules.literal and "session" in cells:
            cells.setdefault(str(rules.session_col), cells.pop("session"))
        if (visitor := cells.pop(rules.column("visitor"), None)) is not None:  # type: ignore[arg-type]
            key = "user" if "user" in cells else str(rules.user_col)
            cells[key] = visitor if cells.get(key) in (None, rules.guest_id) else cells[key]
        return cells

    def _log(self, cells: list[_Cells], places: list[int]) -> EventLog:
        """Like a history, an event may be ids alone. Like an update, it may not be in doubt."""
        frame = pd.DataFrame(cells, pd.Index(places) + 1, dtype="str")
        if frame.empty:
            raise GraftrecError(f"event {places[0] + 1} needs an item, and a user or a session.")
        table = Table(f"event {places[0] + 1}", frame, origin=Origin("event"))
        with silenced(), np.errstate(over="ignore"):
            log = read_later_events(table, "history", self._data, with_guests=True)
        for reason, numbers in log.table.left_out.items():
            raise GraftrecError(f"event {numbers[0]} has {reason}.")
        if (is_huge := np.isinf([log.rating, log.weight, log.quantity]).any(axis=0)).any():
            raise GraftrecError(
                f"event {log.table.frame.index[is_huge][0]} has too large a number."
            )
        if (name := log.rules.column("event")) is not None and not log.rules.literal:
            read_types(log.table.column(name), self._data.rules, "events", is_decided=True)
        if any(plain(name) not in ("session", "sessionid") for name in log.unused_columns):
            # A rating under another name was looked for already, as it is in any history.
            rules = log.rules.with_(rating_col=log.rules.rating_col or "none")
            check_not_lacking(log.table, rules, self._data, "events")
        return log

    def _remember(self, keys: tuple[str, ...], log: EventLog) -> _Roles | None:
        """None where a row's meaning rests on the other rows, as it does with no rating scale."""
        rules = log.rules
        is_settled = rules.min_rating == self._data.rules.min_rating and not rules.column("visitor")
        if not is_settled or log.table.names != list(keys):
            return None
        if len(self._meanings) > _REMEMBERED:
            self._roles, self._meanings = {}, {}
        roles = _Roles(*map(rules.column, _Roles._fields))
        self._roles[keys] = roles, list(log.unused_columns)
        return roles

    def _are_plain(self, user: str | None, item: str, session: str | None) -> bool:
        """Whether the reader of tables would take these ids as they are."""
        rules = self._data.rules
        if rules.item_separator is None:
            is_one = item in self._items or not _SEPARATOR.search(item)
        else:
            is_one = not (rules.item_separator in item or _SEPARATOR.search(item))
        is_guest = user is not None and user == rules.guest_id
        return (
            is_one and not is_guest and all(map(is_plain_id, filter(None, (user, item, session))))
        )

    def _event(
        self,
        row: Row,
        nth: int,
        now: float,
        user: str | None,
        item: str,
        session: int,
        seconds: float | None,
        meaning: _Meaning,
    ) -> PostedEvent:
        """The `nth` event of a row."""
        given = next(filter(None, (cell_text(row.get(key)) for key in self._id_keys)), None)
        key = given and id_key(f"{nth} {given}")
        owner = session if user is None else id_key(user)
        subject = id_key(item) if self._data.rules.items_are_users else None
        return PostedEvent(0, key, now, owner, subject, user, item, session, seconds, *meaning)  # type: ignore[arg-type]


def cell_text(value: object) -> str:
    """A JSON value as a table's cell."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def unused_key_notes(keys: Iterable[str]) -> list[str]:
    """What an answer says of the keys of a request's rows that the model has no use for."""
    names = list(dict.fromkeys(keys))
    return [f"the model has no use for {examples(names, 10)}."] if names else []


def _meaning_key(cells: _Cells, roles: _Roles) -> tuple[object, ...]:
    return roles, *(each for each in cells.items() if each[0] not in roles)


def _seconds(text: str) -> float | None:
    """A time in ISO 8601, or in seconds or milliseconds since 1970. None for any other."""
    if found := _EPOCH_TIME.fullmatch(text):
        return float(text) / (1 if found[1] else 1000)
    try:
        time = datetime.fromisoformat(text) if _ISO_TIME.fullmatch(text) else None
    except ValueError:
        return None
    return None if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _fields(log: EventLog) -> Iterable[tuple[int, str, str, int, float | None, _Meaning]]:
    """For each row of the log: its place in the request, user, item, session, time and meaning."""

    def optional(numbers: np.ndarray) -> list[float | None]:
        return [None if isnan(each) else each for each in numbers.tolist()]

    kinds = [None if x == NO_KIND else log.rules.event_types[x] for x in log.kind.tolist()]
    amounts = map(optional, (log.rating, log.weight, log.quantity))
    meanings = zip(*amounts, log.action.tolist(), kinds, strict=True)
    return zip(
        (log.table.frame.index - 1).tolist(),
        log.users.cells.tolist(),
        log.items.cells.tolist(),
        log.sessions.tolist(),
        optional(log.time),
        (each if is_event else () for each, is_event in zip(meanings, log.is_event, strict=True)),
        strict=True,
    )
