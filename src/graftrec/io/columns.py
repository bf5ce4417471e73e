"""Deciding which column holds what."""

import numpy as np

from graftrec.data.events import EARLIEST_EPOCH_SECONDS
from graftrec.data.names import LESSER_RATING_NAMES, USUAL_NAMES, is_made_up, last_word, plain
from graftrec.data.schema import Schema
from graftrec.io.parse import (
    date_order,
    looks_like_date,
    parse_numbers,
    parse_ratings,
    parse_times,
    says_nothing,
)
from graftrec.io.table import Column, Table
from graftrec.messages import GraftrecError, examples, quote

EVENT_ROLES = ("user", "item", "rating", "time", "quantity", "event", "weight", "session")

_TWO_DAYS = 2 * 86_400  # A date and its Unix time differ by the hour and the time zone.
_HIGHEST_UNNAMED_RATING = 10


def event_columns(table: Table, rules: Schema, *, insist: bool = True) -> Schema:
    """Fill in the column that plays each role.

    Without `insist`, the names in `rules` are those of an earlier file, which this one may lack.
    """
    found: dict[str, str | None] = {}
    for role in EVENT_ROLES:
        wanted = getattr(rules, f"{role}_col")
        if role in ("rating", "time", "quantity") and (wanted or "").lower() == "none":
            found[role] = "none"
        elif wanted is not None and (insist or _as_before(table, wanted)):
            found[role] = require(table, wanted, f"--{role}-col")
        elif role in ("weight", "session") or (role == "event" and not rules.weights):
            found[role] = None  # These count only when asked for.
        else:
            found[role] = _recognise(table, role, rules, taken=set(found.values()))
    if not table.has_header:
        by_position = _by_position(table, taken=set(found.values()), found=found)
        found = {role: name or by_position.get(role) for role, name in found.items()}
    if found["item"] is None and found["user"] is not None:
        found["item"] = _spare_id(table, set(found.values()))
    for role in ("user", "item"):
        if found[role] is None:
            raise _missing(table, f"no {role} column", f"--{role}-col")
    if found["user"] == found["item"]:
        raise GraftrecError(f"column {quote(found['user'])} cannot be both user and item.")
    return rules.model_copy(update={f"{role}_col": name for role, name in found.items()})


def still_valid(earlier: Schema, table: Table) -> Schema:
    """An earlier file's rules, less the columns that must be recognised anew in this one."""

    def is_there(name: str) -> bool:
        return name in table.names if not table.has_header else bool(_as_before(table, name))

    # Not the amounts: nothing recognises them, so they would silently stop counting.
    names = {f"{x}_col": getattr(earlier, f"{x}_col") for x in EVENT_ROLES if x != "weight"}
    lost = [key for key, name in names.items() if name not in (None, "none") and not is_there(name)]
    return earlier.model_copy(update=dict.fromkeys([*lost, "weight_unit"]))


def id_column(table: Table, role: str, rules: Schema) -> str | None:
    """The column of user or item ids: named as in the events, or as usual."""
    in_events = _as_before(table, getattr(rules, f"{role}_col"))
    return in_events or _recognise(table, role, rules, taken=set())


def key_column(table: Table, role: str, rules: Schema) -> str:
    """The ids of a user or item table: named as in the events, or as usual, or first."""
    usual = id_column(table, role, rules)
    key = usual or named(table, "id") or table.names[0]
    # With numbers for ids, swapped tables would otherwise join without a fault.
    other = "item" if role == "user" else "user"
    if not usual and key == _as_before(table, getattr(rules, f"{other}_col")):
        raise GraftrecError(
            f"{table.name} has no {role} column: {quote(key)} holds {other} ids.\n"
            f"  Give a table of {role}s, with their ids in {quote(getattr(rules, f'{role}_col'))}."
        )
    return key


