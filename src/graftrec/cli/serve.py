"""The commands that hand a model to other systems."""

from pathlib import Path
from typing import Annotated

from typer import Option

import graftrec
from graftrec.cli.flags import ModelFile, Store
from graftrec.util.progress import Reporter


def serve(
    model: ModelFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Beyond loopback, set GRAFTREC_TOKEN first.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 picks a free one.")] = 8000,
    workers: Annotated[int, Option(metavar="N", help="Processes; they share the model.")] = 1,
    exclude: Annotated[
        Path | None, Option(metavar="FILE", help="Items to leave out, such as those out of stock.")
    ] = None,
    store: Store = None,
) -> None:
    """Answer and take events over HTTP, with a page to explore. Replaced files are picked up."""
    graftrec.serve(model, host, port, workers, exclude, store)


def export(
    model: ModelFile,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    width: Annotated[
        int | None,
        Option(metavar="N", help="The most numbers in a vector. Default: 256, or the model's own."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same vectors.")] = 0,
) -> None:
    """Write user and item vectors as Parquet, for a vector database."""
    written = graftrec.export(model, output, width=width, seed=seed)
    Reporter().say(f"saved in {output}: {written}")
