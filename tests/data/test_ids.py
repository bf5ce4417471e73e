"""Ids that name the same thing meet, others stay apart, and a misread file stops the fit."""

import numpy as np
import pandas as pd
import pytest
from clean import table
from planted import Clubs, dataset

import graftrec
from graftrec import GraftrecError
from graftrec.evaluation.splits import random_split

RNG = np.random.default_rng(0)
EVENTS = Clubs.plant().events
READS = table("user,book_id / a,1 / a,2 / b,2 / b,3 / c,4")
BOOKS = table("book_id,shop_id / 1,2 / 2,701 / 3,702 / 4,703")
TAGS = table("shop_id,tag / 2,sea / 701,war / 702,sea / 703,war / 999,war")


def fit(events, **more):
    return graftrec.fit(events, model="popular", validate="none", quiet=True, **more)


@pytest.mark.parametrize(
    ("events", "items"),
    [(READS, [BOOKS, TAGS]), (READS, [TAGS, BOOKS]), (READS.merge(BOOKS), [TAGS])],
)
def test_a_second_id_system_is_joined_through_a_table_that_has_both(events, items):
    data = dataset(events, items=items)

    features = data.item_features
    tags = [
        [features.label(x) for x in features.matrix[[row]].indices if "tag" in features.label(x)]
        for row in range(4)
    ]
    assert list(data.items.ids) == ["1", "2", "3", "4"]
    assert tags == [['tag "sea"'], ['tag "war"']] * 2


def test_a_second_id_system_alone_is_refused_also_in_an_update():
    with pytest.raises(GraftrecError, match="only 1 of the 5 ids"):
        dataset(READS, items=TAGS)
    with pytest.raises(GraftrecError, match='"shop_id", which may not be'):
        fit(READS, items=[BOOKS, TAGS]).update(items=TAGS)


@pytest.mark.parametrize("ids", [np.arange(60) * 13, np.arange(0, 400, 2)])
def test_numbers_that_meet_by_chance_are_refused_under_the_same_name(ids):
    items = pd.DataFrame({"item": ids, "kind": ids % 3, "work": np.arange(len(ids))})

    with pytest.raises(GraftrecError, match=r'(?s)The ids in "work" do match.*--no-check'):
        dataset(EVENTS, items=items)
    assert dataset(EVENTS, items=items, check=False).item_features is not None


@pytest.mark.parametrize("ids", [range(5), range(5000), range(10, 70), [3, 100, 101, 102]])
def test_a_table_may_describe_few_items_or_many_more(ids):
    items = pd.DataFrame({"item": ids, "kind": np.array(ids) % 2})
    assert len(dataset(EVENTS, items=items).items) == len({*ids, *range(60)})


@pytest.mark.parametrize(
    ("sold", "listed", "catalogue"),
    [
        ("sku-1 sku-2", "sku-1 SKU-2 SKU-3", "sku-1 sku-2 SKU-3"),
        ("ab cd", "AB CD", "ab cd"),
        ("0451 123X", "451 123X", "0451 123X"),
        ("85123A 85123a", "85123A", "85123A 85123a"),
        ("85123A", "85123A 85123a", "85123A 85123a"),
    ],
)
def test_another_spelling_in_a_table_adds_no_item(sold, listed, catalogue):
    items = pd.DataFrame({"item": listed.split(), "kind": "k"})
    data = dataset(pd.DataFrame({"user": "a", "item": sold.split()}), items=items)
    assert set(data.items.ids) == set(catalogue.split())


def test_nor_does_it_in_an_update():
    model = fit(table("user,item / a,sku-1 / b,sku-2")).update(
        items=table("item,title / SKU-2,Mug")
    )
    assert (len(model.data.items), model.titles(["sku-2"])) == (2, ["Mug"])


def friendships(people, mutual=True):
    first, second = RNG.integers(len(people), size=(2, 4 * len(people)))
    links = np.array(people)[np.stack([first, second], 1)[first != second]]
    return np.vstack([links, links[:, ::-1]]) if mutual else links


