"""Holds the files of scores and labels against the files of responses."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from pmdc.data.pool.ids import looks_derived
from pmdc.data.pool.mismatches import compare_prompts, compare_responses, stray_note
from pmdc.data.pool.source import FileSource
from pmdc.generation.file import FileSpec
from pmdc.generation.stage import united
from pmdc.oracles.labels import LabelsSpec
from pmdc.scoring.recorded import RecordedSpec
from pmdc.stages.replaced_texts import hashed, replaced_note, uses_of
from pmdc.stages.reuse import basis_of, reused
from pmdc.stages.run import Run


def find_mismatches(
    run: Run, pool: pl.DataFrame, pool_basis: str, sources: Iterable[RecordedSpec | LabelsSpec]
) -> list[str]:
    """Over the whole pool. Raises InputError for what cannot be right, and returns notes on the rest."""
    files = {name: spec for name, spec in run.config.candidates.items() if isinstance(spec, FileSpec)}
    responses = cache(
        lambda: united({name: spec.responses_to(pool) for name, spec in files.items()}).drop("source")
    )
    texts, compared = cache(lambda: hashed(responses())), set()
    basis = [pool_basis, list(files), basis_of(run, *files.values())]

    def check(source: RecordedSpec | LabelsSpec, noun: str, name: object) -> dict[str, Any]:
        rows = source.scores if isinstance(source, RecordedSpec) else source.labels
        if source.origin not in compared:
            compared.add(source.origin)
            compare_prompts(source, pool)
        matched, notes = source.shared_ids.match(rows, pool, responses()), []
        compare_responses(source, matched.rows, responses(), noun)
        if "text_hash" not in rows.columns:
            uses = uses_of(name, matched.rows["value"], texts(), run.services.store)
            notes = [replaced_note(source, uses, noun)] if uses.replaced.height else []
            if not run.dry:
                uses.keep()
        return {"strays": matched.strays, "notes": [*notes, *source.notes]}

    notes: list[str] = []
    strays: dict[tuple[str, str], tuple[FileSource, list[pl.DataFrame]]] = {}
    for source in sources:
        noun, model = ("score", source.model) if isinstance(source, RecordedSpec) else ("label", None)
        name = noun, Path(source.origin).name, model, source.columns
        found = reused(
            run, [*name, source.origin], [*basis, basis_of(run, source)], partial(check, source, noun, name)
        )
        notes += found["notes"]
        strays.setdefault((source.origin, noun), (source, []))[1].append(found["strays"])
    for (_, noun), (file, rows) in strays.items():
        unmatched = pl.concat(rows).unique(maintain_order=True)
        if len(files) < len(run.config.candidates):  # a generator may write these texts
            is_in_pool = pl.col("prompt_id").is_in(pool["prompt_id"].implode())
            unmatched = unmatched.filter(~(is_in_pool & looks_derived(pl.col("response_id"))))
        notes += [stray_note(file, unmatched, noun)] if unmatched.height else []
    return notes
