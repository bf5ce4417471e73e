"""No update is misread or lost: not to a later update, and not to a refit."""

import stat
from pathlib import Path

import pandas as pd
import pytest
from clean import likes, table

import graftrec
from graftrec import GraftrecError, api
from graftrec.model.file import safetensors as archive

RATED = table(
    "user,item,rating,date / a,A,5,2024-01-01 / a,B,4,2024-01-02 / b,A,5,2024-01-03"
    " / b,C,5,2024-01-04 / c,B,5,2024-01-05 / c,D,1,2024-01-06"
)
PLAIN = RATED[["user", "item"]]


def fit(events, **more):
    more |= {} if "like" in more else {"model": "ease", "validate": "none"}
    return graftrec.fit(events, quiet=True, **more)


def listed(model):
    return set(model.recommend("stranger", k=100)["item"])


@pytest.fixture
def saved(tmp_path):
    fit(RATED).save(tmp_path / "m.graft")
    return tmp_path / "m.graft"


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen after the next fit has opened its earlier model."""

    def arrange(change):
        def read_dataset(*arguments, **named):
            monkeypatch.undo()
            change()
            return api.read_dataset(*arguments, **named)

        monkeypatch.setattr(api, "read_dataset", read_dataset)

    return arrange


def test_updates_made_during_a_refit_are_kept(saved, meanwhile, cli, write):
    graftrec.update(saved, events=table("user,item,rating / d,A,5"), retire=["B"])
    changes = {
        "events": table("user,item,rating / a,A,1 / e,N,5"),
        "items": table("item,title / M,Mug"),
        "users": table("user / f"),
        "retire": ["C"],
        "restore": ["B"],
    }
    meanwhile(lambda: graftrec.update(saved, **changes))

    log = write("log.csv", RATED.to_csv(index=False))
    assert cli("fit", log, "--like", saved, "-o", saved)[0] == 0

    model = graftrec.load(saved)
    assert likes(model.data) == {"a": "B", "b": "A C", "c": "B", "d": "A", "e": "N"}
    assert (len(model.data.events), list(model.retired)) == (9, ["C"])
    assert listed(model) == {*"ABDMN"}
    assert (model.titles(["M"]), "f" in model.data.users.ids) == (["Mug"], True)


def test_so_are_those_made_before_a_refit_is_saved_from_python(auto, clubs, tmp_path):
    auto.save(path := tmp_path / "m.graft")
    refit = graftrec.fit(*clubs.tables, like=path, quiet=True)

    for item in (300, 301):
        graftrec.update(
            path, items=pd.DataFrame({"item": [item], "kind": "k1"}), retire=[item - 300]
        )
        refit.save(path)

    model = graftrec.load(path)
    assert list(model.retired) == ["0", "1"]
    assert set(model.recommend(only=[300, 301]).nlargest(5, "score")["user"] % 3) == {1}


def test_added_items_and_users_outlast_refits_until_a_table_lists_them(auto, clubs, tmp_path):
    auto.save(path := tmp_path / "m.graft")
    items = pd.DataFrame({"item": [300], "kind": "k1", "title": "New"})
    users = pd.DataFrame({"user": [500], "town": "t2", "email": "someone@example.org"})
    graftrec.update(path, items=items, users=users)

    for _ in range(2):
        (model := graftrec.fit(*clubs.tables, like=path, quiet=True)).save(path)

    assert model.titles([300]) == ["New"]
    assert model.recommend(only=[300]).nlargest(1, "score")["user"].item() % 3 == 1
    assert set(model.recommend(500, k=5)["item"] % 3) == {2}
    assert b"someone" not in path.read_bytes()
    for catalogue in (pd.concat([clubs.items, items]), clubs.items):
        model = graftrec.fit(clubs.events, clubs.users, catalogue, like=model, quiet=True)
    assert "300" not in model.data.items.ids


@pytest.mark.parametrize("sent", ["date / z,C,5,2024-02-01", "x / z,C,5,", "x / ,C,5,"])
def test_an_updates_events_outlast_refits_until_the_log_has_them(sent):
    def count(model):
        return len(model.data.events) + len(model.data.guests) - len(RATED)

    update = table(f"user,item,rating,{sent}")
    logged = pd.concat([RATED, update[["user", "item", "rating"]].assign(date="2024-02-01")])

    kept = fit(RATED, like=fit(RATED, like=fit(RATED).update(update)))
    once = fit(logged, like=kept)

    assert [count(x) for x in (kept, once, fit(RATED, like=once))] == [1, 1, 0]


def test_an_item_that_is_retired_before_it_arrives_stays_retired(saved):
    graftrec.update(saved, retire=["NEW"])
    model = graftrec.update(saved, events=table("user,item,rating / b,NEW,5"))

    assert listed(model) == listed(fit(RATED, like=model)) == {*"ABCD"}
    assert "NEW" in listed(model.update(restore=["NEW"]))


TYPED = table("user,item,event / a,A,buy / a,B,hide / b,B,view")
CLICKS = table("user,item,clicked / a,A,1 / a,B,0")


@pytest.mark.parametrize(
    ("events", "update"),
    [
        (RATED, "user_rating / z,A,1"),
        (RATED.assign(rating=5), "rating / z,A,1"),
        (PLAIN, "rating / z,A,1 / y,A,5"),
        (PLAIN, "event / z,A,dislike"),
        (TYPED, "kind / z,A,dislike"),
        (CLICKS, "is_click / z,A,0"),
    ],
)
def test_an_updates_dislike_is_no_like(events, update):
    assert "z" not in likes(fit(events).update(table(f"user,item,{update}")).data)


@pytest.mark.parametrize(
    ("events", "update", "cause"),
    [
        (RATED, "punkte / z,A,1", 'lacks the column "rating"'),
        (RATED, "rating,when / z,A,1,2024-02-01", 'lacks the column "date"'),
        (TYPED, "art / z,A,weg", 'lacks the column "event"'),
        (TYPED, "event / z,A,zap", '"zap"'),
        (CLICKS, "hit / z,A,0", 'lacks the column "clicked"'),
        (PLAIN.assign(qty=[1] * 5 + [-1]), "menge / z,A,-1", 'lacks the column "qty"'),
    ],
)
def test_an_update_that_cannot_be_read_as_the_fit_was_is_refused(events, update, cause):
    with pytest.raises(GraftrecError, match=cause):
        fit(events).update(table(f"user,item,{update}"))


def test_a_history_may_be_plain_ids_but_hides_no_renamed_ratings(saved):
    model, renamed = graftrec.load(saved), table("user,item,stars_given / z,A,1")

    assert model.recommend(history=table("user,item / z,A"))["basis"][0] == "history"
    for read in (lambda x: model.recommend(history=x), lambda x: fit(x, like=model)):
        with pytest.raises(GraftrecError, match='lacks the column "rating"'):
            read(renamed)


@pytest.mark.parametrize(
    ("events", "updates"),
    [
        (RATED, ["rating / a,A,1", "rating,date / a,A,5,2025-06-01", "rating / a,A,1"]),
        (RATED.drop(columns="date"), ["rating / a,A,1", "rating / a,A,5", "rating / a,A,1"]),
        (RATED.drop(columns="date"), ["rating / a,A,1", "rating / a,A,2 / a,A,5"]),
        (TYPED, ["event / a,A,hide", "event / a,A,buy", "event / a,A,hide"]),
    ],
)
def test_the_later_opinion_decides_and_sending_it_twice_changes_nothing(events, updates, saved):
    fit(events).save(saved)
    for number, rows in enumerate(updates):
        model = graftrec.update(saved, events=table(f"user,item,{rows}"))
        once = saved.read_bytes()
        graftrec.update(saved, events=table(f"user,item,{rows}"))

        assert ("A" in likes(model.data).get("a", "")) == (number == 1)
        assert saved.read_bytes() == once


def test_append_sends_an_event_that_equals_an_earlier_one(saved, cli, write):
    bills = table("user,item,qty,date / a,A,1,2024-01-01 / a,A,-1,2024-01-01 / b,B,1,2024-01-02")
    fit(bills).save(saved)
    again = write("again.csv", bills[:1].to_csv(index=False))

    assert "--append" in cli("update", saved, "--events", again)[2]
    assert "a" not in likes(graftrec.load(saved).data)
    cli("update", saved, "--events", again, "--append")
    assert likes(graftrec.load(saved).data)["a"] == likes(fit(bills, like=saved).data)["a"] == "A"


@pytest.mark.parametrize("rows", ["email,item / a,C", "item,who / C,a", "account,ref / a,C"])
def test_an_exclusion_under_another_name_for_the_user_is_that_users(saved, rows):
    picks = graftrec.load(saved).recommend(["a", "c"], exclude=table(rows))
    assert list(picks.query("item == 'C'")["user"]) == ["c"]


def test_an_exclusion_for_users_who_cannot_be_matched_is_refused(saved):
    model = graftrec.load(saved)
    with pytest.raises(GraftrecError, match="whether the list is per user"):
        model.recommend(exclude=table("contact_address,item / a@x.org,C"))
    assert "C" not in set(model.recommend(exclude=table("item,reason / C,sold out"))["item"])


def test_one_id_may_stand_for_a_list(auto):
    assert list(auto.recommend("stranger", only="22")["item"]) == [22]
    assert 22 not in set(auto.recommend("stranger", k=99, exclude=22)["item"])
    with pytest.raises(GraftrecError, match='no file "999", and no such item'):
        auto.recommend(exclude="999")


def test_a_model_is_private_and_so_are_its_copies(saved, tmp_path):
    (public := tmp_path / "public.graft").touch(0o644)

    for copy in (tmp_path / "new.graft", public):
        graftrec.update(saved, copy, retire=["A"])
        assert [stat.S_IMODE(x.stat().st_mode) for x in (saved, copy)] == [0o600] * 2


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_model_keeps_the_rules_that_it_was_fitted_with(version, tmp_path):
    path = (
        Path(__file__).parents[1]
        / "fixtures"
        / f"format-{version}-{'ease' if version == 1 else 'auto'}.graft"
    )
    stored, model = archive.read_outline(path)["rules"], graftrec.load(path)
    item = model.data.items.ids[0]
    rows = pd.DataFrame({"user": [*"wxyz"], "item": item, "event": "dislike", "clicked": 0})
    rows = rows.assign(rating=[0, 0, 0, 5], qty=1)
    liking = {"z"} if stored["min_rating"] else {*"wxyz"}

    model.update(rows).save(tmp_path / "m.graft")
    rules = graftrec.load(tmp_path / "m.graft").data

    assert likes(model.data).keys() & {*"wxyz"} == liking
    assert likes(api.read_dataset(rows, None, None, api.Schema(), rules)[0]).keys() == liking
