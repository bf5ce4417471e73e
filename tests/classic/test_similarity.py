import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from graftrec.classic import pruning, similarity
from graftrec.classic.similarity import nearest_rows

binary = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing())


def dense_similarity(matrix, measure):
    shared, sizes = matrix @ matrix.T, matrix.sum(1)
    whole = (
        np.sqrt(np.outer(sizes, sizes)) if measure == "cosine" else sizes[:, None] + sizes - shared
    )
    return shared / np.maximum(whole, 1) * (1 - np.eye(len(matrix)))


def with_hub(rows):
    rng = np.random.default_rng(0)
    columns = np.column_stack([np.zeros(rows, int), rng.integers(1, rows // 3, size=(rows, 3))])
    ones = np.ones(columns.size, np.float32)
    return sp.csr_array((ones, (np.arange(rows).repeat(4), columns.ravel()))).sign()


@given(
    binary, st.integers(1, 13), st.sampled_from(["cosine", "jaccard"]), st.sampled_from([0, 0.37])
)
def test_rows_keep_their_strongest_similarities_above_the_threshold(matrix, k, measure, threshold):
    matrix = matrix.astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pruning, "BLOCK_CELLS", 20)
        ours = nearest_rows(sp.csr_array(matrix), k, measure, threshold).toarray()

    dense = dense_similarity(matrix, measure)
    dense[dense < threshold] = 0
    np.testing.assert_allclose(ours[ours > 0], dense[ours > 0], rtol=1e-5)
    np.testing.assert_allclose(np.sort(ours)[:, -k:], np.sort(dense)[:, -k:], rtol=1e-5)
    assert np.count_nonzero(ours, axis=1).max() <= k


def test_a_hub_leaves_similarities_exact_and_neighbours_as_near(monkeypatch):
    monkeypatch.setattr(similarity, "HUB_SIZE", 100)
    matrix = with_hub(600)

    ours = nearest_rows(matrix, 5).toarray()

    dense = dense_similarity(matrix.toarray(), "cosine")
    np.testing.assert_allclose(ours[ours > 0], dense[ours > 0], rtol=1e-5)
    assert ours.sum() > 0.97 * np.sort(dense)[:, -5:].sum()


def test_pairs_looked_at_grow_in_step_with_the_rows_of_a_hub(monkeypatch):
    looked_at = []

    def counting(scores, *others):
        looked_at[-1] += scores.size
        return top_of_rows(scores, *others)

    top_of_rows = pruning.top_of_rows
    monkeypatch.setattr(pruning, "top_of_rows", counting)
    for rows in (5_000, 20_000):
        looked_at.append(0)
        nearest_rows(with_hub(rows), 10)

    assert looked_at[1] < 5 * looked_at[0]