def sole_role(table: Table, rules: Schema) -> str | None:
    """ "user" or "item" for a table that has only such ids, and so cannot be events."""
    if not table.has_header or rules.user_col or rules.item_col:
        return None
    user, item = (id_column(table, role, rules) for role in ("user", "item"))
    if (key := user or item) is None or (user and (item or _spare_id(table, {user}))):
        return None
    # Events whose other column has an unusual name repeat their ids far more.
    return (
        ("user" if user else "item") if len(table.column(key).values) > 0.9 * len(table) else None
    )


def text_column(table: Table, rules: Schema) -> str | None:
    if rules.text_col is not None:
        return require(table, rules.text_col, "--text-col")
    return _recognise(table, "text", rules, taken=set())


def named(table: Table, wanted: str) -> str | None:
    """The column called `wanted`, in any letter case."""
    if wanted in table.names:
        return wanted
    return next((name for name in table.names if plain(name) == plain(wanted)), None)


def require(table: Table, wanted: str, flag: str) -> str:
    if (name := named(table, wanted)) is None:
        raise _missing(table, f"no column {quote(wanted)}", flag)
    return name


def _as_before(table: Table, earlier: str | None) -> str | None:
    """The column named as one of an earlier file. A mere position there says nothing here."""
    return None if earlier is None or is_made_up(earlier) else named(table, earlier)


def _missing(table: Table, what: str, flag: str) -> GraftrecError:
    return GraftrecError(
        f"{table.name} has {what}. Its columns are {examples(table.names, 20)}.\n"
        f"  Name the right one with {flag}, or give the file a header with the usual names."
    )


def _spare_id(table: Table, taken: set[str | None]) -> str | None:
    spare = [name for name in table.names if last_word(name) == "id" and name not in taken]
    return spare[0] if len(spare) == 1 else None


def _recognise(table: Table, role: str, rules: Schema, taken: set[str | None]) -> str | None:
    names = [n for n in table.names if plain(n) in USUAL_NAMES[role] and n not in taken]
    if role == "rating" and not names:
        lesser = (n for n in table.names if plain(n) in LESSER_RATING_NAMES and n not in taken)
        return next((n for n in lesser if _holds_ratings(table.column(n))), None)
    if role == "time":
        # A time of day with no date cannot order events.
        names = [n for n in names if not table.column(n).filled.str.match(r"\d\d?:\d\d").all()]
        names.sort(key=lambda name: -len(table.column(name).values))
    else:
        names.sort(key=lambda name: not plain(name).endswith("id"))
    for other in names[1:]:
        if not _say_the_same(table, names[0], other, role, rules):
            raise GraftrecError(
                f"{table.name} has two columns that could be the {role}: {quote(names[0])} and "
                f"{quote(other)}.\n  Choose one with --{role}-col."
            )
    return names[0] if names else None


def _holds_ratings(column: Column) -> bool:
    ratings = parse_ratings(column.values[~says_nothing(column.values)])
    return len(ratings) > 0 and bool((np.abs(ratings) <= _HIGHEST_UNNAMED_RATING).all())


def _say_the_same(table: Table, first: str, second: str, role: str, rules: Schema) -> bool:
    a, b = table.column(first), table.column(second)
    if role == "time":
        x, y = (parse_times(c.values, date_order(c, rules.date_order))[c.codes] for c in (a, b))
        return not (np.abs(x - y) > _TWO_DAYS).any()
    pairs = np.unique(a.codes.astype(np.int64) * len(b.values) + b.codes)
    return len(pairs) == len(a.values) == len(b.values)


def _by_position(
    table: Table, taken: set[str | None], found: dict[str, str | None]
) -> dict[str, str]:
    """With no header: user, item, then rating and time, told apart by their values."""
    free = [name for name in table.names if name not in taken]
    id_roles = [role for role in ("user", "item") if found[role] is None]
    roles = dict(zip(id_roles, free, strict=False))
    for name in free[len(id_roles) :]:
        values = table.column(name).filled
        numbers = parse_numbers(values)
        if values.empty:
            continue
        if (np.abs(numbers) <= _HIGHEST_UNNAMED_RATING).all():
            roles.setdefault("rating", name)
        elif (numbers >= EARLIEST_EPOCH_SECONDS).all() or looks_like_date(values).all():
            roles.setdefault("time", name)
    return roles
