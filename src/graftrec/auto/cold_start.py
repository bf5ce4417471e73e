"""The ranker of new items: a fixed mix of signals, put on a learned scale.

Validation has few new items, and free weights learn which of them happened to sell: on MovieLens
that ranked other new items 7% worse than the prior did. So the prior keeps the order, and
validation learns only how likely a like is at each level of it.
"""

from dataclasses import replace

import numpy as np

from graftrec.algorithm import FitContext
from graftrec.auto.ranker_data import CandidateSet
from graftrec.auto.ranker_trainer import RankerFit, RankerTrainer
from graftrec.ranking.blend import CANDIDATES
from graftrec.ranking.rankers import Ranker

KNOTS = np.array([0, 0.1, 0.25, 0.5], np.float32)
"""Where the slope may change. A user's best items have a mix of about 1."""
LEAST_SLOPE = 0.05
"""Added to every slope, since a flat stretch would lose the order."""


def calibrate(examples: CandidateSet, prior: Ranker, run: FitContext) -> RankerFit:
    """Inputs to which `prior` gives no weight must be facts of the user, which keep the order."""
    weights = prior.linear[:-1]
    direction, is_fact = weights / weights.sum(), weights == 0
    mix = examples.values @ direction
    stretches = mix[..., None].clip([-np.inf, *KNOTS], [*KNOTS, np.inf], dtype=np.float32)
    rising = [f"mix:{at}" for at in range(len(KNOTS) + 1)]
    names = rising + [name for name, fact in zip(prior.inputs, is_fact, strict=True) if fact]
    start = np.pad(np.full(len(rising), weights.sum()), (0, is_fact.sum() + 1))
    values = np.concatenate([stretches, examples.values[..., is_fact]], axis=-1)
    teacher = RankerTrainer(
        replace(examples, values=values), Ranker.of_weights(names, start), (), rising
    )
    taught = teacher.teach(may_bend=False, run=run)

    learned = dict(zip([*taught.ranker.inputs, "bias"], taught.ranker.linear, strict=True))
    slopes = np.array([learned.get(name, 0) for name in rising], np.float32)
    linear = (slopes[0] + LEAST_SLOPE) * direction + [learned.get(x, 0) for x in prior.inputs]
    bias = learned["bias"] + slopes[1:] @ KNOTS
    hidden = np.vstack([np.tile(direction[:, None], len(KNOTS)), -KNOTS])
    ranker = Ranker(prior.inputs, np.r_[linear, bias].astype(np.float32), hidden, np.diff(slopes))
    scores = taught.scores + LEAST_SLOPE * mix[:, :CANDIDATES]
    return RankerFit(ranker, scores, scores)
