"""Reads `tournament.yaml`."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from pmdc.config.patterns import expand_patterns, take_limits
from pmdc.config.schema import Config
from pmdc.core.errors import InputError
from pmdc.core.validation import validate
from pmdc.data.tables.text import decode

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

GIVEN_AS_KEYS = "<dict>"  # in place of a file's name

_MOST_VALUES = 100_000  # aliases can make a small file stand for a huge one


def load_config(path: Path) -> Config:
    return parse_config(read_config_text(path), path)


def read_config(source: ConfigSource, folder: Path) -> Config:
    """From a file, or from the same keys in a mapping, whose paths are relative to `folder`."""
    if isinstance(source, Mapping):
        return _validated(source, folder / GIVEN_AS_KEYS)
    return load_config(Path(source).expanduser())


def parse_config(text: str, path: Path) -> Config:
    return _validated(parse_yaml(text, path), path)


def _validated(document: Any, path: Path) -> Config:
    try:
        value = _plain(document, iter(range(_MOST_VALUES)))
    except (StopIteration, RecursionError):
        raise InputError(
            f"{path}: its aliases repeat too much, or refer to themselves. Remove some."
        ) from None
    folder = path.absolute().parent
    limits = take_limits(value, path)
    config: Config = validate(Config, value, origin=str(path), folder=folder, located=document)
    roster = expand_patterns(config.reward_models, limits, config.incumbent, path)
    config = config.model_copy(update={"reward_models": roster.models})
    config._skipped, config._passed_over = tuple(roster.skipped), tuple(roster.passed_over)
    config._file, config._patterns = folder / path.name, roster.patterns
    return config


def read_config_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise InputError(
            f"There is no config at {path}. Write one with `pmdc init`, or name yours with -c."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a config file with -c.") from None
    return decode(content, path)


def parse_yaml(text: str, path: Path) -> Any:
    """A mapping that knows its line numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            document = YAML().load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if isinstance(error, DuplicateKeyError):
            fault, remedy = str(error.problem).partition(" with value")[0], "Rename or remove one"
        elif "\xa0" in text:
            line = text.count("\n", 0, text.index("\xa0")) + 1
            fault, remedy = error.problem, f"Retype its no-break spaces, the first of which is on line {line}"
        else:
            fault, remedy = error.problem, "Indent with spaces, close each bracket, and quote odd values"
        raise InputError(
            f"{path}, line {mark.line + 1}: this is not valid YAML ({fault}). {remedy}."
        ) from None
    except (YAMLError, RecursionError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path}: this is not valid YAML ({reason}). Save it as plain text.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys such as `pool` and `reward_models`. See `pmdc init`.")
    return document


def _plain(node: Any, allowance: Any) -> Any:
    next(allowance)
    if isinstance(node, os.PathLike):
        return os.fspath(node)
    if isinstance(node, Mapping):
        return {str(key): _plain(value, allowance) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_plain(value, allowance) for value in node]
    kind = next((kind for kind in (bool, int, float, str) if isinstance(node, kind)), None)
    return kind(node) if kind else node
