"""Fitting one segment's ranker, and scoring each user by one that was fitted without them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from graftrec.auto.linear_ranker import Objective, Optimum, Ridge, Standardisation
from graftrec.auto.nonlinear_rankers import RANKER_TRAINERS, RankerProblem
from graftrec.auto.ranker_data import CandidateSet
from graftrec.ranking.rankers import LinearRanker, Ranker

FOLDS = 3
L2 = 8.0
"""The ridge towards the prior, on standardised features. Validation is flat from 2 to 30."""
MIN_WALD = 1.0
"""Per feature. Noise scores 1 on average, so a signal that scores less is dropped."""
MIN_GAIN = 0.002
"""In nats a like. A signal that gains less is not worth its time. Twice this cost 1% of NDCG@10 on
validation rows of MovieLens 1M."""


@dataclass(frozen=True)
class RankerFit:
    """A ranker, and cross-validated scores of the candidates that it was fitted on."""

    ranker: Ranker
    scores: np.ndarray
    """(users, places)."""
    linear_ranker: LinearRanker
    linear_scores: np.ndarray
    """The same for the linear ranker, to compare with `RankerTrainer.without`."""


class RankerTrainer:
    """It standardises the candidates' features in place, since they may fill much of the memory."""

    def __init__(
        self,
        candidates: CandidateSet,
        prior: LinearRanker,
        optional: Collection[str],
        non_negative: Collection[str] = (),
        copies: int = 1,
    ) -> None:
        """An `optional` signal is dropped unless it clearly lowers the loss.

        So is a `non_negative` feature whose weight comes out negative. `copies` is the task's.
        """
        self.features, self.optional = np.array(prior.features, str), optional
        self.non_negative = torch.tensor([x in non_negative for x in prior.features] + [False])
        self.sources = np.array([name.rpartition(":")[0] for name in prior.features] + ["bias"])
        self.scaling = Standardisation.from_candidates(candidates)
        self.objective = whole = Objective.from_candidates(candidates)
        whole.values.sub_(torch.from_numpy(self.scaling.mean)).div_(
            torch.from_numpy(self.scaling.spread)
        )

        found, offered = whole.target.sum(1), whole.log_sample_weight.exp().sum(1)
        level = ((whole.weight @ found) / (whole.weight @ offered)).log()
        self.ridge = Ridge(
            torch.tensor([*prior.linear[:-1] * self.scaling.spread, level], dtype=torch.float64),
            torch.tensor([L2 * copies] * len(prior.features) + [0.01], dtype=torch.float64),
        )
        self.folds = [slice(*x) for x in pairwise(np.linspace(0, len(whole), FOLDS + 1, dtype=int))]
        self.every = torch.ones(len(self.sources), dtype=torch.bool)
        self.start = whole.solve(self.ridge.prior_mean, self.ridge, self.every)

    def fit(self, kinds: Sequence[str], seed: int) -> RankerFit:
        """Of the rankers of these `kinds`, the one with the lowest cross-validated loss."""
        free, weights = self._linear(self.every)
        columns = np.flatnonzero(free[:-1])
        problem = RankerProblem(
            self.objective,
            self.scaling,
            columns,
            [*self.folds, slice(0)],
            [self._ranker(each, free) for each in weights],
            torch.stack([self.objective.scores(each) for each in weights]),
            seed,
        )
        linear_scores = self._crossed(weights)
        tried = []
        for kind in kinds:
            *by_fold, whole = RANKER_TRAINERS[kind](problem)
            scores = linear_scores if kind == "linear" else self._crossed_by(by_fold, columns)
            tried.append((float(self.objective.loss(torch.from_numpy(scores))), whole, scores))

        _, ranker, scores = min(tried, key=lambda each: each[0])
        return RankerFit(ranker, scores, problem.linear[-1], linear_scores)

    def without(self, signals: Collection[str]) -> np.ndarray:
        """Cross-validated linear scores, had there been no such signals."""
        return self._crossed(self._linear(torch.from_numpy(~np.isin(self.sources, [*signals])))[1])

    def towards(self, fit: RankerFit, feature: str, share: float) -> RankerFit:
        """The linear ranker, moved by this `share` towards one that reads only `feature`."""
        free = torch.from_numpy(np.r_[self.features == feature, True])
        alone = self.objective.solve(self.ridge.prior_mean, self.ridge, free).weights
        alone[:-1] = alone[:-1].clamp(min=0.1) * free[:-1]
        is_read = np.r_[np.isin(self.features, fit.linear_ranker.features), True]
        moved = self._ranker(alone, kept := torch.from_numpy(is_read) | free)
        linear = share * moved.linear
        linear[is_read[kept.numpy()]] += (1 - share) * fit.linear_ranker.linear
        scores = (1 - share) * fit.linear_scores + share * self.objective.scores(alone).numpy()
        return replace(fit, ranker=replace(moved, linear=linear), scores=scores)

    def _linear(self, free: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The features that help, and their weights without each fold and then from all users."""
        objective, optimum = self.objective, self.start
        if not free.all():
            optimum = objective.solve(
                _with_zeros(optimum.weights, optimum.hessian, ~free), self.ridge, free
            )
        kept, guess = self._helpful(optimum, free)
        if not kept.equal(free):
            optimum = objective.solve(guess, self.ridge, kept, optimum.hessian)
        while (weights := optimum.weights * self.non_negative).lt(0).any():
            kept[weights.argmin()] = False
            optimum = objective.solve(optimum.weights, self.ridge, kept)
        # The problem is convex, so starting from all users' weights leaks nothing into the result.
        hessian = (optimum.hessian * (FOLDS - 1) + self.ridge.l2.diag()) / FOLDS
        by_fold = (
            objective.without(x).solve(optimum.weights, self.ridge, kept, hessian)
            for x in self.folds
        )
        return kept, [*(each.weights for each in by_fold), optimum.weights]

    def _helpful(self, optimum: Optimum, free: Tensor) -> tuple[Tensor, Tensor]:
        """Drop the least useful signal in turn, judged on a quadratic model of the loss."""
        kept, weights = free.clone(), optimum.weights.clone()
        likes = self.objective.weight @ self.objective.target.sum(1)
        while True:
            hessian = optimum.hessian[kept][:, kept]
            inverse = torch.linalg.inv(hessian)
            variance = inverse @ optimum.scatter[kept][:, kept] @ inverse
            own, sources, worth = weights[kept], self.sources[kept.numpy()], {}
            for name in (x for x in self.optional if x in sources):
                its = torch.from_numpy(sources == name)
                wald = own[its] @ torch.linalg.solve(variance[its][:, its], own[its]) / its.sum()
                gain = own[its] @ torch.linalg.solve(inverse[its][:, its], own[its]) / 2 / likes
                worth[name] = float(min(wald / MIN_WALD, gain / MIN_GAIN))
            if not worth or min(worth.values()) >= 1:
                return kept, weights
            weakest = min(worth, key=worth.__getitem__)
            weights[kept] = _with_zeros(own, hessian, torch.from_numpy(sources == weakest))
            kept &= torch.from_numpy(self.sources != weakest)

    def _crossed(self, weights: list[Tensor]) -> np.ndarray:
        parts = [
            self.objective[fold].scores(x) for fold, x in zip(self.folds, weights, strict=False)
        ]
        return torch.cat(parts).numpy()

    def _crossed_by(self, rankers: list[Ranker], columns: np.ndarray) -> np.ndarray:
        mean, spread = (x[columns] for x in self.scaling)
        parts = [
            ranker(block.numpy()[..., columns] * spread + mean)
            for fold, ranker in zip(self.folds, rankers, strict=True)
            for block in self.objective.values[fold].split(256)
        ]
        return np.concatenate(parts).astype(np.float32)

    def _ranker(self, weights: Tensor, kept: Tensor) -> LinearRanker:
        linear = self.scaling.on_raw_features(weights.numpy()[:, None])[kept.numpy(), 0]
        return LinearRanker(self.features[kept.numpy()[:-1]].tolist(), linear)


def _with_zeros(weights: Tensor, hessian: Tensor, zeros: Tensor) -> Tensor:
    """The minimum of the quadratic model around `weights` that has 0 where flagged."""
    inverse = torch.linalg.inv(hessian)
    return weights - inverse[:, zeros] @ torch.linalg.solve(
        inverse[zeros][:, zeros], weights[zeros]
    )
