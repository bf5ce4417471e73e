"""The flags that say how to read the data, which every command that reads events anew shares."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from graftrec.options import parse_settings

_WEIGHING, _GUESSES = "Weighing events", "Where a guess is wrong"


def _flag(panel: str, description: str, metavar: str = "COLUMN", kind: Any = str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=description, rich_help_panel=panel)]


_FLAGS = {
    "weight": _flag(
        _WEIGHING, "What an event type counts for, as in purchase=5.", "TYPE=N", list[str]
    ),
    "event_col": _flag(_WEIGHING, "The event types that --weight names."),
    "weight_col": _flag(_WEIGHING, "Amounts, such as minutes watched."),
    "user_col": _flag(_GUESSES, "User ids."),
    "item_col": _flag(_GUESSES, "Item ids."),
    "rating_col": _flag(_GUESSES, "Ratings, or 'none'."),
    "time_col": _flag(_GUESSES, "Event times, or 'none'."),
    "quantity_col": _flag(_GUESSES, "Quantities, negative for returns, or 'none'."),
    "session_col": _flag(_WEIGHING, "Sessions or baskets, so that guests show what goes together."),
    "text_col": _flag(_GUESSES, "Reviews, for side=reviews."),
    "title_col": _flag(_GUESSES, "Titles, in an item table or the events."),
    "min_rating": _flag(
        _GUESSES, "Lower ratings are seen, not liked. Default: 60% of the top.", "N", float
    ),
    "date_order": _flag(_GUESSES, "day-first or month-first, for dates like 01/02/2024.", "ORDER"),
    "feature": _flag(
        _GUESSES, "category, list, number, date, text or ignore.", "COLUMN=KIND", list[str]
    ),
}


def with_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which receives them in `**rules` as the Python API takes them."""

    @wraps(command)
    def run(*, weight: list[str] | None, feature: list[str] | None, **others: Any) -> None:
        weights, kinds = parse_settings(weight or []), parse_settings(feature or [])
        command(**others, weights=weights, feature_kinds=kinds)

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _FLAGS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return run
