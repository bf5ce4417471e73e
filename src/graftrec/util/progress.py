"""Progress bars and status lines, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich import progress
from rich.console import Console


class Reporter:
    """Tells a waiting user what is going on. Bars show on a terminal or in a notebook."""

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False)

    def say(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    @contextmanager
    def bar(self, label: str, total: int | None) -> Iterator[Callable[[str], None]]:
        """Yield a function that advances the bar by one and shows a status beside it."""
        console = self.console
        if console.is_jupyter and not console.quiet:
            yield from _notebook_line(label, total)
            return
        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=console.quiet or not console.is_terminal,
        ) as bars:
            task = bars.add_task(label, total=total, status="")
            yield lambda status: bars.update(task, advance=1, status=status)


def _notebook_line(label: str, total: int | None) -> Iterator[Callable[[str], None]]:
    """Rich's bars would need ipywidgets there."""
    from IPython.display import Pretty, display

    line, done = display(Pretty(label), display_id=True), count(1)
    yield lambda status: line.update(Pretty(f"{label} {next(done)}/{total} {status}"))
    line.update(Pretty(""))
