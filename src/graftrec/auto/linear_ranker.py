"""What a ranker is fitted to, and the two ways of fitting: Newton's method, and Adam."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graftrec.auto.ranker_data import CandidateSet

LEVEL_WEIGHT = 0.2
"""At 1 the loss is Poisson's; at 0 it is a softmax, which leaves each user's level free. The level
is what puts the parts on one scale, but stressing it costs accuracy within a part."""
HIDDEN = 32
_BATCH = 64
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.3
_NEWTON_STEPS = 30


class Optimum(NamedTuple):
    weights: Tensor
    curvature: Tensor
    """The Hessian."""
    scatter: Tensor
    """The sum of the outer products of the users' gradients."""


@dataclass(frozen=True)
class Objective:
    """Each user's share of likes on each place, against the exponential of its score."""

    values: Tensor
    """(users, places, inputs + 1): standardised, then a 1 for the bias."""
    log_exposure: Tensor
    target: Tensor
    weight: Tensor
    """(users,)."""

    @classmethod
    def of(cls, examples: CandidateSet, mean: np.ndarray, spread: np.ndarray) -> "Objective":
        values = np.ones((*examples.items.shape, len(mean) + 1), np.float32)
        np.subtract(examples.values, mean, out=values[..., :-1])
        values[..., :-1] /= spread
        likes = np.maximum(examples.likes, 1)
        # Between counting users and counting likes: one user's likes are far from independent.
        weight = np.sqrt(examples.likes)
        weight *= np.sqrt(examples.relevant).sum() / (weight @ (examples.relevant / likes))
        target = examples.hit * examples.exposure / likes[:, None]
        arrays = values, np.log(examples.exposure + 1e-30), target, weight
        return cls(*(torch.from_numpy(array.astype(np.float32, copy=False)) for array in arrays))

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, users: Tensor) -> "Objective":
        return Objective(*(getattr(self, x.name).index_select(0, users) for x in fields(self)))

    def loss(self, scores: Tensor) -> Tensor:
        level, share = (scores + self.log_exposure).logsumexp(1), self.target.sum(1)
        each = (1 - LEVEL_WEIGHT) * share * level + LEVEL_WEIGHT * level.exp()
        return self.weight.double() @ (each - (self.target * scores).sum(1)).double()

    def solve(self, start: Tensor, centre: Tensor, firmness: Tensor, free: Tensor) -> Optimum:
        """The best linear weights under a ridge towards `centre`. Those not `free` are 0."""

        def total(weights: Tensor) -> Tensor:
            ridge = (firmness * (weights - centre).square())[free].sum() / 2
            return self.loss(self.values @ weights.float()) + ridge

        weights = start * free
        current = total(weights)
        for _ in range(_NEWTON_STEPS):
            gradients, curvature = self._derivatives(weights.float())
            gradient = gradients.sum(0) + firmness * (weights - centre)
            curvature += firmness.diag()
            step = torch.zeros_like(weights)
            step[free] = torch.linalg.solve(curvature[free][:, free], gradient[free])
            is_last = gradient @ step < 0.5  # Within a fraction of a standard error.
            while not (lower := total(weights - step)) <= current and step.abs().max() > 1e-6:
                step /= 2
            weights, current = weights - step, lower
            if is_last:
                break
        return Optimum(weights, curvature, gradients.T @ gradients + firmness.diag())

    def _derivatives(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each user's gradient, and the Hessian."""
        scores = self.values @ weights + self.log_exposure
        chances, level = scores.softmax(1), scores.logsumexp(1)
        chances = chances.masked_fill(chances < 1e-12, 0)  # Denormals would slow all that follows.
        spread = self.weight * (1 - LEVEL_WEIGHT) * self.target.sum(1)
        mass = spread + self.weight * LEVEL_WEIGHT * level.exp()
        expected, found = (torch.stack([chances, self.target], 1) @ self.values).unbind(1)
        curvature = -((expected * spread[:, None]).T @ expected).double()
        for values, shares in zip(
            self.values.split(256), (chances * mass[:, None]).split(256), strict=True
        ):
            rows = values.flatten(0, 1)
            curvature += (rows * shares.reshape(-1, 1)).T @ rows
        return (mass[:, None] * expected - self.weight[:, None] * found).double(), curvature

    def bend(
        self, linear: Tensor, free: Tensor, steps: int, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """A hidden layer and its output weights, for what the `linear` weights leave over."""
        hidden = torch.randn(len(free), HIDDEN, generator=generator) * (3 * len(free)) ** -0.5
        hidden, output = hidden.requires_grad_(), torch.zeros(HIDDEN, requires_grad=True)
        optimizer = torch.optim.AdamW([hidden, output], weight_decay=_WEIGHT_DECAY, fused=True)
        for step in range(steps):
            batch = self[torch.randint(len(self), (_BATCH,), generator=generator)]
            bends = (batch.values @ (hidden * free[:, None])).relu() @ output
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
            optimizer.zero_grad()
            batch.loss(batch.values @ linear + bends).backward()
            optimizer.step()
        return hidden.detach() * free[:, None], output.detach()
