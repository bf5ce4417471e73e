"""The command that measures recommendations against test events."""

import json
from typing import Annotated

from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.cli.flags import AsJson, ModelFile, Only, Repeats


def evaluate(
    model: ModelFile,
    test: Annotated[list[str], Argument(metavar="TEST", help="Events that were kept out of fit.")],
    k: Annotated[
        list[int] | None,
        Option("-k", metavar="N", help="List length; may be repeated. Default: 10 and 20."),
    ] = None,
    only: Only = None,
    repeats: Repeats = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model's lists against test events."""
    metrics = graftrec.evaluate(
        graftrec.load(model), test, *([k] if k else []), only=only, repeats=repeats
    )
    if as_json:
        print(json.dumps(metrics))
    else:
        display.metrics(metrics)
