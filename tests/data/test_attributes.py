"""The item table's real values, and the rules that select by them."""

import operator

import numpy as np
import pandas as pd
import pytest
from clean import table
from hypothesis import given
from hypothesis import strategies as st
from planted import baskets, dataset

import graftrec
from graftrec import GraftrecError

EVENTS = baskets(("ab", 3), ("cd", 2), ("ae", 1))
ITEMS = pd.DataFrame(
    {
        "item": [*"abcde"],
        "Price": ["$5", "12", "12.0", "", "1,200.50"],
        "brand": ["Acme", "ACME", "Zeta", "Straße", "NULL"],
        "genres": ["Drama|War", "Drama", "Comedy|War", "", "Comedy"],
        "In Stock": ["yes", "No", "TRUE", "", "0"],
        "released": ["2023-12-31", "2024-01-31 18:00", "2024-02-01", "", "2024-01-01"],
        "size": [38, 38, 40, 40, 40],
        "zip": ["01234", "01234", "1234", "1234", "1234"],
        "shop": "main",
        "title": ["Red Mug", "Blue Mug", "Green Tea", "Black Tea", "Tea Pot"],
        "blurb": [" ".join(f"w{n}x{item}" for n in range(40)) for item in range(5)],
    }
)


def chosen(data, *rules):
    return "".join(data.items.ids[data.item_attributes.matching(rules)])


@pytest.fixture(scope="module")
def data():
    return dataset(EVENTS, items=ITEMS, feature_kinds={"price": "ignore"})


@pytest.fixture
def saved(tmp_path):
    graftrec.fit(EVENTS, items=ITEMS, validate="none", quiet=True).save(tmp_path / "m.graft")
    return tmp_path / "m.graft"


RULES = {
    "price<12": "a",
    " PRICE <= $12 ": "abc",
    "price=12": "bc",
    "price==5|1200.5": "ae",
    "price!=12": "ae",
    "price>100": "e",
    "brand=acme": "ab",
    "brand='zeta' | STRASSE": "cd",
    "brand!=acme": "cd",
    "genres=war": "ac",
    "genres!=war": "be",
    "genres!=war|comedy": "b",
    "in_stock=true": "ac",
    "instock=no": "be",
    "in stock>0": "ac",
    "released=2024-01-31": "b",
    "released<=2024-01-31": "abe",
    "released>2024-01": "c",
    "released>=2024": "bce",
    "released<2024-01-31T19:30+02:00": "ae",
    "size>=39": "cde",
    "zip=01234": "ab",
    "shop=main": "abcde",
    "title=red mug": "a",
    "brand=__import__('os')": "",
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_selects_by_real_values(data, rule):
    assert chosen(data, rule) == RULES[rule]


def test_all_rules_must_hold(data):
    assert (chosen(data, "price<=12", "genres=war"), chosen(data)) == ("ac", "abcde")


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("colour=red", 'no item column "colour". It has "Price", "brand"'),
        ("blurb=w1x1", "no item column"),
        *((rule, "cannot read the rule") for rule in ("price", "=3", "price<", "brand=a||b")),
        *((f"price<{value}", "takes a number") for value in ("cheap", "12,5", "nan", ">3")),
        ("price<3|4", "takes = or != for several values"),
        ("brand<b", "takes = or != for text"),
        ("in_stock=maybe", "takes true or false"),
        *((f"released<{value}", "takes a date") for value in ("01/02/2024", "2024-13-01", "3")),
    ],
)
def test_a_faulty_rule_is_refused(data, rule, problem):
    with pytest.raises(GraftrecError, match=problem):
        chosen(data, rule)


def test_a_value_that_no_item_has_is_pointed_out_each_time(data, caplog):
    assert [chosen(data, "brand=acne|zeta") for _ in range(2)] == ["c", "c"]
    assert caplog.text.count('no item has the brand "acne". The nearest values are "Acme"') == 2


def test_cached_masks_are_few_and_read_only(data):
    masks = [data.item_attributes.matching([f"price<{n}"]) for n in range(200)]
    assert not masks[0].flags.writeable
    assert data.item_attributes.matching(["price<199"]) is masks[-1]
    assert data.item_attributes.matching(["price<0"]) is not masks[0]


