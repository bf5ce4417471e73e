"""Reading an event table under the rules, for a fit or for a fitted model."""

import re
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_SESSION, Action, Events, basket_of
from graftrec.data.names import USUAL_NAMES, plain
from graftrec.data.schema import Schema
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io import reshape
from graftrec.io.checks import check_not_lacking
from graftrec.io.columns import (
    event_columns,
    holds_baskets,
    still_valid,
    text_column,
    unused_columns,
)
from graftrec.io.event_types import read_kinds, type_column, with_types_settled
from graftrec.io.ids import are_same_people, guest_id, read_ids, session_hashes, without_rounded_ids
from graftrec.io.outcomes import CANCELLED, IMPRESSION, REFUND, outcome_kind, read_outcomes
from graftrec.io.parse import date_order, parse_times, says_nothing
from graftrec.io.ratings import LIKED_SHARE_OF_SCALE, VALUE_NAMES, is_rating_event, read_ratings
from graftrec.io.sources import read_table
from graftrec.io.summary import left_out_lines
from graftrec.io.table import FOOTER, Column, Source, Table
from graftrec.io.weights import check_event_types, read_quantities, read_weights
from graftrec.messages import GraftrecError, note, quote

_FEW_ROWS = 100
"""In so short a table, a whole column costs no more to read than one row of it."""


@dataclass(frozen=True)
class EventLog:
    """Parsed events whose ids are not yet numbered. Each array has an entry for each table row."""

    table: Table
    users: Column
    """Blank for a guest."""
    items: Column
    rating: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    quantity: np.ndarray
    action: np.ndarray
    sessions: np.ndarray
    """A hash of the session or order, or NO_SESSION."""
    kind: np.ndarray
    is_event: np.ndarray
    """False for an impression, which is neither a like nor a reason to withhold the item."""
    rules: Schema
    """The rules that were given, completed with what this table showed."""
    readings: list[str]
    """In words, how each event type and outcome was taken."""

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def unused_columns(self) -> list[str]:
        return unused_columns(self.table, self.rules)

    def numbered(self, users: Vocabulary, items: Vocabulary) -> Events:
        """The events whose user and item are both in the vocabularies."""
        user = self.users.numbers_in(users)
        return self._events(user, items, user >= 0)

    def guests(self, items: Vocabulary) -> Events:
        """The events with no user, each under the hash of its session."""
        if not (is_guest := ~self.users.filled_rows()).any():
            return Events.none()
        return self._events(self.sessions, items, is_guest)

    def reviews(self, users: Vocabulary, items: Vocabulary) -> pd.DataFrame | None:
        """As `Texts.reviews`, if the rules name a column of them."""
        if self.rules.text_col is None:
            return None
        events = {"user": self.users.numbers_in(users), "item": self.items.numbers_in(items)}
        text = self.table.column(self.rules.text_col).cells
        reviews = pd.DataFrame({**events, "time": self.time, "text": text})
        reviews = reviews[(text != "") & (events["user"] >= 0) & self.is_event]
        return reviews.sort_values(["time", "user", "item", "text"])

    def _events(self, user: np.ndarray, items: Vocabulary, rows: np.ndarray) -> Events:
        item = self.items.numbers_in(items)
        order = np.arange(len(item), dtype=np.int32)
        amounts = self.rating, self.time, self.weight, self.quantity
        events = Events(
            user, item, *amounts, order, self.action, basket_of(self.sessions), self.kind
        )
        rows = rows & self.is_event & (item >= 0)
        return (events if rows.all() else events[rows]).sorted()


def read_training_events(
    source: Source, rules: Schema, earlier: Dataset | None, with_text: bool
) -> EventLog:
    """Read the events of a fit. The `earlier` model's rules hold where `rules` says nothing."""
    given = rules.model_dump(exclude_defaults=True)
    has_lines = (rules if earlier is None else earlier.rules).user_lines
    table = reshape.with_numbered_columns_joined(read_table(source, "events", user_lines=has_lines))
    if earlier is not None:
        given["event_meanings"] = earlier.rules.event_meanings | rules.event_meanings
        rules = still_valid(earlier.rules, table).with_(**given)
    rules = event_columns(table, rules.with_(user_lines=table.has_user_lines))
    with_text |= rules.encoder is not None
    if rules.text_col is not None and not with_text:
        note("--text-col is not used: only --encoder and --set side=reviews read reviews.")
    log = _parse(
        table, rules.with_(text_col=text_column(table, rules) if with_text else None), "fit"
    )
    if log.users.filled.empty and log.rules.column("session") is None:
        raise GraftrecError(
            f"{table.name} has no users: {quote(rules.user_col)} is always blank.\n"
            "  Name another column with --user-col, or that of sessions with --session-col."
        )
    if earlier is not None:
        check_not_lacking(log.table, log.rules, earlier, "fit")
    return log if rules.literal else replace(log, rules=_with_people_settled(log))


