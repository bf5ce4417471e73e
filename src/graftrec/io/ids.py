"""Reading ids: mending what spreadsheets do to them, and telling whom they stand for."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from graftrec.data.events import NO_SESSION
from graftrec.data.names import PERSON_NAMES, plain, words
from graftrec.data.schema import Schema
from graftrec.data.vocabulary import UNKNOWN, Vocabulary, is_among
from graftrec.io.parse import NO_VALUE, parse_numbers, says_nothing
from graftrec.io.table import Column, Table, as_arrow, matches
from graftrec.messages import count, examples, note, quote

_SUSPECT = r"^'|\.0$|[Ee]\+"
"""What a spreadsheet may have left in an id."""
_NOBODY = r"(?i)\(?(?:anon(?:ymous)?|guest|not set|undefined|nil|0{8}[-0]*)\)?"


def read_ids(column: Column, known: Vocabulary | None = None) -> Column:
    """Mend a column that a spreadsheet turned into `17850.0`; refuse ids that lost digits."""
    if column.dtype.kind != "f" and not matches(column.values, _SUSPECT).any():
        return column
    values, filled, lost = column.values, column.filled, _is_rounded(column)
    if lost.any():
        column.reject(lost, "is an id that was rounded as a number. Store the ids as text.")
    if known is not None:
        column = _unescaped(column, known)
    floats = filled[filled.str.fullmatch(r"-?\d+\.0")]
    if floats.empty or (known is not None and (known.find(floats) != UNKNOWN).any()):
        return column
    example = floats.iloc[0]
    if len(floats) < len(filled):
        if (twice := floats[is_among(floats.str.removesuffix(".0"), filled)]).size:
            one = twice.iloc[0]
            note(f"{column.table}: {quote(one)} and {quote(one[:-2])} are read as two ids.")
        return column
    note(f"{column.table}: ids like {quote(example)} are read as {quote(example[:-2])}.")
    return replace(column, values=values.str.removesuffix(".0"))


def without_rounded_ids(table: Table, name: str) -> Table:
    """Leave out the rows whose id lost digits, if they are few. `read_ids` refuses many."""
    column = table.column(name)
    if not (is_rounded := _is_rounded(column)).any():
        return table
    rows = is_rounded[column.codes]
    is_few = rows.sum() <= min(max(2, len(rows) / 50), len(rows) / 5)
    return table.leave_out(rows, f"a rounded id in {quote(name)}") if is_few else table


def _is_rounded(column: Column) -> np.ndarray:
    if column.dtype.kind != "f":
        return matches(column.values, r"^-?\d(?:[.,]\d+E\+\d+|(?:[.,]\d+)?[Ee]\+[1-9]\d)$")
    # From here on, a float cannot tell one whole number from the next.
    return np.abs(parse_numbers(column.values)) >= 2 ** (24 if column.dtype.itemsize == 4 else 53)


def _unescaped(column: Column, known: Vocabulary) -> Column:
    """Our CSV writes an apostrophe before an id like "=A", and such a file may come back."""
    escaped = column.values[column.values.str.match(r"'[=+\-@]")]
    escaped = escaped[(known.find(escaped) == UNKNOWN) & (known.find(escaped.str[1:]) != UNKNOWN)]
    if escaped.empty:
        return column
    merged, values = pd.factorize(escaped.str[1:].combine_first(column.values))
    return replace(column, values=pd.Series(values), codes=merged[column.codes])


def respelled(key: Column, known: Vocabulary) -> Column:
    """A table's ids, spelled as the known ones where only letter case or leading zeros differ.

    Where two spellings of an id occur on one side, as 85123A and 85123a do, both are real ids.
    """
    if not (is_new := known.find(key.values) == UNKNOWN).any() or not len(known):
        return key
    # Leading zeros are let go only if other ids show that both sides use one system.
    padding = "" if is_new.all() else "0"
    theirs, ours = (
        ids.str.lower().str.lstrip(padding)
        for ids in (key.values, known.ids.to_series().reset_index(drop=True))
    )
    ours = ours[Vocabulary(pd.Index(theirs[is_new].unique())).find(ours) != UNKNOWN]
    ours = ours.drop_duplicates(keep=False)
    if ours.empty:
        return key
    places = Vocabulary(pd.Index(ours)).find(theirs)
    is_twin = is_new & (places != UNKNOWN) & ~theirs.duplicated(keep=False).to_numpy()
    if not is_twin.any():
        return key
    values = key.values.mask(is_twin, known.ids[ours.index[places]].array)
    note(
        f"{key.table}: {count(int(is_twin.sum()), 'id')} like {quote(key.values[is_twin].iloc[0])} "
        f"matched to the spelling {quote(values[is_twin].iloc[0])}."
    )
    return replace(key, values=values)


def session_hashes(sessions: Column, rules: Schema) -> np.ndarray:
    """For each row 63 bits, so that a model holds no session id yet knows a file sent twice.

    Among ten million sessions, the chance that any two share a hash is 1 in 180,000.
    """
    ids = np.asarray(pc.replace_substring_regex(as_arrow(sessions.values), r"\.0$", ""))
    hashes = _hashed(ids, rules)
    hashes[says_nothing(sessions.values) | _is_rounded(sessions)] = NO_SESSION
    return hashes[sessions.codes]


def session_hash(session: str, rules: Schema) -> int:
    """As `session_hashes`, for one id."""
    return int(_hashed(np.array([session.removesuffix(".0")], object), rules)[0])


def _hashed(ids: np.ndarray, rules: Schema) -> np.ndarray:
    # Format 3 kept 31 bits, and its events must be recognised if they are sent again.
    dropped = np.uint64(33 if rules.literal else 1)
    return (pd.util.hash_array(ids, categorize=False) >> dropped).astype(np.int64)


def is_plain_id(text: str) -> bool:
    """Whether nothing here would mend or refuse this id, or take it for no session."""
    return not (re.search(_SUSPECT, text) or text.lower() in NO_VALUE)


def guest_id(users: Column) -> str | None:
    """The busy "user", such as NULL, that R, a database or a shop writes where there is none."""
    rows = np.bincount(users.codes) * (users.values != "").to_numpy()
    busiest, others = users.values.iloc[[rows.argmax()]], np.delete(rows, rows.argmax())
    is_word = says_nothing(busiest).all() or busiest.str.fullmatch(_NOBODY).all()
    is_busy = rows.max() > max(10, len(users.codes) / 100) or 2 < rows.max() > others.sum()
    # 0 is as often a real user, so it must dwarf all others.
    is_number = busiest.isin(["0", "-1"]).all() and rows.max() > 20 * others.max(initial=0)
    if not (others.any() and is_busy and (is_word or (is_number and len(others) >= 10))):
        return None
    note(
        f"{users.table}: the user {quote(busiest.iloc[0])} has {rows.max():,} events, which are "
        "taken as those of signed-out visitors."
    )
    return busiest.iloc[0]


def are_same_people(users: Column, items: Column) -> bool:
    """Whether the items are users, as friends are. Small numbers are often shared by chance."""
    if plain(items.name) in PERSON_NAMES or words(items.name)[-2:] == ["user", "id"]:
        return True
    if len(items.values) > 3 * len(users.values):
        return False
    as_user = Vocabulary(pd.Index(users.values)).find(items.values)
    shared = items.values[as_user != UNKNOWN]
    if len(shared) < max(2, min(len(items.values), len(users.values)) / 2):
        return False
    first, second = users.codes.astype(np.int64), as_user[items.codes].astype(np.int64)
    # Numbering from 0 or 1 fills its range; ids that agree otherwise are the same ids.
    numbers = parse_numbers(shared)
    if not np.ptp(numbers) < 100 * len(shared) and (shared.str.len() > 1).all():
        return bool(np.mean(first == second) < 0.05)
    if np.mean(first == second) > 0.1 / len(shared):
        return False
    # Friends name each other, which users and products do only as often as the matrix is full.
    pairs = pd.unique((first << 32 | second)[second != UNKNOWN])
    mutual = pd.Index(pairs << 32 | pairs >> 32).isin(pairs).mean()
    chance = len(pairs) / len(shared) ** 2
    return bool(
        len(pairs) >= 6 and (mutual > 0.95 or (len(pairs) >= 50 and mutual > 0.15 + 3 * chance))
    )


def note_unknown(ids: pd.Series, known: Vocabulary, noun: str, source: str, fate: str) -> None:
    """Report the `ids` of `source` that are not `known`, ending with their `fate`."""
    if (unknown := ids[known.find(ids) == UNKNOWN].unique()).size:
        note(
            f"{source}: {count(len(unknown), noun)} that the model does not know "
            f"({examples(list(unknown[:4]))}) {fate}."
        )


def note_erased(users: int) -> None:
    """Report rows of erased users, without putting their ids into a log."""
    if users:
        note(f"left out all rows of {count(users, 'erased user')}.")


def ids_as_text(ids: Iterable[object]) -> pd.Series:
    """Ids from a request: the integer 7 and "7" are one id."""
    frame = pd.DataFrame({"id": pd.Series(list(ids), dtype=object)})
    column = Table("the request", frame).column("id")
    return column.cells
