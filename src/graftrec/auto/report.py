"""How well the blend did on users that it was not fitted on, and what the tables were worth."""

from dataclasses import dataclass

import numpy as np

from graftrec.auto.cold_start_split import ColdStartSplit
from graftrec.auto.ranker_data import CandidateSet, RankerData
from graftrec.evaluation.metrics import per_user
from graftrec.evaluation.statistics import estimate
from graftrec.evaluation.validation import K
from graftrec.model.card import Gain, Share, ValidationResult, Worth
from graftrec.ranking.blend import CANDIDATES
from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.topk import NO_ITEM

STALE = 0.25
"""An item has stopped selling if this share of all likes have come since its last."""

Scores = dict[str, np.ndarray]
"""By part, (users, CANDIDATES)."""


@dataclass(frozen=True)
class Evidence:
    rehearsal: ColdStartSplit
    lessons: RankerData
    scores: Scores
    linear_scores: Scores

    @property
    def ordinary(self) -> list[str]:
        """The parts of a known user's list of known items."""
        parts = ["known", "repeats"] if self.rehearsal.split.repeats else ["known"]
        return [part for part in parts if part in self.scores]

    def result(self, without: dict[str, Scores]) -> ValidationResult:
        """`without` has, for "user" and "item", the linear scores had there been no such table."""
        relevant = self._relevant(self.ordinary)
        ndcg = self._ndcg(self.scores, self.ordinary)
        singles = {name: _ndcg(hit, relevant) for name, hit in self.lessons.single_hits.items()}
        return ValidationResult(
            rows=self.rehearsal.split.description,
            users=len(ndcg),
            ndcg=ndcg.mean(),
            popularity_ndcg=singles["popularity"].mean(),
            over_popularity=gain(ndcg, singles["popularity"]),
            single_ndcg={name: each.mean() for name, each in singles.items()},
            worth=[each for role in without for each in self._worths(role, without[role])],
            shares=self._shares(),
        )

    def _worths(self, role: str, without: Scores) -> list[Worth]:
        pairs = {"known users and items": (self.ordinary, self._ndcg(without, self.ordinary))}
        if role == "user" and "new_users" in self.scores:
            pairs["new users"] = ["new_users"], self._ndcg(without, ["new_users"])
        if role == "item" and "new_items" in self.scores:
            pairs["a list of new items"] = ["new_items"], self._by_chance()
        return [
            Worth(
                role=role,
                lists=lists,
                users=len(base),
                without=base.mean(),
                gain=gain(self._ndcg(self.linear_scores, parts), base),
            )
            for lists, (parts, base) in pairs.items()
            if len(base) > 1
        ]

    def _by_chance(self) -> np.ndarray:
        """The expected NDCG of new items in a random order, which is all that no features allow."""
        relevant, count = self._relevant(["new_items"]), self.rehearsal.new_items.sum()
        return _ndcg(np.tile(relevant[:, None] / count, min(K, count)), relevant)

    def _shares(self) -> list[Share]:
        parts = self.ordinary + ["new_items"] * ("new_items" in self.scores)
        listed = self._lists(self.scores, parts, "items")
        train, data, shares = self.rehearsal.train, self.rehearsal.split.data, []
        kinds = {"items with no likes yet": (self.rehearsal.new_items, data.popularity == 0)}
        if self.rehearsal.split.by_time:
            stale = [(x.popularity > 0) & (ItemStats.of(x).idle > STALE) for x in (train, data)]
            kinds["items that stopped selling"] = stale[0], stale[1]
        users = self.lessons.examples[parts[0]].users
        likes = self.rehearsal.ordinary[users]
        sizes = likes.sum(axis=1)
        for name, (then, now) in kinds.items():
            of_lists = then[listed[listed != NO_ITEM]].mean()
            of_likes = ((likes @ then)[sizes > 0] / sizes[sizes > 0]).mean()
            shares.append(
                Share(items=name, in_catalogue=now.sum(), of_lists=of_lists, of_likes=of_likes)
            )
        return shares

    def _relevant(self, parts: list[str]) -> np.ndarray:
        return np.sum([self.lessons.examples[part].relevant for part in parts], axis=0)

    def _ndcg(self, scores: Scores, parts: list[str]) -> np.ndarray:
        return _ndcg(self._lists(scores, parts, "hit"), self._relevant(parts))

    def _lists(self, scores: Scores, parts: list[str], column: str) -> np.ndarray:
        """A column of the examples, for each user's best K places among these parts."""
        examples: list[CandidateSet] = [self.lessons.examples[part] for part in parts]
        is_real = np.hstack([each.items[:, :CANDIDATES] != NO_ITEM for each in examples])
        merged = np.where(is_real, np.hstack([scores[part] for part in parts]), -np.inf)
        values = np.hstack([getattr(each, column)[:, :CANDIDATES] for each in examples])
        return np.take_along_axis(values, np.argsort(-merged, axis=1)[:, :K], axis=1)


def gain(scores: np.ndarray, base: np.ndarray) -> Gain:
    """A paired t interval over users."""
    mean, margin, _ = estimate(scores[None], base[None])
    return Gain(mean=mean, low=mean - margin, high=mean + margin)


def _ndcg(hit: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """For the users who have something to find."""
    judged = relevant > 0
    return per_user(hit[judged], relevant[judged], K)["ndcg"] if judged.any() else np.zeros(0)
