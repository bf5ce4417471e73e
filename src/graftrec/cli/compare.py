"""The commands that compare models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.cli.evaluate import ListLengths
from graftrec.cli.flags import AsJson, Cluster, Device, EventsFile, Items, Quiet, Users, table
from graftrec.cli.schema import ItemLinks, UserLinks, with_rules
from graftrec.messages import GraftrecError, quote
from graftrec.options import parse_settings
from graftrec.util.progress import Reporter

Shared = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="An option for every model that has it."),
]
Seeds = Annotated[int, Option(metavar="N", help="Final fits of each model.")]
Seed = Annotated[int, Option(metavar="N", help="Draws the split, and is the first seed.")]
Budget = Annotated[
    float | None, Option(metavar="SECONDS", help="The longest that one trial or fit may take.")
]
ReportFile = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML page with plots.")]
Keep = Annotated[
    Path | None, Option(metavar="DIR", help="Keep finished runs here, for later calls to reuse.")
]
_TRIALS = "Sets of options that each model may try."


@with_rules
def compare(
    events: EventsFile,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Such as ease or graphtransfer:fusion=sum. Repeat it."),
    ] = None,
    lists: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Another system's lists: user, item, and rank or score."),
    ] = None,
    users: Users = None,
    items: Items = None,
    user_links: UserLinks = None,
    item_links: ItemLinks = None,
    settings: Shared = None,
    test: Annotated[
        list[str] | None, table("Test events of your own, in place of a split.")
    ] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="KIND", help="random (default), per-user, time, last, cold-items or cold-users."
        ),
    ] = None,
    folds: Annotated[
        int, Option(metavar="N", help="A rolling back-test over this many windows of time.")
    ] = 1,
    repeats: Annotated[
        bool, Option("--repeats", help="Lists may hold what a user already likes.")
    ] = False,
    shares: Annotated[
        str,
        Option(metavar="A/B/C", help="Training, validation and test; or graphtransfer or atgcn."),
    ] = "72/8/20",
    seeds: Seeds = 3,
    trials: Annotated[int, Option(metavar="N", help=_TRIALS)] = 8,
    k: ListLengths = None,
    seed: Seed = 0,
    budget: Budget = None,
    report: ReportFile = None,
    keep: Keep = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Write the tested lists as Parquet parts."),
    ] = None,
    cluster: Cluster = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    quiet: Quiet = False,
    **rules: Any,
) -> None:
    """Tune and test several models on one split. Run it again to resume after a stop."""
    result = graftrec.compare(
        events,
        users,
        items,
        user_links=user_links,
        item_links=item_links,
        models=model or (),
        lists=_named_files(lists or []),
        test=test,
        folds=folds,
        repeats=repeats,
        options=parse_settings(settings or []),
        split=split,
        shares=shares,
        seeds=seeds,
        trials=trials,
        k=k or (10, 20),
        output=output,
        cluster=cluster,
        seed=seed,
        budget=budget,
        report=report,
        keep=keep,
        device=device,
        quiet=quiet,
        **rules,
    )
    display.report(result, as_json)


def _named_files(pairs: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for pair in pairs:
        name, _, file = pair.partition("=")
        if not (name and file) or name in files:
            raise GraftrecError(
                f"--lists cannot be {quote(pair)}. Write NAME=FILE, with another name for each."
            )
        files[name] = file
    return files


@with_rules
def reproduce(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="With none, the studies are listed.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="A paper's data set as published, or your own.")
    ] = None,
    protocol: Annotated[
        str, Option(metavar="paper|tuned", help="The paper's own training recipe, or ours.")
    ] = "tuned",
    model: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="Run only this model of the study; may be repeated."),
    ] = None,
    tune_on: Annotated[
        Path | None, Option(metavar="DIR", help="Smaller data to search for options on.")
    ] = None,
    settings: Shared = None,
    seeds: Seeds = 3,
    trials: Annotated[
        int | None, Option(metavar="N", help=f"{_TRIALS} Default: the study's.")
    ] = None,
    seed: Seed = 0,
    budget: Budget = None,
    report: ReportFile = None,
    keep: Keep = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    quiet: Quiet = False,
    **rules: Any,
) -> None:
    """Rerun an experiment of the GraphTransfer or ATGCN paper."""
    if study is None:
        return display.studies(graftrec.list_studies(), as_json)
    if data is None:
        raise GraftrecError("name a folder with --data. To fetch one: graftrec download ml-100k.")
    result = graftrec.reproduce(
        study,
        data,
        protocol=protocol,
        models=model,
        tune_on=tune_on,
        options=parse_settings(settings or []),
        seeds=seeds,
        trials=trials,
        seed=seed,
        budget=budget,
        report=report,
        keep=keep,
        device=device,
        quiet=quiet,
        **rules,
    )
    return display.report(result, as_json)


def download(
    name: Annotated[str, Argument(metavar="NAME", help="ml-100k or ml-1m.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="It goes into a subfolder of this.")
    ] = Path(),
) -> None:
    """Fetch a MovieLens data set from its publisher."""
    Reporter().say(f"saved {graftrec.download(name, output)}")
