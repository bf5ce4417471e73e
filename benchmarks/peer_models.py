"""The peers and their grids. Fitting one gives a function from users to their rows of scores."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp
from catboost import CatBoostRanker
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from lenskit.als import ImplicitMFScorer
from lenskit.data import ItemList, RecQuery, from_interactions_df
from lenskit.knn import UserKNNScorer
from lenskit.knn.slim import SLIMScorer
from lenskit.training import TrainingOptions
from lightfm import LightFM
from pytorch_lightning import Trainer
from rectools import models
from rectools.dataset import Dataset, IdMap, Interactions
from rectools.model_selection import LastNSplitter, RandomSplitter
from rectools.models import ranking
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

Scores = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Rows:
    """What a peer learns from."""

    kind: str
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
    items, counts = models.PopularModel(begin_from=since).fit(dataset).popularity_list
    scores = np.bincount(items, counts, rows.shape[1])
    return lambda users: np.tile(scores, (len(users), 1))


def ease(rows: Rows, l2: float) -> Scores:
    weights = models.EASEModel(l2).fit(rows.for_rectools()).weight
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


def lenskit(rows: Rows, scorer: type, options: dict) -> Scores:
    """One user at a time: the batch runner may start Ray, which contacts other hosts."""
    model, items = scorer(**options), ItemList(np.arange(rows.shape[1]))
    model.train(from_interactions_df(rows.events[["user", "item"]]), TrainingOptions())

    def row(user: int) -> np.ndarray:
        liked = ItemList(rows.matrix[user].indices.astype(int))
        return model(RecQuery(user_id=user, history_items=liked), items).scores()

    return lambda users: np.nan_to_num([row(each) for each in users], nan=-np.inf)


def _from_lists(model: object, rows: Rows) -> Scores:
    """Fit a RecTools model that gives only lists, whose ranks then stand for scores."""
    model.fit(dataset := rows.for_rectools())

    def scores(users: np.ndarray) -> np.ndarray:
        lists = model.recommend(users, dataset, 20, True, on_unsupported_targets="ignore")
        entries = 1 / lists["rank"], (lists["user_id"], lists["item_id"])
        return sp.csr_matrix(entries, rows.shape)[users].toarray()

    return scores


def two_stage(rows: Rows, l2: float) -> Scores:
    """CatBoost reranks the candidates of EASE, iALS and popularity by their scores and ranks.

    Its loss, depth and negatives were chosen on the tuning rows of MovieLens 100K. CatBoost's
    default loss with 30 sampled negatives scored 12% less there.
    """
    als = AlternatingLeastSquares(64, 30, 2, iterations=12, random_state=0)
    first = models.EASEModel(l2), models.ImplicitALSWrapperModel(als), models.PopularModel()
    generators = [ranking.CandidateGenerator(x, 50, True, True, -1e3, 1e3) for x in first]
    splitter = RandomSplitter(0.15, random_state=0)
    splitter = {"time": LastNSplitter(5), "last": LastNSplitter(1)}.get(rows.kind, splitter)
    quiet = {"verbose": False, "allow_writing_files": False}
    trees = CatBoostRanker(100, learning_rate=0.1, depth=6, loss_function="QuerySoftMax", **quiet)
    sampler = ranking.PerUserNegativeSampler(150, random_state=0)  # That is, every candidate.
    reranker = ranking.CatBoostReranker(trees)
    return _from_lists(ranking.CandidateRankingModel(generators, splitter, reranker, sampler), rows)


def sasrec_model(epochs: int, length: int, dropout: float, loss: str, **training: object) -> object:
    """Of the shape of graftrec's `sasrec`: width 64, two blocks and two heads."""
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    shape = {"n_factors": 64, "n_blocks": 2, "n_heads": 2, "session_max_len": length}
    return models.SASRecModel(
        **shape,
        dropout_rate=dropout,
        loss=loss,
        n_negatives=256,
        get_trainer_func=lambda: Trainer(max_epochs=epochs, **quiet, **training),
    )


def sasrec(rows: Rows, epochs: int, length: int, dropout: float) -> Scores:
    """With a softmax over all items, which on a small catalogue is quicker than a sampled one."""
    return _from_lists(sasrec_model(epochs, length, dropout, "softmax"), rows)


@dataclass(frozen=True)
class Peer:
    fit: Callable[..., Scores]
    grid: list[tuple]
    fit_for_tuning: Callable[..., Scores] | None = None


def _lightfm(*sides: tuple[str, str]) -> Peer:
    return Peer(lightfm, [(*each, epochs) for each in sides for epochs in (10, 30, 90)])


_WARM = {
    # RecTools inverts items x items in double precision, which would make tuning look slow.
    "EASE": Peer(ease, [(l2,) for l2 in (10, 30, 100, 300, 1000, 3000, 10_000)], quick_ease),
    "iALS": Peer(
        ials,
        [(32, 30, 2), (64, 30, 2), (64, 100, 5), (128, 60, 2), (128, 100, 30), (256, 100, 60)]
        + [(512, 100, alpha) for alpha in (30, 100)],
    ),
    "LightFM": _lightfm(("ids", "ids")),
    "LightFM with features": _lightfm(("both", "both")),
    "ItemKNN": Peer(itemknn, [(50,), (500,)]),
    "LensKit": Peer(
        lenskit,
        [(SLIMScorer, {"l1_reg": 0.2, "l2_reg": l2}) for l2 in (10, 30, 100, 300, 1000)]
        + [(SLIMScorer, {"l1_reg": l1, "l2_reg": 100}) for l1 in (0.02, 2)]
        + [(UserKNNScorer, {"max_nbrs": size, "feedback": "implicit"}) for size in (20, 100)]
        + [(ImplicitMFScorer, {"weight": x, "regularization": 30}) for x in (1, 10)],
    ),
    "two-stage": Peer(two_stage, [(100,), (300,), (1000,)]),
}
_RECENT = {"popular": Peer(popular, [(0.005,), (0.01,), (0.02,), (0.05,), (0.2,), (1,)])}
PEERS = {
    "random": _WARM | {"popular": Peer(popular, [(1,)])},
    "time": _WARM | _RECENT,
    "last": _WARM | _RECENT | {"SASRec": Peer(sasrec, [(100, 50, 0.4), (100, 100, 0.2)])},
    "cold-items": {
        "LightFM with features": _lightfm(("ids", "features"), ("both", "both")),
        "TF-IDF": Peer(content, [(1,), (2,), (3,), (4,), (6,), (8,)]),
    },
    "cold-users": {
        "LightFM with features": _lightfm(("features", "ids"), ("both", "both")),
        "popular": Peer(popular, [(1,)]),
    },
}
"""By the kind of split."""
