"""The peers, each with its grid. A fitted one maps an array of users to their rows of scores."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from lightfm import LightFM
from rectools.dataset import Dataset, IdMap, Interactions
from rectools.models import EASEModel, PopularModel
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

Scores = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Rows:
    events: pd.DataFrame
    """Columns user and item, as numbers, and perhaps timestamp."""
    shape: tuple[int, int]
    user_features: sp.csr_matrix | None
    item_features: sp.csr_matrix | None

    @cached_property
    def matrix(self) -> sp.csr_matrix:
        ones = np.ones(len(self.events), np.float32)
        return sp.csr_matrix((ones, (self.events["user"], self.events["item"])), self.shape)

    def for_rectools(self) -> Dataset:
        events = self.events.rename(columns={"user": "user_id", "item": "item_id"})
        times = pd.to_datetime(events.get("timestamp", 0), unit="s")
        maps = (IdMap(np.arange(size)) for size in self.shape)
        return Dataset(*maps, Interactions(events.assign(weight=1.0, datetime=times)))


def popular(rows: Rows, latest_share: float) -> Scores:
    dataset = rows.for_rectools()
    since = dataset.interactions.df["datetime"].quantile(1 - latest_share).to_pydatetime()
    items, counts = PopularModel(begin_from=since).fit(dataset).popularity_list
    scores = np.bincount(items, counts, rows.shape[1])
    return lambda users: np.tile(scores, (len(users), 1))


def ease(rows: Rows, l2: float) -> Scores:
    weights = EASEModel(l2).fit(rows.for_rectools()).weight
    # RecTools stops at the last item that has events. Those after it are never ranked.
    return lambda users: rows.matrix[users, : len(weights)] @ weights


def quick_ease(rows: Rows, l2: float) -> Scores:
    """The same scores for unseen items, in single precision through the smaller Gram matrix."""
    likes = rows.matrix
    smaller = likes if likes.shape[0] < likes.shape[1] else likes.T
    gram = (smaller @ smaller.T).toarray()
    gram.flat[:: len(gram) + 1] += l2
    inverse = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False)
    if smaller is not likes:
        weights = np.ascontiguousarray(inverse / -inverse.diagonal())
        return lambda users: likes[users] @ weights
    solved = likes.T @ inverse
    unexplained = 1 - np.asarray(likes.T.multiply(solved).sum(axis=1)).ravel()
    return lambda users: (likes[users] @ solved) @ likes / unexplained


def ials(rows: Rows, factors: int, l2: float, alpha: float) -> Scores:
    with threadpool_limits(1, "blas"):  # As implicit asks: it runs threads of its own.
        model = AlternatingLeastSquares(factors, l2, alpha, iterations=12, random_state=0)
        model.fit(rows.matrix, show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def itemknn(rows: Rows, neighbours: int) -> Scores:
    model = CosineRecommender(neighbours)
    model.fit(rows.matrix.astype(np.float64), show_progress=False)
    return lambda users: (rows.matrix[users] @ model.similarity).toarray()


def lightfm(rows: Rows, for_users: str, for_items: str, epochs: int) -> Scores:
    """Each side is known by "ids", "features" or "both"."""

    def inputs(how: str, features: sp.csr_matrix | None, axis: int) -> sp.csr_matrix | None:
        if how == "ids" or features is None:
            return None
        own = sp.diags(np.float32(rows.matrix.getnnz(axis) > 0))
        return sp.hstack([own] * (how == "both") + [normalize(features, "l1")], format="csr")

    of_users = inputs(for_users, rows.user_features, 1)
    of_items = inputs(for_items, rows.item_features, 0)
    model = LightFM(64, loss="warp", item_alpha=1e-6, user_alpha=1e-6, random_state=0)
    model.fit(rows.matrix, of_users, of_items, epochs=epochs, num_threads=os.cpu_count())
    _, user_vectors = model.get_user_representations(of_users)
    biases, item_vectors = model.get_item_representations(of_items)
    return lambda users: user_vectors[users] @ item_vectors.T + biases


def content(rows: Rows, power: float) -> Scores:
    rarity = np.log(rows.shape[1] / rows.item_features.getnnz(axis=0))
    words = normalize(rows.item_features @ sp.diags(rarity**power))
    return lambda users: (rows.matrix[users] @ words @ words.T).toarray()


@dataclass(frozen=True)
class Peer:
    fit: Callable[..., Scores]
    grid: list[tuple]
    fit_for_tuning: Callable[..., Scores] | None = None


def _lightfm(*sides: tuple[str, str]) -> Peer:
    return Peer(lightfm, [(*each, epochs) for each in sides for epochs in (10, 30)])


_WARM = {
    # RecTools inverts items x items in double precision. Timing that would flatter us.
    "EASE": Peer(ease, [(30,), (100,), (300,), (1000,), (3000,)], quick_ease),
    "iALS": Peer(ials, [(64, 30, 2), (64, 100, 5), (128, 100, 30), (256, 100, 60)]),
    "LightFM": _lightfm(("ids", "ids")),
    "LightFM with features": _lightfm(("both", "both")),
    "ItemKNN": Peer(itemknn, [(50,), (500,)]),
}
PEERS = {
    "random": _WARM | {"popular": Peer(popular, [(1,)])},
    "time": _WARM | {"popular": Peer(popular, [(0.02,), (0.05,), (0.2,), (1,)])},
    "cold-items": {
        "LightFM with features": _lightfm(("ids", "features"), ("both", "both")),
        "TF-IDF": Peer(content, [(1,), (2,), (3,), (4,)]),
    },
    "cold-users": {
        "LightFM with features": _lightfm(("features", "ids"), ("both", "both")),
        "popular": Peer(popular, [(1,)]),
    },
}
"""By the kind of split."""
