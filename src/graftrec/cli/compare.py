"""The commands that compare models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import graftrec
from graftrec.cli import display
from graftrec.cli.flags import AsJson, Cluster, Device, EventsFile, Items, Quiet, Users
from graftrec.cli.schema import with_rules
from graftrec.messages import GraftrecError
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
        list[str],
        Option(metavar="NAME", help="Such as ease or graphtransfer:fusion=sum. Repeat it."),
    ],
    users: Users = None,
    items: Items = None,
    settings: Shared = None,
    split: Annotated[
        str, Option(metavar="KIND", help="random, per-user, time, cold-items or cold-users.")
    ] = "random",
    shares: Annotated[
        str,
        Option(metavar="A/B/C", help="Training, validation and test; or graphtransfer or atgcn."),
    ] = "72/8/20",
    seeds: Seeds = 3,
    trials: Annotated[int, Option(metavar="N", help=_TRIALS)] = 8,
    k: Annotated[
        list[int] | None,
        Option("-k", metavar="N", help="List length; may be repeated. Default: 10 and 20."),
    ] = None,
    seed: Seed = 0,
    budget: Budget = None,
    report: ReportFile = None,
    keep: Keep = None,
    lists: Annotated[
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
        models=model,
        options=parse_settings(settings or []),
        split=split,
        shares=shares,
        seeds=seeds,
        trials=trials,
        k=k or (10, 20),
        lists=lists,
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


@with_rules
def reproduce(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="With none, the studies are listed.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="MovieLens, or your events, users and items files.")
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
