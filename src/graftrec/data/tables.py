"""The one reader: a path or a data frame becomes a table of text cells."""

import bz2
import csv
import gzip
import lzma
import os
import zlib
from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.json

from graftrec.data.delimited import parse_delimited
from graftrec.messages import GraftrecError, quote

Source = Any
"""A path to a CSV, TSV, JSON Lines or Parquet file, or a pandas, Polars or Arrow frame."""

PARQUET_SUFFIXES = (".parquet", ".pq")
_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
    ".bz2": bz2.decompress,
}
_READ_FAULTS = (
    OSError,
    EOFError,
    UnicodeError,
    csv.Error,
    lzma.LZMAError,
    zlib.error,
    pa.ArrowException,
    pd.errors.ParserError,
)


@dataclass(frozen=True)
class Column:
    """A column as its distinct values, so that each is parsed once however often it occurs."""

    table: str
    name: str
    values: pd.Series
    """Distinct cells as stripped text; a blank is the empty string."""
    codes: np.ndarray
    """For each row, a position in `values`."""
    rows: pd.Index
    """For each row, its number as the user would count it."""
    dtype: Any
    """The type that the cells had before they became text."""

    @property
    def typed_as_number(self) -> bool:
        return self.dtype.kind in "iuf"

    @property
    def filled(self) -> pd.Series:
        return self.values[self.values != ""]

    def filled_rows(self) -> np.ndarray:
        """For each row, whether its cell is not blank."""
        return (self.values != "").to_numpy()[self.codes]

    def reject(self, bad: np.ndarray, problem: str) -> NoReturn:
        """Raise an error that names the first row holding one of the `bad` values."""
        row = int(np.argmax(np.asarray(bad)[self.codes]))
        raise GraftrecError(
            f"{self.table}, row {self.rows[row]}: {quote(self.values.iloc[self.codes[row]])} "
            f"in column {quote(self.name)} {problem}"
        )


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    has_header: bool = True
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def __len__(self) -> int:
        return len(self.frame)

    def keep(self, rows: np.ndarray) -> "Table":
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def column(self, name: str) -> Column:
        """Made once: recognising, checking and parsing each ask for the same column."""
        if name not in self._columns:
            self._columns[name] = self._make_column(name)
        return self._columns[name]

    def _make_column(self, name: str) -> Column:
        cells = self.frame[name]
        if cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.StringDtype):
            cells = _settle_type(cells.astype(object))
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        # Stripping can make two cells equal.
        merged, values = pd.factorize(_as_text(pd.Series(distinct)))
        return Column(
            self.name, name, pd.Series(values), merged[codes], self.frame.index, cells.dtype
        )


def read_table(
    source: Source, role: str, known_ids: Container[str] = (), *, may_be_empty: bool = False
) -> Table:
    """Read `source`. A frame has no name of its own, so messages call it by its `role`.

    A first row that starts with one of `known_ids` is data, not a header.
    """
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source).expanduser(), known_ids)
    else:
        table = _from_frame(f"the {role} frame", source)
    if len(table) == 0 and not may_be_empty:
        raise GraftrecError(f"{table.name} is empty: it has no rows of data.")
    return table


def _read_file(path: Path, known_ids: Container[str]) -> Table:
    if not path.exists():
        raise GraftrecError(f"there is no file {path}.")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _from_frame(path.name, pd.read_parquet(path, dtype_backend="numpy_nullable"))
        if (text := _read_text(path)).lstrip().startswith("{"):
            return _from_frame(path.name, pyarrow.json.read_json(pa.BufferReader(text.encode())))
        frame, header = parse_delimited(text, known_ids)
    except _READ_FAULTS as error:
        raise GraftrecError(f"cannot read {path} as a table: {str(error).strip()}") from error
    frame = frame[(frame != "").any(axis=1)]
    names = _unique_names(header or [""] * frame.shape[1], path.name)
    return Table(path.name, frame.set_axis(names, axis=1), has_header=header is not None)


def _read_text(path: Path) -> str:
    import ftfy  # Slow to import, and not needed to load a model.

    text, _ = ftfy.guess_bytes(_UNPACK.get(path.suffix.lower(), bytes)(path.read_bytes()))
    if "\0" in text or text.lstrip().startswith("[{"):
        raise GraftrecError(
            f"{path} is not a CSV, TSV, JSON Lines or Parquet file. Save it as one."
        )
    return text.removeprefix("\ufeff")


def _from_frame(name: str, frame: Any) -> Table:
    if not isinstance(frame, pd.DataFrame):
        if not hasattr(frame, "__arrow_c_stream__"):
            raise GraftrecError(f"{name} is a {type(frame).__name__}. Give a path or a data frame.")
        arrow = pa.table(frame)
        frame = pd.DataFrame({key: _from_arrow(arrow[key]) for key in arrow.column_names})
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    named_levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    names = _unique_names(list(frame.columns) if has_header else [""] * frame.shape[1], name)
    frame = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Table(name, frame, has_header)


def _from_arrow(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_nested(column.type):
        return pd.Series(column.to_pylist(), dtype=object)  # to_pandas fails on Polars's lists.
    # Without this flag, one missing id would turn the others into floats and round them.
    return column.to_pandas(integer_object_nulls=True)


def _unique_names(header: Sequence[object], table: str) -> list[str]:
    names = [str(name).strip() or f"column {at}" for at, name in enumerate(header, 1)]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise GraftrecError(f"{table} has two columns called {quote(repeated[0])}. Rename one.")
    return names


def _settle_type(cells: pd.Series) -> pd.Series:
    """Give a column of Python objects one type; lists become "a|b", as in a file."""
    if pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer"):
        cells = cells.map(lambda x: "|".join(map(str, x)) if pd.api.types.is_list_like(x) else x)
    return cells.convert_dtypes()


def _as_text(values: pd.Series) -> pd.Series:
    text = values.astype("str").where(values.notna(), "").str.strip()
    # pandas stores whole numbers as floats as soon as one is missing.
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(values) else text
