"""One table from several parts."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from graftrec.data.names import is_made_up, plain
from graftrec.io.table import PART_STRIDE, Origin, Table
from graftrec.messages import GraftrecError, examples


def joined(tables: Iterable[Table], name: str | None = None) -> Table:
    """Parts have the same columns, in any order and letter case."""
    parts, first = [], None
    for table in tables:
        first = table if first is None else first
        if len(table):
            parts.append(table)
            if _keys(table).keys() != _keys(parts[0]).keys():
                raise _different(parts[0], table)
    assert first is not None
    if len(parts) < 2:
        return parts[0] if parts else first

    names: list[str] = []
    rows, left_out = [], defaultdict(list)
    for part in parts:
        offset = len(names) * PART_STRIDE
        names += part.origin.parts or [part.name]
        rows.append(part.frame.index.to_numpy() + offset)
        for reason, numbers in part.left_out.items():
            left_out[reason].append(numbers + offset)
    keys = [_keys(part) for part in parts]
    columns = {label: _stacked(parts, [own[key] for own in keys]) for key, label in keys[0].items()}
    return Table(
        f"{name or f'{parts[0].name} and others'} ({len(names):,} parts)",
        pd.DataFrame(columns).set_axis(np.concatenate(rows)),
        parts[0].has_header,
        Origin(parts[0].origin.unit, tuple(names)),
        {reason: np.concatenate(numbers) for reason, numbers in left_out.items()},
        parts[0].has_user_lines,
    )


def _keys(table: Table) -> dict[str, str]:
    """The columns by their plain names, less the nameless ones under a header."""
    names = [name for name in table.names if not (table.has_header and is_made_up(name))]
    keys = {plain(name): name for name in names}
    return keys if len(keys) == len(names) else {name: name for name in names}


def _stacked(parts: list[Table], names: list[str]) -> pd.Series:
    pieces = [part.frame[name] for part, name in zip(parts, names, strict=True)]
    if len({str(piece.dtype) for piece in pieces}) > 1:
        # Side by side with floats, long integers would be rounded.
        pieces = [piece.astype(object) for piece in pieces]
    elif isinstance(pieces[0].dtype, pd.StringDtype):
        # pandas writes 17850 as 17850.0, but only in the parts where an id is missing.
        floats = [_all_end_in_zero(piece[:1]) and _all_end_in_zero(piece) for piece in pieces]
        if not all(floats):
            pieces = [
                x.str.removesuffix(".0") if y else x for x, y in zip(pieces, floats, strict=True)
            ]
    return pd.concat(pieces, ignore_index=True)


def _all_end_in_zero(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(r"(?:-?\d+\.0)?").all())


def _different(first: Table, other: Table) -> GraftrecError:
    return GraftrecError(
        f"{first.name} and {other.name} are not parts of one table. The first has the columns "
        f"{examples(first.names, 10)}, and the second {examples(other.names, 10)}.\n"
        "  Name one file, or the parts by a pattern such as 'data/events-*.csv'."
    )
