"""How embeddings and links reach the networks. All data is generated."""

import numpy as np
import pandas as pd
import pytest
from planted import Clubs, dataset

import graftrec
from graftrec.data.anchors import NEAREST, SHARPNESS, anchor_tokens, with_anchor_tokens
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.nn.backbones.graphrec import GraphRec
from graftrec.nn.graph import Graph
from graftrec.nn.sides.attributes import AttributeSide, tower_graph

CLUBS = Clubs.plant()
QUICK = {"dim": 16, "epochs": 15}


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def test_a_vectors_tokens_are_its_nearest_anchors_and_a_missing_one_is_blank():
    vectors = np.random.default_rng(0).normal(3, 1, (400, 8)).astype(np.float32)
    vectors[7] = 0

    features = with_anchor_tokens(None, {"look": vectors})

    centre, *anchors = np.array(features.encoders[0].anchors)
    np.testing.assert_allclose(centre, unit(np.delete(vectors, 7, 0)).mean(axis=0), atol=1e-4)
    cosines = np.array(anchors) @ unit(unit(vectors[0]) - centre)
    wanted = np.where(cosines >= np.sort(cosines)[-NEAREST], cosines, 0) ** SHARPNESS
    np.testing.assert_allclose(features.matrix[[0]].toarray()[0], [0, *unit(wanted)], atol=1e-5)
    assert np.flatnonzero(~features.described).tolist() == [7]
    assert features.matrix[7, 0] == 1


@pytest.mark.parametrize("vectors", [np.zeros((5, 3)), np.eye(2), np.ones((40, 3)), np.eye(4)])
def test_vectors_that_form_no_cluster_still_give_finite_tokens(vectors):
    features = with_anchor_tokens(None, {"look": vectors.astype(np.float32)})

    again = anchor_tokens(np.array(features.encoders[0].anchors), vectors.astype(np.float32))
    assert np.isfinite(features.matrix.data).all()
    assert (features.matrix != again).nnz == 0


def test_no_anchor_is_one_persons_vector():
    vectors = np.vstack([np.stack(CLUBS.vectors("user", range(90))["vector"]), -np.ones(16)])

    features = with_anchor_tokens(None, {"taste": vectors.astype(np.float32)})

    centre, *anchors = np.array(features.encoders[0].anchors)
    assert (np.array(anchors) @ unit(unit(vectors[-1]) - centre)).max() < 0.99


def test_item_features_hold_no_anchor_tokens():
    items = CLUBS.items.merge(CLUBS.vectors("item", range(60)))

    assert [x.name for x in dataset(CLUBS.events, items=items).item_features.encoders] == ["kind"]


@pytest.mark.parametrize("model", ["graphtransfer:lambda1=1,side_epochs=10", "atgcn"])
def test_a_saved_model_serves_a_new_user_from_their_embedding(model, tmp_path):
    users = CLUBS.vectors("user", range(93))
    known, new = users[:90], users[90:]
    fitted = graftrec.fit(CLUBS.events, known, CLUBS.items, model=model, options=QUICK, quiet=True)
    fitted.save(tmp_path / "model")
    loaded = graftrec.load(tmp_path / "model")

    picks = loaded.recommend([90, 91, 92], users=new, k=5)

    assert CLUBS.share_in_own_club(picks) == 1
    assert set(picks["basis"]) == {"attributes"}
    pd.testing.assert_frame_equal(picks, loaded.update(users=new).recommend([90, 91, 92], k=5))


@pytest.mark.parametrize(
    ("model", "has_tokens"),
    [("graphtransfer:lambda1=1,side_epochs=10", False), ("atgcn", True), ("sasrec", False)],
)
def test_a_saved_model_places_a_new_item_by_its_embeddings(model, has_tokens, tmp_path, caplog):
    items = CLUBS.vectors("item", range(66), "text_vector")
    items = items.merge(CLUBS.vectors("item", range(66), "audio_vector", seed=1))
    items = items.assign(colour=["red", "blue"] * 33) if has_tokens else items
    fitted = graftrec.fit(CLUBS.events, items=items[:63], model=model, options=QUICK, quiet=True)
    fitted.save(tmp_path / "model")

    picks = graftrec.load(tmp_path / "model").recommend(items=items[63:], k=100)

    for first in 60, 63:  # The fit knew three of them, without events.
        new = picks[picks["item"].between(first, first + 2)]
        assert CLUBS.share_in_own_club(new.groupby("user").head(1)) > 0.95
    assert "cannot tell" not in caplog.text


def linked_graph():
    events = pd.DataFrame({"user": [0, 0, 1, 1, 2, 3], "item": [0, 1, 0, 1, 1, 2]})
    links = pd.DataFrame({"source": [0, 3, 0], "target": [2, 0, 9], "weight": [10, 30, 50]})
    return Graph(read_dataset(events, None, None, Schema(), user_links=links)[0].active())


def test_links_among_active_users_are_a_towers_graph_in_both_directions():
    graph = linked_graph()

    edges = tower_graph(AttributeSide.Config(), graph.data.liked, graph.links("user"))

    wanted = np.array([[1, 0, 0.5, 1.5], [0, 1, 0, 0], [0.5, 0, 1, 0], [1.5, 0, 0, 1]])
    np.testing.assert_allclose(edges.toarray(), wanted / wanted.sum(1, keepdims=True), atol=1e-6)


def test_graphrecs_friends_are_the_linked_users_and_not_the_similar_ones():
    friends = GraphRec(GraphRec.Config(), linked_graph(), 8).friends

    listed = [x[y].tolist() for x, y in zip(friends.columns, friends.present, strict=True)]
    assert listed == [[2, 3], [], [0], [0]]
