"""Time each feature through Python, the command line and HTTP, beside a peer or a floor.

The data is a generated shop, once small and once with ten times the events, users and items. Both
sizes get the same requests, so a cost that is in step with the data grows at most ten times.
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import graftrec
from benchmarks.accuracy import at_best_threads
from benchmarks.measuring import GRAFTREC, Cost, call_cost, print_header, print_row, process_cost
from benchmarks.shop import FORMATS, Shop

INTERFACES = ("python", "command", "http")
REQUESTS = 25
"""Over HTTP, the mean of this many requests for one user or item each is timed."""


@dataclass(frozen=True)
class Feature:
    """One piece of work, as each interface that offers it is asked for it."""

    name: str
    reference: str
    """Another feature's name, or else that of a peer or a floor in `Shop.references`."""
    python: Callable[[], object] | None = None
    command: str | None = None
    """The arguments of `graftrec`, in the shop's folder."""
    http: Callable[[int], tuple[str, dict | None]] | None = None
    """The path and, for a POST, the body of the n-th request."""


def reading(shop: Shop) -> Iterator[Feature]:
    for suffix in FORMATS:
        read = partial(lambda x: graftrec.inspect(shop.events_as(x)), suffix)
        command = "inspect events.csv" if suffix == "csv" else None
        yield Feature(f"read {suffix}", f"pandas reads {suffix}", read, command)


def fitting(shop: Shop) -> Iterator[Feature]:
    """Networks train for two epochs with no validation, so that they all do the same work."""
    fit = partial(graftrec.fit, *shop.tables, quiet=True)
    peers = {"lightgcn": "iALS, 2 iterations", "ease": "a dense inverse", "itemcf": "ItemKNN"}
    peers |= {"popular": "pandas reads csv"}
    yield Feature("fit auto", "iALS, a grid of 4", command=shop.FIT)
    for each in graftrec.models()[1:]:
        name, options = each["name"], {x: 2 for x in each["options"] if x.endswith("epochs")}
        work = partial(fit, model=name, options=options, validate="none")
        yield Feature(f"fit {name}", peers.get(name, "fit lightgcn"), work)
    names = ["lightgcn:epochs=2", "popular"]

    def compare() -> None:
        with tempfile.TemporaryDirectory() as empty:
            how = {"models": names, "seeds": 1, "trials": 1, "keep": empty, "quiet": True}
            graftrec.compare(shop.tables[0], **how)

    command = f"compare events.csv --model {' --model '.join(names)} --seeds 1 --trials 1 -q"
    yield Feature("compare", "two fits and evaluations of each", compare, f"{command} --keep EMPTY")


def listing(shop: Shop) -> Iterator[Feature]:
    users, items = shop.users, shop.items
    options = {
        "": ({}, ""),
        " -k 100": ({"k": 100}, "-k 100"),
        " --why": ({"why": True}, "--why"),
        " --only": ({"only": items}, "--only some-items.csv"),
        " --exclude": ({"exclude": items}, "--exclude some-items.csv"),
        " --repeats": ({"repeats": True}, "--repeats"),
        " --diversify": ({"diversify": True}, "--diversify"),
        " --where": ({"where": ["price<50"]}, "--where price<50"),
        " --max-per": ({"max_per": {"category": 2}}, "--max-per category=2"),
        " --boost": ({"boost": {"price<20": 1.5}}, "--boost price<20:1.5"),
        " --cart": ({"cart": items[:2]}, f"--cart {items[0]} --cart {items[1]}"),
    }
    for name, (given, flags) in options.items():
        yield Feature(
            f"recommend{name}",
            "recommend" if name else "implicit recommends",
            lambda given=given: shop.model.recommend(users, **given),
            f"recommend MODEL --for some-users.csv {flags} -o out.csv",
            lambda n, given=given: ("/recommend", {"user": users[n], **given}),
        )
    yield Feature(
        "recommend --history",
        "recommend",
        lambda: shop.model.recommend(history=shop.folder / "history.csv"),
        "recommend MODEL --history history.csv -o out.csv",
        lambda n: ("/recommend", {"history": items[n : n + 10]}),
    )
    for table, whom in ("users", "new-users.csv"), ("items", "some-users.csv"):
        given = {table: shop.folder / f"new-{table}.csv", "for_users": shop.folder / whom}
        yield Feature(
            f"recommend --{table}",
            "recommend",
            lambda given=given: shop.model.recommend(**given),
            f"recommend MODEL --{table} new-{table}.csv --for {whom} -o out.csv",
        )
    for kind in "alike", "together":
        yield Feature(
            f"similar {kind}",
            "implicit's similar items",
            lambda kind=kind: shop.model.similar(items, kind=kind),
            f"similar MODEL --kind {kind} --item {' --item '.join(items)} -o out.csv",
            lambda n, kind=kind: (f"/similar?kind={kind}&item={items[n]}", None),
        )
    yield Feature(
        "audience",
        "recommend",
        lambda: shop.model.audience(items[0]),
        f"audience MODEL --item {items[0]} -o out.csv",
        lambda n: (f"/audience?item={items[n]}", None),
    )
    yield Feature(
        "score",
        "recommend",
        lambda: shop.model.score(shop.folder / "test.csv"),
        "score MODEL test.csv -o out.csv",
        lambda n: ("/score", {"pairs": [{"user": users[n], "item": x} for x in items[:10]]}),
    )
    yield Feature(
        "evaluate",
        "recommend",
        lambda: graftrec.evaluate(shop.model, shop.folder / "test.csv"),
        "evaluate MODEL test.csv",
    )


