"""Build every split that the data folder allows, and write each table as a Markdown file."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.splits import build

ONLY_ON = {
    "behaviour": ["ml-1m-time", "online-retail-time", "amazon-beauty-random", "citeulike-a-random"],
    "epochs lightgcn": ["ml-1m-random", "gowalla-random"],
    "epochs sasrec": ["amazon-beauty-last", "ml-1m-last"],
    "epochs processes": ["gowalla-random"],
    "load": ["ml-1m-random"],
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each data set")
    parser.add_argument("output", type=Path)
    parser.add_argument("--peers", required=True, help="a Python that has peers.txt installed")
    args = parser.parse_args(argv)

    splits, peers = build(args.data, args.output / "splits"), f"--peers={args.peers}"
    jobs = {"features": [], "accuracy": [*splits, peers]}
    for command, names in ONLY_ON.items():
        if folders := [each for each in splits if each.name in names]:
            jobs[command] = folders + [peers] * command.endswith("sasrec")
    for command, arguments in jobs.items():
        # A process for each, so that none inherits another's threads and memory.
        with (args.output / f"{command.replace(' ', '-')}.md").open("w") as table:
            print(f"writing {table.name}", file=sys.stderr)
            job = [sys.executable, "-m", "benchmarks", *command.split(), *arguments]
            subprocess.run(job, stdout=table, check=True)
