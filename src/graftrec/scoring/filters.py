"""Which items each user may be given."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class ItemFilter:
    """An item is eligible if it is `open` or `granted`, and not `barred`."""

    barred: sp.csr_array
    """Users x items."""
    open: np.ndarray | None = None
    """A flag for each item, for everyone. None opens all."""
    granted: sp.csr_array | None = None
    """Users x items."""

    @classmethod
    def only(cls, items: np.ndarray, catalogue: int) -> "ItemFilter":
        """Each row of `items`, (users, m), for its user."""
        shape, offsets = (len(items), catalogue), np.arange(len(items) + 1) * items.shape[1]
        granted = sp.csr_array((np.ones(items.size, bool), items.ravel(), offsets), shape)
        return cls(sp.csr_array(shape, dtype=bool), np.zeros(catalogue, bool), granted)

    def __getitem__(self, rows: slice | np.ndarray) -> "ItemFilter":
        granted = None if self.granted is None else self.granted[rows]
        return replace(self, barred=self.barred[rows], granted=granted)

    def mask(self) -> np.ndarray:
        mask = np.ones(self.barred.shape, bool)
        if self.open is not None:
            mask &= self.open
        if self.granted is not None:
            mask[self.granted.nonzero()] = True
        mask[self.barred.nonzero()] = False
        return mask

    def strike(self, scores: np.ndarray) -> np.ndarray:
        """Set the others' scores to minus infinity, in place."""
        scores[self.barred.nonzero() if self.open is None else ~self.mask()] = -np.inf
        return scores
