"""The entry point: finds the subcommand, and turns failures into a message and an exit status."""

import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Annotated

import typer

from pipelines.cli.options import print_json
from pmdc.core.errors import PmdcError, explaining_os_errors
from pmdc.core.progress import Terminal

COMMANDS = (
    *("init", "run", "add", "serve", "ranking", "check", "plan", "label", "compare", "replay"),
    *("report", "export", "diagnose", "train", "transfer", "gc"),
    *("score", "mix", "hacking", "promote"),
)

_DEBUG = "--debug"
_CTRL_C = 130  # Typer's status for it

logger = logging.getLogger(__name__)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _logging_to_terminal(is_debug=_DEBUG in arguments):
        arguments = [each for each in arguments if each != _DEBUG]  # so that it may stand anywhere
        try:
            with explaining_os_errors():
                _application(arguments)(arguments, prog_name="pmdc")
        except SystemExit as ending:
            if ending.code != _CTRL_C:
                return int(ending.code or 0)
            return _fail(
                PmdcError("Stopped. Finished work is kept, and the next run takes up the rest."), arguments
            )
        except PmdcError as error:
            return _fail(error, arguments)
        finally:
            signal.signal(signal.SIGTERM, on_terminate)
    return 0


@contextmanager
def _logging_to_terminal(*, is_debug: bool) -> Iterator[None]:
    """The run's log in Dagster gets the notices that the terminal leaves out."""
    terminal = Terminal(logging.DEBUG if is_debug else logging.WARNING)
    with ExitStack() as stack:
        for each in map(logging.getLogger, ("pmdc", "ray_jobs", "pipelines")):
            stack.callback(each.setLevel, each.level)
            stack.callback(each.removeHandler, terminal)
            each.setLevel(logging.DEBUG if is_debug else logging.INFO)
            each.addHandler(terminal)
        yield


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    application.callback()(_pmdc)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        application.command(name)(import_module(f"pipelines.cli.{name}").command)
    return application


def _pmdc(
    debug: Annotated[bool, typer.Option(_DEBUG, help="Show every notice, and errors' tracebacks.")] = False,
) -> None:
    """Rank reward models on your own prompts, paying an oracle only for the pairs that tell them apart."""


def _fail(error: PmdcError, arguments: Sequence[str]) -> int:
    logger.error("Error: %s", error, exc_info=error)
    if "--json" in arguments:
        with suppress(BrokenPipeError):
            print_json({"error": str(error)})
    return error.exit_status
