"""A table of text cells, whatever it was read from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graftrec.data.vocabulary import Vocabulary
from graftrec.messages import GraftrecError, quote
from graftrec.util.memory import need_memory

Source = Any
"""A file, folder, pattern or database address, a frame, a sparse matrix, or a list of parts."""

FOOTER = r"(?i)(?:grand )?totals?:?|sum:?|`{3}"
MAX_COLUMNS = 20_000
BYTES_A_CHARACTER, BYTES_A_CELL, BYTES_A_ROW = 5, 16, 130
"""Peak memory while reading, as measured on ten million events."""
WITH_LESS_MEMORY = (
    "Keep only the recent events or the columns that matter, or use a larger machine."
)
_TEXT = pd.api.types.pandas_dtype("str")
PART_STRIDE = 1 << 40
"""A row's number is its place in its part, plus this much for each earlier part."""


@dataclass(frozen=True)
class Origin:
    """Turns a row's number into a place that the user can look up."""

    unit: str = "row"
    parts: tuple[str, ...] = ()

    def place(self, number: int) -> str:
        part, within = divmod(int(number), PART_STRIDE)
        return f"{self.unit} {within}" + (f" of {self.parts[part]}" if self.parts else "")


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
    """For each row, its number."""
    origin: Origin
    dtype: Any
    """The type that the cells had before they became text."""

    @property
    def typed_as_number(self) -> bool:
        return self.dtype.kind in "iuf"

    @cached_property
    def is_filled(self) -> np.ndarray:
        """Which of the distinct values are not blank."""
        return np.asarray(pc.binary_length(as_arrow(self.values))) > 0

    @property
    def filled(self) -> pd.Series:
        """The distinct values other than the blank one."""
        return self.values if self.is_filled.all() else self.values[self.is_filled]

    @property
    def cells(self) -> pd.Series:
        """The text of each row."""
        return self.values.iloc[self.codes].reset_index(drop=True)

    def filled_rows(self) -> np.ndarray:
        """For each row, whether its cell is not blank."""
        return self.is_filled[self.codes]

    def numbers_in(self, vocabulary: Vocabulary) -> np.ndarray:
        """For each row, the number of its id in `vocabulary`, or UNKNOWN."""
        return vocabulary.find(self.values)[self.codes]

    def reject(self, bad: np.ndarray, problem: str) -> NoReturn:
        """Raise an error that names the first row holding one of the `bad` values."""
        row = int(np.argmax(np.asarray(bad)[self.codes]))
        raise GraftrecError(
            f"{self.table}, {self.origin.place(self.rows[row])}: "
            f"{quote(self.values.iloc[self.codes[row]])} in column {quote(self.name)} {problem}"
        )


@dataclass(frozen=True)
class Table:
    """The rows of one source, with where they came from and which were left out."""

    name: str
    frame: pd.DataFrame
    """Indexed by the rows' numbers."""
    has_header: bool = True
    origin: Origin = field(default_factory=Origin)
    left_out: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The numbers of the rows that could not be used, by words that complete "rows with ..."."""
    has_user_lines: bool = False
    """Whether its file had a line for each user, listing their items."""
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    def __len__(self) -> int:
        return len(self.frame)

    def keep(self, rows: np.ndarray) -> "Table":
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def leave_out(self, rows: np.ndarray, reason: str) -> "Table":
        """The table without these rows, which are recorded under `reason` for the summary."""
        if not rows.any():
            return self
        left_out = {**self.left_out, reason: self.frame.index.to_numpy()[rows]}
        return replace(self, frame=self.frame[~rows], left_out=left_out)

    def column(self, name: str) -> Column:
        """A column, made only once: recognising, checking and parsing each ask for it."""
        if name not in self._columns:
            self._columns[name] = self._make_column(name)
        return self._columns[name]

    def blank_column(self) -> Column:
        """A column that is blank in every row."""
        values, codes = pd.Series([""], dtype="str"), np.zeros(len(self), np.int32)
        return Column(self.name, "", values, codes, self.frame.index, self.origin, values.dtype)

    def _make_column(self, name: str) -> Column:
        cells = self.frame[name]
        if cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.StringDtype):
            cells = _settle_type(cells.astype(object))
        codes, distinct = pd.factorize(cells.array, use_na_sentinel=False)
        text, codes = _as_text(distinct), codes.astype(np.int32)
        if not (isinstance(cells.dtype, pd.StringDtype) and text.equals(as_arrow(distinct))):
            merged = text.dictionary_encode()  # Stripping can make two cells equal.
            codes, text = np.asarray(merged.indices)[codes], merged.dictionary
        values = pd.Series(pd.array(text, _TEXT), copy=False)
        return Column(self.name, name, values, codes, cells.index, self.origin, cells.dtype)


def as_arrow(text: Any) -> pa.Array:
    """pandas's text as Arrow's, whose functions start ten times as fast on a request's few rows."""
    array = pa.array(getattr(text, "array", text), pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Which texts contain the regular expression, which is in RE2's syntax."""
    return np.asarray(pc.match_substring_regex(as_arrow(text), pattern))


def unique_names(header: Sequence[object], table: str) -> list[str]:
    """The names of a header's columns, with a blank one called by its position."""
    check_width(len(header), table)
    names = [str(name).strip() or f"column {at}" for at, name in enumerate(header, 1)]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise GraftrecError(f"{table} has two columns called {quote(repeated[0])}. Rename one.")
    return names


def check_width(columns: int, table: str) -> None:
    if columns > MAX_COLUMNS:
        raise GraftrecError(
            f"{table} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.\n"
            "  Write it in long form: one row for each event, or for each id and tag."
        )


def holds_float_lists(dtype: Any) -> bool:
    """Whether a column's type, in Arrow or pandas, is Arrow's for lists of floats."""
    kind = getattr(dtype, "pyarrow_dtype", dtype)
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and pa.types.is_floating(kind.value_type)


def need_room(size: float, table: str) -> None:
    """Refuse a table whose reading would take `size` bytes, if they are not free."""
    need_memory(size, f"reading {table}", WITH_LESS_MEMORY)


def _settle_type(cells: pd.Series) -> pd.Series:
    """Give a column of Python objects one type; lists become "a|b", as in a file."""
    kind = pd.api.types.infer_dtype(cells)
    if kind == "integer":
        # Not by convert_dtypes, which rounds long ones if any cell is missing.
        with suppress(OverflowError):
            return pd.Series(pa.array(cells, from_pandas=True), cells.index, "int64[pyarrow]")
    if kind.startswith("mixed") or kind in ("integer", "bytes", "unknown-array"):
        return cells.map(_cell_text, na_action="ignore").astype("str")
    return cells.convert_dtypes()


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if pd.api.types.is_list_like(cell):
        members = cell.values() if isinstance(cell, dict) else cell
        return "|".join(_cell_text(each) for each in members if each is not None)  # type: ignore[attr-defined]
    return str(cell)


def _as_text(values: Any) -> pa.Array:
    text = (
        values if values.dtype == _TEXT else pd.Series(values).astype("str").mask(pd.isna(values))
    )
    text = pc.utf8_trim_whitespace(as_arrow(text))
    text = text.fill_null("") if text.null_count else text
    # pandas stores whole numbers as floats as soon as one is missing.
    return pc.replace_substring_regex(text, r"\.0$", "") if values.dtype.kind == "f" else text
