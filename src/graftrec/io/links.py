"""Reading a table of links between users or between items."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from graftrec.data.events import EARLIEST_EPOCH_SECONDS
from graftrec.data.links import LinkList
from graftrec.data.names import USUAL_NAMES, is_made_up, last_word, plain, words
from graftrec.data.schema import Schema
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.alignment import ENOUGH_IDS, count_matches, is_poor_overlap
from graftrec.io.checks import OVERRIDE
from graftrec.io.ids import read_ids, respelled, without_rounded_ids
from graftrec.io.parse import parse_ratings, says_nothing
from graftrec.io.reshape import with_one_item_a_row
from graftrec.io.sources import read_table
from graftrec.io.summary import LinkSummary, left_out_of
from graftrec.io.table import Column, Source, Table
from graftrec.messages import GraftrecError, examples, quote

_SOURCE_WORDS = {"source", "src", "from", "truster", "trustor", "follower", "citing"}
_TARGET_WORDS = {"target", "dst", "dest", "to", "trustee", "followee", "followed", "cited"}
_WEIGHT_WORDS = {"weight", "strength", "trust", "value", "score", "count", "similarity", "sign"}


class LinkTable(NamedTuple):
    """A table's links. Those of no positive weight have the weight 0."""

    links: LinkList
    summary: LinkSummary


def read_links(
    source: Source, role: str, rules: Schema, known: Vocabulary, in_events: Column | None = None
) -> LinkTable:
    """Links among the `known` users or items, and perhaps others. A fit gives `in_events`."""
    table = read_table(source, f"{role} links", known.ids)
    first, second, weight = _link_columns(table, role, rules)
    table = with_one_item_a_row(table, Schema(user_col=first, item_col=second), known)[0]
    for name in first, second:
        table = table.leave_out(~table.column(name).filled_rows(), f"no {quote(name)}")
        table = without_rounded_ids(table, name)
    ends = pd.concat(read_ids(table.column(x), known).cells for x in (first, second))
    ids = respelled(Table(table.name, ends.to_frame("id")).column("id"), known)
    _check_ids(ids, role, rules, known, in_events)

    sources, targets = ids.codes.reshape(2, -1)
    weights, is_self = _weights(table, weight), sources == targets
    names = pd.Index(ids.values)
    links = LinkList(names[sources], names[targets], weights)[~is_self]
    table = table.leave_out(is_self, "a link to itself")
    table = table.leave_out(links.weights == 0, "a weight of 0 or less")
    summary = LinkSummary(
        name=table.name,
        role=role,
        links=len(table),
        ids=len(links.ids),
        new=int((known.find(links.ids) == UNKNOWN).sum()),
        columns={"source": first, "target": second} | ({"weight": weight} if weight else {}),
        **left_out_of(table),
    )
    return LinkTable(links, summary)


def _link_columns(table: Table, role: str, rules: Schema) -> tuple[str, str, str | None]:
    """The columns of sources, targets and weights: by their names, or else in this order."""
    names = [name for name in table.names if not (table.has_header and is_made_up(name))]
    if len(names) < 2:
        raise GraftrecError(
            f"{table.name} needs two columns of {role} ids, and has only {examples(names)}."
        )
    other = "item" if role == "user" else "user"
    wrong = [name for name in names[:2] if plain(name) in USUAL_NAMES[other]]
    # A sparse matrix is read as a table of those three columns.
    if wrong and not rules.items_are_users and names[:3] != ["user", "item", "value"]:
        raise GraftrecError(
            f"{table.name} must link {role}s to {role}s, but has the column {quote(wrong[0])}."
        )
    ends = [x for own in (_SOURCE_WORDS, _TARGET_WORDS) for x in names if own & set(words(x))]
    ids = [name for name in names if last_word(name) == "id" and plain(name) != "id"]
    rest = names[1:] if len(names) > 2 and plain(names[0]) == "id" else names
    first, second = next(x for x in (ends, ids, rest[:2]) if len(x) == len(set(x)) == 2)
    rest = [name for name in rest if name not in (first, second)]
    if table.has_header:
        return first, second, next((x for x in rest if last_word(x) in _WEIGHT_WORDS), None)
    sizes = (np.abs(parse_ratings(table.column(name).filled)) for name in rest)
    amounts = (
        x for x, y in zip(rest, sizes, strict=True) if len(y) and (y < EARLIEST_EPOCH_SECONDS).all()
    )
    return first, second, next(amounts, None)


def _weights(table: Table, name: str | None) -> np.ndarray:
    if name is None:
        return np.ones(len(table), np.float32)
    column = table.column(name)
    numbers = parse_ratings(column.values)
    if (bad := ~(numbers < 1e30) & ~says_nothing(column.values)).any():
        column.reject(bad, "is no weight. Write a number, or remove the column.")
    return np.nan_to_num(numbers, nan=1).clip(0).astype(np.float32)[column.codes]


def _check_ids(
    ids: Column, role: str, rules: Schema, known: Vocabulary, in_events: Column | None
) -> None:
    """Refuse links in another id system. An update may well be mostly of new ids."""
    matched = int((known.find(ids.values) != UNKNOWN).sum())
    if in_events is None:
        is_foreign = not matched and len(ids.values) >= ENOUGH_IDS
    else:
        is_poor = is_poor_overlap(ids, in_events, count_matches(ids, in_events))
        is_foreign = not matched or (is_poor and rules.check)
    if is_foreign:
        raise GraftrecError(
            f"{f'only {matched:,}' if matched else 'none'} of the {len(ids.values):,} ids in "
            f"{ids.table} are known {role}s.\n  It has {examples(list(ids.values[:3]))}, and the "
            f"{role}s are like {examples(list(known.ids[:3]))}. Write the ids the same way."
            + f"\n  {OVERRIDE}"
            * bool(matched)
        )
