"""The ranker of cold-start items: a fixed mix of signals, put on a learned scale.

Validation has few cold items, and free weights learn which of them happened to sell: on MovieLens
that ranked other cold items 7% worse than the prior did. So validation learns only one weight for
each kind of side information, one for the collaborative scorers together, and how likely a like is
at each level of the mix.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from graftrec.auto.ranker_data import CandidateSet
from graftrec.auto.ranker_trainer import RankerFit, RankerTrainer
from graftrec.auto.report import ndcg_of
from graftrec.ranking.rankers import LinearRanker, MlpRanker

KNOTS = np.array([0, 0.1, 0.25, 0.5, 1.5], np.float32)
"""Where the slope may change. A user's best warm items have a mix of about 1. Past the last knot it
is flat: validation has few such items, and one rare word can put an item there."""
LEAST_SLOPE = 0.05
"""Added to every slope, since a flat stretch would lose the order."""
FACTORS: tuple[float, ...] = (1, 0.5, 2, 0.25, 4)
"""What a group's prior weights may be multiplied by. Of equally good ones the first is taken."""
NOISE = 0.1
"""Divided by the root of the number of cold items that validation found, it is the share of NDCG
that a factor other than 0 or 1 must gain: 0.5% with the 400 of the Amazon sets."""


def weigh_sources(
    candidates: CandidateSet,
    prior: LinearRanker,
    needed: Iterable[Collection[str]],
    optional: Iterable[Collection[str]],
) -> tuple[LinearRanker, np.ndarray]:
    """`prior` with one learned factor for each group of signals, and the columns that it keeps.

    An `optional` group is left out unless it helps. The factors are searched for by NDCG: the
    rankers' loss would all but drop the content scorer, whose few very high scores are poor
    probabilities and yet well ordered.
    """
    weights = prior.linear[:-1]
    signals = np.array([name.rpartition(":")[0] for name in prior.features])
    groups = [(np.isin(signals, [*x]), FACTORS) for x in needed]
    groups += [(np.isin(signals, [*x]), (0, *FACTORS)) for x in optional]
    groups = [(columns, choices) for columns, choices in groups if weights[columns].any()]
    if len(groups) < 2:
        return prior, np.arange(len(weights))
    members = np.array([columns for columns, _ in groups])
    mixes = candidates.values @ (members * weights).T
    noise = NOISE / len(np.unique(candidates.items[candidates.hit])) ** 0.5

    def ndcg(factors: np.ndarray) -> float:
        worth = ndcg_of([candidates], [mixes @ factors]).mean() if factors.any() else -1
        return float(worth * (1 - noise * np.count_nonzero(factors * (factors - 1))))

    factors = np.ones(len(groups), np.float32)
    for at in [*reversed(range(len(groups)))] * 2:
        is_varied = np.arange(len(groups)) == at
        factors = max((np.where(is_varied, x, factors) for x in groups[at][1]), key=ndcg)
    fresh, columns = factors @ members * weights, np.flatnonzero(~members[factors == 0].any(axis=0))
    linear = np.r_[fresh[columns] * weights.sum() / fresh.sum(), prior.linear[-1]]
    return LinearRanker([prior.features[x] for x in columns], linear.astype(np.float32)), columns


def calibrate(candidates: CandidateSet, prior: LinearRanker) -> RankerFit:
    """Features to which `prior` gives no weight must describe the user, and so keep the order."""
    weights = prior.linear[:-1]
    direction, is_of_user = weights / weights.sum(), weights == 0
    mix = candidates.values @ direction
    stretches = mix[..., None].clip([-np.inf, *KNOTS[:-1]], KNOTS, dtype=np.float32)
    rising = [f"mix:{at}" for at in range(len(KNOTS))]
    names = rising + np.array(prior.features)[is_of_user].tolist()
    start = np.pad(np.full(len(rising), weights.sum()), (0, is_of_user.sum() + 1))
    values = np.concatenate([stretches, candidates.values[..., is_of_user]], axis=-1)
    trainer = RankerTrainer(
        replace(candidates, values=values), LinearRanker(names, start), (), rising
    )
    fit = trainer.fit(["linear"], 0)

    learned = dict(zip([*fit.ranker.features, "bias"], fit.linear_ranker.linear, strict=True))
    slopes = np.array([learned.get(name, 0) for name in rising] + [0], np.float32)
    linear = (slopes[0] + LEAST_SLOPE) * direction + [learned.get(x, 0) for x in prior.features]
    linear = np.r_[linear, learned["bias"] + slopes[1:] @ KNOTS].astype(np.float32)
    hidden = np.vstack([np.tile(direction[:, None], len(KNOTS)), -KNOTS])
    scores = fit.scores + LEAST_SLOPE * mix
    return RankerFit(
        MlpRanker(prior.features, linear, hidden, np.diff(slopes)), scores, prior, scores
    )
