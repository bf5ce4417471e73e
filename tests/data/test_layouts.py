"""Layouts other than a row for each event."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clean import likes, table
from planted import dataset

import graftrec
from graftrec import GraftrecError

HISTORIES = {"1": ["13", "11", "12"], "2": ["12", "14"], "3": ["11", "15", "13", "14"]}
RECORDS = [{"user": user, "items": items} for user, items in HISTORIES.items()]
NESTED = [
    {"user_pseudo_id": user, "items": [{"item_id": x, "item_name": f"No. {x}"} for x in items]}
    for user, items in HISTORIES.items()
]


def lines(first, between, header="", wrap="{}"):
    rows = (f"{user}{first}{wrap.format(between.join(x))}\n" for user, x in HISTORIES.items())
    return header + "".join(rows)


def histories(data):
    events = data.events[np.argsort(data.events.order)]
    rows = pd.Series(data.items.ids[events.item], data.users.ids[events.user])
    return rows.groupby(level=0).agg(list).to_dict()


FILES = {
    "spaces.txt": lines(" ", " "),
    "trailing.txt": lines(" ", "  ", wrap="{} ") + "\n4\n",
    "title.txt": lines(" ", " ", "Training set, 2024\n\n"),
    "comment.txt": lines(" ", " ", "# user, then items\n"),
    "tabs.txt": lines("\t", "\t"),
    "commas.csv": lines(",", ","),
    "padded.csv": "1,13,11,12,\n2,12,14,,\n3,11,15,13,14\n",
    "colon.txt": lines(": ", " "),
    "tab then spaces.txt": lines("\t", " "),
    "tab then commas.txt": lines("\t", ","),
    "header.txt": lines(" ", " ", "user_id item_ids\n"),
    "recbole.inter": lines("\t", " ", "user_id:token\titem_id:token_seq\n"),
    "history.csv": lines(",", " ", "user,history\n"),
    "basket.csv": lines(",", "; ", "customer,basket\n"),
    "pipes.csv": lines(",", "|", "user,item\n"),
    "quoted.csv": lines(",", ",", "user,products\n", '"{}"'),
    "python.csv": lines(",", "', '", "user,item\n", "\"['{}']\""),
    "numpy.csv": lines(",", " ", "user,item\n", "[{}]"),
    "postgres.csv": lines(",", ",", "user,item\n", '"{{{}}}"'),
    "wide.csv": "user,item_1,item_2,item_3,item_4\n1,13,11,12,\n2,12,14,,\n3,11,15,13,14\n",
    "lists.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "mapping.json": json.dumps(HISTORIES),
    "nested.jsonl": "\n".join(map(json.dumps, NESTED)),
    "lists.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "nested.parquet": pd.DataFrame(NESTED).to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_users_items_are_read_in_order(name, write):
    assert histories(dataset(write(name, FILES[name]))) == HISTORIES


def test_lists_in_frames():
    arrow = pa.Table.from_pylist(NESTED)
    for frame in (pl.DataFrame(RECORDS), arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert histories(dataset(frame)) == HISTORIES
    assert histories(dataset(arrow, user_col="user_pseudo_id", item_col="items")) == HISTORIES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "ann tea jam\nbob tea\ncy jam egg ham\n",
            {"ann": "jam tea", "bob": "tea", "cy": "egg ham jam"},
        ),
        ("0 1 2 3\n1 2 4 5\n2 3 5 1\n", {"0": "1 2 3", "1": "2 4 5", "2": "1 3 5"}),
        ("2 7 8\n1 7\n3 8 9 7\n", {"0": "7 8", "1": "7", "2": "7 8 9"}),
        ("1 10 5\n2 11 1\n3 10 4\n", {"1": "10", "3": "10"}),
        ("1,10,5\n2,11,\n3,10,1\n", {"1": "10", "2": "11"}),
        ("1 10 5 881250949\n2 11 1 881250950\n", {"1": "10"}),
    ],
)
def test_lines_of_items_are_told_from_rows_with_ratings(text, expected, write):
    assert likes(dataset(write("e.txt", text))) == expected


def test_later_files_have_the_layout_of_the_first(write):
    model = graftrec.fit(write("train.txt", lines(" ", " ")), model="popular", quiet=True)

    model.update(write("more.txt", "7 11 12\n8 13 14\n"))

    assert likes(model.data).items() >= {"7": "11 12", "8": "13 14"}.items()


@pytest.mark.parametrize(
    "items",
    [
        ["Toy Story", "Toy Story 2", "The Toy"],
        ["Matrix, The", "Heat", "Good, the Bad, The"],
        ["shirt|red", "shirt|blue", "cap|red"],
        ["1|2", "2|1", "3|1"],
        ["SKU 1", "SKU 2", "SKU 3"],
        ["[REC]", "Up", "(500) Days"],
    ],
)
def test_an_id_that_holds_a_separator_stays_whole(items):
    assert set(dataset(pd.DataFrame({"user": [*"abc"], "item": items})).items.ids) == set(items)


def test_lists_beside_the_items_are_cut_in_step(write):
    text = "user:token\titem:token_seq\trating:float_seq\na\tA B C\t5 1 4\nb\tA B\t1 5\n"
    rows = [
        {
            "customer": {"id": 1},
            "line_items": [{"sku": "A", "quantity": 2}, {"sku": "B", "quantity": -1}],
        }
    ]

    assert likes(dataset(write("e.inter", text))) == {"a": "A C", "b": "B"}
    assert likes(dataset(write("e.json", json.dumps(rows)))) == {"1": "A"}


def test_a_separator_can_be_named_or_refused():
    events = table("user,item / a,A+B / b,C")
    assert likes(dataset(events, item_separator="+")) == {"a": "A B", "b": "C"}
    assert likes(dataset(table("user,items / a,A|B"), item_separator="none")) == {"a": "A|B"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("milk,tea\nmilk,jam,egg\ntea,egg,jam,ham\n", "Start each line with the id of its user"),
        ("user,Up,Heat,Jaws\nann,5,,3\nbob,,4,1\n", "If each column is an item"),
        ('user,items\nann,"[{""id"": 1}]"\n', "JSON within a cell"),
    ],
)
def test_other_layouts_are_refused_with_their_cause(text, cause, write):
    with pytest.raises(GraftrecError, match=cause):
        dataset(write("e.csv", text))


SHOP = "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku"
ORDERS = {
    "shopify": f"{SHOP} / #1,a@x.org,paid,2024-05-01 09:00:00 +0200,1,Pot,P / #1,,,,3,Lid,L"
    " / #2,b@x.org,refunded,2024-05-02 09:00:00 +0200,1,Pot,P / #2,,,,1,Tin,T"
    " / #3,b@x.org,paid,2024-05-03 09:00:00 +0200,1,Lid,L"
    " / #4,,paid,2024-05-04,1,Pot,P / #4,,,,1,Tin,T",
    "only the status is left out": "order_id,email,status,sku / 1,a@x.org,paid,P / 1,a@x.org,,L"
    " / 2,b@x.org,cancelled,P / 2,b@x.org,,T / 3,b@x.org,paid,L",
    "the order is left out too": "Order No,Customer,SKU / 1,a@x.org,P / ,,L / 3,b@x.org,L",
}


@pytest.mark.parametrize("export", ORDERS)
def test_an_orders_later_lines_keep_its_customer_and_status(export):
    assert likes(dataset(table(ORDERS[export]))) == {"a@x.org": "L P", "b@x.org": "L"}


def test_a_guests_order_is_not_the_customers_above():
    events = table("order_id,user,item / 1,a,A / 1,a,B / 2,,C / 2,,D")
    assert (likes(data := dataset(events)), len(data.guests)) == ({"a": "A B"}, 2)


@pytest.mark.parametrize("name", ["user_pseudo_id", "anonymousId", "visitor_id", "cookie_id"])
@pytest.mark.parametrize("blank", ["", "NULL", "(not set)"])
def test_signed_out_visitors_are_told_apart(name, blank):
    rows = f"{blank},v1,A / {blank},v1,B / {blank},v2,A / ann,v3,C"
    data = dataset(table(f"user_id,{name},item / {rows}"))
    assert likes(data) == {"v1": "A B", "v2": "A", "ann": "C"}


def test_a_visitors_number_is_never_taken_for_a_users():
    with pytest.raises(GraftrecError, match='"1" is an id in both'):
        dataset(table("user_id,visitor_id,item / ,1,A / 1,2,B"))


def test_sessions_group_the_events_of_a_log_that_is_mostly_guests():
    data = dataset(table("user,session_id,item / ,s1,A / ,s1,B / ,s2,A / ann,s3,C"))
    assert list(np.diff(data.anonymous_likes.strength.indptr)) in ([2, 1], [1, 2])


def test_long_nested_ids_in_parquet_survive_a_missing_one(tmp_path):
    ids = [123456789012345678, 123456789012345679, None]
    nested = {"user": [{"id": x} for x in ids], "items": [ids, [1], [1]]}
    pq.write_table(pa.table(nested), tmp_path / "e.parquet")

    first, second = map(str, ids[:2])
    assert likes(dataset(tmp_path / "e.parquet")) == {first: f"{first} {second}", second: "1"}


@pytest.mark.parametrize("marker", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/x"])
def test_a_table_format_that_keeps_deleted_rows_is_refused(marker, tmp_path):
    table("user,item / a,A").to_parquet(tmp_path / "part-0.parquet")
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).write_text("{}")

    for source in (tmp_path, tmp_path / "*.parquet"):
        with pytest.raises(GraftrecError, match="rows that were deleted"):
            dataset(source)


def test_one_stray_byte_garbles_nothing(write):
    with pytest.raises(GraftrecError, match="line 4 is not UTF-8"):
        dataset(write("e.csv", "user,item\na,thé\nb,thé\n".encode() + b"c,9\xb0\n"))


@pytest.mark.parametrize(
    "themes",
    [
        (["红茶", "绿茶", "茶壶", "茶"], ["跑步鞋", "运动", "篮球", "球"]),
        (["紅茶の", "ティー", "急須", "お茶"], ["ランニング", "靴", "運動", "サッカー"]),
        (["चाय ", "पानी ", "दूध ", "चीनी "], ["जूता ", "खेल ", "मैदान ", "गेंद "]),
        (["black-", "tea-", "kettle-", "leaves-"], ["running_", "shoe_", "sport_", "ball_"]),
    ],
)
def test_titles_in_any_script_place_new_items(themes):
    rng = np.random.default_rng(0)
    titles = ["".join(rng.permutation(themes[item % 2])[:3]) + str(item) for item in range(30)]
    events = pd.DataFrame(
        [(u, i) for u in range(20) for i in range(24) if i % 2 == u % 2], columns=["user", "item"]
    )
    items = pd.DataFrame({"item": range(30), "title": titles})
    model = graftrec.fit(
        events, items=items, model="auto:scorers=content", validate="none", quiet=True
    )

    picks = model.recommend(only=range(24, 30), k=3)

    assert (picks["user"] % 2 == picks["item"] % 2).all()


@pytest.mark.parametrize(
    "cells",
    [
        ["tea、pot", "pot、tea", "tea"],
        ["Tea > Pot", "Tea > Pot", "Tea"],
        ["tea", "pot"] * 15 + ["tea|pot"],
        [[{"name": "tea"}, {"name": "pot"}], [{"name": "pot"}], [{"name": "tea"}]],
    ],
)
def test_a_features_several_values_are_split(cells):
    items = pd.DataFrame({"item": range(len(cells)), "tags": cells})
    [encoder] = dataset(table("user,item / a,0"), items=items).item_features.encoders
    assert set(encoder.tokens) == {"", "tea", "pot"}
