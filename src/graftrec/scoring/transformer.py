"""SASRec's forward pass in NumPy, so that serving it needs no PyTorch."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from graftrec.scoring.kernels import kernel
from graftrec.scoring.query import Query
from graftrec.scoring.scores import Scores
from graftrec.scoring.topk import place_in_run
from graftrec.scoring.vectors import DotScorer, DotScores
from graftrec.util.sparse import unit_vectors

_EPSILON = 1e-5
"""That of PyTorch's layer norm."""
_TOKENS_AT_ONCE = 2048


@dataclass(frozen=True)
class TransformerScorer(DotScorer):
    """A user's vector is a causal transformer's output at the last event of their history."""

    weights: dict[str, np.ndarray]
    """By their names in `nn.sequential.transformer`."""
    heads: int
    centre: np.ndarray
    """The mean item vector. It was taken off `items`, so that an average item scores 0."""

    gives_logits: ClassVar[bool] = True
    explained_items: ClassVar[int] = 4

    def __post_init__(self) -> None:
        if self.heads < 1 or self.items.shape[1] % self.heads:
            raise ValueError("the width cannot be split among the heads")

    def user_vectors(self, query: Query) -> np.ndarray:
        sequence, vectors = query.sequence, np.zeros((len(query), self.items.shape[1]), np.float32)
        lengths = np.minimum(np.diff(sequence.offsets), len(self.weights["positions"]))
        users = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
        cuts = np.flatnonzero(np.diff(lengths[users].cumsum() // _TOKENS_AT_ONCE)) + 1
        for some in np.split(users, cuts) if len(users) else []:
            owners = np.repeat(np.arange(len(some)), lengths[some])
            positions = place_in_run(owners)
            items = sequence.items[(sequence.offsets[some + 1] - lengths[some])[owners] + positions]
            vectors[some] = self._last_outputs(items, positions, lengths[some])
        return vectors

    def similarities(self, items: np.ndarray, catalogue: int) -> Scores:
        """Cosines of the item vectors."""
        return DotScores(self._directions[items], self._directions)

    def _last_outputs(
        self, items: np.ndarray, positions: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray:
        given = self.items[items] + (self.weights["positions"] + self.centre)[positions]
        tokens, last = self._normalised("first_norm", given), lengths.cumsum() - 1
        layers = sum(name.endswith("mix.bias") for name in self.weights)
        for layer in range(layers):
            block = f"blocks.{layer}"
            projected = self._dense(
                f"{block}.project", self._normalised(f"{block}.first_norm", tokens)
            )
            if is_final := layer == layers - 1:  # Nothing reads the earlier tokens' outputs.
                tokens = tokens[last]
            tokens += self._dense(
                f"{block}.mix", _attention(projected, lengths, self.heads, is_final)
            )
            wide = self._dense(f"{block}.widen", self._normalised(f"{block}.second_norm", tokens))
            tokens += self._dense(f"{block}.narrow", np.maximum(wide, 0, out=wide))
        return self._normalised("last_norm", tokens if layers else tokens[last])

    def _dense(self, name: str, rows: np.ndarray) -> np.ndarray:
        result = rows @ self.weights[f"{name}.weight"].T
        result += self.weights[f"{name}.bias"]
        return result

    def _normalised(self, name: str, rows: np.ndarray) -> np.ndarray:
        shape = rows.shape[1]
        return _layer_norm(
            rows, *(self.weights[f"{name}.{x}"].reshape(shape) for x in ("weight", "bias"))
        )

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit_vectors(self.items)


@kernel
def _layer_norm(rows: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    result, width = np.empty_like(rows), np.float32(rows.shape[1])
    for at in range(len(rows)):
        row, total, squares = rows[at], np.float32(0), np.float32(0)
        for column in range(len(row)):
            total += row[column]
        mean = total / width
        for column in range(len(row)):
            squares += (row[column] - mean) * (row[column] - mean)
        scale = np.float32(1) / np.sqrt(squares / width + np.float32(_EPSILON))
        for column in range(len(row)):
            result[at, column] = (row[column] - mean) * scale * gain[column] + bias[column]
    return result


def _attention(
    projected: np.ndarray, lengths: np.ndarray, heads: int, only_last: bool
) -> np.ndarray:
    """Causal attention within each sequence, given each token's query, key and value in a row.

    Sequences are padded to the longest on the right, where causal attention never looks.
    """
    is_token, width = np.arange(lengths.max()) < lengths[:, None], projected.shape[1] // 3
    padded = np.zeros((*is_token.shape, 3 * width), np.float32)
    padded[is_token] = projected
    queries, keys, values = padded.reshape(*is_token.shape, 3, heads, -1).transpose(2, 0, 3, 1, 4)
    visible = np.tri(is_token.shape[1], dtype=bool)
    if only_last:
        queries, visible = (
            queries[np.arange(len(lengths)), :, lengths - 1, None],
            is_token[:, None, None],
        )
    logits = (queries * np.float32((width / heads) ** -0.5)) @ keys.swapaxes(2, 3)
    logits += np.where(visible, np.float32(0), np.float32(-np.inf))
    logits -= logits.max(axis=-1, keepdims=True)
    odds = np.exp(logits, out=logits)
    mixed = ((odds @ values) / (odds @ np.ones((odds.shape[-1], 1), np.float32))).swapaxes(1, 2)
    return (mixed if only_last else mixed[is_token]).reshape(-1, width)
