"""How well a blend did on users that its rankers had not seen, and what side information added."""

from dataclasses import dataclass, field

import numpy as np

from graftrec.auto.ranker_data import TAIL, CandidateSet, RankerData
from graftrec.auto.ranker_trainer import RankerFit
from graftrec.auto.tasks import ColdStartSplit, RankingTask
from graftrec.evaluation.metrics import per_user
from graftrec.evaluation.statistics import estimate
from graftrec.evaluation.validation import K
from graftrec.model.card import Ablation, Interval, Share, ValidationResult
from graftrec.scoring.item_stats import ItemStats
from graftrec.scoring.topk import NO_ITEM, top_k

STALE = 0.25
"""An item has stopped selling if this share of all likes have come since its last."""
_ROWS = {
    "next": "the next item after each held-out event",
    "cart": "the rest of each held-out basket",
}


@dataclass(frozen=True)
class CrossValidation:
    """The cross-validated scores of one task's candidates, by kind of item."""

    split: ColdStartSplit
    task: RankingTask
    data: RankerData
    sources: dict[str, list[str]]
    """For each kind of side information, the signals that there would not be without it."""
    fits: dict[str, RankerFit] = field(default_factory=dict)
    without: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    """For each kind of side information, the linear scores had there been none."""

    @property
    def kinds(self) -> list[str]:
        """The kinds of item in an ordinary list."""
        kinds = ["warm", "repeat"] if self.data.single_hits_with_repeats else ["warm"]
        return [kind for kind in kinds if kind in self.fits]

    @property
    def users(self) -> int:
        """How many had something to find in such a list."""
        return int(np.count_nonzero(self._relevant(self.kinds)))

    def result(self, cold_users: "CrossValidation | None") -> ValidationResult:
        hits, relevant = (
            self.data.single_hits_with_repeats or self.data.single_hits,
            self._relevant(self.kinds),
        )
        ndcg = self._ndcg({kind: self.fits[kind].scores for kind in self.kinds})
        is_extra, popularity = self.task.mode in _ROWS, _ndcg(hits["popularity"], relevant)
        return ValidationResult(
            rows=_ROWS.get(self.task.mode, self.split.split.description),
            users=len(ndcg),
            ndcg=ndcg.mean(),
            popularity_ndcg=popularity.mean(),
            over_popularity=interval(ndcg, popularity),
            single_ndcg=single_ndcg(hits, relevant),
            worth=[]
            if is_extra
            else [x for each in self.sources for x in self._ablations(each, cold_users)],
            shares=[] if is_extra else self._shares(),
        )

    def _ablations(self, source: str, cold_users: "CrossValidation | None") -> list[Ablation]:
        found = [self._ablation(source, "known users and items", self.kinds)]
        if source.startswith("user") and cold_users is not None and "warm" in cold_users.fits:
            found.append(cold_users._ablation(source, "new users", ["warm"]))
        if source.startswith("item") and "cold" in self.fits:
            found.append(self._ablation(source, "a list of new items", ["cold"]))
        return [each for each in found if each is not None]

    def _ablation(self, source: str, lists: str, kinds: list[str]) -> Ablation | None:
        scores = {kind: self.fits[kind].linear_scores for kind in kinds}
        lacking = {kind: self.without.get(source, {}).get(kind, scores[kind]) for kind in kinds}
        is_only_source = kinds == ["cold"] and "cold" not in self.without.get(source, {})
        base = self._by_chance() if is_only_source else self._ndcg(lacking)
        if self.task.mode == "none":
            # Side information chose these candidates, so ranking them without it proves little.
            hits = self.data.single_hits
            others = (hits[name] for name in hits if name not in self.sources[source])
            base = max((_ndcg(x, self._relevant(kinds)) for x in others), key=np.mean)
        if len(base) < 2:
            return None
        gain = interval(self._ndcg(scores), base)
        return Ablation(role=source, lists=lists, users=len(base), without=base.mean(), gain=gain)

    def _by_chance(self) -> np.ndarray:
        """The expected NDCG of cold items in a random order, as it is with no features."""
        relevant, count = self._relevant(["cold"]), self.split.cold_items.sum()
        return _ndcg(np.tile(relevant[:, None] / count, min(K, count)), relevant)

    def _shares(self) -> list[Share]:
        kinds = self.kinds + ["cold"] * ("cold" in self.fits)
        sets = [self.data.sets[kind] for kind in kinds]
        listed = _listed(sets, [self.fits[kind].scores for kind in kinds], "items", NO_ITEM)
        train, data, shares = self.split.train, self.split.split.data, []
        groups = {"items with no likes yet": (self.split.cold_items, data.popularity == 0)}
        if self.split.split.by_time:
            stale = [
                (x.popularity > 0) & (ItemStats.from_dataset(x).recency > STALE)
                for x in (train, data)
            ]
            groups["items that stopped selling"] = stale[0], stale[1]
        likes = self.task.likes["warm"][: len(listed)]
        sizes = likes.sum(axis=1)
        for name, (then, now) in groups.items():
            of_lists = then[listed[listed != NO_ITEM]].mean()
            of_likes = ((likes @ then)[sizes > 0] / sizes[sizes > 0]).mean()
            shares.append(
                Share(items=name, in_catalogue=now.sum(), of_lists=of_lists, of_likes=of_likes)
            )
        return shares

    def _relevant(self, kinds: list[str]) -> np.ndarray:
        return np.sum([self.data.sets[kind].relevant for kind in kinds], axis=0)

    def _ndcg(self, scores: dict[str, np.ndarray]) -> np.ndarray:
        return ndcg_of([self.data.sets[kind] for kind in scores], [*scores.values()])


def ndcg_of(sets: list[CandidateSet], scores: list[np.ndarray]) -> np.ndarray:
    """For each user with something to find, the NDCG of one list from all these candidates."""
    return _ndcg(_listed(sets, scores, "hit", False), np.sum([x.relevant for x in sets], axis=0))


def single_ndcg(hits: dict[str, np.ndarray], relevant: np.ndarray) -> dict[str, float]:
    """The mean NDCG of each signal alone."""
    return {name: float(_ndcg(hit, relevant).mean()) for name, hit in hits.items()}


def interval(scores: np.ndarray, base: np.ndarray) -> Interval:
    """A paired t interval over users."""
    mean, margin, _ = estimate(scores[None], base[None])
    return Interval(mean=mean, low=mean - margin, high=mean + margin)


def _listed(
    sets: list[CandidateSet], scores: list[np.ndarray], column: str, blank: int
) -> np.ndarray:
    """A column of the candidates, for each user's K best places."""

    def merged(arrays: list[np.ndarray]) -> np.ndarray:
        return np.hstack([each[:, :-TAIL] for each in arrays])

    is_real = merged([each.items for each in sets]) != NO_ITEM
    places = top_k(np.where(is_real, merged(scores), -np.inf), K).items
    values = np.take_along_axis(merged([getattr(each, column) for each in sets]), places, axis=1)
    return np.where(places == NO_ITEM, blank, values)


def _ndcg(hit: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """For the users who have something to find."""
    judged = relevant > 0
    return per_user(hit[judged], relevant[judged], K)["ndcg"] if judged.any() else np.zeros(0)
