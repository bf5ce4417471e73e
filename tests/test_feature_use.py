"""Under its default options, a model does worse when the features, embeddings, links, text or times
that it takes are shuffled. All data is generated, and only known users and items are tested: a new
one is placed by its features whether or not the network has learned from them.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from planted import Clubs

import graftrec
from graftrec.nn.fusions import FUSIONS
from graftrec.nn.sequential import SEQUENTIAL
from graftrec.nn.temporal import TEMPORAL

SHAPE = {"count": 24, "users": 600, "items": 480}
# With three events a user, of which many stray, the graph alone hardly shows the clubs.
CLUBS = Clubs.plant(each=3, strays=0.3, **SHAPE)
ITEMS = CLUBS.items[CLUBS.items["item"].isin(CLUBS.events["item"])]
LATER = Clubs.plant(each=30, strays=0, seed=9, **SHAPE).events.merge(ITEMS[["item"]])
LEAST_RATIO = 1.1
WITHOUT_SEARCH = "graphtransfer:lambda1=4,lambda2=4"  # The tests of its tables cover the search.


def using(source):
    return [each["name"] for each in graftrec.models() if source in each["uses"]]


def shuffled(table, column):
    return table.assign(**{column: np.random.default_rng(0).permutation(table[column])})


def ndcg(model, events, **tables):
    fitted = graftrec.fit(events, model=model, quiet=True, **tables)
    return graftrec.evaluate(fitted, LATER, k=20)["ndcg@20"]


@cache
def with_tables(model, true=None):
    """Only the table named `true` is not shuffled, so that the other cannot stand in for it."""
    users = CLUBS.users if true == "users" else shuffled(CLUBS.users, "town")
    items = ITEMS if true == "items" else shuffled(ITEMS, "kind")
    return ndcg(model, CLUBS.events, users=users, items=items)


@pytest.mark.parametrize(
    ("model", "table"),
    [(name, table) for table in ("users", "items") for name in using(table)]
    + [(f"graphtransfer:fusion={name}", "items") for name in FUSIONS if name != "cross"],
)
def test_shuffled_features_cost_accuracy(model, table):
    assert with_tables(model, true=table) > LEAST_RATIO * with_tables(model)


@pytest.mark.parametrize(
    ("model", "role"),
    [
        *((name, role) for name in (WITHOUT_SEARCH, "atgcn") for role in ("user", "item")),
        *((name, "item") for name in ("sasrec", "lightgcn-features")),
    ],
)
def test_shuffled_embeddings_cost_accuracy(model, role):
    ids = CLUBS.users["user"] if role == "user" else ITEMS["item"]
    table, others = CLUBS.vectors(role, ids), {"items": shuffled(ITEMS, "kind")}

    true, mixed = (
        ndcg(model, CLUBS.events, **others | {f"{role}s": each})
        for each in (table, shuffled(table, "vector"))
    )
    assert true > LEAST_RATIO * mixed


@pytest.mark.parametrize(
    ("model", "role"),
    [(WITHOUT_SEARCH, "user"), (WITHOUT_SEARCH, "item"), ("graphrec", "user")],
)
def test_shuffled_links_cost_accuracy(model, role, caplog):
    links = CLUBS.links(CLUBS.users["user"] if role == "user" else ITEMS["item"])

    true, mixed = (
        ndcg(model, CLUBS.events, **{f"{role}_links": each})
        for each in (links, shuffled(links, "target"))
    )
    assert true > LEAST_RATIO * mixed
    assert "not used" not in caplog.text


@pytest.mark.parametrize("fusion", FUSIONS)
def test_each_fusion_brings_the_side_to_a_sequence_model(fusion):
    # The transformer reads no user table, so only the side can bring it what towns tell.
    model = f"graphtransfer:backbone=sasrec,fusion={fusion}" + ",lambda2=15" * (fusion == "cross")

    true, mixed = (
        ndcg(model, CLUBS.events, users=each)
        for each in (CLUBS.users, shuffled(CLUBS.users, "town"))
    )
    assert true > LEAST_RATIO * mixed


def test_shuffled_reviews_cost_accuracy():
    events, model = CLUBS.reviewed.drop(columns="time"), "graphtransfer:side=reviews"
    assert ndcg(model, events) > LEAST_RATIO * ndcg(model, shuffled(events, "review"))


def drifting():
    """Each user has six events in one club of four, and then six in their own."""
    rng = np.random.default_rng(0)
    user, step = (x.ravel() for x in np.meshgrid(np.arange(64), np.arange(12)))
    club = np.where(step < 6, user + 1 + user // 4 % (3), user) % 4
    item = rng.integers(15, size=len(user)) * 4 + club
    return pd.DataFrame({"user": user, "item": item, "time": step + rng.random(len(user))})


@pytest.mark.parametrize("model", [*TEMPORAL, *SEQUENTIAL])
def test_a_model_of_order_follows_a_change_of_club_unless_times_are_shuffled(model):
    events = drifting()

    true, mixed = (
        Clubs.plant(4).share_in_own_club(graftrec.fit(x, model=model, quiet=True).recommend(k=3))
        for x in (events, shuffled(events, "time").sort_values("time"))
    )
    assert true > 0.7
    assert mixed < 0.6  # With no order, the two clubs are equally likely.
