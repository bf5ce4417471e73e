from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from planted import visit

import graftrec
from graftrec import GraftrecError


@pytest.fixture
def saved(auto, tmp_path):
    auto.save(tmp_path / "shop.graft")
    return tmp_path / "shop.graft"


def test_an_added_item_can_be_listed_and_a_retired_one_never_is(saved):
    arrival = pd.DataFrame({"item": [300], "kind": ["k0"], "title": ["Novelty"]})

    in_memory = graftrec.update(saved, items=arrival, retire=[0])

    for model in (in_memory, graftrec.load(saved)):
        assert 300 in set(model.recommend(k=15)["item"])
        assert 0 not in set(model.recommend(k=100, repeats=True)["item"])
        assert model.recommend(only=[0]).empty
        assert model.titles([300]) == ["Novelty"]
    assert 0 in set(graftrec.update(saved, restore=[0]).recommend(k=100)["item"])


def test_events_join_histories_and_sending_them_twice_changes_nothing(saved, caplog):
    events = visit([1, 4, 7, 7])

    graftrec.update(saved, events=events)
    once = saved.read_bytes()
    model = graftrec.update(saved, events=events)

    assert saved.read_bytes() == once
    assert "already had 4 events" in caplog.text
    picks = model.recommend("new", k=5)
    assert set(picks["item"] % 3) == {1}
    assert not picks["item"].isin(events["item"]).any()


@pytest.mark.parametrize("model", ["auto", "ease", "popular"])
@pytest.mark.parametrize("hit", [5, 999], ids=["known", "unknown"])
def test_popularity_follows_new_events(clubs, model, hit, caplog):
    fitted = graftrec.fit(clubs.events, model=model, quiet=True)

    fitted.update(pd.DataFrame({"user": range(1000, 1100), "item": hit}))

    assert fitted.recommend("nobody", k=1)["item"][0] == hit
    assert ('did not know ("999")' in caplog.text) == (hit == 999)


def test_users_can_be_added_and_described_anew(saved):
    for town in (1, 2):
        graftrec.update(saved, users=pd.DataFrame({"user": [500], "town": [f"t{town}"]}))
        assert set(graftrec.load(saved).recommend(500, k=5)["item"] % 3) == {town}


def test_a_new_item_can_be_described_anew(saved):
    for kind in (1, 2):
        model = graftrec.update(saved, items=pd.DataFrame({"item": [300], "kind": [f"k{kind}"]}))
        assert model.recommend(only=[300]).nlargest(1, "score")["user"].item() % 3 == kind


def test_retiring_an_unknown_item_is_reported(saved, caplog):
    assert graftrec.inspect(graftrec.update(saved, retire=["007"])).retired == 0
    assert '"007"' in caplog.text


def test_a_failed_update_changes_nothing(saved):
    model, before = graftrec.load(saved), saved.read_bytes()
    changes = {"items": pd.DataFrame({"item": [300], "kind": ["k0"]}), "events": "nowhere.csv"}

    with pytest.raises(GraftrecError, match="no file"):
        graftrec.update(saved, **changes)
    with pytest.raises(GraftrecError, match="no file"):
        model.update(**changes)

    assert saved.read_bytes() == before
    assert len(model.data.items) == 60


def test_updates_at_once_lose_nothing(saved):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda item: graftrec.update(saved, retire=[item]), range(6)))

    assert graftrec.inspect(saved).retired == 6
