"""Notices and progress bars on standard error. Both show only while a `Terminal` handles pmdc's log."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pmdc.core.messages import printable

# Markup is off because names and texts come from users.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


class Terminal(logging.Handler):
    """Writes each notice once, above any progress bar. Tracebacks show at the level DEBUG."""

    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record) if self.level <= logging.DEBUG else record.getMessage()
        if text not in self._said:
            self._said.add(text)
            style = {logging.ERROR: "red", logging.WARNING: "yellow"}.get(record.levelno, "dim")
            console.print(printable(text), style=style, soft_wrap=True)


class _Bars:
    """One display for all the bars that show at once, since models run side by side."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open = 0
        self._display = Progress()

    @contextmanager
    def add(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        with self._lock:
            if not self._open:
                self._display = _new_display()
                self._display.start()
            self._open += 1
            display, task = self._display, self._display.add_task(label, total=total)
        try:
            yield lambda steps: display.advance(task, steps)
        finally:
            with self._lock:
                self._open -= 1
                if not self._open:
                    display.stop()
                elif console.is_terminal:
                    display.remove_task(task)


def _new_display() -> Progress:
    label_column = TextColumn("{task.description:<28}", markup=False)
    columns = (label_column, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False, refresh_per_second=2
    )


_BARS = _Bars()


def progress(label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    """Yields a function that advances the bar."""
    if not total or not any(isinstance(each, Terminal) for each in logging.getLogger("pmdc").handlers):
        return nullcontext(lambda steps: None)
    return _BARS.add(label, total)
