"""The manual's examples, run in the demo's folder."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psycopg
import pytest
from postgres import running_postgres
from serving import served

import graftrec
from graftrec.classic import CLOSED_FORMS
from graftrec.nn.backbones import BACKBONES
from graftrec.scoring import SCORERS

DOCS = Path(__file__).parents[1] / "docs"
TESTED_APART = {"example", "extending", "serving", "sessions", "side-information"}


def blocks(page, *languages):
    text = (DOCS / page).read_text(encoding="utf-8")
    found = re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    graftrec.demo(folder := tmp_path_factory.mktemp("demo"), quiet=True)
    return folder


@pytest.fixture
def follow(demo, cli, tmp_path, monkeypatch):
    """Run a page. Returns its Python names, and what each command printed."""
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo"))

    def command(line, place):
        if line.startswith("graftrec "):
            status, out, said = cli(*shlex.split(line)[1:])
            assert status == 0, said
            return out
        line = line.replace("curl ", "curl -sf --noproxy '*' ").replace("localhost:8000", place)
        return subprocess.check_output(line, shell=True, text=True)

    def follow(page, place=""):
        names, printed = {"__name__": __name__}, []
        with patch.dict(BACKBONES), patch.dict(CLOSED_FORMS), patch.dict(SCORERS):
            for language, code in blocks(page, "python", "sh"):
                if language == "python":
                    exec(code, names)
                else:
                    lines = filter(None, code.replace("\\\n", "").splitlines())
                    printed += [command(line, place) for line in lines]
        return names, printed

    return follow


@pytest.mark.parametrize(
    "page",
    [
        each.name
        for each in sorted(DOCS.glob("*.md"))
        if blocks(each, "python", "sh") and each.stem not in TESTED_APART
    ],
)
def test_a_page_runs_with_no_unknown_ids(page, follow, caplog):
    follow(page)
    assert not re.search("does not know|knows nothing", caplog.text)


def test_ones_own_models_are_blended_compared_and_saved(follow):
    names, _ = follow("extending.md")

    # Their classes are no longer registered.
    assert graftrec.load("with-als.graft").card.validation.single_ndcg["als"] > 0.2
    assert graftrec.load("one-hop.graft").card.options["own"] == 0.3
    ndcg = names["report"].table()["ndcg@10"]
    assert len(ndcg) == 2 and (ndcg > 0.1).all()  # Chance is about 0.03.


def test_a_session_gets_the_next_page(follow):
    names, _ = follow("sessions.md")

    assert names["model"].recommend(history=[30, 7, 8], k=1)["item"].item() == 9
    assert graftrec.evaluate(names["lists"], names["last"], k=1)["hit_rate@1"] == 1
    assert names["bookshop"].card.validation.next_item is None


def test_the_report_covers_each_kind_of_side_information(follow):
    names, _ = follow("side-information.md")

    report = names["model"].card.evidence()
    for source in "item features:", 'item embedding "cover":', "item links:", "event types:":
        assert source in report


def test_the_shop(follow, real_data):
    shutil.copy(real_data / "online-retail" / "online_retail.csv.xz", ".")

    _, printed = follow("example.md")

    lists = pd.read_csv("lists.csv", dtype=str)
    assert lists["user"].nunique() == 4372
    assert not lists["item"].isin(["POST", "85123A"]).any()
    assert "POST" in graftrec.load("retrained.graft").retired
    assert [len(each.splitlines()) - 1 for each in printed[-6:-2]] == [10, 10, 10, 200]
    assert printed[-1].splitlines()[1].startswith("12650,N1,1,")


def test_the_requests_are_answered(follow, demo):
    with served(demo / "bookshop.graft") as client:
        _, printed = follow("serving.md", client.base_url.netloc.decode())

    assert [len(json.loads(each)["items"]) for each in printed[:4]] == [3, 3, 3, 3]


def test_pgvector_gives_full_lists_of_the_best_unseen_items(follow):
    graftrec.export("bookshop.graft", "vectors")
    users, items = (pd.read_parquet(f"vectors/{x}s.parquet").set_index(x) for x in ("user", "item"))
    scores = items["vector"].map(users["vector"]["reader-1"].dot).sort_values(ascending=False)
    # More than the 40 candidates that one pass over the index gives.
    keen = pd.DataFrame({"user_id": "reader-1", "book_id": scores.index[:60]})
    events = pd.concat([pd.read_csv("generated-ratings.csv"), keen])
    events.to_csv("generated-ratings.csv", index=False)
    [(_, recipe)], names = blocks("serving.md", "py"), {}

    with (
        running_postgres() as address,
        patch.dict(os.environ, DATABASE_URL=address),
        psycopg.connect(address) as database,
    ):
        if ("vector",) not in database.execute("SELECT name FROM pg_available_extensions"):
            pytest.skip("put a PostgreSQL that has pgvector on the PATH")
        exec(recipe, names)
        database.execute("SET enable_sort = off")  # Or so small a table is read without its index.
        lists = {user: names["recommend"](database, user) for user in users.index}
        assert names["recommend"](database, "nobody") == []

    seen = events.groupby("user_id")["book_id"].agg(set)
    assert all(len(set(lists[user]) - seen[user]) == 10 for user in users.index)
    assert lists["reader-1"] == list(scores.drop(seen["reader-1"]).index[:10])
