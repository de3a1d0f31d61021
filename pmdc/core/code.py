"""What a result that is kept only to save time must have been made by."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from pmdc.core.digests import digest, digest_bytes


@cache
def code_version() -> str:
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return digest(digest_bytes(source), version("polars"), version("duckdb"))
