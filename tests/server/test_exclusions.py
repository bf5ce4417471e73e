"""An exclude file that is rewritten while the server runs."""

import sys

import pandas as pd
import pytest

import graftrec
from graftrec.server.loading import ModelLoader

GOOD, EXCLUDED = "item\n12\n31\n47\n", {12, 31, 47}


@pytest.fixture
def start(shop, tmp_path):
    shop.save(tmp_path / "m")

    def start(content=GOOD):
        (tmp_path / "out.csv").write_text(content)
        (tmp_path / "scratch").mkdir(exist_ok=True)
        return ModelLoader(tmp_path / "m", tmp_path / "out.csv", tmp_path / "scratch")

    return start


def excluded(loader):
    """After the two looks that it takes to see a change."""
    loader.refresh()
    loader.refresh()
    snapshot = loader.snapshot
    pairs = zip(snapshot.loaded.ids, snapshot.available, strict=True)
    return {item for item, is_available in pairs if not is_available} - {5}  # 5 is retired.


@pytest.mark.parametrize(
    "content",
    [
        "",
        " \n\n",
        "\ufeff",
        "\0" * 20,
        "it",
        "null\n",
        "{}",
        "Unauthorized\n",
        "Invalid user id\n",
        'ERROR:  relation "stock" does not exist\nLINE 1: select item from stock\n',
        'psql: error: connection to server at "db", port 5432 failed\n',
        "Traceback (most recent call last):\n  File x, line 3\nKeyError: 7\n",
        "<html>\n<body>\n42\n</body>\n</html>\n",
        "<!DOCTYPE html><title>502 Bad Gateway</title>",
        '{"error": "rate limit"}',
        '{"code": 14, "message": "unavailable"}',
        '{"status": 14}',
        '[{"item": 12}, {"it',
        "item\nUnauthorized\n",
        "item\nSKU-12\nSKU-31\n",
        "item\n12\nERROR: connection lost\n",
        "user,item\n1,12\nERROR: connection lost\n",
        "item\n12\n3",
        "item\n8\n4",
        "user,item\n1,12\n2,",
    ],
)
def test_the_last_good_list_outlasts_a_bad_file(start, write, content):
    loader = start()

    path = write("out.csv", content)

    assert excluded(loader) == EXCLUDED
    [problem] = loader.problems
    assert path.name in problem
    write("out.csv", "item\n8\n")
    assert (excluded(loader), loader.problems) == ({8}, [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("item\n", set()),
        ("item", set()),
        ("\ufeffProduct ID;Reason\r\n", set()),
        ("id\n", set()),
        ("[]", set()),
        ("item\n999\n", set()),
        ("item\n12\n", {12}),
        ("item\n12\n31", {12, 31}),
        ("item\r\n8\r\n9", {8, 9}),
        ("8\n", {8}),
        ("8\n999\n998\n997\n", {8}),
        ("item\n8\nnot-listed-yet\n", {8}),
        ("item,reason\n8,sold out\n999,not here yet\n", {8}),
        ("sold out\n8\n9\n", {8, 9}),
        ('[{"item": 8}]', {8}),
    ],
)
def test_a_whole_list_is_taken_up(start, write, content, expected):
    loader = start()
    write("out.csv", content)
    assert (excluded(loader), loader.problems) == (expected, [])


def test_a_writers_own_header_and_footer_are_no_faults(start, write):
    loader = start("sold out\n8\n9\n(2 rows)\n")

    write("out.csv", "sold out\n7\n(1 row)\n")
    assert (excluded(loader), loader.problems) == ({7}, [])
    write("out.csv", "sold out\n")
    assert (excluded(loader), loader.problems) == (set(), [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
def test_a_rewrite_counts_once_it_is_closed_and_an_append_at_once(start, tmp_path):
    loader = start()

    with (tmp_path / "out.csv").open("w", buffering=1) as file:
        for part in ("item\n", "8\n"):
            file.write(part)
            assert excluded(loader) == EXCLUDED
            assert "still being written" in loader.problems[0]
    assert (excluded(loader), loader.problems) == ({8}, [])

    with (tmp_path / "out.csv").open("a", buffering=1) as file:
        file.write("9\n")
        assert (excluded(loader), loader.problems) == ({8, 9}, [])


@pytest.mark.parametrize("content", ["", "Unauthorized\n", "<html>\n</html>\n"])
def test_a_bad_file_is_refused_at_the_start(start, content):
    with pytest.raises(graftrec.GraftrecError, match=r"out\.csv"):
        start(content)


def test_a_new_model_or_worker_gets_the_last_good_list(start, clubs, tmp_path):
    loader = start()
    assert excluded(start("")) == EXCLUDED

    graftrec.fit(clubs.events, model="popular").save(tmp_path / "m")

    assert excluded(loader) == EXCLUDED
    assert loader.snapshot.loaded.model.card.name == "popular"
    assert len(loader.problems) == 1


def test_a_new_model_may_know_none_of_the_excluded_items(start, tmp_path):
    loader = start()
    events = pd.DataFrame({"user": list("aabbcc"), "item": list("xyyzzx")})

    graftrec.fit(events, model="popular").save(tmp_path / "m")

    assert (excluded(loader), loader.problems) == (set(), [])
    assert set(loader.snapshot.loaded.ids) == set("xyz")
