"""Fitting one part's ranker, and scoring each user with one that was fitted without them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graftrec.algorithm import FitContext
from graftrec.auto.linear_ranker import Objective, Optimum
from graftrec.auto.ranker_data import CandidateSet
from graftrec.ranking.blend import CANDIDATES
from graftrec.ranking.rankers import Ranker

FOLDS = 3
FIRMNESS = 8.0
"""The ridge towards the prior, on standardised inputs."""
MIN_WALD = 1.0
"""Per input. Noise scores 1 on average, so a signal that scores less is dropped."""
USERS_TO_BEND = 1_000
"""With fewer, a hidden layer learns their accidents."""
_SECONDS_A_STEP = 0.002


class Fit(NamedTuple):
    linear: Tensor
    free: Tensor
    hidden: Tensor | None = None
    output: Tensor | None = None

    def scores(self, values: Tensor) -> Tensor:
        scores = values @ self.linear.float()
        if self.hidden is None or self.output is None:
            return scores
        return scores + torch.cat(
            [(x @ self.hidden).relu() @ self.output for x in values.split(256)]
        )


@dataclass(frozen=True)
class RankerFit:
    ranker: Ranker
    scores: np.ndarray
    """(users, CANDIDATES), cross-fitted."""
    linear_scores: np.ndarray
    """The same with no hidden layer, to compare with `RankerTrainer.without`."""


class RankerTrainer:
    def __init__(
        self,
        examples: CandidateSet,
        prior: Ranker,
        optional: Collection[str],
        rising: Collection[str],
    ) -> None:
        """`optional` signals are dropped if they do not help; `rising` inputs if they harm."""
        self.prior, self.optional = prior, optional
        self.rising = torch.tensor([name in rising for name in prior.inputs] + [False])
        self.sources = np.array([name.partition(":")[0] for name in prior.inputs] + ["bias"])
        sample = examples.values[:2000, :CANDIDATES][examples.exposure[:2000, :CANDIDATES] > 0]
        self.mean, self.spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(0.05)
        self.objective = whole = Objective.of(examples, self.mean, self.spread)
        level = (whole.weight @ whole.target.sum(1)) / (
            whole.weight @ whole.log_exposure.exp().sum(1)
        )
        self.centre = torch.tensor(
            [*prior.linear[:-1] * self.spread, level.log()], dtype=torch.float64
        )
        self.firmness = torch.tensor([FIRMNESS] * len(prior.inputs) + [0.01], dtype=torch.float64)
        self.folds = torch.arange(len(whole)) % FOLDS
        every = torch.ones(len(self.sources), dtype=torch.bool)
        self.start = whole.solve(self.centre, self.centre, self.firmness, every).weights

    def teach(self, may_bend: bool, run: FitContext) -> RankerFit:
        whole, parts = self._fit(self.objective), [self._fit(self._less(x)) for x in range(FOLDS)]
        scores = linear = self._crossed(parts)
        users = int((self.objective.target.sum(1) > 0).sum())
        steps = int(np.clip(users / 5, 300, 1200))
        if (
            may_bend
            and users >= USERS_TO_BEND
            and (FOLDS + 1) * steps * _SECONDS_A_STEP < run.seconds_left
        ):
            generator = torch.Generator().manual_seed(run.seed)

            def bent(fit: Fit, objective: Objective) -> Fit:
                layer = objective.bend(fit.linear.float(), fit.free, steps, generator)
                return Fit(fit.linear, fit.free, *layer)

            curved = self._crossed([bent(fit, self._less(at)) for at, fit in enumerate(parts)])
            if self.objective.loss(curved) < self.objective.loss(linear):
                whole, scores = bent(whole, self.objective), curved
        return RankerFit(
            self._ranker(whole), *(x[:, :CANDIDATES].numpy() for x in (scores, linear))
        )

    def without(self, signals: Collection[str]) -> np.ndarray:
        """Cross-fitted linear scores, had there been no such signals."""
        fits = [self._fit(self._less(fold), signals) for fold in range(FOLDS)]
        return self._crossed(fits)[:, :CANDIDATES].numpy()

    def _less(self, fold: int) -> Objective:
        return self.objective[(self.folds != fold).nonzero()[:, 0]]

    def _crossed(self, fits: list[Fit]) -> Tensor:
        scores = torch.empty_like(self.objective.target)
        for fold, fit in enumerate(fits):
            scores[fold::FOLDS] = fit.scores(self.objective.values[fold::FOLDS])
        return scores

    def _fit(self, objective: Objective, barred: Collection[str] = ()) -> Fit:
        # The problem is convex, so starting from all users' weights leaks nothing into the result.
        free = torch.from_numpy(~np.isin(self.sources, list(barred)))
        optimum = objective.solve(self.start, self.centre, self.firmness, free)
        kept, guess = self._helpful(optimum, free)
        if not kept.equal(free):
            optimum = objective.solve(guess, self.centre, self.firmness, kept)
        while (weights := optimum.weights * self.rising).lt(0).any():
            kept[weights.argmin()] = False
            optimum = objective.solve(optimum.weights, self.centre, self.firmness, kept)
        return Fit(optimum.weights, kept)

    def _helpful(self, optimum: Optimum, free: Tensor) -> tuple[Tensor, Tensor]:
        """Drop the least useful signal in turn, by Wald's test on a quadratic model."""
        kept, weights = free.clone(), optimum.weights.clone()
        while True:
            inverse = torch.linalg.inv(optimum.curvature[kept][:, kept])
            variance = inverse @ optimum.scatter[kept][:, kept] @ inverse
            own, sources, walds = weights[kept], self.sources[kept.numpy()], {}
            for name in (x for x in self.optional if x in sources):
                its = torch.from_numpy(sources == name)
                walds[name] = (
                    own[its] @ torch.linalg.solve(variance[its][:, its], own[its]) / its.sum()
                )
            if len(walds) < 2 or min(walds.values()) >= MIN_WALD:
                return kept, weights
            weakest = min(walds, key=lambda name: float(walds[name]))
            its = torch.from_numpy(sources == weakest)
            weights[kept] = own - inverse[:, its] @ torch.linalg.solve(
                inverse[its][:, its], own[its]
            )
            kept &= torch.from_numpy(self.sources != weakest)

    def _ranker(self, fit: Fit) -> Ranker:
        """With the standardising folded into the weights."""
        kept = fit.free.numpy()

        def raw(weights: Tensor) -> np.ndarray:
            slopes = weights.numpy()[:-1] / self.spread[:, None]
            return np.vstack([slopes, weights.numpy()[-1] - self.mean @ slopes])[kept].astype(
                np.float32
            )

        inputs = [name for name, keep in zip(self.prior.inputs, kept, strict=False) if keep]
        linear = raw(fit.linear[:, None])[:, 0]
        if fit.hidden is None or fit.output is None:
            return Ranker.of_weights(inputs, linear)
        return Ranker(inputs, linear, raw(fit.hidden), fit.output.numpy())
