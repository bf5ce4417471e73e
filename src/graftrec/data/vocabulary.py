"""The mapping between the ids of users or items, which are text, and their numbers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

UNKNOWN = -1
_MANY = 10_000
"""For fewer ids, pandas's cached hash table is quicker than one that Arrow builds anew."""
_INTEGER = r"0|-?[1-9]\d*"


def is_among(ids: pd.Series | pd.Index, others: pd.Series | pd.Index) -> np.ndarray:
    """Which of `ids` are in `others`. On text, pandas's `isin` loops over `others` in Python."""
    return np.array(pc.is_in(*(pa.array(x, pa.large_string()) for x in (ids, others))))


@dataclass(frozen=True)
class Vocabulary:
    """Distinct ids. An id's position in `ids` is its number in every array and matrix."""

    ids: pd.Index
    integer: bool = False
    """Whether the ids came as integers, and so go back as integers."""

    @classmethod
    def from_ids(cls, *groups: pd.Series, integer: bool = False) -> "Vocabulary":
        """Sort by length, then text: "2" precedes "10", and the order of rows has no effect."""
        ids = pd.Index(pd.concat(groups).unique(), dtype="str").sort_values()
        return cls(ids[np.argsort(ids.str.len(), kind="stable")], integer)

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: pd.Series | pd.Index) -> np.ndarray:
        """The number of each id, or UNKNOWN."""
        if len(ids) < _MANY:
            return self.ids.get_indexer(ids).astype(np.int32)
        asked, known = (pa.array(x, pa.large_string()) for x in (ids, self.ids))
        return np.array(pc.index_in(asked, known).fill_null(UNKNOWN))

    def extended(self, ids: pd.Series) -> "Vocabulary":
        """Number new ids after the known ones, which keep their numbers."""
        new = ids[self.find(ids) == UNKNOWN].unique()
        return replace(self, ids=self.ids.append(pd.Index(new, dtype="str"))) if len(new) else self

    def of_one_type(self) -> "Vocabulary":
        """A copy that gives every selection of its ids back in one type, integer or text."""
        return replace(self, integer=self.integer and bool(self.ids.str.fullmatch(_INTEGER).all()))

    def subset(self, numbers: np.ndarray | slice) -> "Vocabulary":
        return replace(self, ids=self.ids[numbers])

    def as_given(self, numbers: np.ndarray) -> pd.Index:
        """The ids for `numbers`, in the type that they came in."""
        distinct, places = np.unique(numbers, return_inverse=True)
        ids = self.ids[distinct]
        if self.integer and ids.str.fullmatch(_INTEGER).all():
            ids = pd.to_numeric(ids)
        return ids[places]
