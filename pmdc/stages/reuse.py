"""What was made of the user's files stands until they change, so that a run reads only those that are new."""

from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl

from pmdc.core.code import code_version
from pmdc.core.digests import digest
from pmdc.data.pool.source import FileSource
from pmdc.stages.run import Run
from pmdc.store.history import keep_output, kept_output

Found = TypeVar("Found", bound=dict[str, Any])


def basis_of(run: Run, *sources: FileSource) -> str:
    """Changes with their files' contents, their settings, or the code that reads them."""
    memo = run.services.store.memo
    return digest(
        code_version(),
        [
            (each.model_dump(mode="json", serialize_as_any=True), each.content_digest(memo))
            for each in sources
        ],
    )


def reused(run: Run, name: object, basis: object, work_out: Callable[[], Found]) -> Found:
    """Its values are frames and JSON. Only the latest result of each `name` is kept."""

    def find() -> Any:
        store, stage = run.services.store, digest(name)
        if (part := kept_output(store, None, stage)) and part.about["basis"] == digest(basis):
            tables = {table: part.read(table) for table in part.checksums}
            if all(rows is not None for rows in tables.values()):
                store.note_use(part.folder, *(store.folder / each for each in part.records))
                return tables | part.about["values"]
        found = work_out()
        if not run.dry:
            values = {key: each for key, each in found.items() if not isinstance(each, pl.DataFrame)}
            frames = {key: each for key, each in found.items() if key not in values}
            part = keep_output(store, None, stage, frames, {"basis": digest(basis), "values": values})
            store.note_use(part.folder)
        return found

    found: Found = run.once(("reused", digest(name, basis)), find)
    return found
