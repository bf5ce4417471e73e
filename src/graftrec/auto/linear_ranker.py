"""The loss that rankers are trained on, and its minimum over linear weights by Newton's method."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graftrec.auto.ranker_data import TAIL, CandidateSet

LEVEL_WEIGHT = 0.2
"""At 1 the loss is Poisson's; at 0 it is a softmax, which leaves each user's level free. The level
is what puts the segments on one scale, but stressing it costs accuracy within a segment.
Validation on Amazon Toys is flat from 0.1 to 0.4."""
_MAX_LEVEL = 1.0
"""The log of a user's total probability. Beyond it the loss grows linearly, and cannot overflow."""
_NEWTON_STEPS = 30
"""A bound on the steps of one fit."""
_HESSIAN_USERS = 2_000
"""The Hessian only steers the steps, so a sample of the users will do."""


class Optimum(NamedTuple):
    weights: Tensor
    hessian: Tensor
    scatter: Tensor
    """The sum of the outer products of the users' gradients."""


class Ridge(NamedTuple):
    """A penalty of `l2 / 2` times each weight's squared distance from its `prior_mean`."""

    prior_mean: Tensor
    l2: Tensor


@dataclass(frozen=True)
class Objective:
    """Each user's share of likes on each place, against the exponential of its score."""

    values: Tensor
    """(users, places, features), standardised."""
    log_sample_weight: Tensor
    target: Tensor
    weight: Tensor
    """(users,)."""

    @classmethod
    def from_candidates(cls, candidates: CandidateSet) -> "Objective":
        likes = np.maximum(candidates.likes, 1)
        # Between counting users and counting likes: one user's likes are far from independent.
        weight = np.sqrt(candidates.likes)
        weight *= np.sqrt(candidates.relevant).sum() / (weight @ (candidates.relevant / likes))
        target = candidates.hit * candidates.sample_weight / likes[:, None]
        arrays = candidates.values, np.log(candidates.sample_weight + 1e-30), target, weight
        return cls(*(torch.from_numpy(array.astype(np.float32, copy=False)) for array in arrays))

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, users: Tensor | slice) -> "Objective":
        return Objective(*(getattr(self, x.name)[users] for x in fields(self)))

    def without(self, users: slice) -> "Objective":
        """With no weight on these users. Unlike a selection, it copies no features."""
        weight = self.weight.clone()
        weight[users] = 0
        return replace(self, weight=weight)

    def scores(self, weights: Tensor) -> Tensor:
        """Of linear `weights`, of which the last is the bias."""
        return self.values @ weights[:-1].float() + weights[-1].float()

    def losses(self, scores: Tensor) -> Tensor:
        """Each user's weighted loss, for `scores` of the shape (..., users, places)."""
        level, share = (scores + self.log_sample_weight).logsumexp(-1), self.target.sum(1)
        mass = level.clamp(max=_MAX_LEVEL).exp() * (1 + (level - _MAX_LEVEL).relu())
        each = (1 - LEVEL_WEIGHT) * share * level + LEVEL_WEIGHT * mass
        return self.weight * (each - (self.target * scores).sum(-1))

    def loss(self, scores: Tensor) -> Tensor:
        return self.losses(scores).double().sum()

    def solve(
        self, start: Tensor, ridge: Ridge, free: Tensor, hessian: Tensor | None = None
    ) -> Optimum:
        """The best linear weights, with those that are not `free` at 0.

        A `hessian` from a nearby optimum is used at every step, which saves working it out.
        """

        def total(weights: Tensor) -> tuple[Tensor, Tensor]:
            penalty = (ridge.l2 * (weights - ridge.prior_mean).square())[free].sum() / 2
            return self.loss(scores := self.scores(weights)) + penalty, scores

        weights = start * free
        current, scores = total(weights)
        for _ in range(_NEWTON_STEPS):
            gradients = self.gradients(scores)
            gradient = gradients.sum(0) + ridge.l2 * (weights - ridge.prior_mean)
            curvature = (
                self._sampled_hessian(scores) + ridge.l2.diag() if hessian is None else hessian
            )
            step = torch.zeros_like(weights)
            step[free] = torch.linalg.solve(curvature[free][:, free], gradient[free])
            is_last = gradient @ step < 0.5  # Within a fraction of a standard error.
            while not (lower := total(weights - step))[0] <= current and step.abs().max() > 1e-6:
                step /= 2
            weights, (current, scores) = weights - step, lower
            if is_last:
                break
        return Optimum(weights, curvature, gradients.T @ gradients + ridge.l2.diag())

    def expected(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each place's probability; and each user's weight on it in the softmax, and in all."""
        scores = scores + self.log_sample_weight
        level = scores.logsumexp(1)
        # The floor keeps out denormal numbers, which would slow all that follows.
        chances = (scores - level[:, None]).clamp_(min=-25).exp_()
        softmax = self.weight * (1 - LEVEL_WEIGHT) * self.target.sum(1)
        return (
            chances,
            softmax,
            softmax + self.weight * LEVEL_WEIGHT * level.clamp(max=_MAX_LEVEL).exp(),
        )

    def gradients(self, scores: Tensor) -> Tensor:
        """Of each user's loss in the linear weights."""
        chances, _, mass = self.expected(scores)
        errors = chances * mass[:, None] - self.target * self.weight[:, None]
        return self._weighted_sums(errors).double()

    def hessian(self, scores: Tensor) -> Tensor:
        """Of the loss in the linear weights."""
        chances, softmax, mass = self.expected(scores)
        means = self._weighted_sums(chances)
        hessian = -((means * softmax[:, None]).T @ means).double()
        roots = (chances * mass[:, None]).sqrt()[..., None]
        for values, root in zip(self.values.split(128), roots.split(128), strict=True):
            rows = torch.cat([values * root, root], dim=2).flatten(0, 1)
            hessian += rows.T @ rows
        return hessian

    def _sampled_hessian(self, scores: Tensor) -> Tensor:
        some = slice(None, None, max(1, len(self) // _HESSIAN_USERS))
        share = self.weight[some].sum() / self.weight.sum()
        return self[some].hessian(scores[some]) / share

    def _weighted_sums(self, weights: Tensor) -> Tensor:
        """(users, features + 1): each user's features and a 1, summed over the places."""
        return torch.cat([(weights[:, None] @ self.values)[:, 0], weights.sum(1, keepdim=True)], 1)


class Standardisation(NamedTuple):
    """The shift and the scale that give each feature a mean of 0 and a spread near 1."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def from_candidates(cls, candidates: CandidateSet) -> "Standardisation":
        some = candidates[:2000]
        sample = some.values[:, :-TAIL][some.sample_weight[:, :-TAIL] > 0].astype(np.float64)
        return cls(sample.mean(axis=0).astype("f"), (sample.std(axis=0) + 0.05).astype("f"))

    def on_raw_features(self, weights: np.ndarray) -> np.ndarray:
        """(features + 1, outputs) weights with the bias last, for features as they come."""
        slopes = weights[:-1] / self.spread[:, None]
        return np.vstack([slopes, weights[-1] - self.mean @ slopes]).astype(np.float32)
