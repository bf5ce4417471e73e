import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from graftrec.scoring import ItemFilter, topk
from graftrec.scoring.topk import NO_ITEM, rank


@given(
    rows=st.integers(1, 40),
    columns=st.integers(1, 400),
    k=st.integers(1, 12),
    levels=st.sampled_from([1, 3, 10_000]),
    barred_share=st.sampled_from([0, 0.3, 0.98, 1]),
)
def test_lists_equal_a_stable_full_sort_of_the_eligible(rows, columns, k, levels, barred_share):
    rng = np.random.default_rng(rows + columns)
    scores = rng.integers(-levels, 0, size=(rows, columns)).astype(np.float32)
    barred = rng.random((rows, columns)) < barred_share
    eligible = ItemFilter(sp.csr_array(barred))

    picks = rank(lambda block: eligible[block].strike(scores[block].copy()), scores.shape, k, 1)

    for row in range(rows):
        best = [j for j in np.argsort(-scores[row], kind="stable") if not barred[row, j]][:k]
        assert list(picks.items[row]) == best + [NO_ITEM] * (min(k, columns) - len(best))
        assert list(picks.scores[row, : len(best)]) == list(scores[row, best])


def test_scores_are_asked_for_in_bounded_blocks():
    sizes = []

    def score(block):
        sizes.append(len(range(1000)[block]) * 10_000)
        return np.zeros((len(range(1000)[block]), 10_000), np.float32)

    rank(score, (1000, 10_000), 3)

    assert max(sizes) <= topk.BLOCK_CELLS < sum(sizes) == 10_000_000
