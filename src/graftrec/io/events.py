"""Reading an event table under the rules."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_SESSION, Events
from graftrec.data.schema import Schema
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.columns import EVENT_ROLES, event_columns, still_valid, text_column
from graftrec.io.ids import note_placeholder, read_ids
from graftrec.io.parse import date_order, parse_ratings, parse_times, says_nothing
from graftrec.io.sources import read_table
from graftrec.io.summary import left_out_lines
from graftrec.io.table import FOOTER, Column, Source, Table
from graftrec.io.weights import check_event_types, read_quantities, read_weights
from graftrec.messages import GraftrecError, note, quote

LIKED_SHARE_OF_SCALE = 0.6


@dataclass(frozen=True)
class EventLog:
    """Parsed events whose ids are not yet numbered."""

    table: Table
    users: Column
    """Blank for a guest."""
    items: Column
    rating: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    quantity: np.ndarray
    rules: Schema
    """The rules that were given, completed with what this table showed."""

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def unused_columns(self) -> list[str]:
        used = {getattr(self.rules, f"{role}_col") for role in (*EVENT_ROLES, "text")}
        return [name for name in self.table.names if name not in used]

    def numbered(self, users: Vocabulary, items: Vocabulary) -> Events:
        """The events whose user and item are both in the vocabularies."""
        events = self._events(self.users.numbers_in(users), items)
        return events[(events.user >= 0) & (events.item >= 0)].sorted()

    def guests(self, items: Vocabulary) -> Events:
        if not (is_guest := ~self.users.filled_rows()).any():
            return Events.none()
        sessions = np.full(len(self.table), NO_SESSION, np.int32)
        if self.rules.session_col is not None:
            sessions = _session_numbers(read_ids(self.table.column(self.rules.session_col)))
        return self._events(sessions, items)[is_guest].sorted()

    def reviews(self, users: Vocabulary, items: Vocabulary) -> pd.DataFrame | None:
        if self.rules.text_col is None:
            return None
        events = {"user": self.users.numbers_in(users), "item": self.items.numbers_in(items)}
        text = self.table.column(self.rules.text_col).cells
        reviews = pd.DataFrame({**events, "time": self.time, "text": text})
        reviews = reviews[(text != "") & (events["user"] >= 0)]
        return reviews.sort_values(["time", "user", "item", "text"])

    def _events(self, user: np.ndarray, items: Vocabulary) -> Events:
        item = self.items.numbers_in(items)
        order = np.arange(len(item), dtype=np.int32)
        return Events(user, item, self.rating, self.time, self.weight, self.quantity, order)


def read_training_events(
    source: Source, rules: Schema, earlier: Schema | None, with_text: bool
) -> EventLog:
    table = read_table(source, "events")
    if earlier is not None:
        given = rules.model_dump(exclude_defaults=True)
        rules = still_valid(earlier, table).model_copy(update=given)
    rules = event_columns(table, rules)
    check_event_types(table, rules)
    if rules.text_col is not None and not with_text:
        note("--text-col is not used: only graphtransfer with --set side=reviews reads reviews.")
    text_col = text_column(table, rules) if with_text else None
    log = _parse(table, rules.model_copy(update={"text_col": text_col}))
    if log.users.filled.empty:
        raise GraftrecError(
            f"{table.name} has no users: {quote(rules.user_col)} is always blank.\n"
            "  Name another column, such as the session's, with --user-col."
        )
    note_placeholder(log.users)
    return log


def read_later_events(
    source: Source, role: str, data: Dataset, *, with_guests: bool = False
) -> EventLog:
    """Read test rows, a history or an update as the training events were read."""
    table, rules = read_table(source, role), data.rules.model_copy(update={"text_col": None})
    if rules.min_rating is None:
        rules = rules.model_copy(update={"rating_col": "none"})
    rules = event_columns(table, rules, insist=False)
    if not with_guests:
        table = _with_ids(table, "user", rules)
    log = _parse(table, rules, data.users, data.items)
    for line in left_out_lines(log.table):
        note(f"{log.name}: {line}.")
    return log


def _session_numbers(sessions: Column) -> np.ndarray:
    """A hash for each row, so that a model holds no session id yet knows a file sent twice."""
    hashes = pd.util.hash_array(sessions.values.to_numpy(object)) >> np.uint64(33)
    return np.where(sessions.values == "", NO_SESSION, hashes.astype(np.int32))[sessions.codes]


def _with_ids(table: Table, role: str, rules: Schema) -> Table:
    name = getattr(rules, f"{role}_col")
    if not (has_id := table.column(name).filled_rows()).any():
        raise GraftrecError(f"{table.name} has no usable rows: {quote(name)} is always blank.")
    return table.leave_out(~has_id, f"no {role}")


def _parse(
    table: Table, rules: Schema, users: Vocabulary | None = None, items: Vocabulary | None = None
) -> EventLog:
    table = _with_ids(_without_footer(table), "item", rules)
    rating, rules = _read_ratings(table, rules)
    time, rules = _read_times(table, rules)
    quantity = read_quantities(table, rules)
    weight, rules = read_weights(table, rules, quantity)
    return EventLog(
        table=table,
        users=read_ids(table.column(str(rules.user_col)), users),
        items=read_ids(table.column(str(rules.item_col)), items),
        rating=rating,
        time=time,
        weight=weight,
        quantity=quantity,
        rules=rules,
    )


def _without_footer(table: Table) -> Table:
    """A spreadsheet's total has its label first, and gaps where the other rows have values."""
    last = Table(table.name, table.frame[-1:])
    cells = [last.column(name).values.iloc[0] for name in table.names]
    label = next(filter(None, cells), "")
    if len(table) > 1 and "" in cells and re.fullmatch(FOOTER, label):
        return table.leave_out(np.arange(len(table)) == len(table) - 1, "a total")
    return table


def _read_ratings(table: Table, rules: Schema) -> tuple[np.ndarray, Schema]:
    if rules.rating_col in (None, "none"):
        return np.full(len(table), np.nan, np.float32), rules
    column = table.column(rules.rating_col)
    numbers = parse_ratings(column.values)
    if (bad := np.isnan(numbers) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a number. Mend it, or ignore ratings with --rating-col none.")
    rating = numbers[column.codes]
    if rules.min_rating is None and len(np.unique(numbers[~np.isnan(numbers)])) > 1:
        # Not the maximum: one mistyped 55 must not make every other rating a low one.
        top = np.nanquantile(rating, 0.999, method="higher")
        rules = rules.model_copy(update={"min_rating": round(LIKED_SHARE_OF_SCALE * float(top), 6)})
    return rating.astype(np.float32), rules


def _read_times(table: Table, rules: Schema) -> tuple[np.ndarray, Schema]:
    if rules.time_col in (None, "none"):
        return np.full(len(table), np.nan), rules
    column = table.column(rules.time_col)
    order = date_order(column, rules.date_order)
    seconds = parse_times(column.values, order)
    if (bad := np.isnan(seconds) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a date or time. Mend it, or ignore times with --time-col none.")
    return seconds[column.codes], rules.model_copy(update={"date_order": order})
