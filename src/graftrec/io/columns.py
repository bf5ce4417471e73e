"""Deciding which column of a table plays which role: user, item, rating, time and so on."""

from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from graftrec.data.events import EARLIEST_EPOCH_SECONDS
from graftrec.data.names import (
    ITEM_LIST_NAMES,
    LESSER_NAMES,
    MONEY_NAMES,
    SESSION_NAMES,
    USUAL_NAMES,
    is_made_up,
    last_word,
    plain,
    words,
)
from graftrec.data.schema import Schema
from graftrec.io.event_words import meaning_of
from graftrec.io.outcomes import outcome_kind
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

EVENT_ROLES = (
    "user",
    "item",
    "rating",
    "time",
    "quantity",
    "event",
    "weight",
    "session",
    "visitor",
)

_TWO_DAYS = 2 * 86_400  # A date and its Unix time differ by the hour and the time zone.
_HIGHEST_UNNAMED_RATING = 10
_LITERAL_LESSER_NAMES = {
    "rating": frozenset({"feedback", "label", "liked"}),
    "quantity": frozenset[str](),
}
_NO_OWN_RATING = {
    *("avg", "average", "mean", "count", "num", "number", "total", "id", "date", "time"),
    *("seller", "store", "shop", "content", "age", "credit", "imdb", "predicted", "level"),
}


def event_columns(table: Table, rules: Schema, *, insist: bool = True) -> Schema:
    """The rules with the column of each role filled in, as far as names and positions tell.

    Without `insist`, the names in `rules` are those of an earlier file, which this one may lack.
    """
    found: dict[str, str | None] = dict.fromkeys(EVENT_ROLES)
    for role in EVENT_ROLES:
        wanted = getattr(rules, f"{role}_col")
        if role not in ("user", "item", "weight") and (wanted or "").lower() == "none":
            found[role] = "none"
        elif role == "item" and (nested := _nested_id(table, wanted)):
            found[role] = nested
        elif wanted is not None and (insist or _as_before(table, wanted)):
            found[role] = require(table, wanted, f"--{role}-col")
    for role in ("user", "item", "rating", "time", "quantity"):
        taken = {name for other, name in found.items() if other != "weight"}
        found[role] = found[role] or _recognise(table, role, rules, taken)
        found[role] = found[role] or _recognise_loosely(table, role, rules, found)
        if role == "user" and not (found["user"] or found["session"] or rules.literal):
            found["session"] = next(iter(session_columns(table)), None)
    if not table.has_header:
        is_anonymous = not insist and rules.user_col is None
        by_position = _by_position(table, found, "session" if is_anonymous else "user")
        found = {role: name or by_position.get(role) for role, name in found.items()}
    if found["user"] is None and found["session"] in (None, "none"):
        raise _missing(table, "no user column", "--user-col or --session-col")
    if found["item"] is None:
        raise _missing(table, "no item column", "--item-col")
    if (found["user"] or found["session"]) == found["item"]:
        raise GraftrecError(f"column {quote(found['item'])} cannot be both user and item.")
    if found["user"] and rules.user_col is None and found["visitor"] is None and not rules.literal:
        found["visitor"] = _visitor_column(table, found)
    outcomes = rules.outcome_cols
    if insist and outcomes != ("none",):
        outcomes = tuple(require(table, name, "--outcome-col") for name in outcomes)
    return rules.with_(outcome_cols=outcomes, **{f"{role}_col": x for role, x in found.items()})


def holds_baskets(orders: Column, users: Column) -> bool:
    """Whether it groups rows of one user each, unlike a row's own id or a position in a list."""
    rows = orders.filled_rows()
    pairs = pd.unique(orders.codes[rows].astype(np.int64) << 32 | users.codes[rows])
    return len(pairs) < rows.sum() and len(pairs) <= 1.1 * len(orders.filled)


def session_columns(table: Table) -> list[str]:
    """The columns that are named for sessions, and then those that are named for orders."""
    found = [name for name in table.names if plain(name) in SESSION_NAMES]
    return sorted(found, key=lambda name: plain(name) not in USUAL_NAMES["session"])


def unused_columns(table: Table, rules: Schema) -> list[str]:
    used = {rules.column(role) for role in (*EVENT_ROLES, "text")}
    return [name for name in table.names if name not in used and name not in rules.outcome_cols]


def still_valid(earlier: Schema, table: Table) -> Schema:
    """An earlier file's rules, less the columns that must be recognised anew in this one."""

    def is_there(name: str | None) -> bool:
        if name in (None, "none"):
            return True
        return name in table.names if not table.has_header else bool(_as_before(table, name))

    # Not the amounts: nothing recognises them, so they would silently stop counting.
    lost = [f"{x}_col" for x in EVENT_ROLES if x != "weight" and not is_there(earlier.column(x))]
    outcomes = earlier.outcome_cols if all(map(is_there, earlier.outcome_cols)) else ()
    return earlier.with_(outcome_cols=outcomes, **dict.fromkeys([*lost, "weight_unit"]))


