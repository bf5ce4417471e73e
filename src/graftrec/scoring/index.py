"""Approximate search for the largest dot products: an inverted file (IVF) index, by Faiss."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

HAS_FAISS = sys.platform != "darwin"
"""On macOS the wheels of Faiss and PyTorch crash in one process, so search is exact there."""
_SAMPLE_PER_CELL, _STEPS = 40, 8
"""Of k-means. Faiss warns below 39 vectors a cell."""
_FEWEST = (2 * _SAMPLE_PER_CELL) ** 2
_NARROW_SHARE, _NARROW_USERS, _NARROW_KEPT = 0.1, 16, 3
"""A filter that allows less than this share, such as the cold items, gets an index of its own once
so many users are searched for together. The lists are the same, and found about five times sooner.
"""


@dataclass(frozen=True)
class VectorIndex:
    """Item vectors sorted into cells, of which a search reads only the most promising.

    Only the cells are saved, as plain arrays, since Faiss's own files are unsafe to open. Its
    index is rebuilt from them on first use, with 8 bits a number.
    """

    centroids: np.ndarray
    cells: np.ndarray
    """The cell of each item."""
    probes: int = 24
    """How many cells a search reads."""
    _built: list[Any] = field(default_factory=list, init=False, repr=False, compare=False)
    _narrow: dict[bytes, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """Indexes of only the items that recent narrow filters allow, by their packed flags."""

    @classmethod
    def for_vectors(cls, vectors: np.ndarray) -> "VectorIndex | None":
        """An index, or None if the vectors are too few to be clustered."""
        if len(vectors) < _FEWEST or not HAS_FAISS:
            return None
        import faiss

        cells = 2 * int(np.sqrt(len(vectors)))
        kmeans = faiss.Kmeans(
            vectors.shape[1],
            cells,
            niter=_STEPS,
            spherical=True,
            max_points_per_centroid=_SAMPLE_PER_CELL,
        )
        kmeans.train(vectors)
        return cls(kmeans.centroids, np.empty(0, np.int32)).with_vectors(vectors, np.arange(0))

    def with_vectors(self, vectors: np.ndarray, changed: np.ndarray) -> "VectorIndex":
        """For `vectors`, of which some have `changed` and the last may be new."""
        cells = np.pad(self.cells, (0, len(vectors) - len(self.cells)))
        rows = np.r_[changed, len(self.cells) : len(vectors)]
        for some in np.array_split(rows, len(rows) // 2048 + 1):
            cells[some] = (vectors[some] @ self.centroids.T).argmax(axis=1)
        return VectorIndex(self.centroids, cells, self.probes)

    def search(
        self, vectors: np.ndarray, users: np.ndarray, n: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        """(users, n): `allowed` items whose `vectors` are likely the best, padded with -1."""
        import faiss

        with _one_thread():
            index, bounds = self._whole(vectors)
            how = faiss.SearchParametersIVF(nprobe=self.probes)
            if allowed is not None:
                flags = np.packbits(allowed, bitorder="little")
                share = np.count_nonzero(allowed) / len(allowed)
                how.nprobe = min(len(self.centroids), int(self.probes / share**0.5))
                how.sel = selector = faiss.IDSelectorBitmap(flags)  # noqa: F841 - Faiss borrows it.
                if share < _NARROW_SHARE:
                    key, is_worth_building = flags.tobytes(), len(users) >= _NARROW_USERS
                    if is_worth_building or key in self._narrow:
                        index = self._of_only(vectors, bounds, allowed, key)
            return index.search(users, n, params=how)[1].astype(np.int32)

    def _whole(self, vectors: np.ndarray) -> tuple[Any, np.ndarray]:
        """The Faiss index of all `vectors`, and each column's least and greatest value."""
        with _BUILDING:
            if not self._built:
                cells, width = self.centroids.shape
                if vectors.shape != (len(self.cells), width) or self.cells.max() >= cells:
                    raise ValueError("the index does not fit the vectors")
                bounds = np.stack([vectors.min(axis=0), vectors.max(axis=0)])
                self._built.append((self._faiss_index(vectors, bounds, slice(None)), bounds))
        return self._built[0]

    def _of_only(
        self, vectors: np.ndarray, bounds: np.ndarray, rows: np.ndarray, key: bytes
    ) -> Any:
        with _BUILDING:
            if key not in self._narrow:
                if len(self._narrow) == _NARROW_KEPT:
                    del self._narrow[next(iter(self._narrow))]
                self._narrow[key] = self._faiss_index(vectors, bounds, rows)
            return self._narrow[key]

    def _faiss_index(
        self, vectors: np.ndarray, bounds: np.ndarray, rows: np.ndarray | slice
    ) -> Any:
        import faiss
        from faiss.contrib.ivf_tools import add_preassigned

        (cells, width), metric = self.centroids.shape, faiss.METRIC_INNER_PRODUCT
        coarse = faiss.IndexFlatIP(width)
        coarse.add(self.centroids)
        kind = faiss.ScalarQuantizer.QT_8bit
        index = faiss.IndexIVFScalarQuantizer(coarse, width, cells, kind, metric, False)
        index.train(bounds)  # The quantiser learns nothing but each column's range.
        numbers = np.arange(len(vectors))[rows]
        add_preassigned(index, vectors[rows], self.cells[rows].astype(np.int64), numbers)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        return VectorIndex, (self.centroids, self.cells, self.probes)


_BUILDING = threading.Lock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Blocks of users already run on every core. The setting belongs to the calling thread."""
    import faiss

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
