"""Reading a table of ids and their vectors."""

import numpy as np
import pandas as pd

from graftrec.data.names import is_made_up
from graftrec.io.features import FeatureTable
from graftrec.io.parse import parse_numbers
from graftrec.messages import GraftrecError


def read_vectors(source: FeatureTable) -> tuple[pd.Index, np.ndarray]:
    """Each column but the key holds one number a row, or a list of them."""
    table, key, parts = source.table, source.key, []
    for name in table.names:
        if name == key.name or (table.has_header and is_made_up(name)):
            continue
        column = table.column(name)
        cells = column.values.to_frame()
        if column.values.str.contains(r"^[\[({]|[|\s]|,.*,").any():
            cells = column.values.str.strip("[](){} ").str.split(r"[|,\s]+", expand=True)
        numbers = np.column_stack([parse_numbers(cells[each].fillna("")) for each in cells])
        if (bad := np.isnan(numbers).any(axis=1)).any():
            column.reject(bad, "is not a number, or a list of as many as the others.")
        parts.append(numbers[column.codes])
    if not parts:
        raise GraftrecError(f"{table.name} has ids but no numbers.")
    if (repeated := np.bincount(key.codes) > 1).any():
        key.reject(repeated, "has more than one vector.")
    return pd.Index(key.values.iloc[key.codes]), np.hstack(parts).astype(np.float32)
