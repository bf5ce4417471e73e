"""Labelled candidates for training rankers, retrieved by the same steps as in serving."""

from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse as sp

from graftrec.algorithm import FitContext
from graftrec.auto.tasks import RankingTask
from graftrec.evaluation.validation import K
from graftrec.ranking.blend import Blend, BlendScores
from graftrec.ranking.candidates import SEGMENTS
from graftrec.scoring import ItemFilter
from graftrec.scoring.filters import marks, padded_rows, positions_in
from graftrec.scoring.topk import NO_ITEM, TopK, top_k

TAIL_LIKES, TAIL_OTHERS = 4, 12
"""Items from beyond the candidates show a ranker the low scores that narrow filters reach."""
TAIL_WEIGHT = 0.1
"""What those count for, set by hand. Validation on Amazon Toys is flat from 0.05 to 0.2."""
FEWEST_USERS = 300
"""However short the budget."""
OWN_ITEMS = "own items"
"""The baseline for lists with repeats: what the user has had most often."""


@dataclass(frozen=True)
class CandidateSet:
    """Candidates and labels for training one segment's ranker.

    Each user has a fixed number of places for candidates, and then TAIL places for other items.
    """

    relevant: np.ndarray
    """How many of this segment's items each user went on to like."""
    likes: np.ndarray
    """How many items of any segment."""
    items: np.ndarray
    """(users, places), or NO_ITEM."""
    hit: np.ndarray
    """(users, places): whether the user went on to like the item."""
    sample_weight: np.ndarray
    """(users, places): how many items each place stands for."""
    values: np.ndarray
    """(users, places, features)."""

    def __getitem__(self, rows: np.ndarray | slice) -> "CandidateSet":
        return CandidateSet(*(getattr(self, field.name)[rows] for field in fields(self)))


TAIL = TAIL_LIKES + TAIL_OTHERS


@dataclass(frozen=True)
class RankerData:
    """Everything that was retrieved for one task. All parts have its users, in its order."""

    sets: dict[str, CandidateSet]
    """By kind of item: "warm", "cold" or "repeat"."""
    single_hits: dict[str, np.ndarray]
    """(users, K): for each signal alone, which of its best unseen warm items were liked."""
    single_hits_with_repeats: dict[str, np.ndarray]
    """The same among all warm items, if lists may hold repeats."""


def build_ranker_data(
    blend: Blend, task: RankingTask, within: ItemFilter, repeats: bool, run: FitContext
) -> RankerData:
    """`within` leaves out what may never be listed. It stops early if time runs out."""
    users, places = len(task.query), blend.constants.ranked + TAIL
    segments = {SEGMENTS[x].items: x for x in blend.rankers if SEGMENTS[x].mode == task.mode}
    relevant = {kind: task.relevant(kind) for kind in segments}
    sets = {
        kind: CandidateSet(
            np.diff(relevant[kind].indptr),
            np.diff(task.likes[kind].indptr),
            np.zeros((users, places), np.int32),
            np.zeros((users, places), bool),
            np.zeros((users, places), np.float32),
            np.zeros((users, places, len(blend.rankers[segment].features)), np.float32),
        )
        for kind, segment in segments.items()
        if relevant[kind].nnz
    }
    signals = blend.signals_of(segments["warm"])
    singles = {name: np.zeros((users, K), bool) for name in signals}
    with_repeats = {x: np.zeros((users, K), bool) for x in [*signals, OWN_ITEMS] if repeats}
    wanted = relevant["warm"] + relevant["repeat"] if "repeat" in relevant else relevant["warm"]
    is_done = np.zeros(users, bool)

    def fill(rows: np.ndarray, scores: BlendScores) -> None:
        if run.seconds_left < 0 and rows[0] >= FEWEST_USERS:
            return
        own, rng = within[rows], np.random.default_rng([run.seed, rows[0]])
        found = scores.candidates(own)
        for kind, each in sets.items():
            best = found.get(segments[kind], np.empty((len(rows), 0), np.int32))
            liked, ranker = relevant[kind][rows], blend.rankers[segments[kind]]
            items, weights = _sample_candidates(scores, kind, best, own, liked, rng)
            each.items[rows], each.sample_weight[rows] = items, weights
            each.hit[rows] = positions_in(liked, items) >= 0
            each.values[rows] = scores.features.matrix(ranker.features, items)
        liked = wanted[rows]
        for name, hits in singles.items():
            alone = scores.features.signal(name).best
            hits[rows] = positions_in(liked, alone.only(own.permits(alone.items)).items[:, :K]) >= 0
        for name, hits in with_repeats.items():
            hits[rows] = (
                positions_in(liked, _with_repeats(scores, name, own.within(blend.is_warm))) >= 0
            )
        is_done[rows] = True

    blend.for_blocks(task.query, fill, task.mode)  # type: ignore[arg-type]
    done = slice(users if is_done.all() else int(is_done.argmin()))
    return RankerData(
        {kind: each[done] for kind, each in sets.items()},
        {name: hits[done] for name, hits in singles.items()},
        {name: hits[done] for name, hits in with_repeats.items()},
    )


def _sample_candidates(
    scores: BlendScores,
    kind: str,
    found: np.ndarray,
    within: ItemFilter,
    relevant: sp.csr_array,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates that were `found`, then a sample of the others; and their sample weights."""
    history, ranked = scores.query.history, scores.blend.constants.ranked
    best = np.pad(found, ((0, 0), (0, ranked - found.shape[1])), constant_values=NO_ITEM)
    listed, users = marks(best, history.shape[1]), len(best)

    missed = padded_rows(relevant > listed)
    liked = top_k(rng.random(missed.shape), TAIL_LIKES, missed).items
    if kind == "repeat":
        sizes = np.diff(history.indptr)
        draws = history.indptr[:-1, None] + rng.integers(sizes.clip(1), size=(TAIL_OTHERS, users)).T
        others = np.where(sizes[:, None] > 0, np.append(history.indices, 0)[draws], NO_ITEM)
    else:
        pool = within.within(scores.blend.members[kind]).allowed_items
        others, sizes = rng.choice(pool, (users, TAIL_OTHERS)), np.full(users, len(pool))
        within = within.without(history)
    others = np.where(within.without(listed).without(relevant).permits(others), others, NO_ITEM)

    items = np.hstack([best, liked, others])
    weights = (items != NO_ITEM).astype(np.float32)
    per_like = np.maximum((missed != NO_ITEM).sum(axis=1) / TAIL_LIKES, 1)
    weights[:, ranked:-TAIL_OTHERS] *= TAIL_WEIGHT * per_like[:, None]
    weights[:, -TAIL_OTHERS:] *= TAIL_WEIGHT * sizes[:, None] / TAIL_OTHERS
    return items, weights


def _with_repeats(scores: BlendScores, name: str, within: ItemFilter) -> np.ndarray:
    """The list that one signal would give by itself, if it could hold the user's own items."""
    if name != OWN_ITEMS:
        return scores.features.signal(name).raw.top(K, within).items
    own, popularity = padded_rows(scores.query.history), scores.features.signal("popularity")
    strengths = scores.features.of_pairs("strength", own) + 1e-3 * popularity.z(own)
    found = TopK.side_by_side([top_k(strengths, K, own, within), popularity.best])
    return found.only(found.items != NO_ITEM).items[:, :K]
