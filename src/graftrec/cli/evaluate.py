"""The command that measures recommendations against test events."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.cli.flags import AsJson, Only, Repeats
from graftrec.cli.schema import with_rules

ListLengths = Annotated[
    list[int] | None,
    Option("-k", metavar="N", help="List length; may be repeated. Default: 10 and 20."),
]


@with_rules
def evaluate(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL_OR_LISTS",
            help="A file written by fit, or any system's lists: user, item, and rank or score.",
        ),
    ],
    test: Annotated[list[str], Argument(metavar="TEST", help="Events that were kept out of fit.")],
    k: ListLengths = None,
    only: Only = None,
    repeats: Repeats = None,
    as_json: AsJson = False,
    **rules: Any,
) -> None:
    """Measure a model's lists, or another system's, against test events."""
    metrics = graftrec.evaluate(model, test, k or (10, 20), only=only, repeats=repeats, **rules)
    if as_json:
        print(json.dumps(metrics))
    else:
        display.metrics(metrics)
