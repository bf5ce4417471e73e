"""Features of every kind as weighted tokens: the one-hot rows of GraphTransfer, Section 3.1."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pydantic import BaseModel

from graftrec.data.schema import FeatureKind
from graftrec.io.infer_types import LIST_PADDING, LIST_SEPARATORS, list_separator
from graftrec.io.parse import (
    DateOrder,
    as_day,
    date_order,
    parse_numbers,
    parse_times,
    says_nothing,
)
from graftrec.io.table import Column
from graftrec.messages import quote
from graftrec.util.sparse import scaled, unit_rows

BLANK = ""
BINS = 10
MAX_TOKENS = 20_000
"""Per column; the commonest are kept."""


class ColumnEncoder(BaseModel, frozen=True):
    """Turns one column into a block of the feature matrix."""

    name: str
    kind: FeatureKind
    tokens: tuple[str, ...] = (BLANK,)
    """One per matrix column. The first is the blank token."""
    weights: tuple[float, ...] = (1.0,)
    """Inverse frequencies, so that "the" or "Drama" counts for less than a rare token."""
    edges: tuple[float, ...] = ()
    """Where the bins of numbers and dates begin, after the first."""
    separator: str = "|"
    date_order: DateOrder | None = None

    @classmethod
    def fit(
        cls, column: Column, kind: FeatureKind, owners: np.ndarray, order: DateOrder | None
    ) -> "ColumnEncoder":
        """Learn the tokens of `column`. `owners` numbers the user or item of each row."""
        encoder = cls(name=column.name, kind=kind)
        if kind == "list":
            present = [
                each
                for each in LIST_SEPARATORS
                if column.values.str.contains(each, regex=False).any()
            ]
            separator = list_separator(column) or next(iter(present), "|")
            encoder = encoder.model_copy(update={"separator": separator})
        if kind == "date":
            encoder = encoder.model_copy(update={"date_order": date_order(column, order)})
        if kind in ("number", "date"):
            edges = _bin_edges(encoder._measure(column.values)[column.codes])
            encoder = encoder.model_copy(update={"edges": edges})

        size = int(owners.max()) + 1
        found = encoder._tokenise(column.values)
        tokens = pd.Index(found[found != BLANK].unique()).sort_values()
        holders = _incidence(found, tokens, column, owners, size).count_nonzero(axis=0)
        # A token that only one id has says nothing about any other.
        kept = np.argsort(-holders, kind="stable")[: min(MAX_TOKENS, (holders > 1).sum())]
        weights = np.log1p(len(np.unique(owners)) / holders[kept]).round(4)
        return encoder.model_copy(
            update={"tokens": (BLANK, *tokens[kept]), "weights": (1.0, *weights.tolist())}
        )

    def encode(self, column: Column, owners: np.ndarray, size: int) -> sp.csr_array:
        """A `size` x tokens block of unit rows. Ids with no value get the blank token."""
        found = self._tokenise(column.values)
        found = found[found != BLANK]
        block = _incidence(found, pd.Index(self.tokens), column, owners, size)
        blank = np.ones(size, bool)
        blank[owners[np.isin(column.codes, found.index)]] = False
        rows = np.flatnonzero(blank)
        block += sp.csr_array((np.ones(len(rows)), (rows, np.zeros_like(rows))), block.shape)
        return unit_rows(block * np.array(self.weights))

    def label(self, place: int) -> str:
        """A token as a person would put it: `genre "comedy"`, `price from 5 up to 10`."""
        token = self.tokens[place]
        if self.kind == "text":
            return f"the word {quote(token)}"
        if self.kind not in ("number", "date") or not token.startswith("bin "):
            return f"{self.name} {quote(token)}"
        show = as_day if self.kind == "date" else "{:g}".format
        at = int(token.removeprefix("bin "))
        start = f" from {show(self.edges[at - 1])}" if at else ""
        return self.name + start + (f" up to {show(self.edges[at])}" if self.edges[at:] else "")

    def _measure(self, values: pd.Series) -> np.ndarray:
        return (
            parse_times(values, self.date_order) if self.kind == "date" else parse_numbers(values)
        )

    def _tokenise(self, values: pd.Series) -> pd.Series:
        """The tokens of each value, under the position of that value as index."""
        if self.kind in ("number", "date"):
            measures = self._measure(values)
            bins = pd.Series(np.searchsorted(self.edges, measures, "right")).astype("str")
            # What is no number, such as "5+" or "on request", is a token of its own.
            other = values.str.casefold().mask(says_nothing(values), BLANK)
            return ("bin " + bins).mask(np.isnan(measures), other)
        values = values.str.normalize("NFC").str.casefold()
        if self.kind == "list":
            parts = values.str.split(self.separator).explode().astype("str")
            return parts.str.strip(LIST_PADDING)
        if self.kind == "text":
            return values.str.findall(r"\w\w+").explode().dropna().astype("str")
        return values


@dataclass(frozen=True)
class Features:
    """The encoded table of one side: a row for each id of its vocabulary."""

    encoders: tuple[ColumnEncoder, ...]
    matrix: sp.csr_array

    def __getitem__(self, rows: np.ndarray) -> "Features":
        return replace(self, matrix=self.matrix[rows])

    def __add__(self, more: "Features") -> "Features":
        return replace(self, matrix=sp.vstack([self.matrix, more.matrix], format="csr"))

    def padded(self, size: int) -> "Features":
        """With blank rows, up to `size`."""
        blank = sp.csr_array(~self.is_value[None], dtype=np.float32)
        return self + replace(self, matrix=blank[np.zeros(size - self.matrix.shape[0], int)])

    @property
    def is_value(self) -> np.ndarray:
        """For each column of the matrix, whether its token is other than the blank one."""
        return np.concatenate([np.arange(len(encoder.tokens)) > 0 for encoder in self.encoders])

    @property
    def described(self) -> np.ndarray:
        """Which rows have a known value."""
        return self.matrix @ self.is_value > 0

    def described_rows(self) -> sp.csr_array:
        """The matrix, with the other rows left empty."""
        matrix = scaled(self.matrix, self.described)
        matrix.eliminate_zeros()
        return matrix

    def blocks(self) -> list[sp.csr_array]:
        """For each column of the table, a 1 where an id has a token other than the blank one."""
        starts = np.flatnonzero(~self.is_value)
        stops = [*starts[1:], self.matrix.shape[1]]
        return [self.matrix[:, a + 1 : b].sign() for a, b in zip(starts, stops, strict=True)]

    def label(self, column: int) -> str:
        starts = np.flatnonzero(~self.is_value)
        at = np.searchsorted(starts, column, "right") - 1
        return self.encoders[at].label(column - starts[at])


def _bin_edges(measures: np.ndarray) -> tuple[float, ...]:
    """Quantiles, so that bins fill evenly, but few enough that a small table shares them."""
    known = measures[~np.isnan(measures)]
    bins = min(BINS, len(known) // 2)
    if bins < 2:
        return ()
    edges = np.quantile(known, np.arange(1, bins) / bins, method="higher")
    above = known[known > known.min()]
    # Where most values are the lowest one (a price of 0), the rest still get a bin.
    return tuple(np.unique(np.maximum(edges, above.min())).tolist()) if len(above) else ()


def _incidence(
    found: pd.Series, tokens: pd.Index, column: Column, owners: np.ndarray, size: int
) -> sp.csr_array:
    """A 1 where an owner has a token, on any of its rows."""
    places = tokens.get_indexer(found)
    values, places = found.index.to_numpy()[places >= 0], places[places >= 0]
    distinct = len(column.values)
    by_value = sp.csr_array((np.ones(len(places)), (values, places)), (distinct, len(tokens)))
    by_owner = sp.csr_array((np.ones(len(owners)), (owners, column.codes)), (size, distinct))
    return (by_owner @ by_value).sign()
