"""What ratings and feature tables mean."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from planted import dataset

from graftrec import GraftrecError
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset


def liked(ratings, **rules):
    events = pd.DataFrame({"user": "ann", "item": range(len(ratings)), "rating": ratings})
    data = dataset(events, **rules)
    assert data.seen.nnz == len(ratings)
    return [ratings[item] for item in data.liked.indices]


def test_a_low_rating_is_seen_but_not_liked():
    assert liked([1, 2, 2.5, 3, 5]) == [3, 5]
    assert liked([1, 5, 6, 10]) == [6, 10]
    assert liked([0, 1]) == [1]
    assert liked([False, True]) == [True]
    assert liked([0, 0]) == [0, 0]
    assert liked([1, None, 5]) == [None, 5]
    assert liked([1, 3, 4, 5], min_rating=4) == [4, 5]
    assert liked([1, 5], rating_col="none") == [1, 5]


def test_one_mistyped_rating_does_not_move_the_scale():
    assert set(liked([1, 3, 5] * 700 + [55])) == {3, 5, 55}


def test_the_latest_rating_of_a_pair_decides():
    rows = [("x", 5, 2), ("x", 1, 1), ("y", 1, 2), ("y", 5, 1), ("y", None, 3)]
    data = dataset(pd.DataFrame(rows, columns=["item", "rating", "time"]).assign(user="ann"))
    assert data.liked.toarray().tolist() == [[1, 0]]


def features(cells, **rules):
    ids = range(len(cells))
    events = pd.DataFrame({"user": "ann", "item": ids})
    return dataset(events, items=pd.DataFrame({"item": ids, "f": cells}), **rules).item_features


def tokens(encoded):
    [encoder] = encoded.encoders
    return [{encoder.tokens[at] for at in np.flatnonzero(row)} for row in encoded.matrix.toarray()]


@pytest.mark.parametrize(
    ("cells", "kind", "shared"),
    [
        (["Red", "red ", "Blue", "Blue"], "category", ["red", "blue"]),
        (
            ["New York", "New York", "Los Angeles", "Los Angeles"],
            "category",
            ["new york", "los angeles"],
        ),
        ([3, 3, 17, 17], "category", ["3", "17"]),
        (["a|b", "b|a", "c", "c"], "list", ["a b", "c"]),
        (["a, b", "b, a", "c", "c"], "list", ["a b", "c"]),
        ([["a", "b"], ["b", "a"], ["c"], ["c"]], "list", ["a b", "c"]),
        (["['a', 'b']", "['b', 'a']", "['c']", "['c']"], "list", ["a b", "c"]),
        ([1.5, 2.5, 70.1, 900.0], "number", ["bin 0", "bin 1"]),
        (["$1.50", "$2", "$1,070.10", "$900"], "number", ["bin 0", "bin 1"]),
        (["1999-12-31", "2001-05-05", "2020-01-01", "2024-02-29"], "date", ["bin 0", "bin 1"]),
        (pd.to_datetime(["1999", "2001", "2020", "2024"]).tolist(), "date", ["bin 0", "bin 1"]),
        (["A red mug", "Big RED mug!", "Café au lait", "The café"], "text", ["red mug", "café"]),
    ],
)
def test_each_kind_of_feature_with_a_blank(cells, kind, shared):
    encoded = features([*cells, None])

    first, second = (
        {each} if kind not in ("list", "text") else set(each.split()) for each in shared
    )
    assert encoded.encoders[0].kind == kind
    assert tokens(encoded) == [first, first, second, second, {""}]
    assert list(encoded.described) == [True] * 4 + [False]
    np.testing.assert_allclose(encoded.matrix.power(2).sum(axis=1), 1, rtol=1e-6)


def test_lists_and_categories_of_other_libraries(write):
    events = pd.DataFrame({"user": "ann", "item": range(5)})
    lists = pl.DataFrame({"item": range(5), "f": [["a", "b"], ["b", "a"], ["c"], ["c"], None]})
    joined = lists.with_columns(pl.col("f").list.join("|").cast(pl.Categorical))
    path = write("items.parquet", b"")
    lists.write_parquet(path)

    for items in (lists, joined, path, pd.read_parquet(path, dtype_backend="pyarrow")):
        encoded = dataset(events, items=items).item_features
        assert tokens(encoded) == [{"a", "b"}, {"a", "b"}, {"c"}, {"c"}, {""}]


def test_a_guess_can_be_overridden():
    assert features([3, 3, 17, 17], feature_kinds={"F": "number"}).encoders[0].kind == "number"
    assert features([3, 3], feature_kinds={"f": "ignore"}) is None
    with pytest.raises(GraftrecError, match='--feature names "g"'):
        features([3, 3], feature_kinds={"g": "text"})


@pytest.mark.parametrize("kind", ["category", "list", "number", "date", "text"])
def test_a_column_that_is_always_blank_is_harmless(kind):
    assert tokens(features([None, None], feature_kinds={"f": kind})) == [{""}, {""}]


def test_the_catalogue_joins_events_and_table_and_pools_repeated_rows(write):
    events = pd.DataFrame({"user": "ann", "item": ["x", "y"]})
    items = write("tags.csv", "x,a\nx,b\nz,a\nz,b\n")

    data = dataset(events, items=items)

    assert list(data.items.ids) == ["x", "y", "z"]
    assert tokens(data.item_features) == [{"a", "b"}, {""}, {"a", "b"}]


@pytest.mark.parametrize("header", ["code,type\n", ""])
@pytest.mark.parametrize("ids", [["1", "2", "3"], ["x", "y", "z"]])
def test_a_value_that_reads_like_a_column_name_is_still_a_value(write, header, ids):
    rows = "".join(f"{each},Book|Movie\n" if each == ids[2] else f"{each},Book\n" for each in ids)

    data = dataset(pd.DataFrame({"user": "ann", "item": ids}), items=write("i.csv", header + rows))

    assert list(data.items.ids) == ids
    assert tokens(data.item_features) == [{"book"}] * 3


def test_a_total_row_is_no_item(write):
    items = write("items.csv", "item,price\nx,1.5\ny,2\nTotal,3.5\n")

    data, summary = read_dataset(
        pd.DataFrame({"user": ["ann"], "item": ["x"]}), None, items, Schema()
    )

    assert list(data.items.ids) == ["x", "y"]
    assert "left out 1 row with a total (line 4)" in str(summary)


def test_swapped_tables_are_refused_though_their_numbers_overlap(clubs):
    with pytest.raises(GraftrecError, match='no user column: "item" holds item ids'):
        dataset(clubs.events, users=clubs.items, items=clubs.users)


def test_tables_whose_ids_do_not_overlap_are_refused(write):
    events = write("ratings.csv", "user,movie\nann,1\nann,2\n")
    items = write("movies.csv", "movie,genre\n0001,a\n0002,a\n")

    with pytest.raises(GraftrecError, match=r'(?s)none of the 2 ids in movies.csv.*"0001".*"1"'):
        dataset(events, items=items)


def test_the_summary_says_what_was_understood(write):
    events = "userId,sku,stars,note\na,x,5,\nb,x,4,\nb,x,4,\nb,y,1,\n,y,5,\nc,,5,\n"
    items = "sku,name,colour\nx,Mug,red\nz,Hat,red\n"

    _, summary = read_dataset(write("e.csv", events), None, write("i.csv", items), Schema())

    assert str(summary).splitlines() == [
        "e.csv: 4 events, 2 users, 2 items",
        '  user = "userId", item = "sku", rating = "stars"',
        '  not used: "note"',
        "  left out 1 row with no item (line 7)",
        "  1 more event with no user: guests count towards popularity and trends",
        "  1 repeat of a user and item",
        "  1 rating below 3: seen, not liked",
        "  sparsity 25.000%: 1.5 items a user",
        'i.csv: 2 items, by "sku"',
        "  describes 50% of the items in the events; 1 of them with no row; 1 more with no events",
        '  "name": nothing repeats, so of no use',
        '  "colour": the same in every row, so of no use',
        'most popular: "Mug"',
    ]
