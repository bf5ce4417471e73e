"""Build every split that the data folder allows, and write each table as a Markdown file."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.splits import build, build_generated

MILLION = 10_000_000, 200_000, 1_000_000
"""The events, users and items of the largest split."""
LARGE = "gowalla-random epinions-random generated-*"
WITH_PEERS = "ml-*-random *-time amazon-beauty-random citeulike-a-random ml-100k-last"
WITH_PEERS += " ml-1m-cold-* amazon-beauty-cold-items citeulike-a-cold-items"
NETWORKS = "ml-*-random amazon-*-random citeulike-a-random online-retail-time lastfm-vectors-random"
VARIANTS = "network=atgcn", "network=graphtransfer", "ranker=trees"
FUSED = "--model=graphtransfer:backbone=sasrec,side=lightgcn"
UNTIMED = "accuracy --no-list-time"

TABLES = {
    "features": ("features", ""),
    "peers": ("accuracy --keep=MODELS --peers=PEERS", WITH_PEERS),
    "large": ("accuracy --keep=MODELS", LARGE),
    "next-item": (UNTIMED, "ml-1m-last amazon-*-last diginetica-last"),
    "sasrec": (f"{UNTIMED} --model=sasrec", "ml-*-last amazon-beauty-last"),
    "sasrec-fused": (f"{UNTIMED} {FUSED} {FUSED},fusion=sum", "amazon-beauty-last"),
    "networks": (" --model=auto:".join([f"{UNTIMED} --model=auto", *VARIANTS]), NETWORKS),
    "side-information": (UNTIMED, "lastfm-* *+titles-*"),
    "without": (f"{UNTIMED} --without user-links text_vector audio_vector --", "lastfm-*"),
    "encoder": (f"{UNTIMED} --encoder=sentence-transformers/all-MiniLM-L6-v2", "*+titles-*"),
    "goal": ("goal EVENTS", ""),
    "behaviour": ("behaviour", "online-retail-time amazon-beauty-random citeulike-a-random"),
    "diversity": ("behaviour --only diversify --", "ml-1m-random"),
    "distillation": ("distillation --models=MODELS", "amazon-beauty-random citeulike-a-*"),
    "epochs-lightgcn": ("epochs lightgcn", "ml-1m-random gowalla-random"),
    "epochs-sasrec": ("epochs sasrec --peers=PEERS", "amazon-beauty-last ml-1m-last"),
    "epochs-processes": ("epochs processes", "gowalla-random"),
    "load": ("load --models=MODELS", "ml-1m-time ml-1m-random generated-*"),
}
"""By the name of a table: its command, and patterns for the splits that it takes. Some tables use
the models that earlier ones keep."""


def commands(args: argparse.Namespace, splits: list[Path]) -> Iterator[tuple[str, list[str]]]:
    """The name and the arguments of each wanted table whose data is there."""
    events = min(args.data.glob("retail-rocket/events.csv*"), default=None)
    paths = {"MODELS": args.output / "models", "PEERS": args.peers, "EVENTS": events}
    for name, (command, patterns) in TABLES.items():
        folders = [str(x) for x in splits if any(map(x.match, patterns.split()))]
        lacks_data = (patterns and not folders) or ("EVENTS" in command and events is None)
        if name in args.only and not lacks_data:
            words = (word.rpartition("=") for word in command.split())
            yield name, [f"{flag}{sign}{paths.get(x, x)}" for flag, sign, x in words] + folders


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each data set")
    parser.add_argument("output", type=Path)
    parser.add_argument("--peers", required=True, help="a Python that has peers.txt installed")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, metavar="TABLE")
    args = parser.parse_args(argv)

    folder = args.output / "splits"
    splits = [*build(args.data, folder), build_generated(folder, *MILLION)]
    for name, arguments in commands(args, splits):
        # A process for each, so that none inherits another's threads and memory.
        with (args.output / f"{name}.md").open("w") as table:
            print(f"writing {table.name}", file=sys.stderr)
            job = [sys.executable, "-m", "benchmarks", *arguments]
            subprocess.run(job, stdout=table, check=True)
