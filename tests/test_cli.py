import io
import json
import shutil
import sys
from contextlib import chdir
from importlib.metadata import version

import pandas as pd
import pytest

import graftrec


@pytest.fixture(scope="module")
def shop_files(clubs, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("shop")):
        clubs.events.iloc[1::5].to_csv("test.csv", index=False)
        clubs.events.drop(clubs.events.index[1::5]).to_csv("events.csv", index=False)
        titles = [f"[bold]Book\x1b[2J {item}" for item in clubs.items["item"]]
        clubs.items.assign(title=titles).to_csv("items.csv", index=False)
        graftrec.fit("events.csv", items="items.csv", model="ease", quiet=True).save("shop.graft")
    return folder


@pytest.fixture(autouse=True)
def shop(shop_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shop_files, tmp_path, dirs_exist_ok=True))


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def test_version_needs_no_command(cli):
    assert cli("--version") == (0, f"graftrec {version('graftrec')}\n", "")


def test_fit_does_what_python_does_and_reports_on_standard_error(cli):
    command = "fit events.csv --items items.csv --model atgcn:dim=8 --set epochs=2 --seed 3 -o m"

    status, out, err = cli(*command.split())

    assert (status, out) == (0, "")
    assert '"kind": category, 3 values' in err
    assert "validation NDCG@10" in err
    assert "\x1b" not in err
    same = graftrec.fit("events.csv", items="items.csv", model="atgcn:dim=8,epochs=2", seed=3)
    assert graftrec.load("m").recommend().equals(same.recommend())


def test_a_model_that_cannot_use_a_table_names_itself_and_the_table(cli):
    _, _, err = cli("fit", "events.csv", "--items", "items.csv", "--model", "ease", "-q", "-o", "m")
    assert err.startswith("note: ease cannot use item features, so those in items.csv are not used")


def test_recommend_writes_csv_into_a_pipe(cli, write):
    status, out, _ = cli("recommend", "shop.graft", "--user", "4", "--user", "1", "-k", "2")

    assert status == 0
    assert out.startswith("user,item,rank,score,basis\n")
    assert list(table(out)["user"]) == ["4", "4", "1", "1"]
    for listing in ("user\n4\n1\n", "4\n1\n", "Name,UserID\nDi,4\nAl,1\n"):
        assert (
            cli("recommend", "shop.graft", "--for", write("for.csv", listing), "-k", "2")[1] == out
        )


def test_a_list_of_users_may_hold_separators(cli, write):
    listing = write("for.csv", "user\nauth0|1\nauth0|2\n")
    _, out, _ = cli("recommend", "shop.graft", "--for", listing, "-k", "1")
    assert list(table(out)["user"]) == ["auth0|1", "auth0|2"]


def test_positions_in_a_headerless_file_do_not_carry_over_to_one_with_a_header(cli, write):
    cli("fit", write("bare.csv", "7,1\n7,2\n8,1\n"), "--model", "ease", "-o", "m")
    history = write("history.csv", ",item,user\n0,1,9\n")

    _, out, _ = cli("recommend", "m", "--history", history)

    assert table(out)[["user", "item"]].to_numpy().tolist() == [["9", "2"]]


def test_recommend_shows_titles_on_a_terminal_as_plain_text(cli, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: True, raising=False)

    _, out, _ = cli("recommend", "shop.graft", "--user", "4")

    assert out.count("[bold]Book") == 10
    assert "\x1b[2J" not in out


def test_recommend_writes_by_the_files_extension(cli, clubs):
    for name in ("out.csv", "out.tsv", "out.parquet"):
        assert cli("recommend", "shop.graft", "-o", name)[:2] == (0, "")

    exact = pd.read_parquet("out.parquet")
    assert len(exact) == 10 * len(clubs.users)
    assert exact["item"].equals(pd.read_csv("out.csv", dtype=str)["item"])
    assert exact["item"].equals(pd.read_csv("out.tsv", sep="\t", dtype=str)["item"])


def test_formulas_stay_text_in_csv_and_exact_in_parquet(cli):
    items = ["=1+1", "@cmd", "-12", "+a", "x"]
    graftrec.fit(pd.DataFrame({"user": "ann", "item": items}), model="popular").save("m")

    _, out, err = cli("recommend", "m", "--user", "bob")
    cli("recommend", "m", "--user", "bob", "-o", "out.parquet")

    assert set(table(out)["item"]) == {"'=1+1", "'@cmd", "-12", "'+a", "x"}
    assert "apostrophe before 3 item cells" in err
    assert set(pd.read_parquet("out.parquet")["item"]) == set(items)


def test_evaluate_prints_one_flat_object_or_a_table(cli):
    expected = graftrec.evaluate(graftrec.load("shop.graft"), "test.csv", k=[3, 5])

    assert (
        json.loads(cli("evaluate", "shop.graft", "test.csv", "-k", 3, "-k", 5, "--json")[1])
        == expected
    )
    assert f"{expected['ndcg@3']:.4f}" in cli("evaluate", "shop.graft", "test.csv", "-k", 3)[1]
    assert "ndcg@10" in json.loads(cli("evaluate", "shop.graft", "test.csv", "--json")[1])


def test_inspect_repeats_the_evidence_that_fit_ended_with(cli):
    _, _, said = cli("fit", "events.csv", "--items", "items.csv", "-o", "m")
    evidence = said[said.index("scorers: ") : said.index("saved m")]

    assert "for the best single scorer" in evidence
    assert "item features: a clear gain for a list of new items" in evidence
    assert evidence in cli("inspect", "m")[1]
    assert json.loads(cli("inspect", "m", "--json")[1])["validation"]["worth"][0]["role"] == "item"