@pytest.mark.parametrize(
    ("links", "names"),
    [
        (friendships(["ann", "bob", "cy", "dee"]), ["user_id", "friend_id"]),
        (friendships(range(40), mutual=False), ["follower", "followee"]),
        (friendships(range(40)), ["user", "item"]),
        (friendships([f"p{x}" for x in range(40)], mutual=False), ["user", "item"]),
        (friendships(RNG.integers(10**12, size=40), mutual=False), ["user", "item"]),
    ],
)
def test_nobody_is_recommended_to_themselves(links, names):
    model = fit(pd.DataFrame(links, columns=names))

    picks = model.recommend(k=100, repeats=True)

    users, items = model.data.shape
    assert len(picks) == users * items - items
    assert not (picks["user"] == picks["item"]).any()
    barred = random_split(model.data, 0.2, RNG).barred
    assert barred[model.data.users.find(model.data.items.ids), np.arange(items)].all()


def test_nor_is_someone_who_was_only_followed_so_far():
    model = fit(table("user,friend / ann,bob / ann,cy")).update(table("user,friend / ann,dee"))

    picks = model.recommend(history=table("user,friend / cy,bob / dee,bob / eve,bob"))

    assert picks.groupby("user")["item"].agg(set).to_dict() == {
        "cy": {"dee"},
        "dee": {"cy"},
        "eve": {"cy", "dee"},
    }


@pytest.mark.parametrize(
    "events", [EVENTS, EVENTS.query("user != item"), table("user,item / 1,2 / 2,1 / 2,3 / 3,1")]
)
def test_numbers_that_users_and_items_share_by_chance_bar_nothing(events):
    assert dataset(events).own_items is None
    assert dataset(events, items_are_users=True).own_items is not None


def test_a_few_rounded_ids_are_left_out_and_many_refused(write):
    rows = "user,isbn\n" + "a,034545104X\nb,0155061224\n" * 3

    summary = graftrec.inspect(write("e.csv", rows + "c,9.78E+12\n"))

    assert (summary.events, summary.left_out_at) == (6, {'a rounded id in "isbn"': ["line 8"]})
    with pytest.raises(GraftrecError, match="rounded"):
        dataset(write("e.csv", rows + "c,9.78E+12\n" * 3))


def test_a_pipe_gets_plain_ids_exactly_and_no_output_gets_a_formula(cli, tmp_path):
    ids = ["-Xy9", "-a_b-C", "@ann", "=A1", "-2+3", "+cmd|x", "@SUM(1)"]
    fit(pd.DataFrame({"user": "a", "item": ids})).save(saved := tmp_path / "m.graft")

    piped = {line.split(",")[1] for line in cli("recommend", saved, "--user", "z")[1].split()[1:]}
    cli("recommend", saved, "--user", "z", "-o", tmp_path / "out.csv")

    assert piped == {*ids[:2], *(f"'{each}" for each in ids[2:])}
    assert pd.read_csv(tmp_path / "out.csv")["item"].str.startswith("'").all()


ROWS = np.arange(len(EVENTS))
EVERYTHING = pd.DataFrame([(u, i) for u in range(20) for i in range(10)], columns=["user", "item"])


@pytest.mark.parametrize(
    ("events", "symptom"),
    [
        (EVENTS.assign(user=ROWS), "every user has just one item.*--user-col"),
        (EVENTS.assign(item=ROWS), "every item has just one user.*--item-col"),
        (
            EVERYTHING.assign(hit=RNG.integers(2, size=200)),
            'nothing to recommend.*--outcome-col.*"hit"',
        ),
        (EVENTS.assign(returned=ROWS % 5 > 0), 'pairs are liked: "returned".*--outcome-col none'),
        (
            EVENTS.assign(user=np.where(ROWS % 9, "", EVENTS["user"]), fp_id=ROWS // 3),
            '"fp_id".*--visitor-col',
        ),
    ],
)
def test_implausible_data_stops_with_the_likely_cause(events, symptom):
    with pytest.raises(GraftrecError, match=f"(?s){symptom}.*--no-check"):
        dataset(events)
    assert dataset(events, check=False).liked.nnz
    assert dataset(events[:20]).liked.nnz


def test_one_item_a_user_is_plausible_with_a_user_table():
    users = pd.DataFrame({"user": ROWS, "town": ROWS % 3})
    assert dataset(EVENTS.assign(user=ROWS), users).liked.nnz == len(ROWS)
