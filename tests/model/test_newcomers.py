import numpy as np
import pandas as pd
from planted import Clubs, baskets, visit

import graftrec


def test_a_new_user_with_a_skill_gets_its_courses():
    skills = ["sql", "python", "design"] * 4
    users = pd.DataFrame({"user": range(12), "skill": skills})
    rows = [(user, f"{skill}-{n}") for user, skill in enumerate(skills) for n in (1, 2, 3)]
    rows += [(user, "welcome") for user in range(6)]
    model = graftrec.fit(pd.DataFrame(rows, columns=["user", "item"]), users, quiet=True)

    newcomer = pd.DataFrame({"user": [99], "skill": ["sql"]})
    picks = model.recommend(99, k=3, users=newcomer, why=True)

    assert set(picks["item"]) == {"sql-1", "sql-2", "sql-3"}
    assert set(picks["why"]) == {'Popular among users with skill "sql"'}


def test_two_new_items_each_score_higher_with_the_fans_of_their_category(auto):
    arrivals = pd.DataFrame({"item": ["zero", "one"], "kind": ["k0", "k1"]})

    picks = auto.recommend(items=arrivals, only=["zero", "one"])

    scores = picks.pivot(index="user", columns="item", values="score")
    assert (scores["zero"] > scores["one"])[scores.index % 3 == 0].all()
    assert (scores["zero"] < scores["one"])[scores.index % 3 == 1].all()
    assert scores["zero"][::3].mean() > 3 * scores["zero"][1::3].mean()


def test_a_new_item_is_placed_by_its_text(clubs):
    topics = ["bread and butter baking", "sailing the open sea", "growing winter roses"]
    items = pd.DataFrame({"item": range(60), "text": [f"{topics[i % 3]} n{i}" for i in range(60)]})
    model = graftrec.fit(clubs.events, items=items, quiet=True)
    texts = ["Baking at home", "A year at sea", "Roses for beginners"]

    picks = model.recommend(
        items=pd.DataFrame({"item": [300, 301, 302], "text": texts}), only=[300, 301, 302], k=1
    )

    assert clubs.share_in_own_club(picks) > 0.95


def test_a_stranger_gets_what_goes_with_their_history_and_not_the_history():
    model = graftrec.fit(baskets(("ABC", 3), ("ABD", 2), ("xyz", 9)), quiet=True)
    assert list(model.recommend(history=visit("AB"), k=2)["item"]) == ["C", "D"]


def test_a_stranger_with_a_known_users_history_gets_their_list(clubs):
    model = graftrec.fit(clubs.events, quiet=True)

    picks = model.recommend(history=clubs.events.assign(user=clubs.events["user"] + 1000))

    assert picks["item"].equals(model.recommend()["item"])


def test_new_items_are_neither_buried_nor_flooding():
    clubs = Clubs.plant(users=600, items=300)
    model = graftrec.fit(*clubs.tables, quiet=True)

    arrivals = Clubs.plant(items=3300).items[300:]

    # Within a club all items are equally good, so a new one should score as the others do.
    best_new = model.recommend(items=arrivals[:15], only=arrivals["item"][:15], k=1)
    assert clubs.share_in_own_club(best_new) > 0.95
    assert 1 / 3 < best_new["score"].mean() / model.recommend()["score"].mean() < 3
    assert np.mean(model.recommend(items=arrivals)["item"] >= 300) < 0.1  # Of 91% of all items.
