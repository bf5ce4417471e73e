"""Rankers: the small models that turn a candidate's features into its score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from graftrec.scoring.kernels import kernel


@dataclass(frozen=True)
class Ranker(ABC):
    """Gives the log of the probability that a candidate is the user's next like.

    Every field is saved in the model file. To be saved, a subclass must be listed in `RANKERS`.
    """

    features: list[str]
    """The names of what it reads, in the order of the columns that `predict` is given."""

    @abstractmethod
    def predict(self, rows: np.ndarray) -> np.ndarray:
        """(candidates, features) to (candidates,)."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(users, m, features) to (users, m)."""
        users, m, features = values.shape
        return self.predict(values.reshape(users * m, features)).reshape(users, m)

    @property
    def sources(self) -> list[str]:
        """The signals that its features come from, and "item", "user", "pair" or "goal"."""
        return list(dict.fromkeys(name.rpartition(":")[0] for name in self.features))


@dataclass(frozen=True)
class LinearRanker(Ranker):
    """A weighted sum of the features."""

    linear: np.ndarray
    """(features + 1,): the last entry is the bias."""

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.linear[:-1] + self.linear[-1]


@dataclass(frozen=True)
class MlpRanker(LinearRanker):
    """A linear ranker plus one hidden layer of rectified units."""

    hidden: np.ndarray
    """(features + 1, width): the last row is the bias."""
    output: np.ndarray
    """(width,)."""

    def predict(self, rows: np.ndarray) -> np.ndarray:
        active = self.hidden[:-1].T @ rows.T
        # max(x + bias, 0) is max(x, -bias) + bias, which saves a pass over the largest array.
        np.maximum(active, -self.hidden[-1][:, None], out=active)
        return super().predict(rows) + self.output @ active + self.output @ self.hidden[-1]


@dataclass(frozen=True)
class TreeRanker(LinearRanker):
    """A linear ranker plus boosted trees, each complete and stored level by level."""

    columns: np.ndarray
    """(trees, leaves - 1): the feature that each node tests. Node n has children 2n+1 and 2n+2."""
    thresholds: np.ndarray
    """(trees, leaves - 1): a larger value goes to the second child."""
    leaves: np.ndarray
    """(trees, leaves), for a number of leaves that is a power of two."""

    def __post_init__(self) -> None:
        trees, leaves = self.leaves.shape
        is_complete = self.columns.shape == self.thresholds.shape == (trees, leaves - 1)
        is_named = ((self.columns >= 0) & (self.columns < len(self.features))).all()
        if not (is_complete and is_named and leaves.bit_count() == 1):
            raise ValueError("the trees' arrays do not fit together")

    def predict(self, rows: np.ndarray) -> np.ndarray:
        by_feature = np.ascontiguousarray(rows.T, np.float32)
        trees = _sum_of_trees(by_feature, self.columns, self.thresholds, self.leaves)
        return super().predict(rows) + trees


@kernel
def _sum_of_trees(
    values: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """Every node is tested on a batch of rows, which vectorises where following one path cannot."""
    total, inner = np.zeros(values.shape[1], np.float32), columns.shape[1]
    nodes = np.empty(1024, np.uint8)
    for start in range(0, len(total), len(nodes)):
        sums = total[start : start + len(nodes)]
        for tree in range(len(leaves)):
            nodes[:] = 0
            for node in range(inner):
                tested, threshold = values[columns[tree, node], start:], thresholds[tree, node]
                here, first = np.uint8(node), np.uint8(2 * node + 1)
                for row in range(len(sums)):
                    child = np.uint8(first + (tested[row] > threshold))
                    nodes[row] = child if nodes[row] == here else nodes[row]
            for row in range(len(sums)):
                sums[row] += leaves[tree, np.uint8(nodes[row] - inner)]
    return total


RANKERS: dict[str, type[Ranker]] = {"linear": LinearRanker, "mlp": MlpRanker, "trees": TreeRanker}
"""By the name that each has in a model file."""
