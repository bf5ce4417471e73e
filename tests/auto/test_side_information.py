"""The default model with embeddings, links and a goal, on planted data that needs each."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import dataset

import graftrec
from graftrec.algorithm import FitContext
from graftrec.classic import kernel_ridge
from graftrec.classic.links import ItemLinks, UserLinks
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.scoring import Query

CLUBS, USERS, ITEMS = 4, 240, 160
"""User u and item i belong to the clubs u % CLUBS and i % CLUBS."""
RNG = np.random.default_rng(0)


def in_club(of, size):
    return RNG.integers(size // CLUBS, size=len(of)) * CLUBS + of % CLUBS


def vectors(items):
    return list(np.eye(8)[items % CLUBS] + 0.2 * RNG.standard_normal((len(items), 8)))


def table(items):
    noise = list(RNG.standard_normal((len(items), 8)))
    return pd.DataFrame({"item": items, "sound": vectors(items), "static": noise})


def links(sources, size):
    pairs = pd.DataFrame({"source": sources, "target": in_club(sources, size)})
    return pairs[pairs["source"] != pairs["target"]]


def fit(events=None, **arguments):
    options = {"scorers": "+".join(["walk", *arguments.pop("scorers")])}
    return graftrec.fit(
        EVENTS if events is None else events, options=options, quiet=True, **arguments
    )


OWNERS = np.arange(USERS).repeat(12)
EVENTS = pd.DataFrame({"user": OWNERS, "item": in_club(OWNERS, ITEMS)}).drop_duplicates()
TABLE, NEW = table(np.arange(ITEMS)), table(np.arange(ITEMS, ITEMS + 20))
FRIENDS, CITATIONS = (
    links(np.arange(USERS).repeat(4), USERS),
    links(np.arange(ITEMS).repeat(4), ITEMS),
)


def share_in_club(picks):
    return (picks["user"] % CLUBS == picks["item"] % CLUBS).mean()


def worth(model):
    return {(x.role, x.lists): x.gain for x in model.card.validation.worth}


def test_embeddings_serve_new_items_and_the_evidence_tells_them_apart(tmp_path):
    fit(items=TABLE, scorers=["embedding", "embedding-2"]).save(tmp_path / "m")
    model = graftrec.load(tmp_path / "m")

    picks = model.recommend(k=3, items=NEW, only=NEW["item"], why=True)

    assert share_in_club(picks) > 0.95
    assert picks["why"].str.contains("lose to what you like").mean() > 0.9
    assert worth(model)['item embedding "sound"', "a list of new items"].low > 0
    assert worth(model)['item embedding "static"', "a list of new items"].low <= 0
    assert (model.similar(ITEMS, 5, items=NEW)["item"] % CLUBS == 0).all()


def test_the_embedding_scorer_is_kernel_ridge_regression(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "SMOOTHING", 0)
    data = dataset(EVENTS, items=TABLE[["item", "sound"]])
    query = Query.from_dataset(data, np.arange(5))

    found = kernel_ridge.KernelRidge({}).fit(data, FitContext()).score(query)

    def unit(x):
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    given = unit(data.item_embeddings["sound"].astype(float))
    given, centring = unit(given - given.mean(axis=0)), np.eye(ITEMS) - 1 / ITEMS
    kernel = centring @ np.exp(kernel_ridge.SHARPNESS * (given @ given.T - 1)) @ centring
    hat = np.linalg.solve(kernel + kernel_ridge.L2 * np.eye(ITEMS), kernel)
    np.testing.assert_allclose(found, unit(query.history.toarray()) @ hat, atol=2e-3)


def test_a_new_user_is_served_through_their_friends_at_once(tmp_path):
    model = fit(user_links=FRIENDS, scorers=["user-links"])
    model.update(user_links=links(np.arange(USERS, USERS + 8).repeat(3), USERS), forget=[3])
    model.save(tmp_path / "m")

    picks = graftrec.load(tmp_path / "m").recommend(range(USERS, USERS + 8), why=True)

    assert share_in_club(picks) > 0.95
    assert set(picks["basis"]) == {"links"}
    assert picks["why"].str.startswith("Liked by people in your network").all()
    assert worth(model)["user links", "new users"].low > 0
    fans = EVENTS[EVENTS["user"] != 3]["item"].value_counts()
    assert fans[model.recommend("stranger", k=1)["item"].astype(int).item()] == fans.max()


def test_a_new_item_is_served_through_its_links_at_once():
    model = fit(item_links=CITATIONS, scorers=["item-links"])
    model.update(item_links=links(NEW["item"].to_numpy().repeat(6), ITEMS))

    picks = model.recommend(k=2, only=NEW["item"], why=True)

    assert share_in_club(picks) > 0.95
    assert picks["why"].str.contains("inked to something you like").mean() > 0.9


@pytest.mark.parametrize("role", ["user", "item"])
def test_link_scorers_match_dense_walks_over_the_links(role):
    data, _ = read_dataset(EVENTS, None, None, Schema(), user_links=FRIENDS, item_links=CITATIONS)
    scorer = {"user": UserLinks, "item": ItemLinks}[role]({}).fit(data, FitContext())

    given, liked = getattr(data, f"{role}_links").toarray(), data.liked.toarray()
    both = np.maximum(given, given.T / 2)
    hop = both / np.sqrt(np.outer(both.sum(axis=1), both.sum(axis=0)))
    if role == "item":
        expected = liked @ (hop + scorer.second_hop * hop @ hop)
    else:
        others = 1 - np.eye(USERS)
        reach = (hop + scorer.onward * hop @ hop) * others
        reach = (reach + scorer.onward * reach @ hop) * others
        expected, scorer = reach @ liked, replace(scorer, reached=USERS)
    np.testing.assert_allclose(
        scorer.score(Query.from_dataset(data, np.arange(USERS))), expected, atol=1e-5
    )


def funnel():
    """Users view items of their club. A few go into a cart, and most of those are bought later."""
    views = EVENTS.assign(event="view", time=RNG.integers(1000, size=len(EVENTS)))
    carts = views.sample(frac=0.2, random_state=0).eval("time = time + 1").assign(event="cart")
    buys = carts.sample(frac=0.8, random_state=0).assign(event="buy")
    buys["time"] += RNG.integers(1, 400, size=len(buys))
    again = views.sample(frac=0.5, random_state=1).eval("time = time + 2")
    return pd.concat([views, carts, buys, again], ignore_index=True)


def test_a_goal_learns_which_events_lead_to_it():
    events = funnel()
    past, future = events.query("time < 900"), events.query("time >= 900")
    model = fit(past, goal="buy", scorers=["goal-trend"])
    furthest = past.groupby(["user", "item"])["event"].min()  # Buy, cart and view sort so.

    picks = model.recommend(why=True).join(furthest, on=["user", "item"])

    assert not (picks["event"] == "buy").any()
    waiting = furthest[furthest == "cart"].index.get_level_values("user")
    firsts = picks[(picks["rank"] == 1) & picks["user"].isin(waiting)]
    assert (firsts["event"] == "cart").mean() > 0.8
    assert firsts["why"].str.startswith("You showed interest in it").mean() > 0.8
    assert (picks["event"] == "view").any()
    assert graftrec.evaluate(model, future) == graftrec.evaluate(
        model, future.query("event == 'buy'")
    )
    assert "event types: a clear gain" in str(model.description)
    assert model.card.conversion_rates == pytest.approx({"view": 0.13, "cart": 0.65}, rel=0.15)


def test_compare_takes_links(cli, write):
    files = write("e.csv", EVENTS.to_csv(index=False)), write("f.csv", FRIENDS.to_csv(index=False))
    how = "--split", "cold-users", "--seeds", 1, "--trials", 1, "--model", "auto:scorers=user-links"

    status, out, said = cli(
        "compare", files[0], "--user-links", files[1], *how, "--model", "popular", "--json"
    )

    assert status == 0, said
    best, other = next(iter(json.loads(out)["tables"].values()))
    assert (best["model"], other["p"]) == ("auto:scorers=user-links", "<0.001")
