"""Finding and reading the vectors in a user or item table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from statistics import mode
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graftrec.data.names import declared_type, is_made_up, plain
from graftrec.data.schema import Schema
from graftrec.io.parse import parse_numbers, says_nothing
from graftrec.io.table import Table, holds_float_lists

_SAMPLE_ROWS = 200
_BLOCK_ROWS = 8_192
"""Rows are converted in blocks, so that the result is the only whole copy."""
_TELLING_NAME = re.compile(r"embed|vector|latent|(?:^|_)(?:emb|vec|dim|factor|pca?)s?$")
_LIST_START = r"""\s*(?:[\[({]\s*[-+.\d]|[-+.\deE]+[\s,|;]+[-+.\deE]+[\s,|;]+[-+.\d])"""
_IS_LIST = r"^[\[({]|[|;\s]|,.*,|\.\d*,"
_GROUPED_NUMBER = r"-?\d{1,3}(?:[, ]\d{3})+\.\d+"
_BRACKETS = "[](){} \n"


def embedding_columns(table: Table, names: list[str], rules: Schema) -> dict[str, list[str]]:
    """The embeddings among these columns, each with its one column or its numbered ones."""
    chosen = {plain(name): kind for name, kind in rules.feature_kinds.items()}
    found, numbered = {}, defaultdict(dict)  # type: ignore[var-annotated]
    for name in names:
        kind = chosen.get(plain(name), "ignore")
        is_guessed = kind == "ignore" and not rules.literal
        is_declared = kind == "ignore" and declared_type(name) == "float_seq"
        if kind == "embedding" or is_declared or (is_guessed and _holds_vectors(table, name)):
            found["embedding" if is_made_up(name) else name] = [name]
        elif plain(name) not in chosen and (parts := re.fullmatch(r"(.*?)[\W_]*(\d+)\]?", name)):
            stem = parts[1] if parts[1] and not is_made_up(name) else "embedding"
            numbered[stem][int(parts[2])] = name
    for stem, own in numbered.items():
        columns = [own[number] for number in sorted(own)]
        is_run = min(own) <= 2 and max(own) - min(own) == len(own) - 1 > 0
        is_guessed = is_run and not rules.literal and stem not in found
        if chosen.get(plain(stem)) == "embedding" or (is_guessed and _are_axes(table, columns)):
            found[stem] = columns
    return found


def vector_blocks(table: Table, columns: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions of the rows that have a vector, and those vectors, a block at a time."""
    widths: dict[str, int] = {}
    for start in range(0, len(table), _BLOCK_ROWS):
        block = replace(table, frame=table.frame[columns][start : start + _BLOCK_ROWS])
        parts = {name: _numbers(block, name) for name in columns}
        rows = np.flatnonzero(sum(lengths for lengths, _ in parts.values()))
        if not len(rows):
            continue
        for name, (lengths, numbers) in parts.items():
            width = widths.setdefault(name, mode(lengths[rows].tolist()) or 1)
            if (is_ragged := lengths[rows] != width).any():
                row = rows[is_ragged.argmax()]
                _reject(
                    block,
                    name,
                    row,
                    f"has {lengths[row]} numbers, not as many as the others ({width}).",
                )
            if not (is_finite := np.isfinite(numbers)).all():
                problem = (
                    "is not a number."
                    if width == 1
                    else "holds something that is no finite number."
                )
                _reject(block, name, rows[is_finite.argmin() // width], problem)
        yield start + rows, np.hstack([x.reshape(len(rows), -1) for _, x in parts.values()])


def as_cells(vectors: np.ndarray) -> pd.Series:
    """Vectors as a table's column, without a copy."""
    lists = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), vectors.shape[1])
    return pd.Series(pd.arrays.ArrowExtensionArray(lists))


def _reject(table: Table, name: str, row: int, problem: str) -> NoReturn:
    replace(table, frame=table.frame[row : row + 1]).column(name).reject(
        np.ones(1, bool),
        f"{problem}\n  Mend it or leave it blank. If it is no embedding, say so with --feature.",
    )


def _holds_vectors(table: Table, name: str) -> bool:
    """Whether its cells are lists of measurements, unlike lists of tag ids, sizes or prices."""
    cells = table.frame[name]
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    is_text = isinstance(cells.dtype, pd.StringDtype)
    rows = np.flatnonzero(cells.notna() & (cells != "") if is_text else cells.notna())
    sample = replace(table, frame=cells.iloc[rows[:_SAMPLE_ROWS]].to_frame())
    if (lists := _real_lists(sample.frame[name])) is not None:
        is_float = pa.types.is_floating(lists.type.value_type)
    else:
        text = sample.column(name).filled
        if not (text.str.match(_LIST_START) & ~text.str.fullmatch(_GROUPED_NUMBER)).mean() >= 0.5:
            return False
        is_float = text.str.contains(r"[.eE]").any()
    lengths, numbers = _numbers(sample, name)
    known = numbers[np.isfinite(numbers)]
    if len(known) < 0.6 * len(numbers) or lengths.max(initial=0) < 2:
        return False
    is_even = len(set(lengths) - {0}) == 1
    if _TELLING_NAME.search(name.lower()):
        return True
    is_float |= bool(has_fractions := (known % 1).any()) or known.min() < 0
    return bool(is_float and sum(map(bool, (is_even, has_fractions, known.min() < 1))) >= 2)


def _are_axes(table: Table, columns: list[str]) -> bool:
    """Whether numbered columns hold a vector, unlike flags, codes or a few prices."""
    sample = replace(table, frame=table.frame[columns][:_SAMPLE_ROWS])
    parts = [_numbers(sample, name) for name in columns]
    numbers = np.concatenate([own for _, own in parts])
    known = numbers[np.isfinite(numbers)]
    if len(known) <= 0.9 * len(numbers) or max(lengths.max() for lengths, _ in parts) > 1:
        return False
    if _TELLING_NAME.search(re.sub(r"[\W\d_]+$", "", columns[0].lower())):
        return True
    is_fine = np.count_nonzero(known % 1) > np.count_nonzero(known) / 2
    is_centred = known.min() < 0 or known.max() <= 1
    return bool(is_fine and len(columns) >= (3 if is_centred else 16))


def _numbers(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """How many members each cell has, and all of them in a row. NaN for what is no number."""
    cells = table.frame[name]
    if cells.dtype.kind in "iuf":
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
        return (~np.isnan(numbers)).astype(int), _as_floats(pa.array(numbers[~np.isnan(numbers)]))
    if (lists := _real_lists(cells)) is None:
        if not isinstance(cells.dtype, pd.StringDtype):
            cells = table.column(name).cells
        text = cells.fillna("").str.strip()
        if not text.str.contains(_IS_LIST).any():
            is_filled = ~says_nothing(text)
            return is_filled.astype(int), _as_floats(pa.array(text[is_filled]))
        for separator in ",|;":
            text = text.str.replace(separator, " ")
        text = text.str.strip(_BRACKETS)
        lists = pc.ascii_split_whitespace(pa.array(text.mask(says_nothing(text))))
    lengths = pc.list_value_length(lists).fill_null(0)
    return np.asarray(lengths), _as_floats(pc.list_flatten(lists))


def _real_lists(cells: pd.Series) -> pa.Array | None:
    """The cells as Arrow's lists, if they are lists or arrays of one type."""
    if holds_float_lists(cells.dtype):
        return pa.array(cells)
    if cells.dtype == object:
        with suppress(pa.ArrowException, OverflowError):
            lists = pa.array(cells, from_pandas=True)
            if pa.types.is_list(lists.type) and not pa.types.is_nested(lists.type.value_type):
                return lists
    return None


def _as_floats(members: pa.Array) -> np.ndarray:
    with suppress(pa.ArrowException):
        return np.asarray(members.cast(pa.float32(), safe=False))
    return parse_numbers(pd.Series(members.to_pylist(), dtype="str").fillna("")).astype(np.float32)
