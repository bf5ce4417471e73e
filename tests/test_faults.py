"""Kills, Ctrl-C, full disks and too little memory, in real processes where that matters."""

import gzip
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from planted import Clubs

import graftrec
from graftrec import GraftrecError
from graftrec.util import memory

CLUBS = Clubs.plant()
COMMAND = [sys.executable, "-m", "graftrec"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs unnamed files and /dev/full")

# The real command, which writes half of its output, says so, and waits for its fate.
STALLING = """
import os, sys, time
if sys.argv.pop(1) == "named":
    del os.O_TMPFILE
from graftrec.cli import main

def stall(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
    print("writing", flush=True)
    time.sleep(60)

os.fsync = stall
main()
"""


@pytest.fixture
def shop(auto, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    auto.save("shop.graft")
    CLUBS.events.to_csv("events.csv", index=False)
    Path("later.csv").write_text("user,item\n0,1\n")
    Path("lists.csv").write_text("the lists of yesterday\n")
    Path(".shop.graft.lock").touch()
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


WRITERS = {
    "fit": ["fit", "events.csv", "--model", "popular", "-q", "-o", "shop.graft"],
    "update": ["update", "shop.graft", "--events", "later.csv"],
    "recommend": ["recommend", "shop.graft", "-o", "lists.csv"],
}


@on_linux
@pytest.mark.parametrize(
    ("writer", "fate", "scratch"),
    [
        *((writer, signal.SIGKILL, "unnamed") for writer in WRITERS),
        ("update", signal.SIGINT, "named"),
        ("update", signal.SIGTERM, "named"),
    ],
)
def test_a_process_that_dies_in_mid_write_leaves_all_as_it_was(shop, writer, fate, scratch):
    before, command = contents(shop), [sys.executable, "-c", STALLING, scratch, *WRITERS[writer]]

    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "writing\n"
        process.send_signal(fate)
        said = process.stderr.read()

    assert process.returncode != 0
    assert "Traceback" not in said
    assert contents(shop) == before
    graftrec.update("shop.graft", retire=[1])  # No lock outlives its holder.


@pytest.mark.parametrize("writer", ["update", "recommend"])
def test_a_full_disk_leaves_all_as_it_was(shop, writer):
    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # Under the cap, Python 3.11 would leave truncated bytecode for every later process.
    before, env = contents(shop), os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}

    done = subprocess.run(
        [*COMMAND, *WRITERS[writer]], capture_output=True, text=True, env=env, preexec_fn=cap_files
    )

    assert (done.returncode, done.stderr.splitlines()[-1][:19]) == (2, "error: cannot write")
    assert contents(shop) == before


@on_linux
def test_a_full_disk_behind_standard_output_is_an_error(shop):
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "recommend", "shop.graft", "--user", "0"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "error: cannot write the output: No space left on device.\n",
    )


def test_updates_at_once_lose_nothing(shop):
    for user in "abc":
        Path(f"{user}.csv").write_text(f"user,item\n{user},1\n")
    # Each would load the model before any has saved it.
    slow = "import os, time; os.fsync = lambda _: time.sleep(0.5); import graftrec.__main__"
    commands = (
        [sys.executable, "-c", slow, "update", "shop.graft", "--events", f"{x}.csv"] for x in "abc"
    )

    assert [each.wait() for each in list(map(subprocess.Popen, commands))] == [0, 0, 0]

    assert set("abc") <= set(graftrec.load("shop.graft").data.users.ids)


@pytest.mark.parametrize("events", ["events.csv", ".", "ev*.csv", "link.txt"])
def test_an_output_that_is_an_input_is_refused(shop, cli, events):
    os.link("events.csv", "link.txt")
    before = contents(shop)

    status, _, said = cli("fit", events, "-o", shop / "events.csv")

    assert (status, contents(shop)) == (2, before)
    assert "would overwrite an input" in said


def test_a_model_is_never_saved_over_a_table(shop, auto):
    with pytest.raises(GraftrecError, match="would overwrite a table"):
        auto.save("events.csv")
    assert len(pd.read_csv("events.csv")) == len(CLUBS.events)


def test_a_killed_fit_resumes_to_the_same_model(shop, cli):
    fit = ["fit", "events.csv", "--model", "lightgcn:epochs=100", "--validate", "none"]
    resumable = [*fit, "--checkpoints", "kept", "--checkpoint-every", "0.05", "-o", "long.graft"]
    with subprocess.Popen([*COMMAND, *resumable, "-q"]) as process:
        while process.poll() is None and not list(Path().glob("kept/*.run")):
            time.sleep(0.005)
        process.kill()
    assert not Path("long.graft").exists()

    _, _, said = cli(*resumable)

    cli(*fit, "-o", "straight.graft")
    assert "resumed after epoch" in said
    resumed = graftrec.load("long.graft")
    fitted_at = graftrec.load("straight.graft").card.fitted_at
    resumed.card = resumed.card.model_copy(update={"fitted_at": fitted_at})
    resumed.save("long.graft")
    assert Path("long.graft").read_bytes() == Path("straight.graft").read_bytes()
    assert not list(Path("kept").iterdir())


@pytest.fixture
def little_memory(monkeypatch):
    real = psutil.virtual_memory()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: real._replace(available=50_000_000))


def test_jobs_that_cannot_fit_are_refused_with_an_estimate(little_memory, write):
    events = pd.DataFrame({"user": range(2000), "item": range(2000)})
    events = pd.concat([events, events.assign(item=events["item"][::-1].array)])
    popular = graftrec.fit(events, model="popular", validate="none", quiet=True)

    with pytest.raises(
        GraftrecError, match=r"(?s)mf would take about 0\.15 GB.*0\.05 GB is free.*dim"
    ):
        graftrec.fit(events, model="mf:dim=1024", quiet=True)
    with pytest.raises(GraftrecError, match=r"(?s)4,000,000 picks would take.*smaller -k"):
        popular.recommend(k=10**9)
    with pytest.raises(GraftrecError, match=r"holds over 0\.02 GB"):
        graftrec.inspect(write("bomb.csv.gz", gzip.compress(b"1,2\n" * 10**6) * 1000))


def test_short_rows_are_reckoned_by_their_number(little_memory, write):
    with pytest.raises(GraftrecError, match=r"more than the 0\.05 GB"):
        graftrec.inspect(write("short.csv.gz", gzip.compress(b"1,2\n" * 10**6)))


@pytest.mark.parametrize(
    ("line", "root", "limit", "used"),
    [
        ("0::/slice/job", "", "memory.max", "anon"),
        ("4:memory:/slice/job", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_limit_of_any_cgroup_above_counts(tmp_path, monkeypatch, line, root, limit, used):
    (job := tmp_path / root / "slice" / "job").mkdir(parents=True)
    for folder, size in ((job, "max"), (job.parent, "9000")):
        (folder / limit).write_text(f"{size}\n")
        (folder / "memory.stat").write_text(f"file 5000\n{used} 2000\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")

    assert memory.free_memory() == 7000


@on_linux
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_ulimit_refuses_a_file_before_it_is_parsed(write, limit):
    path = write("short.csv.gz", gzip.compress(b"1,2\n" * 10**6) * 30)

    done = subprocess.run(
        [*COMMAND, "inspect", path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(getattr(resource, limit), (3 * 10**9,) * 2),
    )

    assert done.returncode == 2
    assert "of memory that is free" in done.stderr
