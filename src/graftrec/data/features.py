"""Features of every kind as weighted tokens: the one-hot rows of GraphTransfer, Section 3.1."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from graftrec.data.events import as_day
from graftrec.data.names import plain
from graftrec.data.schema import DateOrder, FeatureKind
from graftrec.messages import quote
from graftrec.util.sparse import scaled

BLANK = ""
CATEGORY_WORDS = ("genre", "categor", "department", "topic", "kind", "type")


class ColumnEncoder(BaseModel, frozen=True):
    """What was learned of one table column, by which io/encoders.py makes it a matrix block."""

    name: str
    kind: FeatureKind | Literal["embedding"]
    tokens: tuple[str, ...] = (BLANK,)
    """One per matrix column. The first is the blank token."""
    weights: tuple[float, ...] = (1.0,)
    """Inverse frequencies, so that "the" or "Drama" counts for less than a rare token."""
    edges: tuple[float, ...] = ()
    """Where the bins of numbers and dates begin, after the first."""
    separator: str = "|"
    date_order: DateOrder | None = None
    cuts_words: bool = False
    """Whether text is also cut at underscores and between characters of Chinese or Japanese, and
    not at vowel signs."""
    anchors: tuple[tuple[float, ...], ...] = ()
    """For an embedding, a vector for each token: the column's mean for the blank one, and for each
    other a direction from that mean."""

    @property
    def names_categories(self) -> bool:
        """Whether its name says that the column sorts things by what they are."""
        return any(word in plain(self.name) for word in CATEGORY_WORDS)

    def label(self, place: int) -> str:
        """A token as a person would put it: `genre "comedy"`, `price from 5 up to 10`."""
        token = self.tokens[place]
        if self.kind == "text":
            return f"the word {quote(token)}"
        if self.kind == "embedding":
            return f"a similar {self.name}"
        if self.kind not in ("number", "date") or not token.startswith("bin "):
            return f"{self.name} {quote(token)}"
        show = as_day if self.kind == "date" else "{:g}".format
        at = int(token.removeprefix("bin "))
        start = f" from {show(self.edges[at - 1])}" if at else ""
        return self.name + start + (f" up to {show(self.edges[at])}" if self.edges[at:] else "")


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
        """These features with blank rows appended, up to `size` rows."""
        blank = sp.csr_array(~self.is_value[None], dtype=np.float32)
        return self + replace(self, matrix=blank[np.zeros(size - self.matrix.shape[0], int)])

    @property
    def is_value(self) -> np.ndarray:
        """For each column of the matrix, whether its token is other than the blank one."""
        return np.concatenate([np.arange(len(encoder.tokens)) > 0 for encoder in self.encoders])

    @cached_property
    def distinctive(self) -> np.ndarray:
        """How much each token says about what a thing is: a rare category most, a number least."""
        by_kind = [
            0.3 if x.kind in ("number", "date") else 2 if x.names_categories else 1
            for x in self.encoders
        ]
        weights = self.is_value * np.repeat(by_kind, [len(x.tokens) for x in self.encoders])
        holders = np.bincount(self.matrix.indices, minlength=self.matrix.shape[1]).clip(1)
        return (weights * np.log1p(self.matrix.shape[0] / holders)).astype(np.float32)

    @property
    def described(self) -> np.ndarray:
        """Which rows have a known value."""
        return self.matrix @ self.is_value > 0

    def described_rows(self) -> sp.csr_array:
        """The matrix, with the rows that have no known value left empty."""
        matrix = scaled(self.matrix, self.described)
        matrix.eliminate_zeros()
        return matrix

    def blocks(self) -> list[sp.csr_array]:
        """For each column of the table, a 1 where an id has a token other than the blank one."""
        starts = np.flatnonzero(~self.is_value)
        stops = [*starts[1:], self.matrix.shape[1]]
        return [self.matrix[:, a + 1 : b].sign() for a, b in zip(starts, stops, strict=True)]

    def label(self, column: int) -> str:
        """A column of the matrix in words, as in `genre "comedy"`."""
        starts = np.flatnonzero(~self.is_value)
        at = np.searchsorted(starts, column, "right") - 1
        return self.encoders[at].label(column - starts[at])
