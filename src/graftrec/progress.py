"""Progress bars and status lines, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=console.quiet or not (console.is_terminal or console.is_jupyter),
        ) as bars:
            task = bars.add_task(label, total=total, status="")
            yield lambda status: bars.update(task, advance=1, status=status)
