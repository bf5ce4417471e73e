"""Product pages, carts, audiences and scores of given pairs, on a shop with known baskets."""

import io
from copy import copy

import numpy as np
import pandas as pd
import pytest
from planted import groceries

import graftrec
from graftrec import GraftrecError

EVENTS, ITEMS = groceries()
NEW = pd.DataFrame({"item": [300], "product": ["p4"], "price": [2.5]})


@pytest.fixture(scope="module")
def shop():
    return graftrec.fit(EVENTS, items=ITEMS, repeats=True, quiet=True)


def test_alike_gives_substitutes_and_together_complements(shop):
    alike, together = shop.similar(k=3), shop.similar(k=1, kind="together")

    assert len(alike) == 3 * 48
    assert (alike["similar_to"] % 12 == alike["item"] % 12).mean() > 0.9
    assert (together["item"] == together["similar_to"] ^ 1).all()


@pytest.mark.parametrize("kind", ["alike", "together"])
def test_similar_items_obey_filters_and_rules(shop, kind):
    how = {"where": "price<6", "max_per": "product=1", "exclude": [1, 12], "only": range(40)}

    picks = shop.similar(0, 5, kind=kind, **how).merge(ITEMS)

    assert len(picks) == 5
    assert picks.eval("price < 6 and item < 40 and item not in [0, 1, 12]").all()
    assert picks["product"].is_unique


def test_similar_items_have_reasons(shop):
    assert shop.similar(0, 1, why=True)["why"].item().startswith('Shares product "p0"')
    assert shop.similar(0, 1, kind="together", why=True)["why"].item().startswith('Goes with "0"')


def test_a_new_item_has_substitutes_and_is_one(shop):
    assert set(shop.similar(300, 4, items=NEW)["item"]) == {4, 16, 28, 40}
    assert 300 in set(shop.similar(4, 4, items=NEW)["item"])


def test_an_item_that_stopped_selling_comes_after_its_equals():
    is_gone = EVENTS["item"].isin([12, 24]) & (EVENTS["order_id"] > 450)

    picks = graftrec.fit(EVENTS[~is_gone], items=ITEMS, quiet=True).similar(0, 1)

    assert picks["item"].item() == 36


@pytest.mark.parametrize("model", ["auto", "ease", "sasrec:epochs=20"])
def test_a_list_follows_the_cart_and_never_holds_it(shop, model):
    fitted = (
        shop if model == "auto" else graftrec.fit(EVENTS, model=model, repeats=True, quiet=True)
    )
    users = pd.Series(range(40))
    carts = pd.DataFrame({"user": users, "item": users % 4 * 12 + users % 6 * 2})

    picks = fitted.recommend(cart=carts, k=3)

    assert picks.merge(carts).empty
    assert len(picks.merge(carts.assign(item=carts["item"] + 1))) >= 36


def test_a_cart_alone_is_a_visitors(shop, caplog):
    picks = shop.recommend(cart=[2, 6], k=2, why=True)

    assert set(picks["user"]) == {"visitor"}
    assert set(picks["item"]) == {3, 7}
    assert picks["why"].str.startswith("Goes with").all()
    assert "knows nothing" not in caplog.text


def test_the_history_is_the_background_of_a_cart():
    # Only a cart that holds just a stray item needs the history, so it takes many to show that.
    events, _ = groceries(users=600, orders=6000)
    options = {"scorers": "ease+basket-pairs", "ranker": "linear"}
    shop = graftrec.fit(events, repeats=True, options=options, quiet=True)

    picks = shop.recommend(range(8), k=6, cart=[46]).query("item != 47")

    assert (picks["user"] % 4 == picks["item"] // 12).mean() > 0.7


@pytest.mark.parametrize("model", ["auto", "ease"])
def test_an_audience_is_active_users_with_a_taste_for_the_item(shop, model):
    fitted = (
        shop if model == "auto" else graftrec.fit(EVENTS, model=model, repeats=True, quiet=True)
    )

    found = fitted.audience([0, 13], 10)

    assert list(found) == ["item", "user", "rank", "score"]
    assert (found["user"] % 4 == found["item"] // 12).mean() >= 0.8
    assert found["user"].median() < 40
    assert found["score"].between(0, 1).all()


def test_retrieval_finds_the_audience_that_ranking_everyone_would(shop, monkeypatch):
    whole = shop.audience(range(12), 5)
    monkeypatch.setattr("graftrec.ranking.audience.RETRIEVED", 40)

    assert len(shop.audience(range(12), 5).merge(whole, on=["item", "user"])) >= 0.9 * len(whole)


def test_an_audience_can_be_limited_and_can_be_for_a_new_item(shop):
    some = pd.DataFrame({"user": range(100, 110)})

    assert shop.audience(0, 500, repeats=False).merge(EVENTS).empty
    assert set(shop.audience(0, 500, for_users=some)["user"]) <= set(some["user"])
    assert len(shop.audience(300, 5, items=NEW)) == 5
    with pytest.raises(GraftrecError, match='does not know the item "300"'):
        shop.audience(300)


def test_pairs_are_scored_in_order_as_in_a_list(shop):
    listed = shop.recommend(range(30), k=20).sample(300, random_state=0, replace=True)

    found = shop.score(listed[["user", "item"]])

    np.testing.assert_array_equal(found[["user", "item"]], listed[["user", "item"]])
    np.testing.assert_allclose(found["score"], listed["score"], rtol=1e-4)
    assert (found["reason"] == "").all()


def test_a_pair_with_no_score_says_why(shop):
    pairs = pd.DataFrame(
        {"user": ["0", "x", "0", "x", "", "new"], "item": ["1", "1", "y", "y", "1", "300"]}
    )
    history = pd.DataFrame({"user": ["new"], "item": [4]})

    found = copy(shop).score(pairs, history=history, items=NEW)

    causes = ["", "unknown user", "unknown item", "unknown user and item", "no user id", ""]
    assert found["reason"].tolist() == causes
    assert (found["score"].isna() == (found["reason"] != "")).all()


@pytest.mark.parametrize(
    ("command", "call"),
    [
        (
            "recommend --user 3 --cart 0 --where price>1 --max-per product=1 --boost price>5:2",
            lambda x: x.recommend(
                3, cart=[0], where="price>1", max_per={"product": 1}, boost={"price>5": 2}
            ),
        ),
        ("similar --kind together --why", lambda x: x.similar(kind="together", why=True)),
        ("similar --item 4 --where price<3", lambda x: x.similar(4, where="price<3")),
        ("audience --item 4 --item 5 -k 7", lambda x: x.audience([4, 5], 7)),
        ("score pairs.csv", lambda x: x.score("pairs.csv")),
    ],
)
def test_the_command_line_does_what_python_does(shop, cli, tmp_path, monkeypatch, command, call):
    monkeypatch.chdir(tmp_path)
    shop.save("shop.graft")
    (tmp_path / "pairs.csv").write_text("user,item\n3,4\n3,999\n1,4\n")
    name, *flags = command.split()

    status, out, _ = cli(name, "shop.graft", *flags)

    assert status == 0
    printed = pd.read_csv(io.StringIO(out))
    pd.testing.assert_frame_equal(printed, pd.read_csv(io.StringIO(call(shop).to_csv(index=False))))
