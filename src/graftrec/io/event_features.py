"""Columns of the event table that describe the item or the user, and not the event."""

import numpy as np
import pandas as pd

from graftrec.data.names import USUAL_NAMES, is_made_up, plain
from graftrec.io.events import EventLog
from graftrec.io.features import FeatureTable
from graftrec.io.table import Column, Table

STEADY = 0.7
"""In Online Retail, prices reach 0.88 per item; Amazon's review dates reach 0.35 per user."""
_ENOUGH_REPEATS = 20
_OF_THE_EVENT = frozenset().union(
    *(USUAL_NAMES[x] for x in ("user", "item", "rating", "time", "quantity", "event", "text"))
)


def feature_columns(log: EventLog, taken: set[str]) -> dict[str, list[str]]:
    """For "user" and "item", the unused columns that are nearly constant for each.

    `taken` has the plain names of the columns that a feature table has too, and so decides.
    """
    rules, found = log.rules, {"user": [], "item": []}  # type: ignore[var-annotated]
    chosen = {plain(name): kind for name, kind in rules.feature_kinds.items()}
    for name in log.unused_columns:
        key = plain(name)
        if key in taken:
            continue
        if key == plain(rules.title_col or ""):
            found["item"].append(name)
        elif key in chosen or not (key in _OF_THE_EVENT or _is_nameless(log.table, name)):
            steadiness = _steadiness(log, log.table.column(name))
            role = max(steadiness, key=steadiness.__getitem__)
            is_steady = steadiness[role] >= STEADY
            # A column that is no feature still serves rules, if it describes items.
            is_ignored = chosen.get(key) == "ignore"
            if (is_steady and role == "item") if is_ignored else (is_steady or key in chosen):
                found[role].append(name)
    return found


def commonest_values(log: EventLog, role: str, names: list[str]) -> FeatureTable:
    """A row for each user or item. Ties go to the first in the alphabet, not in the file."""
    ids = log.users if role == "user" else log.items
    frame = pd.DataFrame({ids.name: ids.values})
    for name in names:
        column = log.table.column(name)
        rows = pd.DataFrame({"id": ids.codes, "code": column.codes})[column.filled_rows()]
        counts = rows.value_counts(sort=False).reset_index()
        counts["value"] = column.values.array[counts["code"].to_numpy()]
        best = counts.sort_values(["count", "value"], ascending=[False, True]).drop_duplicates("id")
        frame[name] = best.set_index("id")["value"]
    table = Table(log.name, frame[ids.values != ""], has_header=False)
    return FeatureTable(table, table.column(ids.name), log.rules, from_events=True)


def _is_nameless(table: Table, name: str) -> bool:
    return table.has_header and is_made_up(name)


def _steadiness(log: EventLog, column: Column) -> dict[str, float]:
    """How often an id's further events have its commonest value: 1 always, 0 as often as by chance.

    An id's first event proves nothing, nor does a user's repeat of an item.
    """
    has_users = not log.users.filled.empty
    owners = log.users if has_users else log.table.column(str(log.rules.session_col))
    cells = {"item": log.items.codes, "user": owners.codes, "value": column.codes}
    rows = pd.DataFrame(cells)[column.filled_rows() & owners.filled_rows()].drop_duplicates()
    chance = np.bincount(rows["value"], minlength=1).max() / max(len(rows), 1)
    steadiness = {"item": 0.0, "user": 0.0} if has_users else {"item": 0.0}
    for role in steadiness if chance < 1 else ():
        counts = rows.value_counts([role, "value"], sort=False).groupby(level=0)
        further = len(rows) - counts.ngroups
        if further >= min(_ENOUGH_REPEATS, len(log.table) / 10):
            agreeing = (counts.max().sum() - counts.ngroups) / further
            steadiness[role] = (agreeing - chance) / (1 - chance)
    return steadiness
