"""The commands, in the order of --help. Heavy imports wait until one runs, to keep it quick."""

import typer

from graftrec.cli import fitting, lists, looking, studying

app = typer.Typer(
    help="Fit a recommender on your event log, with any user and item features, and use it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(looking.demo)
app.command()(fitting.fit)
app.command()(lists.recommend)
app.command()(lists.similar)
app.command()(lists.evaluate)
app.command()(studying.compare)
app.command()(looking.inspect)
app.command()(fitting.update)
app.command()(looking.models)
app.command()(studying.download)
app.command()(studying.reproduce)
