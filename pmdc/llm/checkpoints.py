"""Which weights a model's name stands for, worked out without loading them."""

import contextlib
import json
import re
import time
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from pmdc.core.digests import digest, digest_file
from pmdc.core.errors import ModelError
from pmdc.core.memo import Memo
from pmdc.llm.unconverted import conversion_needed

_CONFIGS = ("config.json", "adapter_config.json")
_WEIGHTS = ("model.safetensors", "pytorch_model.bin", "adapter_model.safetensors", "adapter_model.bin")
_MODEL_FILE = re.compile(
    r".*\.(safetensors|jinja|py|model|tiktoken|spm|index\.json)|(pytorch_model|adapter_model).*\.bin|.*head.*\.(bin|pt|pth)"
    r"|(.*config|tokenizer.*|vocab.*|special_tokens_map|added_tokens|chat_template|tekken)\.json"
    r"|(vocab|merges)\.txt|tokenizer\.model.*"
)
_NOT_FOR_TOKENIZER = re.compile(r".*\.(safetensors|bin|pt|pth|index\.json)|(adapter|generation)_config\.json")
_HUB_TIMEOUT_SECONDS = 5
_HUB_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Checkpoint:
    """Load it with `from_pretrained(checkpoint.name, **checkpoint.options)`."""

    name: str  # an absolute path, or a name on the hub
    revision: str | None  # the commit; None for a folder
    digest: str
    stamp: str = field(default="", compare=False, repr=False)  # of a folder's file sizes and times
    offline: bool = field(default=False, compare=False)  # the hub did not answer for it

    @property
    def options(self) -> dict[str, Any]:
        # Left to find out for themselves, the hub's clients retry for half a minute and may then fail.
        return {"revision": self.revision, "local_files_only": self.offline}

    def file(self, name: str) -> Path | None:
        """One of its files, downloaded if need be, or None where it has no such file."""
        if self.revision is None:
            path = Path(self.name) / name
            return path if path.is_file() else None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        # The cache also records which files a commit lacks, so that neither answer needs the network.
        if (cached := try_to_load_from_cache(self.name, name, revision=self.revision)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hf_hub_download(self.name, name, **self.options))
        except errors.EntryNotFoundError:
            return None
        except OSError as error:
            raise ModelError(_refusal(self.name, self.revision, error)) from error

    def settings(self, name: str) -> dict[str, Any]:
        """One of its JSON files, or nothing where it has no such file."""
        path = self.file(name)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise ModelError(f"{self.name} has a damaged {name}. Save or copy it again.") from error

    def tokenizer_digest(self) -> str:
        """Of all that loading its tokenizer may read, which the checkpoints of one run have in common."""
        if self.revision is not None:
            return digest(self.name, self.revision)
        paths = [
            path for path in _model_files(Path(self.name)) if not _NOT_FOR_TOKENIZER.fullmatch(path.name)
        ]
        return digest({path.name: digest_file(path) for path in paths})

    def check_unchanged(self) -> None:
        """For a worker, after loading: a trainer may have overwritten the folder since it was resolved."""
        folder = Path(self.name)
        if self.revision is None and _stamp(folder) != self.stamp and _digest(folder, Memo()) != self.digest:
            raise ModelError(f"{folder} changed during this run. Run again once it is fully written.")


def resolve(model: str, revision: str | None, memo: Memo, *, weights: bool = True) -> Checkpoint:
    """`model` is an absolute path or a hub name, as `pmdc.core.sections.ModelName` leaves it.

    Without `weights`, a folder that holds only a tokenizer will do.
    """
    folder = Path(model)
    if not folder.is_absolute() and not folder.is_dir():
        commit, offline = _commit(model, revision or "main", memo)
        return Checkpoint(model, commit, commit, offline=offline)
    if revision:
        raise ModelError(f"{folder} is a folder, and only a hub model has revisions. Remove `revision`.")
    try:
        if (weights or not folder.is_dir()) and (fault := _fault(folder)):
            raise ModelError(f"{folder} {fault}.")
        stamp = _stamp(folder)
        return Checkpoint(str(folder.absolute()), None, _digest(folder, memo), stamp)
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename or folder}: {error.strerror}.") from error


def resolve_once(model: str, revision: str | None, memo: Memo) -> Checkpoint:
    """One answer for a run's memo, so that a hub branch cannot move between the fingerprint and the load."""
    resolved: dict[object, Checkpoint] = _run_state(memo)
    if (model, revision) not in resolved:
        resolved[model, revision] = resolve(model, revision, memo)
    return resolved[model, revision]


