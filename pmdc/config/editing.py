"""Enters a model or the incumbent in the config, leaving every other line as the user wrote it."""

import io
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from pmdc.config.loading import parse_config, parse_yaml, read_config_text
from pmdc.config.schema import Config
from pmdc.core.errors import InputError
from pmdc.core.files import replacing

_ROSTER, _INCUMBENT = "reward_models", "incumbent"
_UNWRAPPED = 1 << 20


def with_model(path: Path, name: str, entry: dict[str, Any]) -> tuple[str, Config]:
    """The config's new text, and what it says. Writes nothing."""
    text = read_config_text(path)
    parse_config(text, path)
    document = parse_yaml(text, path)
    roster = document.get(_ROSTER) or CommentedMap()
    if name in map(str, roster):
        raise InputError(
            f"{path} already has a model named '{name}'. Choose another name, or edit its entry."
        )
    flow = CommentedMap(entry)
    flow.fa.set_flow_style()
    if roster and not roster.fa.flow_style():
        text = _with_line(text, document, _dump({name: flow}))
    else:
        roster[name] = flow
        document[_ROSTER] = roster
        text = _dump(document)
    return text, parse_config(text, path)


def with_incumbent(path: Path, name: str | None) -> tuple[str, Config]:
    """The same for `incumbent`, which None removes."""
    text = read_config_text(path)
    document = parse_yaml(text, path)
    lines, newline = io.StringIO(text, newline="").readlines(), "\r\n" if "\r\n" in text else "\n"
    row, column = document.lc.key(_INCUMBENT if _INCUMBENT in document else _ROSTER)
    entry = " " * column + _dump({_INCUMBENT: name}).rstrip() if name else ""
    if _INCUMBENT in document:
        comment = (document.ca.items.get(_INCUMBENT) or [None] * 3)[2]
        entry += f"  {lines[row][comment.column :].rstrip()}" if _is_on(comment, row) else ""
        lines[row] = entry + newline if entry else ""
    elif entry:
        while row and lines[row - 1].lstrip().startswith("#"):  # the roster's own comment stays with it
            row -= 1
        lines.insert(row, entry + newline)
    expected = {key: value for key, value in document.items() if key != _INCUMBENT}
    expected |= {_INCUMBENT: name} if name else {}
    with suppress(InputError):
        if dict(parse_yaml("".join(lines), path)) == expected:
            return "".join(lines), parse_config("".join(lines), path)
    document[_INCUMBENT] = name  # its lines do not stand alone, as in a JSON file
    return _dump(document), parse_config(_dump(document), path)


def _is_on(comment: Any, row: int) -> bool:
    return bool(comment and comment.value.startswith("#") and comment.start_mark.line == row)


def save_config(path: Path, text: str) -> None:
    target = path.resolve()
    with replacing(target) as draft:
        draft.write_bytes(text.encode())
        shutil.copymode(target, draft)


def _with_line(text: str, document: Any, line: str) -> str:
    lines = io.StringIO(text, newline="").readlines()
    start = document.lc.key(_ROSTER)[0]
    following = [row for row, *_ in document.lc.data.values() if row > start]
    end = min(following, default=len(lines))
    # Blank lines and unindented comments at the end belong to the next section.
    while not lines[end - 1].strip() or lines[end - 1].startswith(("#", "...")):
        end -= 1
    indent = min(column for _, column, *_ in document[_ROSTER].lc.data.values())
    newline = "\r\n" if "\r\n" in text else "\n"
    head = "".join(lines[:end]).removesuffix("\n").removesuffix("\r")
    added = [" " * indent + part for part in line.splitlines()]
    return newline.join([head, *added, "".join(lines[end:])])


def _dump(value: Any) -> str:
    yaml, buffer = YAML(), io.StringIO()
    yaml.width = _UNWRAPPED
    yaml.dump(value, buffer)
    return buffer.getvalue()
