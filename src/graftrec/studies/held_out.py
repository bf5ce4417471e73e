"""One division into training, validation and test events, which every compared model shares."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.evaluation import splits
from graftrec.evaluation.holdout import MIN_USERS, Holdout
from graftrec.evaluation.ranked_lists import RankedLists
from graftrec.evaluation.scorecard import GroundTruth
from graftrec.evaluation.splits import Split
from graftrec.evaluation.validation import Validation
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, note, quote
from graftrec.options import lookup
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import NO_ITEM
from graftrec.util.sparse import scaled

PAPERS_SHARES = {"graphtransfer": "72/8/20", "atgcn": "80/10/10"}
SPLITS: dict[str, Callable[[Dataset, float, np.random.Generator, bool], Split]] = {
    "random": splits.random_split,
    "per-user": lambda data, share, rng, _: splits.per_user_split(data, share, rng),
    "time": lambda data, share, *_: splits.time_split(data, share),
    "last": lambda data, *_: splits.last_split(data),
    "cold-items": lambda data, share, rng, _: splits.cold_item_split(data, share, rng),
    "cold-users": lambda data, share, rng, _: splits.cold_user_split(data, share, rng),
}
"""By the name that `--split` takes: a function of the data, a share, a generator and `repeats`."""


@dataclass(frozen=True)
class Shares:
    """The three parts in percent. What they leave of 100 is not used."""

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
class SplitPlan:
    """How the user asked for the events to be divided. Its methods make the divisions."""

    kind: str
    shares: Shares
    seed: int = 0
    repeats: bool = False
    """Whether lists may hold what a user already likes, which then counts as a hit."""

    def __post_init__(self) -> None:
        lookup(SPLITS, self.kind, "split")

    @property
    def validation_share(self) -> float:
        """The validation events, as a share of the events that are not test events."""
        return self.shares.validation / (self.shares.train + self.shares.validation)

    def hold_out(self, data: Dataset, share: float, stream: int = 1) -> Split:
        """Hold out `share` of `data`. Each `stream` has random numbers of its own."""
        if self.kind == "time" and not data.events.has_times:
            raise GraftrecError(
                "a split by time needs events at different times.\n"
                "  Name their column with --time-col, or choose another --split."
            )
        rng = np.random.default_rng([self.seed, stream])
        return replace(SPLITS[self.kind](data, share, rng, self.repeats), repeats=self.repeats)

    def folds(self, data: Dataset, number: int = 1) -> list["EvaluationSplit"]:
        """One split or, for a rolling back-test, several in order of time."""
        if number > 1 and self.kind not in ("time", "last"):
            raise GraftrecError(
                f"--folds rolls forward in time, so it cannot go with --split {self.kind}.\n"
                "  Choose --split time or --split last."
            )
        if self.kind == "last":
            parts = [self.hold_out(data, 0)]
            while len(parts) < number:
                parts.insert(0, self.hold_out(parts[0].train, 0))
        else:
            parts = [self._window(data, fold, number) for fold in range(number)]
        if number > 1:
            parts = [
                replace(part, description=f"window {nth} of {number} in time")
                for nth, part in enumerate(parts, 1)
            ]
        return [self.testing_on(part) for part in parts]

    def testing_on(self, split: Split) -> "EvaluationSplit":
        """Test on the held-out events of `split`."""
        has_relevant = np.flatnonzero(np.diff(split.relevant.indptr))
        users = has_relevant if self.kind == "cold-users" else split.users
        relevant = scaled(split.relevant[users])
        return EvaluationSplit(
            self, split.description, split.train, split.held_out, users, relevant
        )

    def testing_on_file(self, data: Dataset, truth: GroundTruth) -> "EvaluationSplit":
        """Learn from all of `data`, and test every user of `truth`, as `evaluate` does."""
        known = data.with_ids("user", truth.test.users.ids)
        return EvaluationSplit(
            self, "the test file", known, truth.test, truth.users, truth.relevant
        )

    def _window(self, data: Dataset, fold: int, folds: int) -> Split:
        """Hold out one of `folds` equal parts of the test share, and drop the later parts."""
        shares = self.shares
        split = self.hold_out(data, shares.test / 100 * (1 - fold / folds))
        is_used = ~self.hold_out(data, shares.test / 100 * (1 - (fold + 1) / folds)).held
        if (total := shares.train + shares.validation + shares.test) < 100 - 1e-9:
            is_used &= self.hold_out(data, total / 100).held
        return replace(split, data=data.with_events(data.events[is_used]), held=split.held[is_used])


def kind_of_test(data: Dataset, truth: GroundTruth) -> str:
    """The kind of split that a test file looks like, so that validation can imitate it."""
    test, known = truth.test.events, data.events
    if not np.isin(test.item, known.item).any():
        return "cold-items"
    if not np.isin(test.user, known.user).any():
        return "cold-users"
    if test.time.min() >= known.time.max() > known.time.min():
        return "time"
    first_test = test.first_times(len(truth.test.users))
    has_times = known.has_times and not np.isnan(test.time).all()
    return "last" if has_times and not (known.time > first_test[known.user]).any() else "random"


@dataclass(frozen=True)
class EvaluationSplit:
    """The events that models may learn from, and what their lists are then tested against."""

    plan: SplitPlan
    description: str
    """The test events in words."""
    known: Dataset
    """The training and validation events."""
    test: Dataset
    """The test events. Its items are those of `known`, perhaps followed by others."""
    users: np.ndarray
    """The tested users, by their numbers in `known`."""
    relevant: sp.csr_array
    """For each tested user, the items to find."""

    def __post_init__(self) -> None:
        if len(self.users) < MIN_USERS:
            raise GraftrecError(
                f"only {count(len(self.users), 'user')} could be tested on {self.description}, and "
                f"a comparison needs {MIN_USERS}.\n  Try another --split, or other --shares."
            )

    def __str__(self) -> str:
        return f"{len(self.users):,} users are tested on {self.description}"

    @property
    def holdout(self) -> Holdout:
        """How a model that tunes itself, such as the default one, is to validate."""
        kind = self.plan.kind if self.plan.kind in ("time", "last") else "random"
        return Holdout(kind, repeats=self.plan.repeats, share=self.plan.validation_share)

    @cached_property
    def cold_validation(self) -> "EvaluationSplit | None":
        """For a cold split, further cold users or items, by which options are chosen."""
        if not self.plan.kind.startswith("cold"):
            return None
        try:
            return self.plan.testing_on(self._validation_split())
        except GraftrecError:
            note("too few cold validation events, so options are chosen on known users and items.")
            return None

    @cached_property
    def validation(self) -> Validation:
        """The events of known users and items that choose a run's epochs."""
        rng, cold = np.random.default_rng(self.plan.seed), self.cold_validation
        if self.plan.kind == "per-user":
            split: Split | None = self._validation_split()
        else:
            split = self.holdout.split(self.known if cold is None else cold.known, rng)
        if split is None or len(split.users) < MIN_USERS:
            raise GraftrecError("too few users to tune on. Give larger --shares or more data.")
        return Validation(split, rng)

    @cached_property
    def candidates(self) -> np.ndarray:
        """For each item of `known`, whether it is ranked."""
        if self.plan.kind == "cold-items":
            return self.test.seen.count_nonzero(axis=0)[: len(self.known.items)] > 0
        return np.ones(len(self.known.items), bool)

    def lists(self, combiner: Combiner, k: int, histories: Dataset | None = None) -> np.ndarray:
        """Each tested user's `k` best items, given their events in `histories`, or in `known`."""
        query = Query.from_dataset(self.known if histories is None else histories, self.users)
        candidates = None if self.candidates.all() else self.candidates
        return combiner.rank(query, ItemFilter(self._excluded, candidates), k).items

    def read_lists(self, source: Source, k: int) -> np.ndarray:
        """As `lists`, from another system's table, less the items that no model may list."""
        users, size = self.known.users.subset(self.users), len(self.known.items)
        lists = RankedLists.read(source, self.known.rules, users, self.test.items)
        items = lists.items.clip(max=size - 1)
        is_barred = (self._excluded[lists.users, items] > 0) | ~self.candidates[items]
        if dropped := int((is_barred := is_barred & (lists.items < size)).sum()):
            note(
                f"{lists.name}: dropped {count(dropped, 'item')} that no model may list either, "
                "such as those that their user has already seen."
            )
        top = lists.top(k, ~is_barred)
        return np.where(top < len(self.test.items), top, NO_ITEM)

    @cached_property
    def _excluded(self) -> sp.csr_array:
        nothing = np.zeros(len(self.known.events), bool)
        return Split(self.known, nothing, "", False, self.plan.repeats).barred[self.users]

    def _validation_split(self) -> Split:
        return self.plan.hold_out(self.known, self.plan.validation_share, stream=2)
