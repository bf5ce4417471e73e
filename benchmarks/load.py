"""Requests a second from `serve`: beside a bare FastAPI app, and while it takes events.

There are 16 connections, and the client shares the machine. First one worker gets a fresh history
of 20 items in every request, and a bare app echoes the same bodies. Then two workers get requests
for known users, alone and with one write to four reads. Each write is a like of an item that its
user was just given, and the next read on any connection checks that the item has left their list.
Any error ends the run.
"""

import argparse
import asyncio
import json
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import psutil

import graftrec
from benchmarks.folders import Split
from benchmarks.measuring import print_header, print_row

CONNECTIONS, HISTORY, READS_A_WRITE, WARM_UP_SECONDS = 16, 20, 4, 1
_HEAD = b"POST /%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"

Post = Callable[[str, dict], Awaitable[dict]]


class Traffic:
    """What a connection sends in one round. Items are drawn by popularity, and users evenly."""

    def __init__(self, model: Path) -> None:
        data, rng = graftrec.load(model).data, np.random.default_rng(0)
        self.items = data.items.ids[rng.choice(data.events.item, 200_000)].tolist()
        self.users = data.users.ids[rng.choice(np.unique(data.events.user), 200_000)].tolist()
        self.turn, self.unchecked = count(), []

    async def visit(self, post: Post) -> None:
        first = next(self.turn) * HISTORY % (len(self.items) - HISTORY)
        await post("recommend", {"history": self.items[first : first + HISTORY], "k": 10})

    async def read(self, post: Post) -> dict:
        user, liked = self.users[next(self.turn) % len(self.users)], None
        if self.unchecked:
            user, liked = self.unchecked.pop()
        answer = await post("recommend", {"user": user, "k": 10, "repeats": False})
        if liked in (items := [each["item"] for each in answer["items"]]):
            raise SystemExit("a write was not visible to the next read")
        return {"user": user, "item": items[0]}

    async def read_and_write(self, post: Post) -> None:
        for _ in range(READS_A_WRITE):
            event = await self.read(post)
        await post("events", {"events": [event | {"event_id": secrets.token_hex(8)}]})
        self.unchecked.append((event["user"], event["item"]))


async def latencies(port: int, play: Callable, seconds: float) -> dict[str, list[float]]:
    """By route. With raw streams, since an HTTP client library would be slower than the server."""
    found, start = defaultdict(list), time.perf_counter() + WARM_UP_SECONDS

    async def post(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter, route: str, body: dict
    ) -> dict:
        content, sent = json.dumps(body).encode(), time.perf_counter()
        writer.write(
            _HEAD % route.encode() + b"Content-Length: %d\r\n\r\n" % len(content) + content
        )
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"an error: {answer!r}")
        if start <= sent < start + seconds:
            found[route].append(time.perf_counter() - sent)
        return json.loads(answer)

    async def connection(number: int) -> None:
        await asyncio.sleep(number * 0.02)  # Or the first worker to wake would accept them all.
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.perf_counter() < start + seconds:
            await play(partial(post, reader, writer))
        writer.close()

    await asyncio.gather(*map(connection, range(CONNECTIONS)))
    return found


@contextmanager
def running(*arguments: object) -> Iterator[int]:
    """Run a Python module as a server, and yield its port once all its processes are idle."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *map(str, arguments), f"--port={port}"]
    server = psutil.Popen(command, stdout=subprocess.DEVNULL)
    try:
        before = -1.0
        while (
            used := sum(sum(x.cpu_times()) for x in (server, *server.children()))
        ) > before + 0.05:
            before = used
            time.sleep(0.5)
        yield port
    finally:
        server.terminate()
        server.wait()


def measure(name: str, port: int, play: Callable, seconds: float, base: float = 0) -> float:
    """Print a row, and return its reads a second. `base` is the rate that it is compared with."""
    found = asyncio.run(latencies(port, play, seconds))
    rate = len(found["recommend"]) / seconds
    cells = [name, f"{rate:,.0f}", f"{rate / base:.2f}" if base else ""]
    for own in found["recommend"], found["events"]:
        cells.append("{:.1f} / {:.1f}".format(*np.percentile(own, [50, 99]) * 1e3) if own else "")
    print_row(*cells)
    return rate


def measure_model(kept: Path, stores: dict[str, list[str]], seconds: float) -> None:
    """Print a model's table. It is served from a copy, since the server writes events into it."""
    traffic, row = Traffic(kept), partial(measure, seconds=seconds)
    print_header(kept.stem, "reads a second", "share", "read p50 / p99, ms", "write p50 / p99, ms")
    echo = "echo:app", f"--app-dir={Path(__file__).parent}", "--log-level=error"
    with running("uvicorn", *echo, "--no-access-log") as port:
        bare = row("Bare FastAPI", port, traffic.visit)
    with tempfile.TemporaryDirectory() as scratch:
        serve = "graftrec", "serve", shutil.copy(kept, scratch)
        with running(*serve) as port:
            row("Histories, one worker", port, traffic.visit, base=bare)
        for name, flags in stores.items():
            traffic.unchecked.clear()
            with running(*serve, "--workers=2", *flags) as port:
                alone = row(f"{name}, reads only", port, traffic.read)
                row(f"{name}, 20% writes", port, traffic.read_and_write, base=alone)
    print()


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Split.read)
    parser.add_argument("--models", type=Path, required=True, help="from accuracy --keep")
    parser.add_argument("--postgres", metavar="URL", help="a scratch database, which gains tables")
    parser.add_argument("--seconds", type=float, default=8, help="for each row")
    args = parser.parse_args(argv)
    for split in args.splits:
        stores = {"SQLite": []}
        if args.postgres:
            stores["PostgreSQL"] = [f"--store={args.postgres}#load_{secrets.token_hex(4)}"]
        measure_model(split.model_in(args.models), stores, args.seconds)
