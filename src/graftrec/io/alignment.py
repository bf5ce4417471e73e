"""Making the ids of a user or item table meet those of the events, or refusing the table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.names import is_made_up, is_usual, last_word, plain
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.append import describes
from graftrec.io.checks import OVERRIDE
from graftrec.io.columns import named
from graftrec.io.features import FeatureTable
from graftrec.io.ids import respelled
from graftrec.io.parse import parse_numbers
from graftrec.io.summary import Summary
from graftrec.io.table import Column, Table
from graftrec.messages import GraftrecError, examples, note, quote

ENOUGH_IDS = 20
"""With fewer ids, a poor overlap may be chance."""


def aligned(tables: list[FeatureTable], in_events: Column, events: Table) -> list[FeatureTable]:
    """A fit's user or item tables, with their ids in the system and spelling of the events'."""
    known, result = Vocabulary(pd.Index(in_events.filled)), []
    # A table that is keyed as the events are may translate the ids of the others.
    bridges = [(events, in_events), *((x.table, x.key) for x in tables if x.is_keyed_as(in_events))]
    for table in tables:
        if not table.rules.literal:
            table = _translated(table, in_events, bridges)
            table = replace(table, key=respelled(table.key, known))
        _check_overlap(table, in_events)
        known = known.extended(table.key.values) if tables[1:] else known
        result.append(table)
    return result


def later_tables(
    tables: list[FeatureTable], role: str, data: Dataset, fitted_on: Summary
) -> list[FeatureTable]:
    """An update's user or item tables, checked against the model's and spelled as its ids are."""
    known, features = getattr(data, f"{role}s"), getattr(data, f"{role}_features")
    embeddings = getattr(data, f"{role}_embeddings")
    own = [each for each in fitted_on.tables if each.role == role]
    columns = {plain(x.name) for each in own for x in each.columns}
    keys = {plain(name) for name in (data.rules.column(role), *(each.key for each in own))}
    for table in tables:
        key = table.key
        is_suspect = _is_other_id(key) or plain(key.name) in columns
        is_foreign = is_suspect and plain(key.name) not in keys and not is_made_up(key.name)
        if is_foreign and (known.find(key.values) == UNKNOWN).any():
            raise GraftrecError(
                f"{table.name} has its ids in {quote(key.name)}, which may not be the model's "
                f"{role} ids.\n  Give those in a column called {quote(data.rules.column(role))}."
            )
        learned = [*({x.name: x for x in (features.encoders if features else ())} | embeddings)]
        # Any column of an item table can serve rules.
        if learned and not (describes(data, table, role) or (role == "item" and table.columns)):
            raise table.lacking(learned)
        if new := [x for x in table.embedding_columns if plain(x) not in map(plain, embeddings)]:
            note(f"{table.name}: the model was not fitted with the embedding {examples(new)}.")
    # Where some ids differ only in letter case, a new spelling may well be a new id.
    if data.rules.literal or not known.ids.str.lower().is_unique:
        return tables
    return [replace(table, key=respelled(table.key, known)) for table in tables]


def _translated(
    table: FeatureTable, in_events: Column, bridges: list[tuple[Table, Column]]
) -> FeatureTable:
    """A table in a second id system, keyed anew through a table that has both kinds of id."""
    if table.is_keyed_as(in_events) or is_made_up(table.key.name):
        return table
    for bridge, own in bridges:
        if (name := named(bridge, table.key.name)) in (None, own.name) or bridge is table.table:
            continue
        second = bridge.column(str(name))
        pairs = pd.DataFrame({"second": second.cells, "own": own.cells})
        pairs = pairs[second.filled_rows() & own.filled_rows()].drop_duplicates()
        rows = pd.DataFrame({"second": table.key.cells, "row": np.arange(len(table.table))})
        rows = rows.merge(pairs)
        # An "id" may be the events' own row number, and one that several items share a category.
        if plain(name) == "id" or rows.empty or len(pairs) > 1.5 * pairs["second"].nunique():
            continue
        is_lost = ~np.isin(np.arange(len(table.table)), rows["row"])
        kept = table.table.leave_out(is_lost, f"an id that {bridge.name} lacks")
        frame = table.table.frame.iloc[rows["row"]].drop(columns=table.key.name)
        kept = replace(kept, frame=frame.assign(**{in_events.name: rows["own"].array}))
        note(f"{table.name} is joined through the column {quote(name)} of {bridge.name}.")
        return replace(table, table=kept, key=kept.column(in_events.name))
    return table


def _is_other_id(key: Column) -> bool:
    """Whether its name, such as "shop_id", suggests an id system of its own."""
    return last_word(key.name) == "id" and plain(key.name) != "id" and not is_usual(key.name)


def count_matches(ids: Column, in_events: Column) -> int:
    """How many of the events' ids are among `ids`."""
    return int(np.count_nonzero(Vocabulary(pd.Index(ids.filled)).find(in_events.values) != UNKNOWN))


def is_poor_overlap(key: Column, in_events: Column, matched: int) -> bool:
    """Whether a table's ids meet the events' only as often as unrelated numbers would."""
    wanted = len(in_events.filled)
    smaller = min(len(key.values), wanted)
    if _is_other_id(key) and plain(key.name) != plain(in_events.name):
        is_poor = matched < 0.8 * smaller
    else:
        is_poor = matched < 0.5 * smaller and smaller >= ENOUGH_IDS
    if ENOUGH_IDS <= matched < min(0.8 * wanted, 0.5 * len(key.values)):
        # Ids with no gaps were numbered anew, and so meet any table's first ids by chance.
        is_poor |= np.ptp(parse_numbers(in_events.filled)) < 1.02 * wanted
    return is_poor


def _check_overlap(table: FeatureTable, in_events: Column) -> None:
    """Refuse a table whose ids meet the events' never, or only by chance."""
    key, rules = table.key, table.rules
    matched, smaller = count_matches(key, in_events), min(len(key.values), len(in_events.filled))
    is_poor = is_poor_overlap(key, in_events, matched)
    if matched and not (is_poor and rules.check and not rules.literal):
        return
    others = (table.table.column(name) for name in table.columns)
    better = [x.name for x in others if count_matches(x, in_events) > max(matched, 0.8 * smaller)]
    way_out = (
        f"The ids in {quote(better[0])} do match. If that is the right column, call it"
        if better
        else "Add a table with both kinds of id, or write them the same way, in a column called"
    )
    here, there = table.name, in_events.table
    raise GraftrecError(
        f"{f'only {matched:,}' if matched else 'none'} of the {len(key.values):,} ids in {here} "
        f"(column {quote(key.name)}) occur in {there}.\n  {here} has "
        f"{examples(list(key.values[:3]))}; {there} has {examples(list(in_events.filled[:3]))}.\n"
        f"  {way_out} {quote(in_events.name)}." + f"\n  {OVERRIDE}" * bool(matched)
    )