def id_column(table: Table, role: str, rules: Schema) -> str | None:
    """The column of user or item ids: named as in the events, or as usual."""
    name = _as_before(table, rules.column(role)) or _recognise(table, role, rules, taken=())
    return name or (_as_before(table, rules.owner_col) if role == "user" else None)


def key_column(table: Table, role: str, rules: Schema) -> str:
    """The ids of a user or item table: named as in the events, or as usual, or first."""
    usual = id_column(table, role, rules)
    key = usual or named(table, "id") or table.names[0]
    # With numbers for ids, swapped tables would otherwise join without a fault.
    other = "item" if role == "user" else "user"
    if not (usual or rules.items_are_users) and key == _as_before(table, rules.column(other)):
        raise GraftrecError(
            f"{table.name} has no {role} column: {quote(key)} holds {other} ids.\n"
            f"  Give a table of {role}s, with their ids in {quote(rules.column(role))}."
        )
    return key


def sole_role(table: Table, rules: Schema) -> str | None:
    """The role, user or item, of a table that has only such ids and so cannot be events."""
    if not table.has_header or rules.owner_col or rules.item_col or session_columns(table):
        return None
    user, item = (id_column(table, role, rules) for role in ("user", "item"))
    role, other = ("user", "item") if user else ("item", "user")
    if not (key := user or item) or (user and item):
        return None
    # Events whose other column has an unusual name repeat their ids far more.
    is_key = len(table.column(key).values) > 0.9 * len(table)
    return (
        role
        if is_key and not _recognise_loosely(table, other, rules, {role: key, other: None})
        else None
    )


def text_column(table: Table, rules: Schema) -> str | None:
    """The column of reviews."""
    if rules.text_col is not None:
        return require(table, rules.text_col, "--text-col")
    return _recognise(table, "text", rules, taken=())


def named(table: Table, wanted: str) -> str | None:
    """The column called `wanted`, in any letter case."""
    if wanted in table.names:
        return wanted
    return next((name for name in table.names if plain(name) == plain(wanted)), None)


def require(table: Table, wanted: str, flag: str) -> str:
    """As `named`, but a missing column is an error that points to `flag`."""
    if (name := named(table, wanted)) is None:
        raise _missing(table, f"no column {quote(wanted)}", flag)
    return name


def leaf(name: str) -> str:
    """The plain name of a nested column without its parents: "items.item_id" gives "itemid"."""
    return plain(name.rpartition(".")[2])


def _as_before(table: Table, earlier: str | None) -> str | None:
    """The column named as one of an earlier file. A mere position there says nothing here."""
    return None if earlier is None or is_made_up(earlier) else named(table, earlier)


def _missing(table: Table, what: str, flag: str) -> GraftrecError:
    way_out = f"Name the right one with {flag}, or give the file a header with the usual names."
    if what == "no item column" and len(table.names) > 3:
        first = Table(table.name, table.frame[:100])
        values = (first.column(name).filled for name in table.names[1:100])
        if not any(np.isnan(parse_numbers(each)).any() for each in values):
            way_out += " If each column is an item, write a row for each user and item instead."
    return GraftrecError(
        f"{table.name} has {what}. Its columns are {examples(table.names, 20)}.\n  {way_out}"
    )


def _recognise(table: Table, role: str, rules: Schema, taken: Collection[str | None]) -> str | None:
    """The column with a usual name for `role`."""
    names = [n for n in table.names if plain(n) in USUAL_NAMES[role] and n not in taken]
    if role == "user":
        names = [n for n in names if plain(n) not in USUAL_NAMES["visitor"]] or names
    if role == "rating":
        names = [n for n in names if not _holds_verdicts(table.column(n))]
    return _one_of(table, names, role, rules)


