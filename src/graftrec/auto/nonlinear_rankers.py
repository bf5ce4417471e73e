"""Training the rankers that add to a linear one: a hidden layer, and boosted trees."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graftrec.auto.linear_ranker import Objective, Standardisation
from graftrec.ranking.rankers import LinearRanker, MlpRanker, Ranker, TreeRanker

HIDDEN = 32
_BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 64, 0.01, 0.3
"""Of the hidden layer, set by hand. Halving or doubling its width, rate or decay moves NDCG@10 by
under 1% on validation rows of Amazon Toys."""
_STEPS = 300, 600
"""The fewest and the most. Between them there is a step for every five users."""
TREES, DEPTH = 60, 4
"""Set by hand and not tuned. Serving takes a step for each level of each tree."""
_TREE_ROWS = 400_000
"""About so many candidates that were not liked are sampled. It bounds the time."""


@dataclass(frozen=True)
class RankerProblem:
    """What a ranker is trained from. One ranker is wanted for each fold, and one for all users."""

    objective: Objective
    """Its features are standardised."""
    scaling: Standardisation
    columns: np.ndarray
    """The features that validation kept, which are those that the rankers are to read."""
    folds: list[slice]
    """The users that each ranker must not learn from. The last is empty."""
    linear: list[LinearRanker]
    """For each fold, the best linear ranker of the raw features."""
    linear_scores: Tensor
    """(folds, users, places): the scores of each."""
    seed: int


def train_mlp(problem: RankerProblem) -> list[Ranker]:
    """A hidden layer for what the linear weights leave over. All folds share each batch."""
    objective, models, size = problem.objective, len(problem.folds), len(problem.columns)
    generator = torch.Generator().manual_seed(problem.seed)
    start = torch.randn(size + 1, HIDDEN, generator=generator) * (3 * (size + 1)) ** -0.5
    hidden = start.T.repeat(models, 1).requires_grad_()
    output = torch.zeros(models, 1, HIDDEN, requires_grad=True)
    optimizer = torch.optim.AdamW([hidden, output], weight_decay=_WEIGHT_DECAY, fused=True)
    learns = torch.stack([objective.without(fold).weight > 0 for fold in problem.folds])
    steps = int(np.clip(int((objective.target.sum(1) > 0).sum()) / 5, *_STEPS))
    for step in range(steps):
        users = torch.randint(len(objective), (_BATCH,), generator=generator)
        batch = objective[users]
        rows = batch.values.flatten(0, 1)[:, problem.columns]
        active = torch.addmm(hidden[:, -1:], hidden[:, :-1], rows.T).relu_()
        added = (output @ active.view(models, HIDDEN, -1)).view(models, _BATCH, -1)
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
        optimizer.zero_grad()
        (batch.losses(problem.linear_scores[:, users] + added) * learns[:, users]).sum().backward()
        optimizer.step()
    scaling = Standardisation(*(x[problem.columns] for x in problem.scaling))
    layers = zip(problem.linear, hidden.detach().split(HIDDEN), output.detach(), strict=True)
    return [
        MlpRanker(base.features, base.linear, scaling.on_raw_features(x.T.numpy()), y[0].numpy())
        for base, x, y in layers
    ]


def train_trees(problem: RankerProblem) -> list[Ranker]:
    """Boosted trees for what the linear weights leave over, by scikit-learn.

    With each user's level held where the linear ranker put it, the loss is a Poisson regression of
    the likes over those that were expected.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor

    rankers: list[Ranker] = []
    mean, spread = (x[problem.columns] for x in problem.scaling)
    for fold, base, scores in zip(
        problem.folds, problem.linear, problem.linear_scores, strict=True
    ):
        objective = problem.objective.without(fold)
        chances, _, mass = objective.expected(scores)
        expected = (chances * mass[:, None]).numpy().ravel()
        found = (objective.target * objective.weight[:, None]).numpy().ravel()
        # Every like is kept, and other places are sampled in proportion to what was expected there.
        kept = np.where(found > 0, 1, np.minimum(1, _TREE_ROWS * expected / expected.sum()))
        rows = np.flatnonzero(np.random.default_rng(problem.seed).random(len(kept)) < kept)
        boosting = HistGradientBoostingRegressor(
            loss="poisson",
            max_iter=TREES,
            max_depth=DEPTH,
            min_samples_leaf=200,
            l2_regularization=20,
            max_bins=63,
            early_stopping=False,
            random_state=problem.seed % 2**32,
        ).fit(
            objective.values.flatten(0, 1).numpy()[rows][:, problem.columns],
            found[rows] / expected[rows],
            expected[rows] / kept[rows],
        )
        columns, thresholds, leaves = _tree_arrays(boosting)
        thresholds = (thresholds * spread[columns] + mean[columns]).astype(np.float32)
        rankers.append(TreeRanker(base.features, base.linear, columns, thresholds, leaves))
    return rankers


def _tree_arrays(boosting: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its trees as `TreeRanker` holds them. A shallow leaf is repeated down to the last level."""
    columns, thresholds, leaves = [], [], []
    for [predictor] in boosting._predictors:
        nodes, level, inner = predictor.nodes, np.zeros(1, int), []
        for _ in range(DEPTH):
            inner.append(here := nodes[level])
            children = np.stack([here["left"], here["right"]], axis=1)
            level = np.where(here["is_leaf"][:, None], level[:, None], children).ravel()
        columns.append(np.concatenate(inner)["feature_idx"])
        thresholds.append(np.concatenate(inner)["num_threshold"])
        leaves.append(nodes[level]["value"] + boosting._baseline_prediction.item() / TREES)
    return np.array(columns, np.int32), np.array(thresholds), np.array(leaves, np.float32)


RANKER_TRAINERS: dict[str, Callable[[RankerProblem], list[Ranker]]] = {
    "linear": lambda problem: [*problem.linear],
    "mlp": train_mlp,
    "trees": train_trees,
}
"""By the name that `--set ranker=NAME` takes."""