def read_later_events(
    source: Source, role: str, data: Dataset, *, with_guests: bool = False
) -> EventLog:
    """Read an update ("events"), "test" rows or a "history" as the training events were read.

    Without `with_guests`, rows with no user are left out, but if no row has one, each session
    stands for a user.
    """
    table = read_table(source, role, user_lines=data.rules.user_lines)
    table, rules = reshape.with_numbered_columns_joined(table), data.rules.with_(text_col=None)
    if rules.literal and rules.rating_col is None:
        rules = rules.with_(rating_col="none")
    log = _parse(table, event_columns(table, rules, insist=False), role, data, with_guests)
    check_not_lacking(log.table, log.rules, data, role)
    if rules.min_rating is None and not rules.literal:
        # The model has no scale to judge these ratings by, so they are judged by their own.
        is_low = log.rating < (log.rules.min_rating or LIKED_SHARE_OF_SCALE)
        log = replace(log, action=np.where(is_low, np.int8(Action.DISLIKE), log.action))
    for line in left_out_lines(log.table) if log.table.left_out else ():
        note(f"{log.name}: {line}.")
    return log


def _parse(
    table: Table, rules: Schema, role: str, data: Dataset | None = None, with_guests: bool = True
) -> EventLog:
    users, items = (None, None) if data is None else (data.users, data.items)
    user_col = rules.user_col  # With none, sessions stand in for users while the rows are read.
    table, rules = _one_row_an_event(
        _without_footer(table), rules.with_(user_col=rules.owner_col), items
    )
    rules = _with_session_column(table, rules)
    if not with_guests and users is not None:
        rules = _keyed_by_session(table, rules, user_col, users)
    table = _with_ids(table if with_guests else _with_ids(table, "user", rules), "item", rules)
    for name in (rules.user_col, rules.item_col):
        table = without_rounded_ids(table, str(name))
    rules = _with_type_column(table, rules)
    if data is None:
        check_event_types(table, rules)
    rating, rules = read_ratings(table, rules)
    time, rules = _read_times(table, rules)
    outcomes = read_outcomes(table, rules, unused_columns(table, rules), ~np.isnan(rating), role)
    codes, rules = outcomes.codes, outcomes.rules
    if data is None:
        rules = with_types_settled(table, rules, codes != IMPRESSION)
    action, quantity = _actions(codes, read_quantities(table, rules))
    weight, rules = read_weights(table, rules, quantity)
    owners = read_ids(table.column(str(rules.user_col)), users)
    if with_guests and user_col is None:
        owners, rules = table.blank_column(), rules.with_(user_col=None)
    return EventLog(
        table=table,
        users=owners,
        items=read_ids(table.column(str(rules.item_col)), items),
        rating=rating,
        time=time,
        weight=weight,
        quantity=quantity,
        action=action,
        sessions=_read_sessions(table, rules),
        kind=read_kinds(table, rules),
        is_event=codes != IMPRESSION,
        rules=rules,
        readings=outcomes.readings,
    )


def _one_row_an_event(
    table: Table, rules: Schema, known: Vocabulary | None
) -> tuple[Table, Schema]:
    """`known` are the items of a fitted model, or None in a fit."""
    if rules.literal:
        return table, rules
    table = reshape.with_continuations_filled(table, rules)
    table, rules = reshape.with_one_item_a_row(table, rules, known)
    users = table.column(str(rules.user_col))
    if known is None and rules.guest_id is None:
        rules = rules.with_(guest_id=guest_id(users))
    if rules.guest_id is not None and (users.values == rules.guest_id).any():
        blanked = table.frame[users.name].astype(object).mask((users.cells == rules.guest_id).array)
        table = replace(table, frame=table.frame.assign(**{users.name: blanked}))
    return reshape.with_visitors(table, rules), rules


