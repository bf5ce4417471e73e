"""The arguments and kinds of flag that several commands share.

Inputs are plain text and not paths, since one may be a pattern, an address or a query.
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by fit.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Repeats = Annotated[
    bool | None,
    Option(
        "--repeats/--no-repeats",
        help="Whether lists may hold what a user already likes. Default: as fitted.",
        show_default=False,
    ),
]


def table(description: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=description)


Only = Annotated[
    str | None, table("The items to choose from: an item column, and a user column if per user.")
]
TableOutput = Annotated[Path | None, table("Write .csv, .tsv or .parquet.", "-o", "--output")]
EventsFile = Annotated[
    list[str],
    Argument(
        metavar="EVENTS",
        help="Who did what: CSV, JSON, Parquet or xlsx files, a folder or zip of them, "
        "FILE.db#TABLE or postgresql://HOST/DATABASE#TABLE.",
    ),
]
Users = Annotated[list[str] | None, table("A table of user features; may be repeated.")]
Items = Annotated[list[str] | None, table("A table of item features; may be repeated.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where networks train.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the work.")
]
Quiet = Annotated[bool, Option("-q", "--quiet", help="No summary or progress.")]
Store = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="Where posted events live: postgresql://..., an SQLite file, or none. Default: "
        "MODEL.events.sqlite.",
    ),
]