def upkeep(shop: Shop) -> Iterator[Feature]:
    at = shop.folder.joinpath
    yield Feature("start --help", "nothing", command="--help")
    yield Feature(
        "start and list for one user",
        "read the model file",
        lambda: graftrec.load(shop.model_file).recommend(shop.users[0]),
        f"recommend MODEL --user {shop.users[0]}",
    )
    yield Feature(
        "export",
        "iALS at width 128",
        lambda: graftrec.export(shop.model, at("vectors")),
        "export MODEL -o vectors",
    )
    yield Feature(
        "update with 10 events",
        "copy the model file",
        lambda: graftrec.update(shop.model_file, at("updated.graft"), events=at("ten.csv")),
        "update MODEL --events ten.csv -o updated.graft",
        lambda n: ("/events", {"events": [{"user": "new", "item": x} for x in shop.items[:10]]}),
    )


@contextmanager
def served(model: Path) -> Iterator[tuple[http.client.HTTPConnection, int]]:
    """A connection to a server on loopback, and its process id. It gets a copy of the model."""
    with tempfile.TemporaryDirectory() as scratch, (log := Path(scratch, "log")).open("w") as file:
        (copy := Path(scratch, "model.graft")).write_bytes(model.read_bytes())
        server = subprocess.Popen([*GRAFTREC, "serve", copy, "--port=0"], stderr=file)
        try:
            while not (port := re.search(r"http://127.0.0.1:(\d+)/", log.read_text())):
                if server.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.05)
            with closing(http.client.HTTPConnection("127.0.0.1", int(port[1]))) as connection:
                yield connection, server.pid
        finally:
            server.terminate()
            server.wait()


class Clock:
    """Measures the features of one shop."""

    warm: ClassVar[set[str]] = set()

    def __init__(self, shop: Shop, stack: ExitStack) -> None:
        self.shop, self.stack, self.costs = shop, stack, {}
        groups = reading, listing, upkeep, fitting
        self.features = {each.name: each for group in groups for each in group(shop)}

    @cached_property
    def server(self) -> tuple[http.client.HTTPConnection, int]:
        return self.stack.enter_context(served(self.shop.model_file))

    def cost(self, name: str, interface: str) -> Cost:
        if (name, interface) not in self.costs:
            clock = {"python": partial(self._python, name), "command": self.shop.run}
            how = getattr(self.features[name], interface)
            self.costs[name, interface] = clock.get(interface, self._http)(how)
        return self.costs[name, interface]

    def reference(self, name: str, interface: str) -> float:
        """The seconds of a feature's reference, with the least that this interface adds."""
        if (reference := self.features[name].reference) in self.features:
            # A machine's speed drifts, so a quick reference is timed again beside each feature.
            if self.cost(reference, interface).seconds < 0.3:
                del self.costs[reference, interface]
            return self.cost(reference, interface).seconds
        if interface == "http":
            return self._http(lambda n: ("/health", None)).seconds
        if reference not in self.costs:
            work = self.shop.references[reference]
            self.costs[reference] = at_best_threads(lambda: self._python(name, work).seconds)
        return self.costs[reference] + (self.imports if interface == "command" else 0)

    @cached_property
    def imports(self) -> float:
        command = [sys.executable, "-c", "import pandas, scipy.sparse"]
        return min(process_cost(command).seconds for _ in range(3))

    def _python(self, name: str, work: Callable[[], object]) -> Cost:
        # A first call loads code, and prepares the files and models that it needs. A fit needs
        # only the code, and is too long to repeat.
        if not name.startswith("fit") or name not in self.warm:
            self.warm.add(name)
            work()
        return call_cost(work)

    def _http(self, request: Callable[[int], tuple[str, dict | None]]) -> Cost:
        connection, process = self.server

        def ask() -> None:
            connection.close()  # The server drops a connection that has been idle.
            for path, body in map(request, range(REQUESTS)):
                sent = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
                connection.request("POST" if body else "GET", path, *sent)
                if (answer := connection.getresponse()).status != 200:
                    raise SystemExit(f"{path}: {answer.read()!r}")
                answer.read()

        seconds, megabytes = call_cost(ask, process)
        return Cost(seconds / REQUESTS, megabytes)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="starts of names, such as fit")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--events", type=int, default=10_000, help="in the small shop")
    parser.add_argument("--keep", type=Path, help="a folder to keep the shops and models in")
    args = parser.parse_args(argv)

    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        clocks = [Clock(Shop(folder / str(x), x), stack) for x in (args.events, 10 * args.events)]
        ratios = "time / reference's, small", "large"
        times = "small, ms", "large, ms", "growth", "large, MB"
        print_header("feature", "through", *times, "reference", *ratios)
        for name, feature in clocks[0].features.items():
            if not any(fnmatch(name, f"{each}*") for each in args.patterns):
                continue
            for interface in filter(partial(getattr, feature), args.through):
                small, large = costs = [each.cost(name, interface) for each in clocks]
                cells = [f"{1e3 * x.seconds:,.{int(x.seconds < 0.01)}f}" for x in costs]
                cells += [f"{large.seconds / small.seconds:.1f}", f"{large.megabytes:,.0f}"]
                is_floor = interface == "http" and feature.reference not in clocks[0].features
                cells.append("GET /health" if is_floor else feature.reference)
                for clock, cost in zip(clocks, costs, strict=True):
                    cells.append(f"{cost.seconds / clock.reference(name, interface):.1f}")
                print_row(f"`{name}`", interface, *cells)
