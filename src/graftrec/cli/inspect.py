"""The commands that show what there is."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.cli.flags import AsJson, Items, Users
from graftrec.cli.schema import ItemLinks, UserLinks, with_rules
from graftrec.options import lookup
from graftrec.util.progress import Reporter


@with_rules
def inspect(
    file: Annotated[
        list[str], Argument(metavar="FILE_OR_MODEL", help="Events, a feature table or a model.")
    ],
    users: Users = None,
    items: Items = None,
    user_links: UserLinks = None,
    item_links: ItemLinks = None,
    as_json: AsJson = False,
    **rules: Any,
) -> None:
    """Show what fit would understand of a file, or what a model learned from and how it did."""
    description = graftrec.inspect(
        file if file[1:] else file[0],
        users,
        items,
        user_links=user_links,
        item_links=item_links,
        **rules,
    )
    print(json.dumps(description.model_dump(mode="json"), indent=2) if as_json else description)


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
    reader, other = model.data.users.ids[:2]
    liked = model.titles(model.data.items.ids[model.data.liked[[0]].indices])
    print(f"\nThe generated {reader} liked: {'; '.join(liked)}.\n")
    display.pick_table(model.recommend(reader, k=5, why=True), model)
    saved = shlex.quote(str(output / MODEL_FILE))
    reporter.say(f"\nTry another: graftrec recommend {saved} --user {other} --why")
    reporter.say(f"Or explore it: run graftrec serve {saved} and open http://127.0.0.1:8000/")