def _recognise_loosely(
    table: Table, role: str, rules: Schema, found: Mapping[str, str | None]
) -> str | None:
    """The column for `role` where none has a usual name: by a lesser name, or nested."""
    free = [name for name in table.names if name not in found.values()]
    lesser = (LESSER_NAMES | (_LITERAL_LESSER_NAMES if rules.literal else {})).get(role, ())
    names = [name for name in free if plain(name) in lesser]
    if role == "rating":
        # Beside "is_click", a false "is_like" is no dislike.
        if sum(outcome_kind(name) == "did" for name in free) > 1:
            names = [x for x in names if outcome_kind(x) is None or plain(x) == "liked"]
        others = (x for x in free if not rules.literal and _may_be_ratings(table, x, found["item"]))
        return next((x for x in chain(names, others) if _holds_ratings(table.column(x))), None)
    if role == "quantity" and not (names or rules.literal):
        # Sums of money show refunds as quantities do, and are read only if there are any.
        sums = (table.column(x) for x in free if plain(x) in MONEY_NAMES)
        names = [x.name for x in sums if 0 < (parse_numbers(x.values) < 0)[x.codes].mean() <= 0.5]
        del names[1:]
    if role == "user":
        names = names or [name for name in free if plain(name) in USUAL_NAMES["visitor"]]
    if role != "time" and not rules.literal:
        names = [name for name in free if leaf(name) in USUAL_NAMES[role]] or names
    if role == "item":
        no_items = USUAL_NAMES["visitor"] | USUAL_NAMES["session"] | USUAL_NAMES["order"]
        spare = [name for name in free if last_word(name) == "id" and plain(name) not in no_items]
        parents = {name.rpartition(".")[0] for name in free}
        nested = (_nested_id(table, x) for x in parents if plain(x) in ITEM_LIST_NAMES)
        # Beside "history" or "artist", the column "news_id" is the item. "store_id" is not.
        is_alone = len(spare) == 1 and not any(plain(x).endswith(("sku", "s")) for x in names)
        is_alone &= bool(found["user"] or found.get("session"))
        names = spare if is_alone else names or [*filter(None, nested)]
    return _one_of(table, names, role, rules)


def _nested_id(table: Table, parent: str | None) -> str | None:
    """The ids among the columns that a nested column, such as "items", was flattened to."""
    inner = [
        name for name in table.names if plain(name.rpartition(".")[0]) == plain(parent or "-x")
    ]
    ids = [x for x in inner if leaf(x) in USUAL_NAMES["item"]] or [
        x for x in inner if leaf(x) == "id"
    ]
    return next(iter(ids), None)


def _visitor_column(table: Table, found: dict[str, str | None]) -> str | None:
    """A browser's or device's id. There are many of them, unlike of kinds of device."""
    users = table.column(str(found["user"]))
    names = (x for x in table.names if plain(x).endswith(tuple(USUAL_NAMES["visitor"])))
    free = (name for name in names if name not in found.values())
    return next((x for x in free if 2 * len(table.column(x).filled) > len(users.filled)), None)


def _one_of(table: Table, names: list[str], role: str, rules: Schema) -> str | None:
    """The best of several candidates, which must all say the same."""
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


def _holds_verdicts(column: Column) -> bool:
    """Whether it holds only words such as "up" and "down", which are read as event types."""
    values = column.values[~says_nothing(column.values)]
    return (
        np.isnan(parse_ratings(values)).all() and len(values) > 0 and all(map(meaning_of, values))
    )


def _may_be_ratings(table: Table, name: str, item: str | None) -> bool:
    """Whether it has a name such as "Rating (1-5)", or is a "value" of 1 or -1."""
    parts = words(name)
    if (
        last_word(name) in ("value", "weight", "signal", "polarity", "reaction", "direction")
        and "rating" not in parts
    ):
        return {-1, 1} <= set(parse_numbers(table.column(name).filled)) <= {-1, 0, 1}
    if not {"rating", "stars"} & set(parts) or _NO_OWN_RATING & set(parts) or not item:
        return False
    # A "product_rating" that never varies for a product is its average.
    column, items = table.column(name), table.column(item)
    return parts[0] == "rating" or _distinct_pairs(column, items) > 1.2 * len(items.values)


def _distinct_pairs(a: Column, b: Column) -> int:
    return len(np.unique(a.codes.astype(np.int64) * len(b.values) + b.codes))


def _holds_ratings(column: Column) -> bool:
    ratings = parse_ratings(column.values[~says_nothing(column.values)])
    is_named = last_word(column.name) in ("rating", "score", "stars")
    highest = np.inf if is_named else _HIGHEST_UNNAMED_RATING
    return len(ratings) > 0 and bool((np.abs(ratings) <= highest).all())


def _say_the_same(table: Table, first: str, second: str, role: str, rules: Schema) -> bool:
    a, b = table.column(first), table.column(second)
    if role == "time":
        x, y = (parse_times(c.values, date_order(c, rules.date_order))[c.codes] for c in (a, b))
        return not (np.abs(x - y) > _TWO_DAYS).any()
    return _distinct_pairs(a, b) == len(a.values) == len(b.values)


def _by_position(table: Table, found: dict[str, str | None], owner: str) -> dict[str, str]:
    """With no header: the `owner`, the item, then rating and time, told apart by their values."""
    free = [name for name in table.names if name not in found.values()]
    id_roles = [role for role in (owner, "item") if found[role] is None]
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
