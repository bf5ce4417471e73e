"""Intervals and tests for scores that vary over both users and seeds."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit  # Student's t. scipy.stats takes a second to import.


class Estimate(NamedTuple):
    """A mean with its uncertainty."""

    mean: float
    margin: float
    """Half the width of the 95% interval."""
    p: float
    """Two-sided, for a true mean of 0."""


def estimate(scores: np.ndarray, base: np.ndarray | None = None) -> Estimate:
    """Estimate the mean of `scores`, (seeds, users), or its paired difference from `base`.

    The variances from users and from each model's seeds are added, with Satterthwaite's degrees
    of freedom. With one seed it is the paired t test over users.
    """
    by_user = scores.mean(axis=0) - (0 if base is None else base.mean(axis=0))
    by_seed = [each.mean(axis=1) for each in (scores, base) if each is not None and len(each) > 1]
    samples, mean = [by_user, *by_seed], float(by_user.mean())
    variances = np.array([each.var(ddof=1) / len(each) for each in samples])
    if not (total := variances.sum()) > 1e-24:
        return Estimate(mean, 0.0, float(abs(mean) < 1e-12))
    freedom = total**2 / sum(v**2 / (len(x) - 1) for v, x in zip(variances, samples, strict=True))
    margin, p = stdtrit(freedom, 0.975) * total**0.5, 2 * stdtr(freedom, -abs(mean) / total**0.5)
    return Estimate(mean, float(margin), float(p))


def holm(p: np.ndarray) -> np.ndarray:
    """The p-values with Holm's correction, for testing all of them at once."""
    order = np.argsort(p)
    return np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[order.argsort()]
