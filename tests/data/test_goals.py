"""Each event's type, and the type that a model is to predict."""

import numpy as np
import pytest
from clean import table
from planted import dataset

import graftrec
from graftrec import GraftrecError
from graftrec.io.events import read_later_events

EVENTS = table(
    "user,item,event,time / a,x,view,1 / a,x,View,1 / a,y,view,2 / a,x,AddToCart,3 / a,x,buy,4 / "
    "b,y,buy,5 / b,z,refund,6 / b,z,impression,7 / b,z,,8"
)


def fit(events=EVENTS, **arguments):
    return graftrec.fit(events, model="popular", validate="none", quiet=True, **arguments)


def types_of(data, events):
    return [[*data.rules.event_types, None][kind] for kind in events.kind[np.argsort(events.order)]]


def test_every_event_has_its_type_also_with_no_goal():
    data = dataset(EVENTS)

    assert data.rules.event_types == ("view", "buy", "AddToCart", "refund")
    assert types_of(data, data.events) == [
        *["view"] * 3,
        "AddToCart",
        "buy",
        "buy",
        "refund",
        "view",
    ]
    assert data.is_goal(data.events).all()
    assert set(dataset(EVENTS.drop(columns="event")).events.kind) == {-1}


@pytest.mark.parametrize("goal", ["buy", "BUY", "purchase"])
def test_a_goal_marks_its_events_and_all_weigh_alike(goal):
    data = fit(goal=goal).data

    assert data.rules.goal == "buy"
    assert list(data.events.time[data.is_goal(data.events)]) == [4, 5]
    assert set(data.events.weight[data.events.is_positive]) == {1}
    assert 5 in fit(goal=goal, weights={"buy": 5}).data.events.weight


def test_a_goal_needs_no_usual_name():
    events = table("user,item,type / a,x,view / a,x,kauf / b,x,view")
    data = fit(events, goal="Kauf").data
    assert list(data.is_goal(data.events)) == [False, True, False]


@pytest.mark.parametrize(
    ("events", "goal", "problem"),
    [
        (EVENTS, "bye", 'no event is. The types are "view", "buy"'),
        (EVENTS, "share", "no event is"),
        (EVENTS, "refund", "read as no like"),
        (EVENTS.drop(columns="event"), "buy", "needs event types"),
    ],
)
def test_a_goal_that_cannot_be_is_refused(events, goal, problem):
    with pytest.raises(GraftrecError, match=problem):
        fit(events, goal=goal)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("user,item / n,x", ["view"]),
        (
            "user,item,event / n,x,Purchase / n,x,add_to_cart / n,x, / n,x,like",
            ["buy", "AddToCart", "view", None],
        ),
    ],
)
def test_later_rows_go_by_synonyms_and_else_are_of_the_commonest_type(history, expected):
    data = fit(goal="buy").data
    log = read_later_events(table(history), "history", data)
    assert [[*data.rules.event_types, None][kind] for kind in log.kind] == expected


def test_a_refit_keeps_the_goal_and_the_numbers_of_the_types(tmp_path, cli):
    EVENTS.to_csv(events := tmp_path / "e.csv", index=False)
    path = tmp_path / "m.graft"
    assert (
        'the goal is "buy"'
        in cli("fit", events, "--model", "popular", "--goal", "buy", "-o", path)[2]
    )
    graftrec.update(path, events=table("user,item,event,time / c,x,order,9"))
    later = table("user,item,event / a,x,purchase / a,y,purchase / b,x,like / b,y,view")

    data = graftrec.fit(later, like=path, quiet=True).data

    assert data.rules.event_types == ("view", "buy", "AddToCart", "refund", "like")
    assert types_of(data, data.events[data.is_goal(data.events)]) == ["buy"] * 3
    with pytest.raises(GraftrecError, match="another --goal"):
        graftrec.fit(later, like=path, goal="like", quiet=True)
