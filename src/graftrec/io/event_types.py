"""Finding the column of event types, and settling what each of its values means."""

import re

import numpy as np
import pandas as pd

from graftrec.data.names import USUAL_NAMES, last_word, plain, words
from graftrec.data.schema import Meaning, Schema
from graftrec.io.event_words import LIKES, meaning_of
from graftrec.io.parse import parse_ratings, says_nothing
from graftrec.io.table import Column, Table
from graftrec.messages import GraftrecError, examples, note, quote

MAX_TYPES = 200
VERDICT_WORDS = {
    *("type", "kind", "feedback", "reaction", "signal", "verb", "decision", "response", "result"),
    *("outcome", "swipe", "direction", "label", "vote", "thumb", "thumbs", "sentiment", "opinion"),
    *("rating", "value", "preference", "liked"),
}
"""A column whose name ends in one of these holds event types, if its values read as such."""
_SAMPLE_ROWS = 2_000
_RARE = 0.01
"""Unknown types in fewer rows than this share count for nothing, and do not stop a fit."""


def type_column(table: Table, rules: Schema, candidates: list[str]) -> str | None:
    """The column of event types: by its name, or else by values such as "view" and "refund"."""
    named = [name for name in candidates if plain(name) in USUAL_NAMES["event"]]
    if rules.literal:
        return next(iter(named), None)
    shares = {name: _share_understood(table, name, rules) for name in named}
    for name in sorted(named, key=lambda name: -shares[name]):
        # "type" is as often the kind of item, and "event_name" that of a concert.
        is_vague = plain(name) in ("type", "interaction", "activity") or (
            not shares[name] and (last_word(name) == "name" or _has_many_values(table, name))
        )
        if rules.weights or not is_vague or holds_types(table, name, rules):
            return name
    return next((name for name in candidates if holds_types(table, name, rules)), None)


def holds_types(table: Table, name: str, rules: Schema) -> bool:
    """Whether a column with no telling name holds event types, some of which are no likes."""
    is_hinted = last_word(name) in VERDICT_WORDS or plain(name) in USUAL_NAMES["event"]
    is_hinted |= not table.has_header
    if _share_understood(table, name, rules) < (0.6 if is_hinted else 0.9):
        return False
    column = table.column(name)
    if rules.event_types and column.filled.str.casefold().isin(rules.event_types).all():
        return True
    values = column.filled[np.isnan(parse_ratings(column.filled))]
    meanings = set(map(meaning_of, values))
    if meanings <= {*LIKES, None} or values.str.count(r"\S+").max() > 4:
        return False
    # What never varies for a user describes the user, and not the event.
    users = table.column(str(rules.user_col)).codes
    varies = pd.Series(column.codes).groupby(users).nunique().max() > 1
    return is_hinted or (varies and bool(meanings & LIKES))


def read_types(column: Column, rules: Schema, role: str, is_decided: bool) -> list[Meaning]:
    """The meaning of each of the column's values. `role` is "fit", or that of a later file.

    If `is_decided`, another column says which way an event such as "vote" went.
    """
    if len(column.values) > MAX_TYPES:
        raise _unknown_types(column, list(column.filled[:21]), role)
    given = {name.casefold(): meaning for name, meaning in rules.event_types.items()}
    weighed = {name.casefold() for name in rules.weights}
    is_lending = any(re.match("borrow|loan|rent|lend", x) for y in column.values for x in words(y))
    is_alone = role == "fit" and len(column.filled) == 1

    def meaning(value: str, is_blank: bool) -> Meaning | None:
        key = value.casefold()
        usual = given.get(key) or meaning_of(value)
        if key in weighed:  # Then its weight alone says what it is worth.
            return usual if usual in LIKES else "purchase"
        if is_lending and key.startswith("return") and key not in given:
            return "impression"
        if usual is None and is_decided and re.search("vote|thumb|swipe|feedback|react", key):
            return "view"
        return usual or ("purchase" if weighed or is_alone or is_blank else None)

    meanings = list(map(meaning, column.values, says_nothing(column.values)))
    is_unknown = np.array([each is None for each in meanings])
    if unknown := list(column.values[is_unknown]):
        if role == "events" or (role == "fit" and is_unknown[column.codes].mean() >= _RARE):
            raise _unknown_types(column, unknown, role)
        note(f"{column.table}: events of the unknown type {examples(unknown)} count for nothing.")
    return [each or "impression" for each in meanings]


def _has_many_values(table: Table, name: str) -> bool:
    """Its first rows are tried first, which spares reading a whole column of reviews."""
    first = Table(table.name, table.frame[[name]][:_SAMPLE_ROWS]).column(name)
    return len(first.values) > MAX_TYPES / 4 or len(table.column(name).values) > MAX_TYPES


def _share_understood(table: Table, name: str, rules: Schema) -> float:
    """Of a column's distinct values, the share that read as event types."""
    if _has_many_values(table, name) or (values := table.column(name).filled).empty:
        return 0
    known = {each.casefold() for each in (*rules.event_types, *rules.weights)}
    return float(np.mean([x.casefold() in known or meaning_of(x) is not None for x in values]))


def _unknown_types(column: Column, unknown: list[str], role: str) -> GraftrecError:
    way_out = (
        f"Say what each means, as in --event {quote(f'{unknown[0]}=view')} (or purchase, like, "
        "dislike, refund, impression), or ignore the column with --event-col none."
    )
    if role != "fit":
        way_out = "Rename or remove those events, or say what they mean with fit --like --event."
    return GraftrecError(
        f"{column.table}, column {quote(column.name)}: cannot tell whether events of type "
        f"{examples(unknown, 20)} are likes.\n  {way_out}"
    )
