"""Build every split that the data folder allows, and write each table as a Markdown file."""

import argparse
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.splits import build

SIDE_INFORMATION = ("lastfm-*", "*+titles-*")
"""No peer reads the links, embeddings or titles of these splits."""
ONLY_ON = {
    "side-information": ("accuracy", ["lastfm-*"]),
    "encoder": ("accuracy --encoder=sentence-transformers/all-MiniLM-L6-v2", ["*+titles-*"]),
    "behaviour": ("behaviour", ["*-time", "amazon-beauty-random", "citeulike-a-random"]),
    "epochs-lightgcn": ("epochs lightgcn", ["ml-1m-random", "gowalla-random"]),
    "epochs-sasrec": ("epochs sasrec", ["amazon-beauty-last", "ml-1m-last"]),
    "epochs-processes": ("epochs processes", ["gowalla-random"]),
    "load": ("load", ["ml-1m-time"]),
}
"""By the name of a table: its command, and patterns for the splits that it takes."""


def matching(splits: list[Path], patterns: Iterable[str]) -> list[Path]:
    return [each for each in splits if any(map(each.match, patterns))]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each data set")
    parser.add_argument("output", type=Path)
    parser.add_argument("--peers", required=True, help="a Python that has peers.txt installed")
    args = parser.parse_args(argv)

    splits, peers = build(args.data, args.output / "splits"), f"--peers={args.peers}"
    with_peers = [each for each in splits if each not in matching(splits, SIDE_INFORMATION)]
    jobs = {"features": ["features"], "accuracy": ["accuracy", *with_peers, peers]}
    for name, (command, patterns) in ONLY_ON.items():
        if folders := matching(splits, patterns):
            jobs[name] = [*command.split(), *folders, *[peers] * name.endswith("sasrec")]
    for events in args.data.glob("retail-rocket/events.csv*"):
        jobs["goal"] = ["goal", events]
    for name, arguments in jobs.items():
        # A process for each, so that none inherits another's threads and memory.
        with (args.output / f"{name}.md").open("w") as table:
            print(f"writing {table.name}", file=sys.stderr)
            job = [sys.executable, "-m", "benchmarks", *arguments]
            subprocess.run(job, stdout=table, check=True)
