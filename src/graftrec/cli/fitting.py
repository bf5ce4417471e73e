"""The commands that write a model."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graftrec
from graftrec.cli.flags import ModelFile, table
from graftrec.files import check_output
from graftrec.options import parse_settings
from graftrec.progress import Reporter


def _rule(description: str, metavar: str = "COLUMN") -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Where a guess is wrong")


def _weighing(description: str, metavar: str = "COLUMN") -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Weighing events")


def fit(
    events: Annotated[
        Path,
        Argument(metavar="EVENTS", help="Who did what: a CSV, TSV or Parquet file."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    users: Annotated[Path | None, table("A table of user features.")] = None,
    items: Annotated[Path | None, table("A table of item features.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="One of 'graftrec models'. Default: auto.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option of the model.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The same seed gives the same model. Default: 0.")
    ] = None,
    validate: Annotated[
        str | None,
        Option(
            metavar="time|random|none",
            help="Rows to choose options on. Default: time, else random.",
        ),
    ] = None,
    horizon: Annotated[
        str | None,
        Option(metavar="SPAN", help="Validate on the last 7d, say. Default: the latest 10%."),
    ] = None,
    repeats: Annotated[
        bool | None,
        Option(
            "--repeats/--no-repeats",
            help="Validate for, and give, lists that may hold what a user already likes.",
            show_default=False,
        ),
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="SECONDS", help="Finish in this time, by doing less.")
    ] = None,
    like: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Keep this model's choices and retirements; do not tune."),
    ] = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where networks train.")] = "cpu",
    quiet: Annotated[bool, Option("-q", "--quiet", help="No summary or progress.")] = False,
    weight: Annotated[
        list[str] | None, _weighing("What an event type counts for, as in purchase=5.", "TYPE=N")
    ] = None,
    event_col: Annotated[str | None, _weighing("The event types that --weight names.")] = None,
    weight_col: Annotated[str | None, _weighing("Amounts, such as minutes watched.")] = None,
    user_col: Annotated[str | None, _rule("User ids.")] = None,
    item_col: Annotated[str | None, _rule("Item ids.")] = None,
    rating_col: Annotated[str | None, _rule("Ratings, or 'none'.")] = None,
    time_col: Annotated[str | None, _rule("Event times, or 'none'.")] = None,
    quantity_col: Annotated[
        str | None, _rule("Quantities, negative for returns, or 'none'.")
    ] = None,
    title_col: Annotated[str | None, _rule("Titles, in the item table.")] = None,
    min_rating: Annotated[
        float | None, _rule("Lower ratings are seen, not liked. Default: 60% of the top.", "N")
    ] = None,
    date_order: Annotated[
        str | None, _rule("day-first or month-first, for dates like 01/02/2024.", "ORDER")
    ] = None,
    feature: Annotated[
        list[str] | None, _rule("category, list, number, date, text or ignore.", "COLUMN=KIND")
    ] = None,
) -> None:
    """Learn a model from events, and save it."""
    check_output(output, [events, users, items])
    started = time.monotonic()
    fit_model = graftrec.fit  # This imports PyTorch, which takes seconds of the budget.
    if budget is not None and budget > 0:
        budget = max(budget - (time.monotonic() - started), 1e-9)
    fitted = fit_model(
        events,
        users,
        items,
        model=model,
        options=parse_settings(settings or []),
        seed=seed,
        validate=validate,
        horizon=horizon,
        repeats=repeats,
        budget=budget,
        like=like,
        device=device,
        quiet=quiet,
        weights=parse_settings(weight or []),
        event_col=event_col,
        weight_col=weight_col,
        user_col=user_col,
        item_col=item_col,
        rating_col=rating_col,
        time_col=time_col,
        quantity_col=quantity_col,
        title_col=title_col,
        min_rating=min_rating,
        date_order=date_order,
        feature_kinds=parse_settings(feature or []),
    )
    fitted.save(output)
    Reporter(quiet).say(f"saved {output}")


def update(
    model: ModelFile,
    events: Annotated[Path | None, table("Later events. Those it has already are skipped.")] = None,
    users: Annotated[Path | None, table("Features of new users, or of known ones anew.")] = None,
    items: Annotated[Path | None, table("Features of new items, or of known ones anew.")] = None,
    retire: Annotated[Path | None, table("Items never to recommend again.")] = None,
    restore: Annotated[Path | None, table("Retired items to bring back.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="MODEL", help="Default: in place.")
    ] = None,
) -> None:
    """Add events, users and items to a model, or retire items, without training."""
    updated = graftrec.update(
        model, output, events=events, users=users, items=items, retire=retire, restore=restore
    )
    Reporter().say(f"saved {output or model}: {graftrec.inspect(updated).headline}")
