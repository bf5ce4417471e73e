"""The commands that ask a model for lists."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.cli.flags import Cluster, ModelFile, Only, Repeats, TableOutput, table
from graftrec.util.files import check_output, check_parts_output

_VARIETY, _RULES = "Diversity", "Business rules"

History = Annotated[
    list[str] | None, table("Events that the model has not seen; with no times, oldest first.")
]
NewUsers = Annotated[list[str] | None, table("Features of new users.")]
NewItems = Annotated[list[str] | None, table("Features of new items.")]
Exclude = Annotated[str | None, table("The items to leave out, in the same form.")]
Why = Annotated[bool, Option("--why", help="Give a reason for each listed item.")]


def _rules(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=f"{description}; may be repeated.", rich_help_panel=_RULES)


Where = Annotated[
    list[str] | None, _rules("RULE", "Only items that meet it, such as 'price<12' or 'brand=a|b'")
]
MaxPer = Annotated[list[str] | None, _rules("COLUMN=N", "At most N items with one value")]
Boost = Annotated[
    list[str] | None, _rules("RULE:FACTOR", "Multiply the scores of the items that meet the rule")
]


def recommend(
    model: ModelFile,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="A user; may be repeated. Default: everyone.")
    ] = None,
    for_users: Annotated[
        str | None, table("The users, as a table with a user column.", "--for")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="Items for each user.")] = 10,
    history: History = None,
    users: NewUsers = None,
    items: NewItems = None,
    only: Only = None,
    exclude: Exclude = None,
    cart: Annotated[
        list[str] | None,
        Option(metavar="ID", help="An item in the cart to complete; may be repeated."),
    ] = None,
    where: Where = None,
    max_per: MaxPer = None,
    boost: Boost = None,
    repeats: Repeats = None,
    why: Why = False,
    output: Annotated[
        str | None,
        table("Write .csv, .tsv or .parquet, or DIR/ of Parquet parts.", "-o", "--output"),
    ] = None,
    cluster: Cluster = None,
    diversify: Annotated[
        bool,
        Option(
            "--diversify", help="Match each user's mix of categories.", rich_help_panel=_VARIETY
        ),
    ] = False,
    diversify_weight: Annotated[
        float | None,
        Option(metavar="N", help="How much, from 0 to 1. Default: 0.3.", rich_help_panel=_VARIETY),
    ] = None,
    diversify_by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The item table's categories.", rich_help_panel=_VARIETY),
    ] = None,
) -> None:
    """List the best items for each user."""
    path = None if output is None else Path(output)
    is_folder = output is not None and _names_a_folder(output, cluster)
    if path is not None:
        check = check_parts_output if is_folder else check_output
        check(path, model, for_users, history, users, items, only, exclude)
    loaded = _loaded(model, items)
    how: dict[str, Any] = {
        "for_users": for_users,
        "history": history and tuple(history),
        "users": users,
        "only": only,
        "exclude": exclude,
        "cart": cart or None,
        "where": where,
        "max_per": max_per,
        "boost": boost,
        "repeats": repeats,
        "why": why,
        "cluster": cluster,
        "diversify": diversify if diversify_weight is None else diversify_weight,
        "diversify_by": diversify_by,
    }
    if path is not None and is_folder:
        loaded.write_lists(path, user or None, k, **how)
    else:
        display.picks(loaded.recommend(user or None, k, **how), loaded, path)


def _names_a_folder(output: str, cluster: str | None) -> bool:
    is_text = output.lower().endswith((".csv", ".tsv", ".txt"))
    return output.endswith(("/", os.sep)) or (cluster is not None and not is_text)


def similar(
    model: ModelFile,
    item: Annotated[
        list[str] | None,
        Option(metavar="ID", help="For which item; may be repeated. Default: all."),
    ] = None,
    kind: Annotated[
        str, Option(metavar="alike|together", help="Substitutes, or complements.")
    ] = "alike",
    k: Annotated[int, Option("-k", metavar="N", help="Items to list for each.")] = 10,
    items: NewItems = None,
    only: Annotated[str | None, table("The items to choose from.")] = None,
    exclude: Exclude = None,
    where: Where = None,
    max_per: MaxPer = None,
    boost: Boost = None,
    why: Why = False,
    output: TableOutput = None,
) -> None:
    """List the items that are like an item, or that go with it."""
    if output is not None:
        check_output(output, model, items, only, exclude)
    loaded = _loaded(model, items)
    rules: dict[str, Any] = {"where": where, "max_per": max_per, "boost": boost}
    lists = loaded.similar(item or None, k, kind=kind, only=only, exclude=exclude, why=why, **rules)
    display.picks(lists, loaded, output)


def audience(
    model: ModelFile,
    item: Annotated[list[str], Option(metavar="ID", help="For which item; may be repeated.")],
    k: Annotated[int, Option("-k", metavar="N", help="Users to list for each.")] = 100,
    for_users: Annotated[str | None, table("The users to choose from.", "--for")] = None,
    items: NewItems = None,
    repeats: Annotated[
        bool | None,
        Option(
            help="Whether to list users who already like it. Default: as fitted.",
            show_default=False,
        ),
    ] = None,
    output: TableOutput = None,
) -> None:
    """List the users who are likeliest to take up an item in the coming period."""
    if output is not None:
        check_output(output, model, for_users, items)
    loaded = _loaded(model, items)
    display.picks(loaded.audience(item, k, for_users=for_users, repeats=repeats), loaded, output)


def score(
    model: ModelFile,
    pairs: Annotated[
        str, Argument(metavar="PAIRS", help="A table with a user and an item column.")
    ],
    history: History = None,
    users: NewUsers = None,
    items: NewItems = None,
    output: TableOutput = None,
) -> None:
    """Score given pairs of a user and an item, in their order."""
    if output is not None:
        check_output(output, model, pairs, history, users, items)
    loaded = _loaded(model, items)
    display.picks(
        loaded.score(pairs, history=history and tuple(history), users=users), loaded, output
    )


def _loaded(model: Path, items: list[str] | None) -> "graftrec.Recommender":
    loaded = graftrec.load(model)
    return loaded if items is None else loaded.with_items(items)
