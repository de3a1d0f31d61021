"""`pmdc compare`: decides between challengers and the incumbent."""

from pathlib import Path
from typing import Annotated, Any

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
from pmdc.core.files import write_bytes
from pmdc.results.comparison_text import as_markdown, caveats_of, details_of, domain_lines

_STATUS = {"ship": 0, "keep": 3, "undecided": 4}
_COLOUR = {"ship": "green", "keep": "red", "undecided": "yellow"}


def command(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="CHALLENGER... INCUMBENT",
            show_default=False,
            help="Names, patterns' names or checkpoints' folders. One alone meets the config's incumbent.",
        ),
    ],
    budget: Annotated[
        int | None,
        typer.Option(
            min=1, help="Most labels for each challenger. Default: the gold or estimate budget, or 400."
        ),
    ] = None,
    challengers: Annotated[
        int, typer.Option(min=1, help="How many challengers you are trying in all, over several commands.")
    ] = 1,
    best_of: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="N", help="Compare the models' picks among N. Default: estimate.best_of."
        ),
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the result for a pull request.")
    ] = None,
    config_file: ConfigOption = None,
    night: NightOption = None,
    as_json: JsonOption = False,
) -> None:
    """Decide between a challenger and the incumbent: ship (status 0), keep (3) or undecided (4)."""
    with stdout_kept_clear():
        result = pmdc.compare(
            config_path(config_file),
            *models,
            budget=budget,
            challengers=challengers,
            night=night,
            best_of=best_of,
        )
    if markdown:
        write_bytes(markdown.expanduser(), as_markdown(vars(result)).encode())
    if as_json:
        print_json(result)
    else:
        for comparison in result.comparisons:
            _print(comparison)
        what, count = ("sent to gold", "gold") if "gold" in result.work else ("judged", "judged")
        say(f"Newly {what}: {result.work[count]:,}.", "dim")
    raise typer.Exit(_STATUS[result.verdict])


def _print(found: dict[str, Any]) -> None:
    say(f"{found['verdict']}: {found['challenger']}{caveats_of(found)}", f"bold {_COLOUR[found['verdict']]}")
    for line in [*details_of(found), *domain_lines(found)]:
        say(f"  {line}")
