"""Directed links between users, such as friendships, or between items, such as citations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.vocabulary import UNKNOWN, Vocabulary


@dataclass(frozen=True)
class LinkList:
    """Links by their ids, in the order in which they were given. Weight 0 says there is none."""

    sources: pd.Index
    targets: pd.Index
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: np.ndarray | slice) -> "LinkList":
        return LinkList(self.sources[rows], self.targets[rows], self.weights[rows])

    def __add__(self, later: "LinkList") -> "LinkList":
        """Of several rows for one pair, the last is kept."""
        ends = self.sources.append(later.sources), self.targets.append(later.targets)
        both = LinkList(*ends, np.concatenate([self.weights, later.weights]))
        return both[~pd.MultiIndex.from_arrays(ends).duplicated(keep="last")]

    @property
    def ids(self) -> pd.Index:
        """The distinct ids at either end of a link."""
        exists = self.weights > 0
        return self.sources[exists].append(self.targets[exists]).unique()

    def matrix(self, ids: Vocabulary, earlier: sp.csr_array | None = None) -> sp.csr_array:
        """Sources x targets: the `earlier` links and these. The last row for a pair decides."""
        size = len(ids)
        old = sp.coo_array((size, size) if earlier is None else earlier, dtype=np.float32)
        rows, columns = (
            np.r_[old.row, ids.find(self.sources)],
            np.r_[old.col, ids.find(self.targets)],
        )
        weights = np.r_[old.data, self.weights]
        is_kept = ~pd.Index(rows.astype(np.int64) << 32 | columns).duplicated(keep="last")
        is_kept &= (weights > 0) & (rows != UNKNOWN) & (columns != UNKNOWN)
        return sp.csr_array((weights[is_kept], (rows[is_kept], columns[is_kept])), (size, size))

    def news_to(self, links: sp.csr_array | None, ids: Vocabulary) -> "LinkList":
        """The rows that would add a link to `links`, or take one away."""
        rows, columns = ids.find(self.sources), ids.find(self.targets)
        is_there = (rows != UNKNOWN) & (columns != UNKNOWN) & (links is not None)
        if links is not None and is_there.any():
            is_there[is_there] = links[rows[is_there], columns[is_there]] > 0
        return self[is_there != (self.weights > 0)]
