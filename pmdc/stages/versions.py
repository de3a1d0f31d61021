"""Versions of the config's entries that change exactly with their fingerprints, and cost nothing to read.

A fingerprint may need a checkpoint hashed or the hub asked. A stamp needs only the entry's settings and its
files' sizes and times. The memo keeps each stamp's fingerprint, and each fingerprint's version; until it has
them, the stamp is the version.
"""

import glob
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from pmdc.config.schema import Config
from pmdc.core.digests import digest
from pmdc.core.errors import PmdcError
from pmdc.core.memo import Memo
from pmdc.core.sections import Section
from pmdc.data.pool.source import FileSource
from pmdc.scoring.base import RewardModelSpec
from pmdc.training.recipe import pin

_RECHECK_SECONDS = 3600  # for what no stamp shows, such as a hub model's branch or an adapter's base
_RETRY_SECONDS = 600  # for an entry that was broken


def version_of(entry: Section | None, memo: Memo) -> str | None:
    if entry is None:
        return None
    stamp = _stamp(entry)
    fingerprint = (memo.get(("stamp", stamp)) or {}).get("fingerprint")
    return str(memo.get(("version", fingerprint)) or stamp)


def refresh_versions(config: Config, memo: Memo, *, now: bool = False) -> dict[str, str | None]:
    """Looks into each entry whose stamp is new, or `now` into all. Returns the models' fingerprints."""
    transfer, refresh = config.transfer, partial(_refresh, memo=memo, now=now)
    for source in (*config.pool.sources, *(transfer.data.values() if transfer else ())):
        refresh(source, partial(_content_of, source, memo))
    for learner in (transfer.teacher, transfer.student) if transfer else ():
        refresh(learner, partial(lambda each: pin(each, memo).key, learner))
    for entry in filter(
        None, [*config.candidates.values(), config.oracle, config.gold.oracle if config.gold else None]
    ):
        refresh(entry, partial(entry.fingerprint, memo))
    models = config.reward_models.items()
    return {name: refresh(entry, partial(entry.fingerprint, memo)) for name, entry in models}


def state_of(config: Config, memo: Memo) -> str:
    """Changes with any setting, any file that one names, or any fingerprint. Refresh the versions first."""
    oracles = [config.oracle, config.gold and config.gold.oracle]
    entries = [*config.pool.sources, *config.candidates.values(), *config.reward_models.values(), *oracles]
    found = [(memo.get(("stamp", _stamp(entry))) or {}).get("fingerprint") for entry in entries if entry]
    order = list(config.candidates), list(config.reward_models)
    return digest(_stamp(config, exclude={"store"}), order, found, config.skipped, config.passed_over)


def note_use(entry: RewardModelSpec, version: str, memo: Memo) -> None:
    """For a run that was started under `version`, and may since have trained the model that it will score."""
    if not (fingerprint := _refresh(entry, partial(entry.fingerprint, memo), memo, now=True)):
        return
    if (earlier := memo.get(("fingerprint", version))) not in (None, fingerprint):
        memo.set(("version", earlier), digest(earlier, version))
    memo.set(("version", fingerprint), version)
    memo.set(("fingerprint", version), fingerprint)


def _refresh(entry: Section, work_out: Callable[[], str], memo: Memo, *, now: bool) -> str | None:
    stamp = _stamp(entry)
    known = memo.get(("stamp", stamp))
    fingerprint: str | None = known and known["fingerprint"]
    if (
        known
        and not now
        and time.time() - known["at"] < (_RECHECK_SECONDS if fingerprint else _RETRY_SECONDS)
    ):
        return fingerprint
    with suppress(PmdcError):
        fingerprint = work_out()
        version = memo.remember(("version", fingerprint), lambda: fingerprint if known else stamp)
        memo.set(("fingerprint", version), fingerprint)
    memo.set(("stamp", stamp), {"fingerprint": fingerprint, "at": time.time()})
    return fingerprint


def _content_of(source: FileSource, memo: Memo) -> str:
    return digest(source.content_digest(memo), getattr(source, "domain", None))


def _stamp(entry: Section, exclude: set[str] | None = None) -> str:
    settings = entry.model_dump(mode="json", serialize_as_any=True, exclude=exclude)
    states = []
    for path in sorted(set(_files_in(settings))):
        with suppress(OSError):
            stat = path.stat()
            states.append((str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(settings, states)


def _files_in(value: object) -> Iterator[Path]:
    """The config's paths are absolute by now. Each is a file, a folder, a pattern, or file.py:name."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _files_in(inner)
    elif isinstance(value, str) and value.startswith(os.sep) and "\n" not in value:
        with suppress(OSError, ValueError):
            path = Path(value.rpartition(":")[0] if ".py:" in value else value)
            found = [path] if path.exists() else map(Path, glob.iglob(value, recursive=True))  # noqa: PTH207
            yield from filter(Path.is_file, path.iterdir() if path.is_dir() else found)
