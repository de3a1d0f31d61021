"""The options and the output that the subcommands share."""

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

if TYPE_CHECKING:
    from pmdc.config.schema import Config

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Default: $PMDC_CONFIG, then ./tournament.yaml."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
NightOption = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="Play this night's draw: `today`, or any label. Default: the latest."),
]

# Markup is off because names and texts come from users.
out = Console(markup=False, highlight=False, emoji=False)

printed_json: list[bool] = []  # so that an error after it adds no second document


def config_path(option: Path | None) -> Path:
    return (option or Path(os.environ.get("PMDC_CONFIG") or "tournament.yaml")).expanduser()


def read_config(option: Path | None) -> "Config":
    from pmdc.config.loading import load_config

    return load_config(config_path(option))


def print_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=1, default=str))
    printed_json.append(True)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
