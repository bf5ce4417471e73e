"""Item text and reviews, as a pretrained encoder reads them."""

import numpy as np
import pytest
from clean import table

import graftrec
from graftrec import GraftrecError
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
EVENTS = table("user,item,review / a,x,good / b,x,very bad / b,y,good / c,y, / c,z,")
ITEMS = table("item,about,title / x,for hot tea,Red Mug / y,,Blue Mug / z,,")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a stand-in for the encoder, whose vectors hold a text's length."""
    texts = []

    class Encoder:
        def __init__(self, name, device):
            assert name == "lengths"

        def encode(self, fresh, **options):
            texts.extend(fresh)
            return np.array([[len(each), 1] for each in fresh], np.float32)

    monkeypatch.setattr("sentence_transformers.SentenceTransformer", Encoder)
    return texts


def read(events=EVENTS, items=ITEMS, encoder="lengths"):
    return read_dataset(events, None, items, Schema(encoder=encoder), uses=frozenset({"item"}))[0]


def lengths(data, name):
    return list(data.item_embeddings[name][:, 0])


def test_each_distinct_text_is_encoded_once_and_words_stay_tokens(encoded):
    data = read()

    assert sorted(encoded) == ["Blue Mug", "Red Mug. for hot tea", "good", "very bad"]
    assert (lengths(data, "text"), lengths(data, "reviews")) == ([20, 8, 0], [6, 4, 0])
    assert "mug" in data.item_features.encoders[1].tokens


def test_a_held_out_review_is_in_no_embedding(encoded):
    data = read()
    train = data.with_events(data.events[data.events.user != data.users.ids.get_loc("b")])
    assert lengths(train, "reviews") == lengths(train.active(), "reviews") == [4, 0, 0]


def test_only_new_text_is_encoded_later(encoded, tmp_path):
    path, events = tmp_path / "m.graft", EVENTS.drop(columns="review")
    graftrec.fit(events, items=ITEMS, encoder="lengths", validate="none", quiet=True).save(path)
    encoded.clear()

    graftrec.update(path, items=ITEMS)
    graftrec.fit(events, items=ITEMS, like=path, quiet=True).save(path)
    model = graftrec.update(path, items=table("item,title / x,Mug / n,Green Mug"))
    assert (encoded, lengths(model.data, "text")) == (["Green Mug"], [20, 8, 0, 9])

    assert lengths(model.with_items(table("item,title / m,Pot")).data, "text")[-1] == 3
    assert lengths(model.update(items=table("item,title,about / x,Mug,")).data, "text")[0] == 3


def test_an_encoder_with_nothing_to_read_is_refused():
    with pytest.raises(GraftrecError, match="found no titles, descriptions or reviews"):
        read(EVENTS.drop(columns="review"), table("item,kind / x,a / y,a / z,b"))


def test_a_real_encoder_puts_like_titles_together():
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(MINI_LM, "config.json")
    except OSError:
        pytest.skip(f"{MINI_LM} cannot be fetched")
    items = table("item,title / x,Electric guitar / y,Tomato soup / z,Bass amplifier")

    x, y, z = read(EVENTS.drop(columns="review"), items, MINI_LM).item_embeddings["text"]

    assert x @ z > x @ y + 0.1
