"""The commands that write a model."""

import os
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import graftrec
from graftrec.cli.flags import Device, EventsFile, Items, ModelFile, Quiet, Store, Users, table
from graftrec.cli.schema import ItemLinks, UserLinks, with_rules
from graftrec.options import parse_settings
from graftrec.util.files import check_output
from graftrec.util.progress import Reporter


@with_rules
def fit(
    events: EventsFile,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    users: Users = None,
    items: Items = None,
    user_links: UserLinks = None,
    item_links: ItemLinks = None,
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
            metavar="time|last|random|none",
            help="Events to tune on. Default: last for sessions, time if there are times, else "
            "random.",
        ),
    ] = None,
    horizon: Annotated[
        str | None,
        Option(metavar="SPAN", help="The span to validate on, such as 7d. Default: latest 10%."),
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
        Option(metavar="MODEL", help="Keep this model's choices and updates; do not tune."),
    ] = None,
    store: Store = None,
    device: Device = "cpu",
    distributed: Annotated[
        bool, Option("--distributed", help="Share the training among the processes of torchrun.")
    ] = False,
    checkpoints: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where a long fit saves its progress. Default: your cache."),
    ] = None,
    checkpoint_every: Annotated[
        float, Option(metavar="SECONDS", help="Time between checkpoints; inf for none.")
    ] = 60,
    quiet: Quiet = False,
    **rules: Any,
) -> None:
    """Learn a model from events, and save it. Run it again to resume after a stop."""
    started, options = time.monotonic(), parse_settings(settings or [])
    from graftrec.model.file.format import check_model_output
    from graftrec.store.databases import store_beside

    check_output(output, events, users, items, user_links, item_links, *options.values())
    check_model_output(output)
    fit_model = graftrec.fit  # This imports PyTorch, which takes seconds of the budget.
    if budget is not None and budget > 0:
        budget = max(budget - (time.monotonic() - started), 1e-9)
    fitted = fit_model(
        events,
        users,
        items,
        user_links=user_links,
        item_links=item_links,
        model=model,
        options=options,
        seed=seed,
        validate=validate,
        horizon=horizon,
        repeats=repeats,
        budget=budget,
        like=like,
        store=store or store_beside(*filter(None, (like, output))),
        device=device,
        distributed=distributed,
        checkpoints=checkpoints,
        checkpoint_every=checkpoint_every,
        quiet=quiet,
        **rules,
    )
    if not distributed or os.environ.get("RANK", "0") == "0":
        fitted.save(output)
        Reporter(quiet).say(f"saved {output}")


def update(
    model: ModelFile,
    events: Annotated[
        list[str] | None, table("Later events. Those it has already are skipped.")
    ] = None,
    users: Annotated[
        list[str] | None, table("Features of new users, or of known ones anew.")
    ] = None,
    items: Annotated[
        list[str] | None, table("Features of new items, or of known ones anew.")
    ] = None,
    user_links: UserLinks = None,
    item_links: ItemLinks = None,
    retire: Annotated[str | None, table("Items never to recommend again.")] = None,
    restore: Annotated[str | None, table("Retired items to bring back.")] = None,
    forget: Annotated[str | None, table("Users to erase, also from all later input.")] = None,
    store: Store = None,
    append: Annotated[
        bool, Option("--append", help="Add every event, even one that equals an earlier one.")
    ] = False,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="MODEL", help="Write a copy, not the model itself."),
    ] = None,
) -> None:
    """Add events, users and items to a model, retire items or erase users, without training."""
    updated = graftrec.update(
        model,
        output,
        events=events,
        users=users,
        items=items,
        user_links=user_links,
        item_links=item_links,
        retire=retire,
        restore=restore,
        forget=forget,
        append=append,
        store=store,
    )
    Reporter().say(f"saved {output or model}: {updated.description.headline}")
