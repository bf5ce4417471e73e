"""Embeddings as sparse tokens, so that every model that takes features takes embeddings too.

k-means finds anchors among a column's vectors, and a vector's tokens are its nearest anchors.
"""

import warnings
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from graftrec.data.features import BLANK, ColumnEncoder, Features
from graftrec.util.sparse import centred, unit_rows, unit_vectors

MAX_ANCHORS = 400
VECTORS_AN_ANCHOR, NEAREST, SHARPNESS = 8, 12, 3
"""A vector has a token for each of its `NEAREST` anchors, weighted by this power of their cosine.
The three were chosen by how well cold Last.fm artists were placed, on validation events."""
FEWEST_MEMBERS = 3
"""An anchor with fewer would be all but a copy of one person's vector, and outlive its erasure."""
_SAMPLE, _STEPS = 16_000, 10
"""Of k-means."""
_BLOCK_ROWS = 8_192


def with_anchor_tokens(
    features: Features | None, embeddings: Mapping[str, np.ndarray]
) -> Features | None:
    """`features`, followed by a block of tokens for each of `embeddings`."""
    if not embeddings:
        return features
    encoders, blocks = ([], []) if features is None else ([*features.encoders], [features.matrix])
    for name, vectors in embeddings.items():
        anchors = _fit_anchors(vectors)
        tokens = BLANK, *map(str, range(1, len(anchors)))
        encoders.append(
            ColumnEncoder(
                name=name,
                kind="embedding",
                tokens=tokens,
                weights=(1.0,) * len(tokens),
                anchors=anchors.tolist(),
            )
        )
        blocks.append(anchor_tokens(anchors, vectors))
    return Features(tuple(encoders), sp.hstack(blocks, format="csr"))


def anchors_of(features: Features | None) -> dict[str, np.ndarray]:
    """The anchors of each embedding among `features`, by its name."""
    encoders = () if features is None else features.encoders
    return {x.name: np.array(x.anchors, np.float32) for x in encoders if x.kind == "embedding"}


def anchor_tokens(anchors: np.ndarray, vectors: np.ndarray) -> sp.csr_array:
    """Vectors x anchors, in unit rows that weigh each vector's nearest anchors.

    `anchors` is as in `ColumnEncoder`. A missing vector gets the blank token.
    """
    anchors, blocks = anchors.astype(np.float32), []
    for some in np.array_split(vectors, len(vectors) // _BLOCK_ROWS + 1):
        cosines = (centred(unit_vectors(some), anchors[0]) @ anchors.T).clip(min=0)
        cosines[:, 0] = 0
        if len(anchors) > NEAREST:
            cosines *= cosines >= np.partition(cosines, -NEAREST, axis=1)[:, [-NEAREST]]
        cosines[~some.any(axis=1)] = np.eye(1, len(anchors))
        blocks.append(sp.csr_array(cosines).power(SHARPNESS))
    return unit_rows(sp.vstack(blocks, format="csr"))


def _fit_anchors(vectors: np.ndarray) -> np.ndarray:
    """The mean of the unit vectors, and then the directions from it in which they cluster."""
    from sklearn.cluster import KMeans  # It takes a second to import, and serving never needs it.
    from sklearn.exceptions import ConvergenceWarning

    rows = np.random.default_rng(0).permutation(np.flatnonzero(vectors.any(axis=1)))[:_SAMPLE]
    if len(rows) < FEWEST_MEMBERS:
        return np.zeros((1, vectors.shape[1]))
    centre = (sample := unit_vectors(vectors[rows])).mean(axis=0)
    count = int(np.clip(len(rows) // VECTORS_AN_ANCHOR, 2, MAX_ANCHORS))
    # With several threads, its sums come out differently from run to run.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Many vectors may be equal.
        kmeans = KMeans(count, n_init=1, max_iter=_STEPS, random_state=0)
        kmeans.fit(centred(sample, centre))
    is_kept = np.bincount(kmeans.labels_, minlength=count) >= FEWEST_MEMBERS
    # Rounded, since a model file holds a user table's anchors as text.
    return (
        np.vstack([centre, unit_vectors(kmeans.cluster_centers_[is_kept])]).astype(float).round(4)
    )
