"""Results, on standard output unless a file is named."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from graftrec.messages import note, printable

if TYPE_CHECKING:
    import pandas as pd

    from graftrec.model.recommender import Recommender
    from graftrec.studies.report import Report

MAX_TERMINAL_ROWS = 1000


def picks(frame: pd.DataFrame, model: Recommender, output: Path | None) -> None:
    """Write recommendations to `output`, or else print a table on a terminal and CSV in a pipe."""
    from graftrec.io.write import write_table, write_text

    if output is not None:
        write_table(frame, output)
    elif not sys.stdout.isatty():
        write_text(frame, sys.stdout.buffer, is_pipe=True)
    else:
        pick_table(frame.head(MAX_TERMINAL_ROWS), model)
        if len(frame) > MAX_TERMINAL_ROWS:
            note(f"showing {MAX_TERMINAL_ROWS:,} of {len(frame):,} rows. Write all with -o FILE.")


def pick_table(frame: pd.DataFrame, model: Recommender) -> None:
    """Print recommendations for a person to read, with titles where the model has them."""
    shown = frame.filter([frame.columns[0], "rank", frame.columns[1]])
    if any(titles := model.titles(frame["item"])):
        shown = shown.assign(title=titles)
    # A reason says more than the basis does, and needs the room.
    last = frame.filter(["why"] if "why" in frame else ["basis", "reason"])
    shown = shown.assign(score=frame["score"].map("{:.4g}".format)).join(last)
    _print(list(shown.columns), shown.itertuples(index=False))


def metrics(values: dict[str, float]) -> None:
    rows: dict[str, dict[str, str]] = {}
    for key, value in values.items():
        name, k = key.split("@")
        rows.setdefault(name, {})[f"@{k}"] = f"{value:.4f}"
    _print(["metric", *rows["ndcg"]], ([name, *row.values()] for name, row in rows.items()))


def models(listing: list[dict[str, Any]]) -> None:
    rows = ([each["name"], ", ".join(each["uses"]), each["summary"]] for each in listing)
    _print(["model", "features of", "what it is"], rows)
    print("\n'graftrec models NAME' lists a model's options.")


def options(model: dict[str, Any]) -> None:
    print(f"{model['name']}: {model['summary']}\n")
    rows = (
        [
            key,
            "" if each["default"] is None else json.dumps(each["default"]).strip('"'),
            each["help"],
        ]
        for key, each in model["options"].items()
    )
    _print(["--set", "default", "meaning"], rows)


def report(result: Report, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.as_dict(), indent=2))
        return
    for section in result.sections:
        if section.table is not None:
            print(printable(section.title))
            _print(list(map(printable, section.table.columns)), section.table.to_numpy())
            print()
    print("\n".join(map(printable, result.method)))


def studies(listing: list[dict[str, str]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(listing, indent=2))
    else:
        _print(["study", "in the paper", "question"], (each.values() for each in listing))


def _print(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    # A pipe has no width to fold the cells to.
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
