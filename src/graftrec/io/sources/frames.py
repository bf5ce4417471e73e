"""Tables that are in memory already: data frames and sparse matrices."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from graftrec.io.table import (
    BYTES_A_CELL,
    Table,
    check_width,
    holds_float_lists,
    need_room,
    unique_names,
)
from graftrec.messages import GraftrecError, note

MAX_NESTING = 32


def from_memory(source: Any, role: str) -> Table:
    if sp.issparse(source) and source.ndim == 2:
        return from_sparse(f"the {role} matrix", source, role)
    name = f"the {role} frame"
    if isinstance(source, pd.DataFrame):
        return from_frame(name, source)
    if not hasattr(source, "__arrow_c_stream__") or isinstance(source, pd.Series):
        hint = "Call its collect()." if hasattr(source, "collect") else "Give a path or a frame."
        raise GraftrecError(f"{name} is a {type(source).__name__}. {hint}")
    arrow = pa.table(source)
    keys = unique_names(arrow.column_names, name)
    columns = zip(keys, map(from_arrow, arrow.columns), strict=True)
    return from_frame(name, pd.DataFrame(dict(columns)))


def from_frame(name: str, frame: pd.DataFrame) -> Table:
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    named_levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    names = unique_names(list(frame.columns) if has_header else [""] * frame.shape[1], name)
    frame = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    if not names:
        return Table(name, frame[:0])
    if not any(x == object or isinstance(x, pd.ArrowDtype) for x in frame.dtypes):  # noqa: E721
        return Table(name, frame, has_header)
    keys, columns = zip(*_flattened(frame, name, 1), strict=True)
    return Table(name, pd.concat(columns, axis=1, keys=unique_names(keys, name)), has_header)


def from_records(records: list[dict[str, Any]], name: str) -> pd.DataFrame:
    width = len(set().union(*records))
    check_width(width, name)
    need_room(len(records) * width * BYTES_A_CELL, name)
    # As objects, or one missing id would turn the others into floats and round them.
    return pd.DataFrame(records, dtype=object)


def from_sparse(name: str, matrix: sp.sparray, role: str) -> Table:
    """Rows and columns are numbered from 0: users by items, or ids by features."""
    entries = sp.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if role in ("users", "items"):
        if len(np.unique(entries.data)) > 1:
            note(f"{name}: a feature counts as present or absent, whatever its value.")
        tokens = "f" + pd.Series(entries.col).astype("str")
        return from_frame(name, pd.DataFrame({role[:-1]: entries.row, "feature": tokens}))
    frame = pd.DataFrame({"user": entries.row, "item": entries.col, "value": entries.data})
    if (entries.data < 0).any():
        frame["liked"] = (entries.data > 0).astype(np.int8)  # As implicit and LightFM have it.
    return from_frame(name, frame)


def _flattened(frame: pd.DataFrame, name: str, depth: int) -> Iterator[tuple[str, pd.Series]]:
    """A column of objects like {"id": 7} becomes a column for each key, as in "user.id".

    Lists of objects become, for each key, a column of lists that are all as long.
    """
    if depth > MAX_NESTING:
        raise too_deep(name)
    for key, cells in frame.items():
        if isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_nested(cells.dtype.pyarrow_dtype):
            cells = from_arrow(pa.array(cells)).set_axis(frame.index)
        kinds = set(map(type, cells)) if cells.dtype == object else set()
        if dict in kinds:
            records = [each if isinstance(each, dict) else {"": each} for each in cells]
        elif kinds & {list, np.ndarray} and any(map(_lists_objects, cells)):
            records = [_by_key(each) if _lists_objects(each) else {} for each in cells]
        else:
            yield key, cells
            continue
        inner = from_records(records, name).set_axis(frame.index).dropna(axis=1, how="all")
        for child, column in _flattened(inner, name, depth + 1):
            yield f"{key}.{child}".removesuffix("."), column


def _lists_objects(cell: object) -> bool:
    is_list = isinstance(cell, list) or (isinstance(cell, np.ndarray) and cell.dtype == object)
    return is_list and any(isinstance(each, dict) for each in cell)  # type: ignore[attr-defined]


def _by_key(members: Iterable[Any]) -> dict[str, list[Any]]:
    objects = [each if isinstance(each, dict) else {} for each in members]
    keys = dict.fromkeys(key for each in objects for key in each)
    return {key: [each.get(key) for each in objects] for key in keys}


def too_deep(name: str) -> GraftrecError:
    return GraftrecError(f"{name} is nested more than {MAX_NESTING} levels deep. Flatten it.")


def from_arrow(column: pa.ChunkedArray) -> pd.Series:
    """An Arrow column as a pandas one, with every integer exact."""
    if holds_float_lists(column.type):  # Embeddings are too many to make objects of.
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    # to_pandas fails on Polars's lists, and in older versions on its categories.
    if pa.types.is_nested(column.type) or pa.types.is_dictionary(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    # Without this flag, one missing id would turn the others into floats and round them.
    return column.to_pandas(integer_object_nulls=True)
