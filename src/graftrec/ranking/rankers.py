"""The small model that turns a candidate's inputs into its score."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ranker:
    """A linear function plus one hidden layer, which may be empty.

    Its output is the log of the chance that the user's next like is this item.
    """

    inputs: list[str]
    linear: np.ndarray
    """(inputs + 1,): the last entry is the bias."""
    hidden: np.ndarray
    """(inputs + 1, width)."""
    output: np.ndarray
    """(width,)."""

    @classmethod
    def of_weights(cls, inputs: list[str], linear: np.ndarray) -> "Ranker":
        hidden = np.zeros((len(linear), 0), np.float32)
        return cls(inputs, linear.astype(np.float32), hidden, hidden[0])

    @property
    def sources(self) -> list[str]:
        """The signals and kinds of fact that its inputs come from."""
        return list(dict.fromkeys(name.partition(":")[0] for name in self.inputs))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(users, m, inputs) to (users, m)."""
        users, m, inputs = values.shape
        rows = values.reshape(users * m, inputs)
        active = rows @ self.hidden[:-1]
        active += self.hidden[-1]
        bends = np.maximum(active, 0, out=active) @ self.output
        return (rows @ self.linear[:-1] + self.linear[-1] + bends).reshape(users, m)
