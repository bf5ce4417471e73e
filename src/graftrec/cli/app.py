"""The commands, in the order of --help. Heavy imports wait until one runs, to keep it quick."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from graftrec.cli import compare, evaluate, fit, inspect, recommend, serve
from graftrec.messages import without_passwords


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except typer.TyperException as error:
            # A usage error repeats the argument, which may be a database's address.
            error.message = without_passwords(error.message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Fit a recommender on your event log, with any user and item features, and use it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("graftrec", version("graftrec"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that come before a command."""


app.command()(inspect.demo)
app.command()(fit.fit)
app.command()(recommend.recommend)
app.command()(recommend.similar)
app.command()(recommend.audience)
app.command()(recommend.score)
app.command()(evaluate.evaluate)
app.command()(compare.compare)
app.command()(inspect.inspect)
app.command()(fit.update)
app.command()(serve.serve)
app.command()(serve.export)
app.command()(inspect.models)
app.command()(compare.download)
app.command()(compare.reproduce)