def test_columns_describe_themselves_and_group_items(data):
    columns = {each.name: each for each in data.item_attributes.columns}
    assert " ".join(each.kind for each in columns.values()) == (
        "number category list boolean date number category category text"
    )
    assert (columns["Price"].range, columns["brand"].commonest(1)) == ((5, 1200.5), ["Acme"])
    groups = data.item_attributes.groups("BRAND").toarray()
    assert (groups @ groups.T).tolist() == [[x == y != "-" for x in "aazs-"] for y in "aazs-"]


COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARE |= {"=": operator.eq, "!=": operator.ne}
PRICES = st.lists(st.none() | st.integers(-3, 9).map(lambda x: x / 2), min_size=5, max_size=5)


@given(PRICES, PRICES, st.sets(st.integers(0, 4), min_size=1), st.sampled_from(sorted(COMPARE)))
def test_rules_agree_with_a_plain_list_after_any_update(before, after, rows, sign):
    before[0], rows = 2.5, sorted(rows)
    items = pd.DataFrame({"item": [*"abcde"], "price": before})
    model = graftrec.fit(EVENTS, items=items, model="popular", validate="none", quiet=True)

    model.update(items=items.assign(price=after).iloc[rows])

    prices = [(after if row in rows else before)[row] for row in range(5)]
    expected = [price is not None and COMPARE[sign](price, 2) for price in prices]
    assert list(model.data.item_attributes.matching([f"price{sign}2"])) == expected


def test_an_update_changes_only_its_own_values_and_may_bring_a_column(saved, caplog):
    before = graftrec.load(saved).recommend()
    graftrec.update(saved, items=table("item,on_sale / a,yes / b,no"))
    assert graftrec.load(saved).recommend().equals(before)
    assert 'rules can now also go by "on_sale"' in caplog.text
    assert "cannot tell who" not in caplog.text

    graftrec.update(saved, items=table("item,price,genres / a,99,Noir|War / f,1,"))

    data = graftrec.load(saved).data
    rules = (
        "price>50",
        "price<6",
        "on_sale=true",
        "brand=acme",
        "genres=drama|noir",
        "title=red mug",
    )
    assert [chosen(data, rule) for rule in rules] == ["ae", "f", "a", "ab", "ab", "a"]


def test_a_request_changes_values_in_its_own_copy(saved):
    model = graftrec.load(saved)
    copy = model.with_items([table("item,price / a,99"), table("item,brand / b,Zeta")])
    assert (chosen(copy.data, "price>10"), chosen(copy.data, "brand=acme")) == ("abce", "a")
    assert chosen(model.data, "price>10") == "bce"


def test_a_refit_keeps_a_column_that_its_own_table_lacks(saved):
    graftrec.update(saved, items=table("item,on_sale,price / a,yes,99 / f,yes,99"))
    for _ in range(2):
        graftrec.fit(EVENTS, items=ITEMS, like=saved, quiet=True).save(saved)

    data = graftrec.load(saved).data
    assert (chosen(data, "on_sale=yes"), chosen(data, "price=99")) == ("af", "f")


@pytest.mark.parametrize("kinds", [{}, {"shelf": "ignore"}])
def test_item_columns_of_the_events_serve_rules(kinds):
    events = EVENTS.assign(shelf=np.where(EVENTS["item"] < "c", "low", "high"))
    model = graftrec.fit(events, model="popular", validate="none", quiet=True, feature_kinds=kinds)

    model.update(table("user,item,shelf / u0,f,low / u0,c,low"))

    assert chosen(model.data, "shelf=low") == "abf"


def test_who_tagged_an_item_is_not_kept():
    data = dataset(EVENTS, items=table("item,user,tag / a,u0,x / a,u1,y / b,u1,x"))
    assert [each.name for each in data.item_attributes.columns] == ["tag"]
    assert chosen(data, "tag=y") == "a"


def test_values_follow_a_selection_of_items(data):
    assert chosen(data.with_only_items(np.array([1, 2, 4])), "genres=comedy") == "ce"
