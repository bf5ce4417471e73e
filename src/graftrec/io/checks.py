"""Stopping where the data, as it was read, is unlikely to be what the user meant."""

import re
from typing import NoReturn

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.data.names import is_made_up, last_word
from graftrec.data.schema import Schema
from graftrec.io.columns import unused_columns
from graftrec.io.event_words import LIKES
from graftrec.io.parse import looks_like_date, parse_numbers
from graftrec.io.summary import Summary
from graftrec.io.table import Column, Table
from graftrec.messages import GraftrecError, examples, quote

ENOUGH_PAIRS = 50
"""Smaller data is a trial or an example, and may have any shape."""
OVERRIDE = "If the data is right as it was read, add --no-check."


def check_plausible(data: Dataset, summary: Summary, given: Schema) -> None:
    """Stop at a symptom of misread events. `given` are the rules that the user set.

    For a log of sessions, `data` has those as its users.
    """
    rules, name, liked, pairs = data.rules, summary.name, data.liked.nnz, data.seen.nnz
    if summary.sessions and not pairs:
        raise GraftrecError(
            f"{name}: no {quote(rules.session_col)} has two events, so nothing shows what goes "
            "with what.\n  Name the right column with --user-col or --session-col."
        )
    if liked == 0:
        raise _nothing_liked(data, summary)
    if not rules.check or rules.literal:
        return
    user, item = quote(rules.owner_col), quote(rules.item_col)
    others = f" The unused columns are {examples(summary.unused_columns, 10)}." * bool(
        summary.unused_columns
    )

    def stop(symptom: str, way_out: str) -> NoReturn:
        raise GraftrecError(f"{name}: {symptom}\n  {way_out}{others}\n  {OVERRIDE}")

    ids = [x for x in summary.unused_columns if last_word(x) in ("id", "uuid", "token", "hash")]
    is_mostly_guests = summary.guests > max(ENOUGH_PAIRS, 4 * summary.events)
    if is_mostly_guests and ids and rules.session_col is None:
        stop(
            f"{summary.guests / (summary.guests + summary.events):.0%} of events have no {user}.",
            f"If {quote(ids[0])} tells visitors apart, name it in --visitor-col or --session-col.",
        )
    if pairs < ENOUGH_PAIRS:
        return
    described = {table.role for table in summary.tables if not table.from_events}
    users = np.count_nonzero(np.diff(data.seen.indptr))
    items = np.count_nonzero(np.bincount(data.seen.indices))
    has_sessions = rules.column("session") and summary.guests
    if pairs < 1.02 * users and "user" not in described and not has_sessions:
        stop(
            f"nearly every user has just one item, so nothing shows what goes with what. Perhaps "
            f"{user} numbers rows, a cell of {item} lists several items, or these are no events.",
            "Name the column of people with --user-col, or give --item-separator.",
        )
    if pairs < 1.02 * items and users >= 10 and "item" not in described:
        stop(
            f"nearly every item has just one user, so nothing shows who is alike. Perhaps {item} "
            "numbers rows or orders, or its cells list several items.",
            "Name the right column with --item-col, or give --item-separator.",
        )
    if (
        liked >= 0.95 * (summary.users or summary.sessions) * items
        and pairs >= 2 * ENOUGH_PAIRS
        and "item" not in described
    ):
        stop(
            f"every user likes nearly all {items:,} items, so there is nothing to recommend.",
            "Name the column that says who liked what with --outcome-col or --rating-col, or "
            "check --user-col and --item-col.",
        )
    # Labels of 0 and 1 may well be nearly all 0.
    is_asked = given.min_rating is not None or (rules.min_rating or 1) < 1
    # A library's returns are no refunds.
    is_mostly_returned = np.count_nonzero(data.events.quantity <= 0) > pairs / 2
    if liked < (0.4 if is_mostly_returned else 0.1) * pairs and not is_asked:
        stop(
            f"only {liked:,} of the {pairs:,} user and item pairs are liked: {_causes(summary)}.",
            "Set --min-rating or --event, or ignore a column, as with --outcome-col none.",
        )


def check_not_lacking(table: Table, rules: Schema, fitted: Dataset, role: str) -> None:
    """Refuse later events that lack a column by which the model tells likes from other events.

    `rules` are those of `table`. A history or test set may be plain ids, and a refit may do
    without ratings, unless the column seems to be there under another name.
    """
    earlier, is_update = fitted.rules, role == "events"
    is_mixed = bool(earlier.weights) or not set(earlier.event_meanings.values()) <= LIKES
    first = Table(table.name, table.frame[:1000]) if len(table) > 1000 else table
    unused = [first.column(name) for name in unused_columns(table, rules)]
    relied_on = {
        "rating": earlier.min_rating is not None
        and (is_update or any(map(_hints_at_ratings, unused))),
        "event": is_mixed and role in ("events", "fit"),
        "weight": is_update,
        # Lazily, since this reads every event of the model.
        "quantity": is_update
        and earlier.column("quantity")
        and rules.quantity_col is None
        and any((x.quantity <= 0).any() for x in (fitted.events, fitted.guests)),
        "time": is_update
        and rules.time_col is None
        and any(looks_like_date(x.filled).any() for x in unused),
    }
    lost = {
        f"--{each}-col": earlier.column(each)
        for each, is_relied_on in relied_on.items()
        if is_relied_on and earlier.column(each) and getattr(rules, f"{each}_col") is None
    }
    is_told = rules.outcome_cols == ("none",) or set(rules.outcome_cols) & set(table.names)
    if role in ("events", "fit") and earlier.outcome_cols not in ((), ("none",)) and not is_told:
        lost["--outcome-col"] = earlier.outcome_cols[0]
    for flag, name in lost.items():
        what = (
            f"the {flag[2:-4]} in {name}" if is_made_up(str(name)) else f"the column {quote(name)}"
        )
        way_out = (
            f"Name it with {flag}, or give {flag} none." if role == "fit" else "Add or rename it."
        )
        raise GraftrecError(
            f"{table.name} lacks {what}, which the model relies on. Its columns are "
            f"{examples(table.names, 20)}.\n  {way_out}"
        )


def _hints_at_ratings(column: Column) -> bool:
    is_hinted = re.search(r"(?i)rat(ing|ed?\b)|star(?!t)|score|grade|vote|review", column.name)
    return bool(is_hinted) and not np.isnan(parse_numbers(column.filled)).all()


def _causes(summary: Summary) -> str:
    causes = list(summary.readings)
    if summary.min_rating is not None:
        causes.append(f"ratings below {summary.min_rating:g} are no likes")
    if summary.returns:
        causes.append(f"{summary.returns:,} rows are returns")
    return "; ".join(causes) or "the others have no weight"


def _nothing_liked(data: Dataset, summary: Summary) -> GraftrecError:
    lowest = data.rules.min_rating
    if lowest is not None and (data.events.rating < lowest).all() and len(data.events):
        return GraftrecError(
            f"every rating in {summary.name} is below {lowest:g}, so nothing is liked.\n"
            "  Lower --min-rating, or ignore ratings with --rating-col none."
        )
    return GraftrecError(
        f"nothing in {summary.name} is liked: {_causes(summary)}.\n  Check --weight and --event, "
        "or ignore a column with --quantity-col none, --event-col none or --outcome-col none."
    )
