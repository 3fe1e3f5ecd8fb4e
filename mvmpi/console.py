"""Tables, progress and notes for people. Results go to standard output, all else to error."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

LOG_EVERY_S = 30


def note(text: str) -> None:
    # In one write, so that threads' lines stay whole.
    print(text + "\n", end="", file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box  # here, since most ranks only ever print a note
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=box.SIMPLE_HEAD)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, color_system=None, width=140).print(table)


@contextmanager
def progress_bar(title: str, *, total: float | None) -> Iterator[Callable[[float, str], None]]:
    """Yield `show(done, detail)`: a bar on a terminal, and a line now and then in a log."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, force_terminal=_on_terminal(2), soft_wrap=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
    )
    # No drawing thread, which would take time from frames at unknown moments.
    bar = progress.Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=_on_terminal(1),
        disable=not console.is_terminal or not total,
    )
    task = bar.add_task(title, total=total, detail="")
    shown = time.monotonic()

    def show(done: float, detail: str) -> None:
        nonlocal shown
        if time.monotonic() - shown < (0.2 if console.is_terminal else LOG_EVERY_S):
            return
        shown = time.monotonic()
        if console.is_terminal:
            bar.update(task, completed=done, detail=detail, refresh=True)
        elif total:
            note(f"{title}: {done / total:.0%} {detail}")

    with bar:
        yield show


def _on_terminal(descriptor: int) -> bool:
    """A rank's output passes through mpirun, so what counts is where mpirun's goes."""
    if "OMPI_COMM_WORLD_RANK" not in os.environ:
        return os.isatty(descriptor)
    target = os.path.realpath(f"/proc/{os.getppid()}/fd/{descriptor}")
    return target.startswith(("/dev/pts/", "/dev/tty"))
