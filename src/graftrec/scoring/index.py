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

        how = faiss.SearchParametersIVF(nprobe=self.probes)
        if allowed is not None:
            flags = np.packbits(allowed, bitorder="little")
            how.sel = selector = faiss.IDSelectorBitmap(flags)  # noqa: F841 - Faiss only borrows it.
            how.nprobe = min(len(self.centroids), int(self.probes / allowed.mean() ** 0.5))
        with _one_thread():
            return self._faiss_index(vectors).search(users, n, params=how)[1].astype(np.int32)

    def _faiss_index(self, vectors: np.ndarray) -> Any:
        import faiss
        from faiss.contrib.ivf_tools import add_preassigned

        with _BUILDING:
            if not self._built:
                (cells, width), metric = self.centroids.shape, faiss.METRIC_INNER_PRODUCT
                if vectors.shape != (len(self.cells), width) or self.cells.max() >= cells:
                    raise ValueError("the index does not fit the vectors")
                coarse = faiss.IndexFlatIP(width)
                coarse.add(self.centroids)
                kind = faiss.ScalarQuantizer.QT_8bit
                index = faiss.IndexIVFScalarQuantizer(coarse, width, cells, kind, metric, False)
                # The quantiser learns nothing but each column's range.
                index.train(np.stack([vectors.min(axis=0), vectors.max(axis=0)]))
                add_preassigned(index, vectors, self.cells.astype(np.int64))
                self._built.append(index)
        return self._built[0]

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
