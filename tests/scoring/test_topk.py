"""Selection and every form of scores, against a full sort of dense arithmetic."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from graftrec.ranking.combiner import Single
from graftrec.scoring import ItemFilter, Query, Scorer, index, vectors
from graftrec.scoring.scores import DenseScores, SharedScores, SparseScores
from graftrec.scoring.topk import BLOCK_CELLS, NO_ITEM, top_k


def assert_is_the_top(found, scores, permitted, k):
    for row, own in enumerate(scores):
        best = [j for j in np.argsort(-own, kind="stable") if permitted[row, j]][:k]
        assert list(found.items[row]) == best + [NO_ITEM] * (k - len(best))
        assert list(found.scores[row]) == [*own[best], *[-np.inf] * (k - len(best))]


shapes = {"rows": st.integers(1, 8), "columns": st.integers(1, 2500), "k": st.integers(1, 40)}
shares = st.sampled_from([0, 0.02, 0.5, 0.98, 1])


@given(**shapes, levels=st.sampled_from([1, 3, 10_000]), barred=shares, is_named=st.booleans())
def test_lists_equal_a_stable_full_sort_of_the_permitted(
    rows, columns, k, levels, barred, is_named
):
    rng = np.random.default_rng(rows + columns)
    scores = rng.integers(-levels, levels, size=(rows, columns)).astype(np.float32)
    excluded, allowed = rng.random(scores.shape) < barred, rng.random(columns) < 0.8
    within, order = ItemFilter(sp.csr_array(excluded), allowed), rng.permutation(columns)

    if is_named:
        found = top_k(scores[:, order], k, np.tile(order, (rows, 1)), within)
    else:
        found = top_k(scores, k, within=within)

    assert_is_the_top(found, scores, allowed & ~excluded, k)


@pytest.mark.parametrize("form", ["dense", "shared", "sparse", "dots"])
@given(**shapes, barred=shares, open_to_all=shares, own=shares)
def test_every_form_retrieves_the_best_permitted(form, rows, columns, k, barred, open_to_all, own):
    rng = np.random.default_rng(rows + columns)
    left, right = (rng.integers(1, 9, x).astype(np.float32) for x in ((rows, 5), (5, columns)))
    left = left[[0] * rows] if form == "shared" else left
    scores = {
        "dense": DenseScores(left @ right),
        "shared": SharedScores(left[0] @ right),
        "sparse": SparseScores(sp.csr_array(left), sp.csr_array(right)),
        "dots": vectors.DotScores(left, right.T.copy()),
    }[form]
    excluded, granted = (rng.random((rows, columns)) < x for x in (barred, own))
    allowed = rng.random(columns) < open_to_all

    found = scores.retrieve(k, ItemFilter(sp.csr_array(excluded), allowed, sp.csr_array(granted)))

    assert_is_the_top(found, left @ right, (allowed | granted) & ~excluded, k)


def test_a_score_that_is_no_number_is_never_listed():
    found = top_k(np.array([[np.nan, 1, -np.inf, np.inf]]), 3)
    assert list(found.items[0]) == [3, 1, NO_ITEM]


def test_scores_are_asked_for_in_bounded_blocks():
    sizes = []

    class Blank(Scorer):
        def score(self, query):
            sizes.append(len(query) * 10_000)
            return np.zeros(query.history.shape)

    query = Query.from_single_items(np.zeros(1000), 10_000)
    Single([Blank()], np.zeros(10_000)).rank(query, ItemFilter(query.history), 3)

    assert max(sizes) <= BLOCK_CELLS < sum(sizes) == 10_000_000


@pytest.mark.skipif(not index.HAS_FAISS, reason="search is exact on macOS")
@pytest.mark.parametrize("share", [1, 0.5, 0.01])
def test_an_index_finds_nearly_all_of_the_best_under_any_filter(share, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_ITEMS", 8_000)
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(100, 16))
    items, users = (
        (rng.choice(centres, x) + rng.normal(0, 0.4, (x, 16))).astype("f") for x in (9000, 50)
    )
    within = ItemFilter(sp.csr_array(rng.random((50, 9000)) < 0.01), rng.random(9000) < share)

    found = vectors.DotScores(users, items, index.VectorIndex.for_vectors(items)).top(10, within)

    exact = vectors.DotScores(users, items).top(10, within)
    assert within.permits(found.items).all()
    assert (found.items[:, :, None] == exact.items[:, None]).any(axis=2).mean() > 0.95


@pytest.mark.skipif(not index.HAS_FAISS, reason="search is exact on macOS")
def test_under_a_narrow_filter_users_get_the_same_items_alone_as_together():
    rng = np.random.default_rng(0)
    items, users = (rng.normal(size=(x, 16)).astype("f") for x in (9000, 30))
    found = index.VectorIndex.for_vectors(items)

    for allowed in rng.random((5, 9000)) < 0.05:
        alone = np.vstack([found.search(items, user[None], 10, allowed) for user in users])
        np.testing.assert_array_equal(found.search(items, users, 10, allowed), alone)
        assert allowed[alone].all()
