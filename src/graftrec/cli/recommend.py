"""The commands that ask a model for lists."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import graftrec
from graftrec.cli import display
from graftrec.cli.flags import Cluster, ModelFile, Only, Repeats, TableOutput, table
from graftrec.util.files import check_output, check_parts_output

_VARIETY = "Variety"


def recommend(
    model: ModelFile,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="Whom for; may be repeated. Default: everyone.")
    ] = None,
    for_users: Annotated[
        str | None, table("Whom for: a table with a user column.", "--for")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="Items for each user.")] = 10,
    history: Annotated[list[str] | None, table("Events that the model has not seen.")] = None,
    users: Annotated[list[str] | None, table("Features of new users.")] = None,
    items: Annotated[list[str] | None, table("Features of new items.")] = None,
    only: Only = None,
    exclude: Annotated[str | None, table("The items to leave out, in the same form.")] = None,
    repeats: Repeats = None,
    why: Annotated[bool, Option("--why", help="Give a reason for each pick.")] = False,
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
    loaded = graftrec.load(model)
    if items is not None:
        loaded = loaded.with_items(items)
    how: dict[str, Any] = {
        "for_users": for_users,
        "history": history and tuple(history),
        "users": users,
        "only": only,
        "exclude": exclude,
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
    item: Annotated[list[str], Option(metavar="ID", help="Like which item; may be repeated.")],
    k: Annotated[int, Option("-k", metavar="N", help="Items to list for each.")] = 10,
    output: TableOutput = None,
) -> None:
    """List the items that are most like an item."""
    if output is not None:
        check_output(output, model)
    loaded = graftrec.load(model)
    display.picks(loaded.similar(item, k), loaded, output)
