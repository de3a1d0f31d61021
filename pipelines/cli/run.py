"""`pmdc run`: plays the tournament."""

import atexit
import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import typer

import pmdc
from pipelines.cli.options import (
    ConfigOption,
    JsonOption,
    NightOption,
    config_path,
    print_json,
    say,
    stdout_kept_clear,
)

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

logger = logging.getLogger(__name__)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """The imports make a great many lasting objects, which each full collection visits, at exit too."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def command(config_file: ConfigOption = None, night: NightOption = None, as_json: JsonOption = False) -> None:
    """Bring the tournament up to date and print the ranking."""
    with _seldom_collecting(), stdout_kept_clear():
        result = pmdc.run(config_path(config_file), night)
    if as_json:
        print_json(result)
        for problem in result.problems:
            logger.warning(problem)
    else:
        from pipelines.cli.standings import describe_work, print_summary
        from pmdc.results.report.published import open_published

        with open_published(pmdc.open(result.store).path, result.run_id) as published:
            print_summary(published)
            say(describe_work(published, result.spent), "dim")
        say(f"Report: {result.report}", "dim")
    raise typer.Exit(1 if result.problems else 0)
