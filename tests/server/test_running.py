import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest
from serving import items_of, served, soon

import graftrec
from graftrec.scoring import LinearScorer


def listed(model, user=1):
    return model.recommend(user)["item"].tolist()


def mapped_copies(client):
    server = psutil.Process(client.process.pid)
    paths = {x.path for each in (server, *server.children()) for x in each.memory_maps()}
    return {each for each in paths if "graftrec-serve-" in each and each.endswith("/m")}


@pytest.mark.parametrize("workers", [1, 2])
def test_eight_threads_see_the_old_model_or_the_new(shop, clubs, tmp_path, workers):
    newer, path, done = (
        graftrec.fit(clubs.events, model="popular"),
        tmp_path / "m",
        threading.Event(),
    )
    shop.save(path)
    newer.save(tmp_path / "newer")

    with served(path, "--workers", workers) as client, ThreadPoolExecutor(8) as pool:

        def ask():
            return tuple(items_of(client.get("/recommend?user=1")))

        threads = [pool.submit(lambda: {ask() for _ in iter(done.is_set, True)}) for _ in range(8)]
        try:
            soon(lambda: "graftrec_lists_total" in client.get("/metrics").text)
            shutil.copyfile(tmp_path / "newer", path)  # In place, as cp does it.
            soon(lambda: ask() == tuple(listed(newer)))
            shop.save(path)
            soon(lambda: ask() == tuple(listed(shop)))
        finally:
            done.set()
        answers = set().union(*(each.result() for each in threads))
        if sys.platform == "linux":  # The earlier models must not stay in memory.
            soon(lambda: len(mapped_copies(client)) == 1, 20)

    assert answers == {tuple(listed(shop)), tuple(listed(newer))}


def test_a_bad_file_leaves_the_old_one_serving_and_shows_in_the_health_check(shop, tmp_path):
    path, exclude, (first, second, *_) = tmp_path / "m", tmp_path / "out.csv", listed(shop)
    shop.save(path)
    exclude.write_text(f"item\n{first}\n")

    with served(path, "--exclude", exclude) as client:

        def top():
            return items_of(client.get("/recommend?user=1"))[0]

        assert top() == second
        path.write_bytes(path.read_bytes()[:1000])
        exclude.unlink()
        soon(lambda: len(client.get("/health").json()["problems"]) == 2)
        health = client.get("/health").json()
        assert health["status"] == "degraded"
        assert f"{path} is not a graftrec model" in health["problems"][0]
        assert top() == second

        shop.save(path)
        exclude.write_text(f"user,item\n1,{second}\n")
        soon(lambda: client.get("/health").json()["status"] == "ok" and top() == first)
        assert second not in items_of(client.get("/recommend?user=1"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells shared memory apart")
def test_four_workers_share_a_model_of_200_megabytes(clubs, tmp_path):
    model, items = graftrec.fit(clubs.events, model="ease"), len(clubs.items)
    factor = np.random.default_rng(0).random((items, 420_000), np.float32)
    scorer = LinearScorer([factor, factor.T.copy()], np.zeros(items, np.float32))
    replace(model, combiner=replace(model.combiner, scorers=[scorer])).save(tmp_path / "large")

    with served(tmp_path / "large", "--workers", 4) as client:

        def mappings():
            maps = (
                x for p in psutil.Process(client.process.pid).children() for x in p.memory_maps()
            )
            found = [x for x in maps if x.path.endswith("/large") and x.rss > 2e8]
            return len(found) == 4 and found

        soon(mappings)
        shared = mappings()  # Anew, since the shares shift while workers are still loading.
        assert len(items_of(client.get("/recommend?user=1"))) == 10

    assert sum(each.pss for each in shared) < 2.2e8
    assert not any(each.anonymous for each in shared)


def test_a_foreign_host_is_refused_on_loopback(client):
    for host in ("localhost:1", "127.0.0.1", "[::1]:80"):
        assert client.get("/recommend?user=1", headers={"Host": host}).status_code == 200
    for host in ("shop.example", "localhost.shop.example", "127.0.0.1.example", "[", ""):
        assert client.get("/recommend?user=1", headers={"Host": host}).status_code == 403


def test_with_a_token_nothing_of_the_model_is_public(shop, tmp_path):
    shop.save(tmp_path / "m")
    private = "/recommend?user=1", "/similar?item=1", "/metrics", "/explore/search?kind=user"

    refused = dict.fromkeys(["", "Bearer", "Bearer open"], 401)
    accepted = dict.fromkeys(["Bearer open sesame", "bearer  open sesame"], 200)

    with served(tmp_path / "m", token=" open sesame\r\n") as client:
        for header, status in (refused | accepted).items():
            assert {
                client.get(x, headers={"Authorization": header}).status_code for x in private
            } == {status}
        assert client.get("/health").json() == {"status": "ok"}
        assert "sesame" not in client.get("/openapi.json").text + client.log.read_text()


def test_what_cannot_be_served_is_refused_at_the_start(shop, cli, tmp_path, monkeypatch):
    monkeypatch.delenv("GRAFTREC_TOKEN", raising=False)
    shop.save(path := tmp_path / "m")

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in cli("serve", path, "--port", taken.getsockname()[1])[2]
    assert "needs a token" in cli("serve", path, "--host", "0.0.0.0")[2]
    assert "No such file" in cli("serve", path, "--port", 0, "--exclude", tmp_path / "none")[2]
    assert cli("serve", tmp_path / "none", "--port", 0)[0] == 2


@pytest.mark.parametrize(
    ("token", "cause"), [("", "needs a token"), (" \n", "needs a token"), ("a\nb", "line break")]
)
def test_an_unusable_token_never_opens_the_server(shop_file, cli, monkeypatch, token, cause):
    monkeypatch.setenv("GRAFTREC_TOKEN", token)
    status, _, said = cli("serve", shop_file, "--host", "0.0.0.0", "--port", 0)
    assert status == 2
    assert cause in said
