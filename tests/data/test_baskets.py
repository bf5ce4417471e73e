"""Which items were bought together."""

import numpy as np
import pytest
from clean import table
from planted import dataset

import graftrec


def baskets_of(data):
    """Each basket as its user, or "-", and its items."""
    items, users, _ = data.baskets
    assert set(items.data) <= {1}
    return sorted(
        f"{'-' if user < 0 else data.users.ids[user]} {''.join(data.items.ids[row > 0])}"
        for user, row in zip(users, items.toarray(), strict=True)
    )


@pytest.mark.parametrize("name", ["InvoiceNo", "basket_id", "order", "Order Number", "session_id"])
def test_orders_are_recognised_beside_users(name):
    rows = "ann,1,A / ann,1,B / ann,1,B / ann,2,C / bob,3,A / bob,3,C / ,4,B / ,4,C / ,,A"
    data = dataset(table(f"user,{name},item / {rows}"))

    expected = ["- A", "- BC", "ann AB", "ann C", "bob AC"]
    assert baskets_of(data) == baskets_of(data.with_sessions_as_users()) == expected


def test_only_positive_events_are_in_baskets():
    events = table(
        "user,order_id,item,qty,rating / ann,1,A,2,5 / ann,1,B,1,1 / ann,1,C,1,5 / ann,1,D,1,5 / "
        "ann,2,C,-1, / ann,2,A,-1,"
    )
    assert baskets_of(dataset(events)) == ["ann AD"]


@pytest.mark.parametrize("later", ["2024-01-31 10:01", "2024-02-01"])
@pytest.mark.parametrize("other", ["transaction_id", "order"])
def test_with_no_column_of_baskets_equal_times_make_one(later, other):
    first, numbers = "2024-01-31 10:00"[: len(later)], "12345" if other != "order" else "12312"
    events = table("user,item / ann,A / ann,B / ann,C / bob,A / bob,B")
    data = dataset(events.assign(time=[first, first, later, first, ""], **{other: list(numbers)}))

    assert baskets_of(data) == ["ann AB", "ann C", "bob A"]
    assert sorted(data.baskets.times) == list(np.sort(data.events.time)[1:4])


def test_updates_fill_baskets_once_and_store_no_order_id(tmp_path):
    events, path = table("user,invoice,item / ann,INV-1,A / ann,INV-1,B"), tmp_path / "m.graft"
    graftrec.fit(events, model="popular", validate="none", quiet=True).save(path)
    later = table("user,invoice,item / ann,INV-1,C / ann,INV-2,A")

    for sent in later, later, later.drop(columns="invoice"):
        graftrec.update(path, events=sent)

    for model in graftrec.load(path), graftrec.fit(events, like=path, quiet=True):
        assert baskets_of(model.data) == ["ann A", "ann ABC"]
    assert b"INV-" not in path.read_bytes()


def test_held_out_events_are_in_no_basket():
    data = dataset(table("user,basket_id,item / ann,1,A / ann,1,B / ann,1,C"))
    assert baskets_of(data.with_events(data.events[data.events.item != 1])) == ["ann AC"]
