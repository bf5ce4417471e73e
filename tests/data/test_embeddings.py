"""Vectors in user and item tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from clean import table
from planted import baskets, dataset

import graftrec
from graftrec import GraftrecError
from graftrec.io import embeddings
from graftrec.io.features import FeatureTable, stacked

EVENTS = baskets(("ab", 3), ("cd", 2))
VECTORS = np.array([[0.1, -0.2, 0.3], [1e-5, 2.5, -1], [0, 0, 0], [0.7, 0.8, 0.9]], np.float32)
LISTS = [x.tolist() if x.any() else None for x in VECTORS]
ITEMS = pd.DataFrame({"item": [*"abcd"], "vec": LISTS})[::-1]
NUMBERED = pd.DataFrame(VECTORS, pd.Index([*"abcd"], name="item")).replace(0, np.nan)


def written(style):
    return ITEMS.assign(vec=ITEMS["vec"].map(style, na_action="ignore"))


def saved_as(name, save):
    return lambda folder: (save(folder / name), folder / name)[1]


FORMS = {
    "lists": lambda _: ITEMS,
    "arrays": lambda _: written(np.array),
    "polars": lambda _: pl.from_pandas(ITEMS).cast({"vec": pl.Array(pl.Float32, 3)}),
    "arrow": lambda _: pa.Table.from_pandas(ITEMS, preserve_index=False),
    "parquet": saved_as("i.parquet", ITEMS.set_index("item").to_parquet),
    "json": saved_as("i.jsonl", lambda x: ITEMS.to_json(x, orient="records", lines=True)),
    "csv": saved_as("i.csv", ITEMS.to_csv),
    "numpy's text": saved_as("i.csv", written(np.array).to_csv),
    "pgvector": lambda _: written(lambda x: str(x).replace(" ", "")),
    "braces": lambda _: written(lambda x: "{" + ",".join(map(str, x)) + "}"),
    "spaces": lambda _: written(lambda x: " ".join(map(str, x))),
    "numbered": lambda _: NUMBERED.add_prefix("x_"),
    "numbers for names": saved_as("i.csv", NUMBERED.to_csv),
    "decimal commas": saved_as("i.csv", lambda x: NUMBERED.to_csv(x, sep=";", decimal=",")),
    "no header": saved_as("i.tsv", lambda x: NUMBERED.to_csv(x, sep="\t", header=False)),
}


@pytest.mark.parametrize("form", FORMS)
def test_vectors_are_recognised_in_every_form(form, tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "_BLOCK_ROWS", 3)
    data = dataset(EVENTS, items=FORMS[form](tmp_path))

    [vectors] = data.item_embeddings.values()
    assert vectors.dtype == np.float32
    assert vectors == pytest.approx(VECTORS)
    assert data.item_features is None
    assert not data.item_attributes.columns


@pytest.mark.parametrize(
    "cells",
    [
        [[1, 2], [0, 3], [1, 3], [2, 3]],
        ["[1, 2]", "[0, 3]", "[1, 3]", "[2, 3]"],
        [[38.5, 39], [39, 40, 41], [38.5], [40]],
        ["1,234,567.50", "2,234,567.50", "1,000,000.25", "1,234,567.50"],
        ["4,5", "0,5", "4,5", "0,5"],
        ["1.2.2024 10.30.00", "13.2.2024 10.30.00"] * 2,
    ],
)
def test_other_numbers_are_no_embedding(cells):
    assert not dataset(
        EVENTS, items=ITEMS.assign(vec=cells).rename(columns={"vec": "x"})
    ).item_embeddings


def test_numbered_flags_and_prices_are_no_embedding():
    flags, prices = (
        (NUMBERED > 0).astype(int).add_prefix("genre"),
        (NUMBERED + 9).add_prefix("price"),
    )
    assert not dataset(EVENTS, items=flags.join(prices)).item_embeddings


def test_a_guess_can_be_overridden():
    items = ITEMS.assign(code=[[1, 2]] * 4, q1=3, q2=4)
    kinds = {"code": "embedding", "Q": "embedding", "vec": "ignore"}
    found = dataset(EVENTS, items=items, feature_kinds=kinds).item_embeddings
    assert {name: x[0].tolist() for name, x in found.items()} == {"code": [1, 2], "q": [3, 4]}


@pytest.mark.parametrize("style", [list, str])
@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ([0.1, 0.2], r"row 2: .* has 2 numbers, not as many as the others \(3\)"),
        ([0.1, np.nan, 0.2], "row 2: .* no finite number"),
        ([0.1, 1e99, 0.2], "row 2: .* no finite number"),
        ([0.1, "...", 0.2], "row 2: .* no finite number"),
    ],
)
def test_a_faulty_vector_is_refused(cell, problem, style):
    items = pd.DataFrame({"item": [*"abd"], "x": map(style, [LISTS[0], cell, LISTS[3]])})
    with pytest.raises(GraftrecError, match=problem):
        dataset(EVENTS, items=items)


def test_an_id_may_repeat_its_vector_but_not_have_two():
    assert dataset(EVENTS, items=pd.concat([ITEMS] * 2)).item_embeddings["vec"] == pytest.approx(
        VECTORS
    )
    with pytest.raises(GraftrecError, match=r'"d" .* has more than one vector'):
        dataset(EVENTS, items=ITEMS.assign(item=[*"dcda"]))


def test_vectors_stand_beside_other_columns_and_follow_selections():
    users = pd.DataFrame({"user": ["u1", "idle"], "taste": [[0.5, -1], [0.1, 0.2]]})
    kinds = table("item,kind / a,x / b,x / z,y")
    summary = graftrec.inspect(EVENTS, users, [ITEMS, kinds])
    data = dataset(EVENTS, users, [ITEMS, kinds])

    assert '"vec": embedding, 3 numbers' in str(summary)
    assert [each.name for each in data.item_features.encoders] == ["kind"]
    assert data.active().item_embeddings["vec"] == pytest.approx(VECTORS)
    assert data.active().user_embeddings["taste"][:2].tolist() == [[0, 0], [0.5, -1]]


def test_vectors_follow_updates_and_survive_a_refit(tmp_path):
    path, users = tmp_path / "m.graft", pd.DataFrame({"user": ["u1"], "taste": [[0.5, -1]]})
    graftrec.fit(EVENTS, users, ITEMS, model="ease", validate="none", quiet=True).save(path)

    graftrec.update(path, items=pd.DataFrame({"item": ["e", "a"], "Vec": [[1, 2, 3], [4, 5, 6]]}))
    graftrec.update(path, items=table("item,price / e,3"), users=table("user,taste / new,7 8"))
    graftrec.update(path, events=table("user,item / newer,f"))

    for model, first in (
        (graftrec.load(path), 4),
        (graftrec.fit(EVENTS, users, ITEMS, like=path), 0.1),
    ):
        vectors, people = model.data.item_embeddings["vec"], model.data.user_embeddings["taste"]
        assert vectors[:, 0] == pytest.approx([first, 1e-5, 0, 0.7, 1, 0])
        assert people[-2:].tolist() == [[7, 8], [0, 0]]
    with pytest.raises(GraftrecError, match="have 2 numbers, and the earlier ones 3"):
        graftrec.update(path, items=table("item,vec / a,1 2"))


def test_a_request_reads_vectors_for_its_own_ids():
    model = graftrec.fit(EVENTS, items=ITEMS, model="ease", validate="none", quiet=True)
    later, data = table("item,vec / e,1 2 3 / a,4 5 6"), model.data

    assert model.with_items(later).data.item_embeddings["vec"][:, 0] == pytest.approx(
        [0.1, 1e-5, 0, 0.7, 1]
    )
    tables = FeatureTable.read_each([table("item,x / a,1"), later], "item", data.rules, data.items)
    found = stacked(tables)[0].embeddings({"vec": 3, "other": 1}, data.items.subset([1, 0]))
    assert (found["vec"].tolist(), found["other"].tolist()) == ([[0, 0, 0], [4, 5, 6]], [[0], [0]])
