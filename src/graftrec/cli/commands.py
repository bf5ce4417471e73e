"""The commands and their flags. Heavy imports wait until a command runs, to keep --help quick."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.files import check_output
from graftrec.options import lookup, parse_settings
from graftrec.progress import Reporter

app = typer.Typer(
    help="Fit a recommender on your event log, with any user and item features, and use it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by fit.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _table(description: str, *names: str) -> Any:
    return Option(*names, metavar="FILE", help=description)


def _rule(description: str, metavar: str = "COLUMN") -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Where a guess is wrong")


@app.command()
def fit(
    events: Annotated[
        Path,
        Argument(metavar="EVENTS", help="Who did what: a CSV, TSV or Parquet file."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    users: Annotated[Path | None, _table("A table of user features.")] = None,
    items: Annotated[Path | None, _table("A table of item features.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="One of 'graftrec models'. Default: auto.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option of the model.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same model.")] = 0,
    validate: Annotated[
        str | None,
        Option(
            metavar="time|random|none",
            help="Rows to choose options on. Default: time, else random.",
        ),
    ] = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where networks train.")] = "cpu",
    quiet: Annotated[bool, Option("-q", "--quiet", help="No summary or progress.")] = False,
    user_col: Annotated[str | None, _rule("User ids.")] = None,
    item_col: Annotated[str | None, _rule("Item ids.")] = None,
    rating_col: Annotated[str | None, _rule("Ratings, or 'none'.")] = None,
    time_col: Annotated[str | None, _rule("Event times, or 'none'.")] = None,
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
    fitted = graftrec.fit(
        events,
        users,
        items,
        model=model,
        options=parse_settings(settings or []),
        seed=seed,
        validate=validate,
        device=device,
        quiet=quiet,
        user_col=user_col,
        item_col=item_col,
        rating_col=rating_col,
        time_col=time_col,
        title_col=title_col,
        min_rating=min_rating,
        date_order=date_order,
        feature_kinds=parse_settings(feature or []),
    )
    fitted.save(output)
    Reporter(quiet).say(f"saved {output}")


@app.command()
def recommend(
    model: ModelFile,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="Whom for; may be repeated. Default: everyone.")
    ] = None,
    for_users: Annotated[
        Path | None, _table("Whom for: a table with a user column.", "--for")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="Items for each user.")] = 10,
    history: Annotated[Path | None, _table("Events that the model has not seen.")] = None,
    users: Annotated[Path | None, _table("Features of new users.")] = None,
    items: Annotated[Path | None, _table("Features of new items.")] = None,
    output: Annotated[
        Path | None, _table("Write .csv, .tsv or .parquet.", "-o", "--output")
    ] = None,
) -> None:
    """List the best unseen items for each user."""
    from graftrec.data.writing import write_table

    if output is not None:
        check_output(output, [model, for_users, history, users, items])
    loaded = graftrec.load(model)
    if items is not None:
        loaded = loaded.with_items(items)
    picks = loaded.recommend(user or None, k, for_users=for_users, history=history, users=users)
    if output is None:
        display.picks(picks, loaded)
    else:
        write_table(picks, output)


@app.command()
def evaluate(
    model: ModelFile,
    test: Annotated[Path, Argument(metavar="TEST", help="Events that were kept out of fit.")],
    k: Annotated[
        list[int] | None,
        Option("-k", metavar="N", help="List length; may be repeated. Default: 10 and 20."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model's lists against test events."""
    metrics = graftrec.evaluate(graftrec.load(model), test, *([k] if k else []))
    if as_json:
        print(json.dumps(metrics))
    else:
        display.metrics(metrics)


@app.command()
def models(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show this model's options.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the models, or the options of one."""
    listing = graftrec.models()
    if name is not None:
        listing = [lookup({each["name"]: each for each in listing}, name, "model")]
    if as_json:
        print(json.dumps(listing, indent=2))
    elif name is None:
        display.models(listing)
    else:
        display.options(listing[0])


@app.command()
def demo(
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder for its files.")
    ] = Path("graftrec-demo"),
) -> None:
    """Fit and recommend on a small generated bookshop."""
    from graftrec.example import MODEL_FILE

    reporter = Reporter()
    reporter.say("This bookshop is generated: its readers, books and ratings are not real.\n")
    model = graftrec.demo(output)
    reader = model.data.users.ids[0]
    liked = model.titles(model.data.items.ids[model.data.liked[[0]].indices])
    print(f"\nThe generated {reader} liked: {'; '.join(liked)}.\n")
    display.pick_table(model.recommend(reader, k=5), model)
    saved = shlex.quote(str(output / MODEL_FILE))
    reporter.say(f"\nTry another: graftrec recommend {saved} --user {model.data.users.ids[1]}")
