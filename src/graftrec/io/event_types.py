"""Finding the column of event types, and settling what each of its values means."""

import re

import numpy as np
import pandas as pd

from graftrec.data.events import NO_KIND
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
        if rules.weights or rules.goal or not is_vague or holds_types(table, name, rules):
            return name
    return next((name for name in candidates if holds_types(table, name, rules)), None)


def holds_types(table: Table, name: str, rules: Schema) -> bool:
    """Whether a column with no telling name holds event types, some of which are no likes."""
    is_hinted = last_word(name) in VERDICT_WORDS or plain(name) in USUAL_NAMES["event"]
    is_hinted |= not table.has_header
    if _share_understood(table, name, rules) < (0.6 if is_hinted else 0.9):
        return False
    column = table.column(name)
    if rules.event_meanings and column.filled.str.casefold().isin(rules.event_meanings).all():
        return True
    values = column.filled[np.isnan(parse_ratings(column.filled))]
    meanings = set(map(meaning_of, values))
    if (meanings <= {*LIKES, None} and not rules.goal) or values.str.count(r"\S+").max() > 4:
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
    given = {name.casefold(): meaning for name, meaning in rules.event_meanings.items()}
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
        is_goal = rules.goal is not None and _key(value) == _key(rules.goal)
        return usual or ("purchase" if weighed or is_alone or is_blank or is_goal else None)

    meanings = list(map(meaning, column.values, says_nothing(column.values)))
    is_unknown = np.array([each is None for each in meanings])
    if unknown := list(column.values[is_unknown]):
        if role == "events" or (role == "fit" and is_unknown[column.codes].mean() >= _RARE):
            raise _unknown_types(column, unknown, role)
        note(f"{column.table}: events of the unknown type {examples(unknown)} count for nothing.")
    return [each or "impression" for each in meanings]


def with_types_settled(table: Table, rules: Schema, is_event: np.ndarray) -> Schema:
    """A fit's rules with its `event_types`, after any of an earlier model, and with its goal."""
    types = list(rules.event_types)
    if (name := rules.column("event")) is not None:
        column = table.column(name)
        rows = np.bincount(column.codes[is_event], minlength=len(column.values))
        found = pd.DataFrame({"name": column.values, "rows": rows})
        found = found[(rows > 0) & ~says_nothing(column.values)].sort_values(["rows", "name"])[::-1]
        found = found.groupby(found["name"].map(_key)).agg({"name": "first", "rows": "sum"})
        # An earlier type that this log lacks may be there under another name.
        absent = [each for each in types if _key(each) not in found.index]
        names = found.sort_values("rows", ascending=False, kind="stable")["name"][:MAX_TYPES]
        new = [
            x
            for x in names
            if _key(x) not in map(_key, types) and not _same_types(x, absent, rules)
        ]
        types += sorted(new, key=lambda each: _meaning(each, rules) not in LIKES)
    rules = rules.with_(event_types=tuple(types))
    return rules if rules.goal is None else rules.with_(goal=_checked_goal(table, rules))


def read_kinds(table: Table, rules: Schema) -> np.ndarray:
    """Each row's position in `rules.event_types`. A row with no type is of the commonest."""
    types = list(rules.event_types)
    if not types or (name := rules.column("event")) is None:
        return np.full(len(table), 0 if types else NO_KIND, np.int16)
    column = table.column(name)

    def kind(value: str, is_blank: bool) -> int:
        same = types if is_blank else _same_types(value, types, rules)
        return types.index(same[0]) if same else NO_KIND

    kinds = list(map(kind, column.values, says_nothing(column.values)))
    return np.array(kinds, np.int16)[column.codes]


def _same_types(name: str, types: list[str], rules: Schema) -> list[str]:
    """The type of this name, or else its synonyms, as "buy" is one of "purchase"."""
    if same := [each for each in types if _key(each) == _key(name)]:
        return same
    meaning = _meaning(name, rules)
    # Clicks, plays and shares all mean "view", so none of them passes for a goal.
    others = (each for each in types if meaning != "view" or each != rules.goal)
    return [each for each in others if meaning is not None and _meaning(each, rules) == meaning]


def _checked_goal(table: Table, rules: Schema) -> str:
    """The goal, as the events spell it."""
    goal, types = str(rules.goal), list(rules.event_types)
    if not types:
        raise GraftrecError(
            f"--goal needs event types, and {table.name} has no column of them. Its columns are "
            f"{examples(table.names, 20)}.\n  Name the right one with --event-col."
        )
    same = _same_types(goal, types, rules)
    if len(same) != 1 or (_key(same[0]) != _key(goal) and _meaning(goal, rules) == "view"):
        raise GraftrecError(
            f"--goal names {quote(goal)}, which no event is. The types are {examples(types, 20)}."
        )
    if _meaning(same[0], rules) not in LIKES:
        raise GraftrecError(
            f"--goal names {quote(goal)}, which is read as no like.\n"
            f"  If it is one, add --event {quote(f'{same[0]}=like')}."
        )
    return same[0]


def _meaning(name: str, rules: Schema) -> Meaning | None:
    is_weighed = name.casefold() in map(str.casefold, rules.weights)
    usual = rules.event_meanings.get(name.casefold()) or meaning_of(name)
    return "purchase" if is_weighed and usual not in LIKES else usual


def _key(name: str) -> str:
    """What "AddToCart" and "add_to_cart" have in common."""
    return plain(name) or name


def _has_many_values(table: Table, name: str) -> bool:
    """Its first rows are tried first, which spares reading a whole column of reviews."""
    first = Table(table.name, table.frame[[name]][:_SAMPLE_ROWS]).column(name)
    return len(first.values) > MAX_TYPES / 4 or len(table.column(name).values) > MAX_TYPES


def _share_understood(table: Table, name: str, rules: Schema) -> float:
    """Of a column's distinct values, the share that read as event types."""
    if _has_many_values(table, name) or (values := table.column(name).filled).empty:
        return 0
    known = {each.casefold() for each in (*rules.event_meanings, *rules.weights)}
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
