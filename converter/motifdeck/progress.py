"""A progress bar for long work, shown only on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from motifdeck_deck import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", visible=False)

        def report(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total, visible=True)

        yield report
