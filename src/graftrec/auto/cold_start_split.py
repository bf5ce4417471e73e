"""A split that also withholds whole users and items, so that newcomers can be rehearsed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.evaluation.splits import Split
from graftrec.ranking.blend import SEGMENTS
from graftrec.util.sparse import scaled

WITHHELD = 0.05
FEWEST_WITHHELD = 30
"""Small data withholds this many instead, if that is within a seventh."""
MAX_USERS = 15_000
MIN_USERS = 1_000
MAX_CELLS = 400_000_000
"""Users times items. A large catalogue is scored for fewer users."""


@dataclass(frozen=True)
class ColdStartSplit:
    split: Split
    """Its training rows lack the withheld users and items."""
    ordinary: sp.csr_array
    """The likes that the split would have held out in any case."""
    withheld_items: np.ndarray

    @classmethod
    def of(cls, split: Split, rng: np.random.Generator) -> "ColdStartSplit":
        users, items = _some(split.train.active_users, rng), _some(split.train.active_items, rng)
        return cls(split.with_cold_start(users, items), split.held_out.liked, items)

    @property
    def train(self) -> Dataset:
        return self.split.train

    @cached_property
    def tuning(self) -> Split:
        """For choosing a scorer's options: the likes of known users for known items."""
        split = replace(self.split, repeats=False)
        vars(split).update(train=self.train, relevant=self.relevant("known"))
        return split

    @cached_property
    def new_items(self) -> np.ndarray:
        """The withheld items and real arrivals. Others with no likes may not have existed yet."""
        is_new = (self.train.popularity == 0) & (self._window("new_items").sum(axis=0) > 0)
        is_new[self.withheld_items] = True
        return is_new

    def relevant(self, part: str) -> sp.csr_array:
        """The likes that this part's ranker should find."""
        window, kind = self._window(part), SEGMENTS[part].items
        if kind == "own":
            return window * self.train.liked
        is_known = self.train.popularity > 0
        return scaled(window > self.train.seen, columns=is_known == (kind == "known")) > 0

    def likes(self, part: str) -> np.ndarray:
        """For each user, the number of all likes among which the part's are counted."""
        return np.diff(self._window(part).indptr)

    def users(self, has_history: bool, rng: np.random.Generator) -> np.ndarray:
        """In random order, so that stopping early leaves a fair sample."""
        is_kind = (np.diff(self.train.liked.indptr) > 0) == has_history
        users = rng.permutation(np.flatnonzero(is_kind & (self.likes("new_items") > 0)))
        return users[: np.clip(MAX_CELLS // len(self.train.items), MIN_USERS, MAX_USERS)]

    def _window(self, part: str) -> sp.csr_array:
        """In a random split any of a newcomer's likes could come next, so all are used."""
        for_newcomers = part not in ("known", "repeats")
        return self.split.data.liked if for_newcomers and not self.split.by_time else self.ordinary


def _some(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count = max(int(WITHHELD * len(numbers)), min(FEWEST_WITHHELD, len(numbers) // 7))
    return rng.choice(numbers, count, replace=False)
