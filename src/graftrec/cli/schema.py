"""The flags that say how to read the data, which every command that reads events anew shares."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from graftrec.cli.flags import table
from graftrec.options import parse_settings

_WEIGHING, _GUESSES = "Weighing events", "Where a guess is wrong"

UserLinks = Annotated[
    list[str] | None, table("Friends or trust: two user ids, and perhaps a weight.")
]
ItemLinks = Annotated[list[str] | None, table("Links between items, such as citations.")]


def _flag(panel: str, description: str, metavar: str = "COLUMN", kind: Any = str) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=description, rich_help_panel=panel)]


_FLAGS = {
    "encoder": _flag(
        "Options",
        "A sentence-transformers model, to embed titles, descriptions and reviews.",
        "NAME",
    ),
    "goal": _flag(_WEIGHING, "The event type to predict, such as purchase.", "TYPE"),
    "weight": _flag(
        _WEIGHING, "What an event type counts for, as in purchase=5.", "TYPE=N", list[str]
    ),
    "event": _flag(
        _WEIGHING, "What an event type means, as in retour=refund.", "TYPE=MEANING", list[str]
    ),
    "event_col": _flag(_WEIGHING, "Event types, or 'none'."),
    "outcome_col": _flag(
        _WEIGHING, "Such as clicked or status, or 'none'; may be repeated.", "COLUMN", list[str]
    ),
    "weight_col": _flag(_WEIGHING, "Amounts, such as minutes watched."),
    "user_col": _flag(_GUESSES, "User ids."),
    "item_col": _flag(_GUESSES, "Item ids."),
    "visitor_col": _flag(_GUESSES, "Ids that stand in where the user is blank, or 'none'."),
    "item_separator": _flag(_GUESSES, "What separates several items in a cell, or 'none'.", "TEXT"),
    "items_are_users": Annotated[
        bool | None,
        Option(
            "--items-are-users/--no-items-are-users",
            help="Whether people are recommended to people.",
            show_default=False,
            rich_help_panel=_GUESSES,
        ),
    ],
    "rating_col": _flag(_GUESSES, "Ratings, or 'none'."),
    "time_col": _flag(_GUESSES, "Event times, or 'none'."),
    "quantity_col": _flag(_GUESSES, "Quantities, negative for returns, or 'none'."),
    "session_col": _flag(_GUESSES, "Sessions, baskets or orders, or 'none'."),
    "text_col": _flag(_GUESSES, "Reviews, for --encoder and side=reviews."),
    "title_col": _flag(_GUESSES, "Titles, in an item table or the events."),
    "min_rating": _flag(
        _GUESSES, "Lower ratings are seen, not liked. Default: 60% of the top.", "N", float
    ),
    "unrated": _flag(_GUESSES, "The rating, such as 0, that means none was given.", "N", float),
    "date_order": _flag(_GUESSES, "day-first or month-first, for dates like 01/02/2024.", "ORDER"),
    "feature": _flag(
        _GUESSES,
        "category, list, number, date, text, embedding or ignore.",
        "COLUMN=KIND",
        list[str],
    ),
    "no_check": Annotated[
        bool | None,
        Option("--no-check", help="Accept data that looks misread.", rich_help_panel=_GUESSES),
    ],
}


def with_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which receives them in `**rules` as the Python API takes them."""

    @wraps(command)
    def run(*, outcome_col: list[str] | None, no_check: bool | None, **others: Any) -> None:
        pairs = {"weight": "weights", "event": "event_meanings", "feature": "feature_kinds"}
        mappings = {name: parse_settings(others.pop(flag) or []) for flag, name in pairs.items()}
        command(**others, **mappings, outcome_cols=outcome_col or (), check=not no_check)

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _FLAGS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return run
