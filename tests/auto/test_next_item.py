"""The default model on logs whose order matters, and on logs whose order does not."""

import numpy as np
import pandas as pd
import pytest

import graftrec

ITEMS = 120
RNG = np.random.default_rng(0)
PAGES = RNG.permutation(ITEMS)
"""Visitors mostly go from each of these to the one after it, so ids say nothing of the order."""
NEXT = dict(zip(PAGES, np.roll(PAGES, -1), strict=True))


def walks(owner, count=400, length=6):
    steps = np.where(
        RNG.random((count, length)) < 0.9, 1, RNG.integers(ITEMS, size=(count, length))
    )
    places = (RNG.integers(ITEMS, size=(count, 1)) + steps.cumsum(axis=1)) % ITEMS
    return pd.DataFrame({owner: np.arange(count).repeat(length), "item": PAGES[places.ravel()]})


def share_followed(model):
    """How often a history of three pages gets the page after its last one first."""
    rows = (np.arange(40)[:, None] * 3 + np.arange(3)).ravel()
    history = pd.DataFrame({"user": [f"v{row // 3}" for row in rows], "item": PAGES[rows]})
    first = model.recommend(history=history, k=1)["item"].to_numpy()
    return np.mean(first == [NEXT[item] for item in PAGES[rows[2::3]]])


def test_a_log_of_sessions_is_tuned_for_the_next_item_with_no_flags():
    model = graftrec.fit(walks("session_id"), quiet=True)

    assert model.card.validation.rows == "each user's last event"
    assert share_followed(model) > 0.9
    assert model.recommend(history=list(PAGES[:3]), k=1)["item"].item() == PAGES[3]
    why = model.recommend(history=list(PAGES[[50, 1]]), k=1, why=True)["why"].item()
    assert why.startswith(f'Because you liked "{PAGES[1]}"')


@pytest.mark.parametrize("has_times", [True, False])
def test_a_default_fit_also_serves_a_history_that_is_happening_now(has_times):
    events = walks("user")
    if has_times:
        times = RNG.integers(10**6, size=400).repeat(6) + np.arange(len(events)) % 6 * 10**5
        events = events.assign(time=1e9 + times).sample(frac=1, random_state=0)

    model = graftrec.fit(events, quiet=True)

    assert model.card.validation.next_item.ndcg > 0.7
    assert share_followed(model) > 0.9


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_nothing_is_learned_from_an_order_that_means_nothing(order):
    events = walks("user")
    events = (
        events.sort_values(["user", "item"])
        if order == "sorted"
        else events.sample(frac=1, random_state=0)
    )

    model = graftrec.fit(events, quiet=True)

    assert model.card.validation.next_item is None
    assert "transitions" not in model.card.options["scorers"]
    forwards, backwards = (model.recommend(history=list(x)) for x in (PAGES[:3], PAGES[2::-1]))
    pd.testing.assert_frame_equal(forwards, backwards)


def test_the_transformer_joins_the_blend_where_it_is_asked_for():
    model = graftrec.fit(walks("user"), validate="last", options={"scorers": "sasrec"}, quiet=True)

    assert share_followed(model) > 0.9


@pytest.mark.parametrize("validate", [None, "time"])
def test_a_visitor_to_a_news_site_gets_what_is_read_now(validate):
    session = np.arange(900).repeat(3)
    # Early articles had the most readers, and each is read for a short time only.
    newest = 100 * (session / 900) ** 2
    article = (newest + RNG.integers(6, size=len(session))).astype(int)
    time = 1e9 + 600 * session + np.arange(len(session)) % 3
    events = pd.DataFrame({"session_id": session, "item": article, "time": time})

    model = graftrec.fit(events, validate=validate, quiet=True)

    assert (model.recommend("visitor", k=5)["item"] > 80).all()


@pytest.mark.parametrize("owner", ["session_id", "user"])
def test_sessions_with_no_clock_are_taken_to_arrive_in_the_order_of_their_rows(owner, tmp_path):
    rng, session = np.random.default_rng(0), np.arange(900).repeat(3)
    article = PAGES[(100 * (session / 900) ** 2 + rng.integers(6, size=len(session))).astype(int)]
    events = pd.DataFrame({owner: session, "item": article})
    if owner == "user":
        events["time"] = events.groupby("user").cumcount() + 1

    graftrec.fit(events, validate="last", quiet=True).save(tmp_path / "m")
    graftrec.update(tmp_path / "m", events=events.tail(3).assign(**{owner: 900}))

    assert graftrec.load(tmp_path / "m").recommend("visitor", k=5)["item"].isin(PAGES[81:]).all()
