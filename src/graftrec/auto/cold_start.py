"""The ranker of cold-start items: a fixed mix of signals, put on a learned scale.

Validation has few cold items, and free weights learn which of them happened to sell: on MovieLens
that ranked other cold items 7% worse than the prior did. So validation learns only one weight for
each kind of side information, and how likely a like is at each level of the mix.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from graftrec.auto.ranker_data import CandidateSet
from graftrec.auto.ranker_trainer import RankerFit, RankerTrainer
from graftrec.ranking.rankers import LinearRanker, MlpRanker

KNOTS = np.array([0, 0.1, 0.25, 0.5, 1.5], np.float32)
"""Where the slope may change. A user's best warm items have a mix of about 1. Past the last knot it
is flat: validation has few such items, and one rare word can put an item there."""
LEAST_SLOPE = 0.05
"""Added to every slope, since a flat stretch would lose the order."""


def weigh_sources(
    candidates: CandidateSet, prior: LinearRanker, sources: Iterable[Collection[str]]
) -> tuple[LinearRanker, np.ndarray]:
    """`prior` with one learned factor for each kind of side information, and its columns.

    `sources` has the signals of each. One that does not help is left out, unless it is the first.
    """
    weights = prior.linear[:-1]
    signals = np.array([name.rpartition(":")[0] for name in prior.features])
    groups = [own for own in (np.isin(signals, [*x]) * weights for x in sources) if own.any()]
    if len(groups) < 2:
        return prior, np.arange(len(weights))
    mixes = np.column_stack([each / each.sum() for each in groups]).astype(np.float32)
    names = [f"{at}:mix" for at in range(len(groups))]
    start = LinearRanker(names, np.array([*map(np.sum, groups), 0], np.float32))
    optional = [str(at) for at in range(1, len(groups))]
    mixed = replace(candidates, values=candidates.values @ mixes)
    learned = RankerTrainer(mixed, start, optional, names).fit(["linear"], 0).linear_ranker
    if not learned.features:
        return prior, np.arange(len(weights))
    fresh = mixes[:, np.isin(names, learned.features)] @ learned.linear[:-1]
    columns = np.flatnonzero((fresh > 0) | (weights == 0))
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
