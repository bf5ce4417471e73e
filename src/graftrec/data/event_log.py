"""Reading an event table under the rules."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graftrec.data.columns import EVENT_ROLES, event_columns, still_valid, text_column
from graftrec.data.events import Events
from graftrec.data.ids import Vocabulary, read_ids
from graftrec.data.rules import Rules
from graftrec.data.tables import Column, Source, Table, read_table
from graftrec.data.values import date_order, parse_numbers, parse_times, says_nothing
from graftrec.data.weighing import check_event_types, read_quantities, read_weights
from graftrec.messages import GraftrecError, count, note, quote

LIKED_SHARE_OF_SCALE = 0.6


@dataclass(frozen=True)
class EventLog:
    """Parsed events whose ids are not yet numbered."""

    name: str
    users: Column
    items: Column
    rating: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    quantity: np.ndarray
    rules: Rules
    """The rules that were given, completed with what this table showed."""
    unused_columns: list[str]
    left_out: dict[str, int]
    """Rows that could not be used, by reason."""
    text: Column | None = None

    def numbered(self, users: Vocabulary, items: Vocabulary) -> Events:
        """The events whose user and item are both in the vocabularies."""
        user, item = users.find_rows(self.users), items.find_rows(self.items)
        events = Events(user, item, self.rating, self.time, self.weight, self.quantity)
        return events[(user >= 0) & (item >= 0)].sorted()

    def reviews(self, users: Vocabulary, items: Vocabulary) -> pd.DataFrame | None:
        if self.text is None:
            return None
        events = {"user": users.find_rows(self.users), "item": items.find_rows(self.items)}
        text = self.text.values.iloc[self.text.codes].reset_index(drop=True)
        reviews = pd.DataFrame({**events, "time": self.time, "text": text})
        return reviews[text != ""].sort_values(["time", "user", "item", "text"])


def read_training_events(
    source: Source, rules: Rules, earlier: Rules | None, with_text: bool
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
    return _parse(table, rules.model_copy(update={"text_col": text_col}))


def read_later_events(
    source: Source, role: str, rules: Rules, users: Vocabulary, items: Vocabulary
) -> EventLog:
    """Read test rows or a history as the training events were read."""
    table = read_table(source, role)
    rules = rules.model_copy(update={"text_col": None})
    if rules.min_rating is None:
        rules = rules.model_copy(update={"rating_col": "none"})
    log = _parse(table, event_columns(table, rules, insist=False), users, items)
    for reason, rows in log.left_out.items():
        note(f"{log.name}: left out {count(rows, 'row')} with {reason}.")
    return log


def _parse(
    table: Table, rules: Rules, users: Vocabulary | None = None, items: Vocabulary | None = None
) -> EventLog:
    left_out = {}
    for role, name in (("user", str(rules.user_col)), ("item", str(rules.item_col))):
        has_id = table.column(name).filled_rows()
        if not has_id.any():
            raise GraftrecError(f"{table.name} has no usable rows: {quote(name)} is always blank.")
        if not has_id.all():
            left_out[f"no {role}"] = int((~has_id).sum())
        table = table.keep(has_id)
    rating, rules = _read_ratings(table, rules)
    time, rules = _read_times(table, rules)
    quantity = read_quantities(table, rules)
    weight, rules = read_weights(table, rules, quantity)
    used = {getattr(rules, f"{role}_col") for role in (*EVENT_ROLES, "text")}
    return EventLog(
        name=table.name,
        users=read_ids(table.column(str(rules.user_col)), users),
        items=read_ids(table.column(str(rules.item_col)), items),
        rating=rating,
        time=time,
        weight=weight,
        quantity=quantity,
        rules=rules,
        unused_columns=[name for name in table.names if name not in used],
        left_out=left_out,
        text=None if rules.text_col is None else table.column(rules.text_col),
    )


def _read_ratings(table: Table, rules: Rules) -> tuple[np.ndarray, Rules]:
    if rules.rating_col in (None, "none"):
        return np.full(len(table), np.nan, np.float32), rules
    column = table.column(rules.rating_col)
    numbers = parse_numbers(column.values.str.lower().replace({"true": "1", "false": "0"}))
    if (bad := np.isnan(numbers) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a number. Mend it, or ignore ratings with --rating-col none.")
    rating = numbers[column.codes]
    if rules.min_rating is None and len(np.unique(numbers[~np.isnan(numbers)])) > 1:
        # Not the maximum: one mistyped 55 must not make every other rating a low one.
        top = np.nanquantile(rating, 0.999, method="higher")
        rules = rules.model_copy(update={"min_rating": round(LIKED_SHARE_OF_SCALE * float(top), 6)})
    return rating.astype(np.float32), rules


def _read_times(table: Table, rules: Rules) -> tuple[np.ndarray, Rules]:
    if rules.time_col in (None, "none"):
        return np.full(len(table), np.nan), rules
    column = table.column(rules.time_col)
    order = date_order(column, rules.date_order)
    seconds = parse_times(column.values, order)
    if (bad := np.isnan(seconds) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a date or time. Mend it, or ignore times with --time-col none.")
    return seconds[column.codes], rules.model_copy(update={"date_order": order})
