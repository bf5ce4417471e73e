import numpy as np
import pandas as pd
import pytest
from planted import dataset

from graftrec import GraftrecError
from graftrec.evaluation.holdout import Holdout
from graftrec.evaluation.splits import (
    cold_item_split,
    cold_user_split,
    last_split,
    latest_split,
    per_user_split,
    random_split,
    time_split,
)


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    users, items = rng.integers(300, size=6000), rng.integers(40, size=6000)
    return pd.DataFrame({"user": users, "item": items, "time": 1e9 + rng.permutation(6000)})


def held(events, **asked):
    return Holdout(**asked).split(dataset(events), np.random.default_rng(0))


def test_a_random_split_keeps_repeats_of_a_pair_together(log):
    data = dataset(log)

    split = random_split(data, 0.2, np.random.default_rng(0))

    assert (split.train.seen * split.held_out.seen).nnz == 0
    assert len(split.train.events) + len(split.held_out.events) == len(log)
    assert split.held_out.seen.nnz / data.seen.nnz == pytest.approx(0.2, abs=0.02)


def test_a_time_split_holds_out_the_future_and_asks_only_for_new_pairs(log):
    split = time_split(dataset(log), 0.1)

    assert split.train.events.time.max() < split.held_out.events.time.min()
    assert len(split.held_out.events) == 600
    assert 0 < split.relevant.nnz < split.held_out.seen.nnz
    assert (split.relevant * split.train.seen).nnz == 0


def test_a_latest_split_holds_out_each_users_future_but_never_their_only_event(log):
    loner = pd.DataFrame({"user": [300], "item": [0], "time": [2e9]})

    split = latest_split(dataset(pd.concat([log, loner])), 0.1, np.random.default_rng(0))

    train, held = (pd.Series(d.events.time, d.events.user) for d in (split.train, split.held_out))
    assert list(held.index.unique()) == list(range(300))
    assert (train.groupby(level=0).max()[:300] < held.groupby(level=0).min()).all()


def test_validation_goes_by_time_where_it_can(log):
    one_visit_each = log.assign(time=log["user"] * 10_000 + log["time"])

    def rows(events):
        return held(events).description

    assert rows(log) == "the latest 10% of events"
    assert rows(one_visit_each) == "each user's latest 10% of events"
    assert rows(log.drop(columns="time")) == rows(log.assign(time=5)) == "a random 10% of events"
    assert held(log.head(20)) is None


def test_validation_by_time_needs_times(log):
    with pytest.raises(GraftrecError, match="--time-col"):
        held(log.drop(columns="time"), kind="time")


@pytest.mark.parametrize(("horizon", "seconds"), [("0.25h", 900), ("0.01 days", 864)])
def test_a_horizon_holds_out_that_span(log, horizon, seconds):
    assert len(held(log, horizon=horizon).held_out.events) == seconds


@pytest.mark.parametrize("asked", [{"horizon": "7"}, {"horizon": "7d", "kind": "random"}])
def test_a_horizon_needs_a_unit_and_a_cut_by_time(log, asked):
    with pytest.raises(GraftrecError, match="--horizon"):
        held(log, **asked)


def test_with_repeats_a_pair_of_the_training_rows_can_be_a_hit(log):
    split = held(log, repeats=True)
    assert (split.relevant != split.held_out.liked).nnz == 0
    assert (split.relevant * split.train.liked).nnz > 0


@pytest.mark.parametrize(
    ("times", "last"), [([5, 9, 9, 1, 3, 2, 7], {"a": "y", "b": "x"}), (None, {"a": "w", "b": "z"})]
)
def test_a_last_split_goes_by_time_then_by_row_and_spares_an_only_event(times, last):
    events = pd.DataFrame({"user": list("aaaabbc"), "item": list("xzywxzx")})
    data = dataset(events if times is None else events.assign(time=times))

    out = last_split(data).held_out.events

    assert dict(zip(data.users.ids[out.user], data.items.ids[out.item], strict=True)) == last
    assert len(out) == 2


def test_validation_on_last_events_needs_no_times(log):
    split = held(log.drop(columns="time"), kind="last")
    assert sorted(split.held_out.events.order) == sorted(log.groupby("user").tail(1).index)


@pytest.mark.parametrize("draw", [random_split, per_user_split, cold_user_split, cold_item_split])
def test_a_larger_share_holds_out_all_that_a_smaller_one_does(log, draw):
    small, large = (draw(dataset(log), x, np.random.default_rng(0)).held for x in (0.2, 0.6))
    assert 0 < small.sum() < large.sum()
    assert large[small].all()
