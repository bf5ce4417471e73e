"""The candidates of the validation users, with their inputs and what became of them."""

from collections import defaultdict
from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse as sp

from graftrec.algorithm import FitContext
from graftrec.auto.cold_start_split import ColdStartSplit
from graftrec.evaluation.metrics import hits
from graftrec.evaluation.validation import K
from graftrec.ranking.blend import CANDIDATES, SEGMENTS, Blend
from graftrec.ranking.features import RankerFeatures
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import NO_ITEM, blocks, place_in_run, top_k

TAIL_LIKES, TAIL_OTHERS = 4, 12
"""Items from beyond the candidates teach a ranker the rest of the range, which `--only` uses."""
TAIL_WEIGHT = 0.1
FEWEST_USERS = 300
"""However short the budget."""


@dataclass(frozen=True)
class CandidateSet:
    """One part's. Each user has CANDIDATES places, then a sample of the tail."""

    users: np.ndarray
    relevant: np.ndarray
    """How many of this part's items each user went on to like."""
    likes: np.ndarray
    """How many items of any part."""
    items: np.ndarray
    """(users, places), or NO_ITEM."""
    hit: np.ndarray
    exposure: np.ndarray
    """How many items each place stands for."""
    values: np.ndarray
    """(users, places, inputs)."""

    def __getitem__(self, rows: np.ndarray) -> "CandidateSet":
        return CandidateSet(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, pieces: list["CandidateSet"]) -> "CandidateSet":
        columns = ([getattr(piece, field.name) for piece in pieces] for field in fields(cls))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class RankerData:
    examples: dict[str, CandidateSet]
    """By part. Parts for the same kind of user have the same users, in the same order."""
    single_hits: dict[str, np.ndarray]
    """(users with a history, K): the hits of each signal alone, over all known items."""


def gather(
    blend: Blend, rehearsal: ColdStartSplit, run: FitContext, rng: np.random.Generator
) -> RankerData:
    train = rehearsal.train
    relevant = {part: rehearsal.relevant(part) for part in SEGMENTS}
    likes = {part: rehearsal.likes(part) for part in SEGMENTS}
    taught = [part for part in SEGMENTS if relevant[part].nnz]
    repeats = rehearsal.split.repeats
    wanted = relevant["known"] + relevant["repeats"] if repeats else relevant["known"]
    eligible = ItemFilter(train.disliked, blend.learned | rehearsal.new_items)
    pieces, singles = defaultdict(list), defaultdict(list)
    for has_history in (False, True):
        users, step = rehearsal.users(has_history, rng), run if has_history else run.within(0.2)
        query, sections = (
            Query.of(train, users),
            list(blocks(len(users), train.shape[1], blend.block_cells)),
        )
        with run.reporter.bar("scoring candidates", len(sections)) as advance:
            for block in sections:
                if step.seconds_left < 0 and block.start >= FEWEST_USERS:
                    break
                some, sheet = users[block], blend.sheet(query[block])
                allowed = eligible[some].mask()
                for part in (x for x in taught if SEGMENTS[x].has_history == has_history):
                    members = blend.members(part, sheet.query) & allowed
                    places = _places(blend, sheet, part, members, relevant[part][some], rng)
                    values = sheet.inputs(blend.rankers[part].inputs, places[0].clip(0))
                    counts = np.diff(relevant[part].indptr)[some], likes[part][some]
                    pieces[part].append(CandidateSet(some, *counts, *places, values))
                if has_history:
                    shown = (
                        allowed & blend.learned
                        if repeats
                        else blend.members("known", sheet.query) & allowed
                    )
                    for name, picks in _alone(blend, sheet, shown, repeats).items():
                        singles[name].append(hits(picks, wanted[some]))
                advance("")
    examples = {part: CandidateSet.joined(pieces.pop(part)) for part in list(pieces)}
    return RankerData(examples, {name: np.vstack(each) for name, each in singles.items()})


def _places(
    blend: Blend,
    sheet: RankerFeatures,
    part: str,
    members: np.ndarray,
    relevant: sp.csr_array,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Items, hits and exposures."""
    users = np.arange(len(members))[:, None]
    best = np.full((len(members), CANDIDATES), NO_ITEM)
    if (pool := np.flatnonzero(members.any(axis=0))).size:
        found = blend.candidates(sheet, part, blend.rankers[part].sources, members, CANDIDATES)
        best[:, : found.shape[1]] = found
    rest = np.pad(members, ((0, 0), (0, 1)))  # The last column is NO_ITEM's.
    rest[users, best] = False

    row, item = relevant.nonzero()
    beyond = np.flatnonzero(rest[row, item])
    beyond = beyond[np.lexsort((rng.random(len(beyond)), row[beyond]))]
    place, missed = place_in_run(row[beyond]), np.bincount(row[beyond], minlength=len(members))
    sampled = beyond[place < TAIL_LIKES]
    liked = np.full((len(members), TAIL_LIKES), NO_ITEM)
    liked[row[sampled], place[place < TAIL_LIKES]] = item[sampled]

    rest[row, item] = False
    others = rng.choice(pool if pool.size else [NO_ITEM], (len(members), TAIL_OTHERS))
    others[~rest[users, others]] = NO_ITEM
    items = np.hstack([best, liked, others])
    exposure = (items != NO_ITEM).astype(np.float32)
    exposure[:, CANDIDATES:-TAIL_OTHERS] *= TAIL_WEIGHT * np.maximum(
        missed[:, None] / TAIL_LIKES, 1
    )
    exposure[:, -TAIL_OTHERS:] *= TAIL_WEIGHT * len(pool) / TAIL_OTHERS
    return items.astype(np.int32), hits(items, relevant), exposure


def _alone(
    blend: Blend, sheet: RankerFeatures, shown: np.ndarray, repeats: bool
) -> dict[str, np.ndarray]:
    """The list that each signal would give by itself."""
    names = [name for name in blend.rankers["known"].sources if name in blend.signals]
    every = {name: sheet.signal(name).scores for name in names}
    if repeats:
        every["own items"] = sheet.query.history.toarray() + 1e-3 * every["popularity"]
    penalty = np.where(shown, np.float32(0), np.float32(-np.inf))
    return {name: top_k(x + penalty, min(K, shown.shape[1])).items for name, x in every.items()}
