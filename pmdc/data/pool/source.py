"""A file, a pattern of files or a Hugging Face data set, as the config names it."""

import glob
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import PrivateAttr, ValidationInfo, field_validator, model_validator

from pmdc.core.digests import digest
from pmdc.core.errors import InputError
from pmdc.core.memo import Memo
from pmdc.core.sections import ConfigPath, ModelName, nearest
from pmdc.data.label_studio import annotations
from pmdc.data.pool.roles import HEADINGS, ROLES
from pmdc.data.pool.rows import Rows
from pmdc.data.pool.shared_ids import SharedIds
from pmdc.data.tables.hub import read_dataset
from pmdc.data.tables.opened import OpenedFiles
from pmdc.data.tables.options import Reading
from pmdc.data.tables.read import read_table, unreadable
from pmdc.data.tables.table import Table


class FileSource(Reading):
    """Where rows come from, and which of their columns plays which role."""

    path: ConfigPath | None = None
    dataset: ModelName | None = None
    subset: str | None = None
    split: str | None = None
    revision: str | None = None
    columns: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies it)
    _opened: OpenedFiles = PrivateAttr(default_factory=OpenedFiles)

    @field_validator("columns")
    @classmethod
    def _maps_known_roles(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        for role in columns.keys() - ROLES.keys():
            raise ValueError(
                f"unknown key '{role}'. Did you mean '{nearest(role, ROLES)}'? "
                "Write pmdc's name first and the file's second, as in `prompt: my_column`"
            )
        return columns

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.path is None) == (self.dataset is None):
            raise ValueError(
                "give either `path`, for a file or a pattern, or `dataset`, for a Hugging Face data set"
            )
        if self.path and (self.subset or self.split or self.revision):
            raise ValueError("`subset`, `split` and `revision` belong with `dataset`. Remove them")
        return self

    @model_validator(mode="after")
    def _shares_its_configs_files(self, info: ValidationInfo) -> Self:
        if info.context is not None:
            self._opened = info.context.setdefault(OpenedFiles, self._opened)
        return self

    @property
    def origin(self) -> str:
        """What to call this source in a message."""
        return str(self.dataset or self.path)

    @property
    def notes(self) -> list[str]:
        """What has been found in it so far that may bear on a result."""
        return [note for rows in self.parts() for note in rows.table.notes]

    def content_digest(self, memo: Memo) -> str:
        """Changes when the rows may, and not when a file moves."""
        files = self._files()
        if self.dataset:
            files = self._dataset()[1]
        try:
            digests = list(map(memo.file_digest, files))
        except OSError as error:
            raise unreadable(Path(error.filename or self.origin), error) from None
        return digest(digests, self.model_dump(include={*Reading.model_fields, "columns", "split"}))

    def parts(self) -> list[Rows]:
        """One for each file that is not empty."""
        parts = [self._with_roles(self._dataset()[0])] if self.dataset else map(self._rows, self._files())
        return [rows for rows in parts if rows.table.headings]

    @property
    def shared_ids(self) -> SharedIds:
        """Among the sources that read this file."""
        return self._opened.once((SharedIds, self.origin), [], SharedIds)

    def _rows(self, path: Path) -> Rows:
        expect = [*HEADINGS, *filter(None, self.columns.values())]
        key = path, self.model_dump_json(include={*Reading.model_fields, "columns"})
        try:
            return self._opened.once(key, [path], lambda: self._with_roles(read_table(path, expect, self)))
        except OSError as error:
            raise unreadable(path, error) from None

    def _dataset(self) -> tuple[Table, list[Path]]:
        assert self.dataset
        folder, key = Path(self.dataset), (self.dataset, self.subset, self.split, self.revision)
        files = sorted(filter(Path.is_file, folder.rglob("*"))) if folder.is_absolute() else []
        return self._opened.once(key, files, lambda: read_dataset(*key))

    def _with_roles(self, table: Table) -> Rows:
        # A mapping that reaches into the tasks of a Label Studio export is taken at its word.
        is_by_hand = any("." in name for name in self.columns.values() if name)
        if flat := None if is_by_hand else annotations(table):
            table = replace(flat, used=set(), literal=frozenset())
        return Rows(table, self.columns)

    def _files(self) -> list[Path]:
        if self.path is None:
            return []
        if not glob.has_magic(str(self.path)) or self.path.exists():
            return [self.path]
        # The folders that exist are no part of the pattern, even with brackets in their names.
        root = next(folder for folder in self.path.parents if folder.is_dir())
        pattern = str(self.path.relative_to(root))
        if not glob.has_magic(pattern):
            return [self.path]
        matches = (root / name for name in glob.iglob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
        files = sorted(path for path in matches if path.is_file() and not path.name.startswith("~$"))
        if not files:
            raise InputError(f"{self.path}: no file matches this pattern. Correct it, or add the files.")
        return files
