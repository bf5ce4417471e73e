"""Whatever happens under a load of writes, each acknowledged event ends up in the model once."""

import os
import resource
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import httpx
import psutil
import pytest
from serving import items_of, served, soon

import graftrec

ITEM = 3


@pytest.fixture
def path(clubs, tmp_path):
    model = graftrec.fit(clubs.events, model="ease", validate="none", quiet=True)
    model.save(tmp_path / "m.graft")
    return tmp_path / "m.graft"


def post(client, user):
    return client.post("/events", json={"events": [{"user": user, "item": ITEM, "event_id": user}]})


@contextmanager
def writing(client):
    """Four threads post one event for each of ever new users. Yields each user's last status."""
    statuses, done, numbers = {}, threading.Event(), count()

    def write():
        while not done.is_set():
            statuses[user := f"new {next(numbers)}"] = None
            with suppress(httpx.TransportError):
                statuses[user] = post(client, user).status_code
                if statuses[user] == 200 and ITEM in listed(client, user):
                    statuses[user] = "not shown"

    with ThreadPoolExecutor(4) as pool:
        threads = [pool.submit(write) for _ in range(4)]
        try:
            yield statuses
        finally:
            done.set()
        for each in threads:
            each.result()


def listed(client, user):
    return items_of(client.get("/recommend", params={"user": user, "k": 60}))


def wait_for_more(statuses, status=200):
    before = [*statuses.values()].count(status)
    soon(lambda: [*statuses.values()].count(status) > before + 20)


def assert_each_once(path, users, store=None):
    data = graftrec.update(path, store=store).data
    events = Counter(data.users.ids[data.events.user])
    assert {x: y for x, y in events.items() if x.startswith("new")} == dict.fromkeys(users, 1)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_kill_in_mid_write(path, request, kind):
    store = path.with_name("store")
    if kind == "postgres":
        store = f"{request.getfixturevalue('postgres').address}#killed"
    with served(path, "--store", store) as client, writing(client) as statuses:
        wait_for_more(statuses)
        client.process.kill()
        wait_for_more(statuses, None)

    with served(path, "--store", store) as client:
        # A sender repeats what it had no answer to. Of the rest, none may be missing.
        for user, status in statuses.items():
            assert post(client, user).json()["stored"] <= (status != 200)
    assert {*statuses.values()} == {200, None}
    assert_each_once(path, statuses, store)


def test_while_postgresql_is_down_writes_get_503_and_lists_go_on(path, postgres):
    store = f"{postgres.address}#stopped"
    with served(path, "--store", store) as client:
        with writing(client) as statuses:
            wait_for_more(statuses)
            postgres.stop()
            try:
                wait_for_more(statuses, 503)
                assert client.get("/recommend?user=1").json()["basis"] == "history"
                assert client.get("/audience?item=1").status_code == 200
                assert client.delete("/users/1").status_code == 503
                assert client.get("/health").json()["status"] == "degraded"
            finally:
                postgres.start()
            wait_for_more(statuses)
        for user in [x for x in statuses if statuses[x] == 503]:
            post(client, user).raise_for_status()
        soon(lambda: client.get("/health").json()["status"] == "ok")
        assert "s3cr" not in client.log.read_text() + client.get("/health").text

    assert None not in statuses.values()
    assert_each_once(path, statuses, store)


def test_updates_refits_and_an_erasure_swap_the_model_under_load(path, clubs):
    changes = [
        lambda: graftrec.update(path),
        lambda: graftrec.fit(clubs.events, like=path, quiet=True).save(path),
        lambda: client.delete("/users/1").raise_for_status(),
    ]

    def version():
        return client.get("/health").json()["version"]

    with served(path) as client, writing(client) as statuses:
        for change in changes:
            wait_for_more(statuses)
            before = version()
            change()
            soon(lambda: version() != before)  # noqa: B023
        wait_for_more(statuses)

    assert {*statuses.values()} == {200}
    assert_each_once(path, statuses)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a running process's files")
def test_on_a_full_disk_writes_get_503_and_lists_go_on(path):
    with served(path) as client:
        server = psutil.Process(client.process.pid)
        limits = server.rlimit(resource.RLIMIT_FSIZE)
        post(client, "new 1").raise_for_status()

        log = path.with_name("m.graft.events.sqlite-wal")
        server.rlimit(resource.RLIMIT_FSIZE, (log.stat().st_size, limits[1]))
        assert post(client, "new 2").status_code == 503
        assert ITEM not in listed(client, "new 1")
        assert client.get("/health").json()["status"] == "degraded"

        server.rlimit(resource.RLIMIT_FSIZE, limits)
        post(client, "new 3").raise_for_status()

    assert_each_once(path, ["new 1", "new 3"])


def test_a_read_only_folder_serves_and_says_that_it_takes_no_events(path):
    # Root may write anywhere, so there the server is told what anyone else would be.
    as_root = "import os, graftrec.cli as x; os.access = lambda _, how: how != os.W_OK; x.main()"
    path.parent.chmod(0o500)
    try:
        with served(path, script=as_root if os.geteuid() == 0 else None) as client:
            refusal, health = post(client, "new"), client.get("/health").json()
            assert len(listed(client, 1)) > 10
            assert "takes no events" in client.log.read_text()
    finally:
        path.parent.chmod(0o700)

    assert (refusal.status_code, refusal.json()["detail"]) == (503, health["store"])
    assert (health["status"], health["takes_events"]) == ("ok", False)
    assert [*path.parent.iterdir()] == [path]
