import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import Clubs, dataset

from graftrec import GraftrecError
from graftrec.studies.held_out import SPLITS, Shares, SplitPlan

CLUBS = Clubs.plant(users=300, items=300, each=22)
DATA = dataset(CLUBS.reviewed, CLUBS.users, CLUBS.items)


def held_out(split, shares="72/8/20", seed=0, data=DATA):
    return SplitPlan(split, Shares.parse(shares), seed).folds(data)[0]


@given(st.sampled_from(list(SPLITS)), st.integers(0, 5))
def test_every_row_is_learned_from_or_tested_on_and_never_both(split, seed):
    cut = held_out(split, seed=seed)

    assert (cut.known.seen + cut.test.seen != DATA.seen).nnz == 0
    share = len(DATA.users) / len(DATA.events) if split == "last" else 0.2
    assert len(cut.test.events) / len(DATA.events) == pytest.approx(share, rel=0.35)
    assert len(cut.known.texts.reviews) == len(cut.known.events)


def test_each_split_holds_out_what_its_name_says():
    per_user = held_out("per-user", "atgcn")
    sizes = np.diff(DATA.seen.indptr)
    assert (np.abs(np.diff(per_user.test.seen.indptr) - sizes / 10) < 1).all()
    assert len(per_user.validation.train.events) / len(DATA.events) == pytest.approx(0.8, abs=0.02)

    timed = held_out("time")
    assert timed.known.events.time.max() < timed.test.events.time.min()

    items, users = held_out("cold-items"), held_out("cold-users")
    assert not items.known.popularity[items.candidates].any()
    assert not np.isin(users.users, users.known.active_users).any()


def test_repeats_of_a_pair_stay_on_one_side():
    cut = held_out("random", data=dataset(pd.concat([CLUBS.events] * 2)))
    assert (cut.known.seen * cut.test.seen).nnz == 0


def test_a_smaller_share_is_part_of_the_larger_and_has_the_same_test_rows():
    small, large = held_out("random", "9/1/20"), held_out("random")

    assert (small.test.seen != large.test.seen).nnz == 0
    assert (small.known.seen > large.known.seen).nnz == 0
    assert len(small.known.events) / len(DATA.events) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("text", ["80/20", "80/20/20", "90/0/10", "lots"])
def test_odd_shares_are_refused(text):
    with pytest.raises(GraftrecError, match="72/8/20"):
        Shares.parse(text)
