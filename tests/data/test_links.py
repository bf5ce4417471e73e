"""Links between users, and between items."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from clean import table
from planted import baskets

import graftrec
from graftrec import GraftrecError
from graftrec.cache.disk import fingerprint
from graftrec.ranking.combiner import Single

EVENTS = baskets(("ab", 2), ("cd", 1))
PAIRS = {"new>u0": 1, "u0>u1": 1, "u1>u2": 1}


def fit(events=EVENTS, **arguments):
    return graftrec.fit(events, model="popular", validate="none", quiet=True, **arguments)


def links_of(data, role="user"):
    ids, links = getattr(data, f"{role}s").ids, getattr(data, f"{role}_links")
    assert links.shape == (len(ids), len(ids))
    return {f"{ids[a]}>{ids[b]}": weight for (a, b), weight in links.todok().items()}


@pytest.mark.parametrize(
    "text",
    [
        "source,target\nnew,u0\nu0,u1\nu1,u2\nu1,u2\n",
        "new\tu0\nu0\tu1\nu1\tu2\n",
        "new u0 1\nu0 u1 1\nu1 u2 1\n",
        "new,u0,1700000000\nu0,u1,1700000001\nu1,u2,1700000002\n",
        "id,followee_id,follower_id\n1,u0,new\n2,u1,u0\n3,U2,u1\n",
        "user_id,name,friend_id,since\nnew,N,u0,2020\nu0,A,u1,2021\nu1,B,u2,2021\nu2,C,,2022\n",
    ],
)
def test_links_are_read_in_their_usual_layouts(write, text):
    assert links_of(fit(user_links=write("l.txt", text)).data) == PAIRS


def test_lists_of_friends_and_sparse_matrices_are_links():
    lists = pd.DataFrame({"user": ["u0", "u1"], "friends": [["u1", "u2"], []]})
    assert links_of(fit(user_links=lists).data) == {"u0>u1": 1, "u0>u2": 1}
    data = fit(table("user,item / a,0 / a,1"), item_links=sp.csr_array([[0, 2], [0, 0]])).data
    assert links_of(data, "item") == {"0>1": 2}


def test_distrust_and_self_links_are_left_out_and_reported(write, cli):
    links = write("l.csv", "a,b,trust\nu0,u1,0.5\nu1,u0,-1\nu1,u2,\nu2,u2,1\nu2,foe,0\nnew,u0,3\n")
    EVENTS.to_csv(events := write("e.csv", ""), index=False)

    data, summary = fit(user_links=links).data, cli("inspect", events, "--user-links", links)[1]

    assert links_of(data) == {"u0>u1": 0.5, "u1>u2": 1, "new>u0": 3}
    assert "foe" not in data.users.ids
    assert "l.csv: 3 links among 4 users" in summary
    assert "left out 2 rows with a weight of 0 or less (line 3, line 6)" in summary
    assert "left out 1 row with a link to itself" in summary


@pytest.mark.parametrize(
    ("links", "problem"),
    [
        (table("a,b / 7,8"), "none of the 2 ids"),
        (table("a / u0"), "needs two columns"),
        (table("a,b,weight / u0,u1,high"), '"high" in column "weight" is no weight'),
        (EVENTS, "must link users to users"),
    ],
)
def test_faulty_links_are_refused(links, problem):
    with pytest.raises(GraftrecError, match=problem):
        fit(user_links=links)


def test_links_in_another_id_system_are_refused():
    events = pd.DataFrame({"user": np.arange(200) // 2 * 7, "item": np.arange(200) % 9})
    links = pd.DataFrame({"a": range(100), "b": range(1, 101)})
    with pytest.raises(GraftrecError, match="only 15 of the 101 ids"):
        fit(events, user_links=links)
    assert fit(events, user_links=links, check=False).data.user_links.nnz == 100


def test_links_follow_selections_and_the_fingerprint():
    data = fit(item_links=table("a,b / a,d / z,a / d,b")).data
    assert links_of(data.active(), "item") == {"a>d": 1, "d>b": 1}
    assert fingerprint(data) != fingerprint(fit(item_links=table("a,b / a,d / z,a / d,c")).data)


def test_updates_add_and_remove_links_and_a_refit_keeps_that(tmp_path, write, cli, monkeypatch):
    first, path, told = table("a,b / u0,u1 / u1,u2"), tmp_path / "m.graft", []
    fit(user_links=first).save(path)
    monkeypatch.setattr(Single, "with_events", lambda self, data: told.append(data) or self)

    assert cli("update", path, "--user-links", write("l.csv", "new,u0,2\nu0,u1,0\n"))[0] == 0
    assert links_of(told[0]) == {"u1>u2": 1, "new>u0": 2}
    graftrec.update(path, events=table("user,item / newer,a"))

    for model in graftrec.load(path), graftrec.fit(EVENTS, user_links=first, like=path):
        assert links_of(model.data) == {"u1>u2": 1, "new>u0": 2}
    refitted = graftrec.fit(EVENTS, user_links=table("a,b / new,u0"), like=path)
    assert (links_of(refitted.data), refitted.data.updates.links) == ({"new>u0": 1}, {})
