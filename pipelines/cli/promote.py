"""`pmdc promote`: records which model is in production."""

from typing import Annotated

import typer

from pipelines.cli.options import ConfigOption, JsonOption, config_path, print_json, say, stdout_kept_clear
from pmdc.core.errors import InputError


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A model, or a pattern for its latest checkpoint.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last promotion.")] = False,
    config_file: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a model the config's incumbent, and record the evidence for it."""
    from pmdc.stages.promotion import describe_promotion, promote, undo_promotion

    if bool(name) == undo:
        raise InputError("Name the model, as in `pmdc promote new`; or give `--undo` alone.")
    path = config_path(config_file)
    with stdout_kept_clear():
        row = promote(path, name) if name else undo_promotion(path)
    if as_json:
        print_json(row)
    else:
        is_sound = undo or (row["verdict"] == "ship" and row["verified"])
        say(describe_promotion(row), None if is_sound else "yellow")
        if not undo:
            say("`pmdc promote --undo` takes it back.", "dim")