def test_filters_reasons_and_variety_do_what_python_does(cli, write):
    only, exclude = write("only.csv", "item\n1\n4\n7\n8\n"), write("no.csv", "user,item\n4,7\n")
    flags = ["--user", "4", "-k", "3", "--repeats", "--why", "--diversify"]

    _, out, _ = cli("recommend", "shop.graft", "--only", only, "--exclude", exclude, *flags)

    expected = graftrec.load("shop.graft").recommend(
        "4", 3, only=["1", "4", "8"], repeats=True, why=True, diversify=True
    )
    assert out == expected.to_csv(index=False, lineterminator="\n")
    assert "\x1b" not in out


def test_similar_lists_items_of_the_same_club(cli):
    picks = table(cli("similar", "shop.graft", "--item", "4", "-k", "3")[1])
    assert list(picks["item"].astype(int) % 3) == [1, 1, 1]


def test_update_writes_in_place_unless_told_otherwise(cli, write):
    gone = write("gone.csv", "item\n4\n")

    cli("update", "shop.graft", "--retire", gone, "-o", "other.graft")
    assert [graftrec.inspect(name).retired for name in ("shop.graft", "other.graft")] == [0, 1]

    status, _, said = cli("update", "shop.graft", "--retire", gone)
    assert (status, graftrec.inspect("shop.graft").retired) == (0, 1)
    assert "(1 retired)" in said


def test_models_lists_names_and_options(cli):
    names = {each["name"] for each in json.loads(cli("models", "--json")[1])}

    assert names >= {"graphtransfer", "atgcn", "atgcn-f", "atgcn-if", "lightgcn", "mf", "popular"}
    assert all(name in cli("models")[1] for name in names)
    assert "lambda1" in cli("models", "graphtransfer")[1]


def test_the_demo_says_that_it_is_generated_and_its_model_works(cli):
    status, out, err = cli("demo", "-o", "try")

    assert status == 0
    assert "generated" in out
    assert "not real" in err
    model = graftrec.load("try/bookshop.graft")
    assert model.recommend("reader-1", k=1)["item"][0] in out
    assert "Because you liked" in out
    assert model.card.validation.ndcg > 2 * model.card.validation.popularity_ndcg


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere.csv", "there is no file nowhere.csv"),
        ("items.csv", "has no user column"),
        ("events.csv --item-col sku", 'has no column "sku"'),
        ("empty.csv", "empty.csv is empty"),
        ("events.csv --items other.csv", "none of the 1 ids in other.csv"),
        ("events.csv --model lightgbm", "Choose from: auto, graphtransfer, atgcn"),
        ("events.csv --model mf:depth=2", 'no option "depth". Its options are: dim, epochs'),
        ("events.csv --set lambda1=3", "--model graphtransfer"),
        ("events.csv --set scorers=ease+magic", 'unknown scorer "magic"'),
        ("events.csv --set scorers=content", "needs an item table"),
        ("events.csv --budget 0", "seconds above 0"),
        ("events.csv --like shop.graft --model auto", "--like names"),
        ("events.csv --weight buy=5", "--event-col"),
        ("events.csv --set dim=0", 'option dim cannot be "0"'),
        ("events.csv --set lr=nan", 'option lr cannot be "nan"'),
        ("events.csv --set dim", "KEY=VALUE"),
        ("events.csv --set loss=hinge", "'softmax', 'bpr'"),
        ("events.csv --model graphtransfer:backbone=ease", 'unknown backbone "ease"'),
        ("events.csv --model graphtransfer", "--users or --items"),
        ("events.csv --model atgcn", "--items"),
        ("events.csv --items items.csv --model atgcn:heads=3", "heads=3"),
        ("events.csv --set lr=1e30", "diverged"),
        ("events.csv --validate often", "time, last, random or none"),
        ("events.csv --device cuda:99", "--device cpu"),
        ("events.csv --model ease --device tpu", "cpu or cuda"),
        ("events.csv --seed -1", "seed"),
        ("events.csv --min-rating 3", "needs ratings"),
        ("events.csv --colour", "No such option"),
    ],
)
def test_a_failed_fit_explains_and_leaves_the_model_file(cli, write, tmp_path, arguments, message):
    write("empty.csv", "user,item\n")
    write("other.csv", "item,kind\nzz,a\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    status, out, err = cli("fit", *arguments.split(), "-o", "shop.graft")

    assert (status, out) == (2, "")
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit events.csv -o ./events.csv", "would overwrite an input"),
        ("fit events.csv -o no/such/m", "there is no folder"),
        ("fit events.csv -o .", "is a folder"),
        ("recommend shop.graft -o shop.graft", "would overwrite an input"),
        ("recommend shop.graft -o out.xlsx", ".csv, .tsv or .parquet"),
        ("recommend shop.graft --for items.csv", "has no user column"),
        ("recommend nowhere.graft", "there is no model file"),
        ("recommend events.csv", "not a graftrec model"),
        ("similar shop.graft --item 04", 'does not know the item "04"'),
        ("update shop.graft", "nothing to update"),
        ("update shop.graft --events test.csv -o test.csv", "would overwrite an input"),
        ("update shop.graft --retire test.csv", "applies to everyone"),
        ("recommend shop.graft --diversify-weight 2", "from 0 to 1"),
        ("recommend shop.graft --diversify-by colour", 'Choose from: "kind"'),
        ("evaluate shop.graft test.csv -k 0", "k must be"),
    ],
)
def test_other_mistakes(cli, command, message):
    status, _, err = cli(*command.split())

    assert status == 2
    assert err.startswith("error: ")
    assert message in err