def _with_type_column(table: Table, rules: Schema) -> Schema:
    if rules.event_col is None and (rules.weights or rules.goal or not rules.literal):
        names = [name for name in unused_columns(table, rules) if outcome_kind(name) != "status"]
        rules = rules.with_(event_col=type_column(table, rules, names))
    if rules.rating_col is None and not rules.literal and (types := rules.column("event")):
        values = [name for name in unused_columns(table, rules) if plain(name) in VALUE_NAMES]
        if values and is_rating_event(table.column(types)).any():
            return rules.with_(rating_col=values[0])
    return rules


def _actions(codes: np.ndarray, quantity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `Action` and quantity. A refund is a purchase of a negative quantity."""
    if not codes.any():
        return codes, quantity
    quantity = np.where(codes == REFUND, -np.abs(np.nan_to_num(quantity, nan=1)), quantity)
    quantity[codes == CANCELLED] = 0
    action = np.where(codes >= IMPRESSION, np.int8(Action.PLAIN), codes)
    action[(action == Action.CART) & (quantity < 0)] = -Action.CART
    quantity[action != Action.PLAIN] = np.nan
    return action, quantity


def _with_people_settled(log: EventLog) -> Schema:
    """The rules with whether items are users."""
    if log.rules.items_are_users is not None:
        return log.rules
    are_users = not log.users.filled.empty and are_same_people(log.users, log.items)
    return log.rules.with_(items_are_users=are_users)


def _with_session_column(table: Table, rules: Schema) -> Schema:
    """The rules with the column of sessions, or else of orders, in a table that has users."""
    if rules.session_col or rules.literal:
        return rules
    unused = unused_columns(table, rules)
    sessions = (name for name in unused if plain(name) in USUAL_NAMES["session"])
    users = table.column(str(rules.user_col))
    orders = (x.name for x in reshape.order_columns(table, unused) if holds_baskets(x, users))
    return rules.with_(session_col=next(chain(sessions, orders), None))


def _read_sessions(table: Table, rules: Schema) -> np.ndarray:
    if (name := rules.column("session")) is None:
        return np.broadcast_to(np.int64(NO_SESSION), len(table))
    return session_hashes(table.column(name), rules)


def _keyed_by_session(
    table: Table, rules: Schema, user_col: str | None, users: Vocabulary
) -> Schema:
    """The rules for a history or test table, with sessions as the users if it names none."""
    if (name := rules.column("session")) is None or (
        user_col and len(table.column(user_col).filled)
    ):
        return rules
    sessions = table.column(name)
    if (is_user := users.find(sessions.values) != UNKNOWN).any():
        sessions.reject(is_user, "is also a user's id. Give sessions other ids, or a user column.")
    return rules.with_(user_col=name)


def _with_ids(table: Table, role: str, rules: Schema) -> Table:
    name = str(rules.column(role))
    if not (has_id := table.column(name).filled_rows()).any():
        raise GraftrecError(f"{table.name} has no usable rows: {quote(name)} is always blank.")
    return table.leave_out(~has_id, f"no {role}")


def _without_footer(table: Table) -> Table:
    """A spreadsheet's total has its label first, and gaps where the other rows have values."""
    if len(table) < 2:
        return table
    last = Table(table.name, table.frame[-1:]) if len(table) > _FEW_ROWS else table
    cells = [x.values.array[x.codes[-1]] for x in map(last.column, table.names)]
    label = next(filter(None, cells), "")
    if "" in cells and re.fullmatch(FOOTER, label):
        return table.leave_out(np.arange(len(table)) == len(table) - 1, "a total")
    return table


def _read_times(table: Table, rules: Schema) -> tuple[np.ndarray, Schema]:
    if (name := rules.column("time")) is None:
        return np.full(len(table), np.nan), rules
    column = table.column(name)
    order = date_order(column, rules.date_order)
    seconds = parse_times(column.values, order)
    if (bad := np.isnan(seconds) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a date or time. Mend it, or ignore times with --time-col none.")
    return seconds[column.codes], rules.with_(date_order=order)
