"""Kernel ridge regression from items' embeddings to each user's likes, solved for any history."""

from dataclasses import replace

import numpy as np

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.classic.ridge import ridge
from graftrec.data.dataset import Dataset
from graftrec.options import Options
from graftrec.scoring import EmbeddingScorer
from graftrec.scoring.embeddings import joined_embeddings, kernel
from graftrec.scoring.scores import EXACT_ITEMS, times
from graftrec.util.sparse import centred

SHARPNESS, L2 = 1.5, 0.5
SMOOTHING, SMOOTHING_L2 = 0.7, 5
"""This share of a history's vector comes from a ridge regression over all users' histories, which
adds what similar users like. All four were chosen on cold validation items of Last.fm."""
LANDMARKS, WIDTH = 1_500, 384
"""The items that the kernel is taken to, and the width of the vectors. They bound the time."""
LARGE_LANDMARKS, LARGE_WIDTH = 256, 48
"""For a catalogue that needs an index."""
_SAMPLE = 10_000
"""Items whose covariance stands for that of all."""


class KernelRidge(ClosedForm):
    """Kernel ridge regression on item embeddings, by the Nyström method."""

    uses = frozenset({"item"})

    class Config(Options):
        first: int = 0
        last: int | None = None
        """It takes the embeddings from `first` up to `last`, in the order of their names."""

    def columns(self, data: Dataset) -> list[str]:
        return sorted(data.item_embeddings)[self.config.first : self.config.last]

    def fit(self, data: Dataset, run: FitContext) -> EmbeddingScorer:
        columns, is_large = self.columns(data), len(data.items) > EXACT_ITEMS
        count, width = (LARGE_LANDMARKS, LARGE_WIDTH) if is_large else (LANDMARKS, WIDTH)
        is_given = np.any([data.item_embeddings[x].any(axis=1) for x in columns], axis=0)
        known = data.active_items[is_given[data.active_items]]
        known = known if len(known) else data.active_items
        sample = np.random.default_rng(run.seed).permutation(known)[:_SAMPLE]
        given = joined_embeddings(data, columns, sample)
        given = centred(given, mean := given.mean(axis=0))
        values = kernel(given, landmarks := given[:count], SHARPNESS)
        projection, strengths = _projection(values, L2 * len(sample) / len(known), width)

        none = np.zeros((0, projection.shape[1]), np.float32)
        parts = columns, mean, landmarks, SHARPNESS, projection, strengths
        scorer = EmbeddingScorer(none, none, none, none, None, *parts)
        items = from_history = scorer.embed(data, np.arange(len(data.items)))
        if not is_large:
            liked = data.liked
            l2 = SMOOTHING_L2 * liked.nnz / len(data.active_items)
            from_history = SMOOTHING * ridge(liked, times(liked, items), l2, tolerance=0.05)
            from_history += (1 - SMOOTHING) * items
        return replace(scorer, items=items, from_history=from_history).with_index()


def _projection(values: np.ndarray, l2: float, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The map from kernel values to vectors whose dot products are the regression's hat matrix.

    `values` is (items, landmarks), and its first rows are the landmarks'. The vectors are centred,
    and only their `width` main directions are kept. It also gives `EmbeddingScorer.strengths`.
    """
    eigenvalues, basis = np.linalg.eigh(values[: values.shape[1]])
    whitening = basis / np.sqrt(eigenvalues.clip(1e-5 * eigenvalues[-1]))
    features = (values - (mean := values.mean(axis=0))) @ whitening
    variances, directions = np.linalg.eigh(features.T @ features)
    strengths = np.sqrt(variances[-width:].clip(0) + l2)
    weights = whitening @ (directions[:, -width:] / strengths)
    return np.vstack([weights, -mean @ weights]).astype(np.float32), strengths