def _run_state(memo: Memo) -> dict[object, Any]:
    """Lasts as long as the memo object: it is saved empty, and only the copy in memory is filled."""
    return memo.remember("checkpoints of this run", dict)


def is_complete(folder: Path) -> bool:
    """Whether the config and every weight shard are there and whole."""
    try:
        return _fault(folder) is None
    except OSError:
        return False


def _fault(folder: Path) -> str | None:
    wait = "If it is still being written, run again later; otherwise save or copy it again"
    if not folder.is_dir():
        what = "is a file" if folder.exists() else "does not exist"
        return f"{what}. Name the folder that save_pretrained wrote, or a model on the hub as owner/name"
    configs = [name for name in _CONFIGS if (folder / name).is_file()]
    indexes = [f"{name}.index.json" for name in _WEIGHTS if (folder / f"{name}.index.json").is_file()]
    weights = [name for name in _WEIGHTS if (folder / name).is_file()]
    if not indexes and not weights and (conversion := conversion_needed(folder)):
        return conversion
    if not configs:
        inner = next(folder.glob("*/*config.json"), None)
        example = f", such as {inner.parent}" if inner else ""
        return f"has no config.json. Name the folder that save_pretrained wrote{example}"
    if not indexes and not weights:
        return f"has no weights (model.safetensors or its index). {wait}"
    for name in configs + indexes[:1]:
        try:
            content = json.loads((folder / name).read_bytes())
            weights += sorted(set(content["weight_map"].values())) if name in indexes else []
        except (ValueError, KeyError, TypeError):
            return f"has a damaged {name}. {wait}"
    for name in weights:
        if not (folder / name).is_file():
            return f"lacks the weight shard {name}. {wait}"
        if not _is_whole(folder / name):
            return f"has only part of {name}. {wait}"
    return None


def _is_whole(weights: Path) -> bool:
    with weights.open("rb") as file:
        if weights.suffix != ".safetensors":
            # Only torch's zip format records its own end; the older pickle format cannot be checked.
            return file.read(1) == b"\x80" or zipfile.is_zipfile(file)
    try:
        with safe_open(weights, "numpy"):
            return True
    except SafetensorError:
        return False


def _model_files(folder: Path) -> list[Path]:
    return sorted(p for p in folder.glob("[!.]*") if _MODEL_FILE.fullmatch(p.name) and p.is_file())


def _digest(folder: Path, memo: Memo) -> str:
    return digest({path.name: memo.file_digest(path) for path in _model_files(folder)})


def _stamp(folder: Path) -> str:
    states = {path.name: path.stat() for path in _model_files(folder)}
    return digest({name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states.items()})


def _commit(model: str, revision: str, memo: Memo) -> tuple[str, bool]:
    """And whether it is only the last one seen."""
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision, False
    from huggingface_hub import HfApi, errors

    hub, state, cached = HfApi(), _run_state(memo), None
    with contextlib.suppress(errors.RevisionResolutionError, errors.HFValidationError):
        cached = hub.resolve_revision(model, revision=revision, local_files_only=True).resolved
    if cached and time.monotonic() < state.get("hub down until", 0):
        return cached, True  # so that a dead network costs one timeout, not one for each model
    try:
        # `resolve_revision` records the branch in the cache, for offline runs, but it has no timeout.
        if hub.model_info(model, revision=revision, timeout=_HUB_TIMEOUT_SECONDS).sha == cached and cached:
            return cached, False
        return hub.resolve_revision(model, revision=revision).resolved, False
    except Exception as error:  # the hub client's transport errors differ between its major versions
        if _status(error) is None:
            state["hub down until"] = time.monotonic() + _HUB_RETRY_SECONDS
        if cached:
            return cached, True
        raise ModelError(_refusal(model, revision, error)) from error


def _status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _refusal(model: str, revision: str, error: Exception) -> str:
    if _status(error) in (401, 403, 404):
        return (
            f"The hub has no model '{model}' at revision '{revision}' that you may read "
            f"(status {_status(error)}), and there is no such folder beside the config. "
            "Check the spelling, and set HF_TOKEN for a private or gated model."
        )
    return (
        f"'{model}' is not in the Hugging Face cache, and the hub cannot be reached "
        f"({type(error).__name__}). Go online once, with HF_HUB_OFFLINE unset, or name a local folder."
    )
