"""Content keys. Stored work is found by these, so changing them is a change of store format."""

import hashlib
import json
from pathlib import Path

_HEX_DIGITS = 32
_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(*parts: object) -> str:
    """A key for JSON-serialisable values."""
    return digest_bytes(_JSON.encode(parts).encode())


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_HEX_DIGITS]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_HEX_DIGITS]


def seed_from(*parts: object) -> int:
    """A 63-bit seed that depends on `parts` alone."""
    return int(digest(*parts)[:16], 16) >> 1
