"""Erasing a person from a model, for good."""

import numpy as np
import pandas as pd
import pytest
from clean import likes, table
from planted import Clubs

import graftrec
from graftrec import GraftrecError

CLUBS, GONE = Clubs.plant(), "Person-7q"


def named(numbers):
    return "Person-" + numbers.astype(str) + "q"


EVENTS = CLUBS.events.assign(user=named(CLUBS.events["user"]))
IDS = named(CLUBS.users["user"])
USERS = CLUBS.users.assign(user=IDS, taste=[[n + 0.5, -1] for n in range(90)])
USERS["invited_by"] = named(CLUBS.users["user"] % 10)
ITEMS = CLUBS.items.assign(seller=named(CLUBS.items["item"] % 10))
LINKS = pd.DataFrame({"source": IDS, "target": np.roll(IDS, 3)})
TABLES = {"users": USERS, "items": ITEMS, "user_links": LINKS}


def has_trace(path):
    return GONE.lower().encode() in path.read_bytes().lower()


def fit(events=EVENTS, model="ease", **arguments):
    return graftrec.fit(events, model=model, validate="none", quiet=True, **arguments)


@pytest.fixture
def saved(tmp_path):
    fit(**TABLES).save(tmp_path / "m.graft")
    return tmp_path / "m.graft"


@pytest.mark.parametrize("model", ["auto", "lightgcn"])
def test_nothing_of_the_person_is_left_and_others_keep_their_lists(model, tmp_path):
    path = tmp_path / "m.graft"
    fit(model=model, options={"epochs": 3}, **TABLES).save(path)
    before = graftrec.update(path, events=table(f"user,item / {GONE},2"), **TABLES)
    assert has_trace(path)

    graftrec.update(path, forget=[GONE])

    after, kept = graftrec.load(path), before.data.users.ids != GONE
    assert not has_trace(path)
    assert likes(after.data) == {x: y for x, y in likes(before.data).items() if x != GONE}
    assert (after.data.user_embeddings["taste"] == before.data.user_embeddings["taste"][kept]).all()
    assert after.data.user_links.nnz == len(LINKS) - 2
    assert list(after.data.is_forgotten([GONE, GONE.lower(), "Person-8q"])) == [True, False, False]
    old, new = (x.recommend(IDS[IDS != GONE], k=5) for x in (before, after))
    assert len(old.merge(new, on=["user", "item"])) > (0.9 if model == "auto" else 0.999) * len(old)


def test_neither_a_replay_nor_a_refit_brings_them_back(saved, caplog):
    hashes = set(graftrec.update(saved, forget=GONE).data.forgotten.hashes)

    graftrec.update(saved, events=EVENTS, **TABLES)
    assert not has_trace(saved)
    graftrec.fit(EVENTS, like=saved, quiet=True, **TABLES).save(saved)

    assert not has_trace(saved)
    assert caplog.text.count("left out all rows of 1 erased user") == 4
    assert GONE not in caplog.text
    assert set(graftrec.load(saved).data.forgotten.hashes) == hashes
    assert not hashes & set(fit(EVENTS[1:]).update(forget=GONE).data.forgotten.hashes)


def test_a_refit_that_was_under_way_drops_them_too(saved):
    refitted = graftrec.fit(EVENTS, like=saved, quiet=True, **TABLES)
    graftrec.update(saved, forget=[GONE])

    refitted.save(saved)

    assert not has_trace(saved)
    assert graftrec.load(saved).data.is_forgotten([GONE]).all()


def test_later_updates_still_count_as_updates(saved):
    last = EVENTS["user"].iloc[-1]
    graftrec.update(saved, events=table(f"user,item / {last},59"))
    graftrec.update(saved, forget=[last])
    graftrec.update(saved, events=table("user,item / new,1"))
    assert likes(graftrec.fit(EVENTS, like=saved, quiet=True).data)["new"] == "1"


def test_where_items_are_users_their_item_goes_too(tmp_path):
    follows = pd.concat(
        [LINKS, LINKS.assign(target=np.roll(IDS, 5)), LINKS.assign(target=GONE).drop(7)]
    )
    follows, path = follows.set_axis(["user", "friend_id"], axis=1), tmp_path / "m.graft"
    people = pd.DataFrame({"id": IDS, "name": "Dr " + IDS})
    fit(follows, items=people).save(path)
    graftrec.update(path, items=people, retire=[GONE])

    model = graftrec.update(path, forget=[GONE])
    assert not has_trace(path)
    assert set(model.recommend(k=100)["item"]) == set(IDS) - {GONE}

    graftrec.update(path, events=follows, items=people, retire=[GONE])
    assert not has_trace(path)
    graftrec.fit(follows, items=people, like=path, quiet=True).save(path)
    assert not has_trace(path)
    assert len(graftrec.load(path).data.items) == len(IDS) - 1


def test_a_value_that_happens_to_equal_an_id_stays():
    events = table("user,item / Drama,a / 7,b / 8,a")
    model = fit(events, items=table("item,genre,size / a,Drama,7 / b,War,8 / c,Drama,7"))
    model.update(forget=["Drama", 7])
    assert list(model.data.item_attributes.matching(["genre=drama", "size=7"])) == [1, 0, 1]


@pytest.mark.parametrize("text", ["stranger\n{}\n", "ticket,user_id\n1,stranger\n2,{}\n"])
def test_the_command_takes_a_file_and_deletes_checkpoints(saved, write, cli, cache, text):
    (cache / "runs").mkdir()
    (cache / "runs" / "unfinished.run").touch()

    status, _, notes = cli("update", saved, "--forget", write("gone.csv", text.format(GONE)))

    assert (status, has_trace(saved), list((cache / "runs").iterdir())) == (0, False, [])
    assert "does not know 1" in notes
    assert graftrec.load(saved).data.is_forgotten(["stranger"]).all()


@pytest.mark.parametrize(
    ("forget", "problem"),
    [(table("ticket,mail / 1,x"), "no user column"), (IDS, "every user"), ("typo.csv", "no file")],
)
def test_a_doubtful_request_erases_nobody(saved, forget, problem):
    with pytest.raises(GraftrecError, match=problem):
        graftrec.update(saved, forget=forget)
    assert has_trace(saved)
