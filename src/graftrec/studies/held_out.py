"""One split into training, validation and test rows, which every model of a comparison shares."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.evaluation import splits
from graftrec.evaluation.holdout import MIN_USERS, Holdout
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError, quote
from graftrec.options import lookup
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query
from graftrec.util.sparse import scaled

PAPERS_SHARES = {"graphtransfer": "72/8/20", "atgcn": "80/10/10"}
SPLITS = {
    "random": "of user-item pairs, at random",
    "per-user": "of each user's items, at random",
    "time": "of events, in order of time",
    "cold-items": "of items, at random",
    "cold-users": "of users, at random",
}


@dataclass(frozen=True)
class Shares:
    """In percent. What they leave of 100 is not used."""

    train: float
    validation: float
    test: float

    @classmethod
    def parse(cls, text: str) -> "Shares":
        found = re.fullmatch("/".join([r"(\d+(?:\.\d+)?)"] * 3), PAPERS_SHARES.get(text, text))
        shares = [float(each) for each in found.groups()] if found else [0]
        if min(shares) <= 0 or sum(shares) > 100 + 1e-9:
            raise GraftrecError(
                f"--shares cannot be {quote(text)}. Give training, validation and test in percent, "
                f"as in 72/8/20, or a paper's: {', '.join(PAPERS_SHARES)}."
            )
        return cls(*shares)

    def __str__(self) -> str:
        return f"{self.train:g}/{self.validation:g}/{self.test:g}"


@dataclass(frozen=True)
class EvaluationSplit:
    split: str
    shares: Shares
    seed: int
    learned: Dataset
    """The training and validation rows."""
    test: Dataset

    @classmethod
    def of(cls, data: Dataset, split: str, shares: Shares, seed: int) -> "EvaluationSplit":
        lookup(SPLITS, split, "split")
        is_test = _held(data, split, shares.test, seed)
        is_learned = ~is_test
        if (used := shares.train + shares.validation + shares.test) < 100 - 1e-9:
            is_learned &= _held(data, split, used, seed)
        parts = (data.with_events(data.events[rows]) for rows in (is_learned, is_test))
        held_out = cls(split, shares, seed, *parts)
        if len(held_out.users) < MIN_USERS:
            raise GraftrecError(
                f"only {len(held_out.users)} users could be tested on this {split} split, and a "
                f"comparison needs {MIN_USERS}.\n  Try another --split, or other --shares."
            )
        return held_out

    def __str__(self) -> str:
        return f"{self.shares} {SPLITS[self.split]}; {len(self.users):,} users are tested"

    @property
    def holdout(self) -> Holdout:
        share = self.shares.validation / (self.shares.train + self.shares.validation)
        return Holdout("time" if self.split == "time" else "random", share=share)

    @cached_property
    def validation(self) -> Validation:
        rng = np.random.default_rng(self.seed)
        if (split := self.holdout.split(self.learned, rng)) is None:
            raise GraftrecError("too few users to tune on. Give larger --shares or more data.")
        return Validation(split, rng)

    @cached_property
    def catalogue(self) -> np.ndarray:
        """Which items are ranked."""
        if self.split == "cold-items":
            return self.test.seen.count_nonzero(axis=0) > 0
        return np.ones(len(self.test.items), bool)

    @cached_property
    def users(self) -> np.ndarray:
        has_history = np.diff(self.learned.liked.indptr) > 0
        to_find = np.diff(self._new_likes.indptr) > 0
        return np.flatnonzero(to_find & (has_history | (self.split == "cold-users")))

    @cached_property
    def relevant(self) -> sp.csr_array:
        return self._new_likes[self.users]

    def lists(self, combiner: Combiner, k: int) -> np.ndarray:
        among = self.catalogue if self.split == "cold-items" else None
        eligible = ItemFilter(self.learned.seen[self.users], among)
        return combiner.rank(Query.of(self.learned, self.users), eligible, k).items

    @cached_property
    def _new_likes(self) -> sp.csr_array:
        return scaled(self.test.liked > self.learned.seen)


def _held(data: Dataset, split: str, percent: float, seed: int) -> np.ndarray:
    """For each event, whether this kind of split holds it out."""
    if split == "time":
        if not data.events.has_times:
            raise GraftrecError(
                "--split time needs events at different times.\n"
                "  Name their column with --time-col, or choose another split."
            )
        return splits.time_split(data, percent / 100).held
    draw: dict[str, Callable[..., splits.Split]] = {
        "random": splits.random_split,
        "per-user": splits.per_user_split,
        "cold-items": splits.cold_item_split,
        "cold-users": splits.cold_user_split,
    }
    return draw[split](data, percent / 100, np.random.default_rng([seed, 1])).held
