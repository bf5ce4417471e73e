"""Scores from embeddings that the user gave for the items, by kernel ridge regression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.scoring.topk import blocks
from graftrec.scoring.vectors import VectorScorer
from graftrec.util.sparse import centred, unit_vectors


@dataclass(frozen=True)
class EmbeddingScorer(VectorScorer):
    """An item's vector is a linear map of its kernel values with some landmark items.

    That is the Nyström approximation of the kernel exp(sharpness * (cosine - 1)), so an item with
    no likes has as good a vector as any other.
    """

    columns: list[str]
    """The names of the embeddings, which are joined end to end."""
    mean: np.ndarray
    landmarks: np.ndarray
    """(landmarks, embedding width), centred and of unit length."""
    sharpness: float
    projection: np.ndarray
    """(landmarks + 1, width), with the intercept last."""
    strengths: np.ndarray
    """What the regression divided each direction by. Cosines undo that, as it favours noise."""

    @property
    def reads_item_features(self) -> bool:
        return True

    def embed(self, data: Dataset, items: np.ndarray) -> np.ndarray:
        """The vectors of these items. One whose embedding is missing gets zeros."""
        vectors = np.empty((len(items), self.projection.shape[1]), np.float32)
        for block in blocks(len(items), len(self.landmarks)):
            given = joined_embeddings(data, self.columns, items[block])
            values = kernel(centred(given, self.mean), self.landmarks, self.sharpness)
            vectors[block] = values @ self.projection[:-1] + self.projection[-1]
            vectors[block] *= given.any(axis=1, keepdims=True)
        return vectors

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        rows = np.r_[changed, len(self.items) : len(data.items)].astype(int)
        more = (0, len(data.items) - len(self.items)), (0, 0)
        items, from_history = np.pad(self.items, more), np.pad(self.from_history, more)
        items[rows] = from_history[rows] = self.embed(data, rows)
        index = self.index and self.index.with_vectors(items, changed)
        return replace(self, items=items, from_history=from_history, index=index)

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit_vectors(self.items * self.strengths)


def joined_embeddings(data: Dataset, columns: list[str], items: np.ndarray) -> np.ndarray:
    """These items' embeddings end to end, each scaled to unit length."""
    return np.hstack([unit_vectors(data.item_embeddings[name][items]) for name in columns])


def kernel(vectors: np.ndarray, landmarks: np.ndarray, sharpness: float) -> np.ndarray:
    values = vectors @ (sharpness * landmarks.T) - sharpness
    return np.exp(values, out=values)
