"""One oracle's samples of all nights. Another judge or rubric has another ledger."""

import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pmdc.core.digests import digest, digest_bytes
from pmdc.data.pairs import pairs_at
from pmdc.data.panel import Panel
from pmdc.llm.access import sections_in
from pmdc.oracles.base import OracleSpec
from pmdc.oracles.judging import Judging
from pmdc.oracles.label_queue import read_labels
from pmdc.oracles.labels import LabelsSpec
from pmdc.stages.inputs import pool_of
from pmdc.stages.journal import FAMILY, Journal, fingerprint_of
from pmdc.stages.pooling.mentions import Mentions, names_of
from pmdc.stages.pooling.texts import OldTexts, keep_texts
from pmdc.stages.run import Run
from pmdc.stats.estimation.night import NIGHT, Night, nights_in
from pmdc.stats.estimation.pair_index import PairIndex

_ABOUT = pl.Schema(
    {
        **dict.fromkeys(("label", "id"), pl.String()),
        **dict.fromkeys(("models", "fingerprints", "prompts"), pl.List(pl.String)),
        "best_of": pl.Int64(),
    }
)
_SCHEMA = pl.Schema({**_ABOUT, **NIGHT})


@dataclass(frozen=True)
class Entry:
    """A night, with the roster that played it."""

    label: str
    id: str  # of its pairs and their prompts' responses
    models: list[str]
    fingerprints: list[str]
    prompts: pl.Series  # the names of its pairs' prompts
    best_of: int | None
    night: Night

    def to_frame(self) -> pl.DataFrame:
        about = pl.DataFrame([vars(self) | {"prompts": self.prompts.to_list()}], _ABOUT)
        return about.hstack(self.night.to_frame())


class Ledger:
    """Its entries are by the night's label."""

    def __init__(self, run: Run, oracle: OracleSpec, judging: Judging, *, is_gold: bool) -> None:
        self._run, self._oracle, self._judging, self.is_gold = run, oracle, judging, is_gold
        # A file of labels keeps this fingerprint as it grows, which its spec's does not.
        self.name = digest(is_gold, [link.fingerprint for link in oracle.build(run.services)])
        self._record = run.services.store.record(FAMILY, self.name, _SCHEMA, ["label"])
        self._entries = {entry.label: entry for entry in _entries_in(self._record.read())}
        self._opened_with = {entry.id: entry.prompts for entry in self._entries.values()}

    def up_to(self, journal: Journal) -> list[Entry]:
        return [self._entries[each] for each in (*journal.earlier, journal.tonight) if each in self._entries]

    def keep(self, journal: Journal, sample: pl.DataFrame, panel: Panel) -> Entry | None:
        """Tonight's entry, which replaces an earlier run's. A night that repeats the last adds none."""
        if sample.is_empty():
            return None
        [night] = nights_in(sample)
        fingerprints = [fingerprint_of(self._run, name) for name in panel.models]
        pairs = (night.texts[night.at], night.key, night.first, night.second)
        name = digest_bytes(b"".join(each.tobytes() for each in pairs))
        best_of = self._run.config.estimate.best_of
        prompts = panel.prompts[np.flatnonzero(PairIndex(panel).pair_counts)[np.unique(night.at)]]
        names = pl.Series(names_of(prompts), dtype=pl.String)
        entry = Entry(journal.tonight, name, list(panel.models), fingerprints, names, best_of, night)
        for latest in self.up_to(journal)[-1:]:
            if replace(entry, label=latest.label).to_frame().equals(latest.to_frame()):
                return latest
        keep_texts(self._folder_of(entry), panel, prompts)
        replaced = self._entries.get(entry.label)
        self._write([entry])
        if replaced and all(each.id != replaced.id for each in self._entries.values()):
            shutil.rmtree(self._folder_of(replaced), ignore_errors=True)
        return entry

    @cached_property
    def mentions(self) -> Mentions:
        """Of the entries that it was opened with, by their ids."""
        return Mentions(self._opened_with, pool_of(self._run))

    def texts_of(self, entries: list[Entry]) -> OldTexts:
        return OldTexts(self._run, {entry.id: (self._folder_of(entry), entry.night) for entry in entries})

    def take_in_verdicts(self) -> int:
        """Those that were given or corrected after their night. Says how many differ from what they were."""
        store = self._run.services.store
        by_people = sorted((key, label.outcome) for key, label in read_labels(store).items())
        known: dict[str, Any] = self._record.read_about() or {}
        state: dict[str, Any] = {"people": digest(by_people), "oracle": self._oracle.fingerprint(store.memo)}
        if state.items() <= known.items():
            return 0
        files = [part.labels for part in sections_in(self._oracle) if isinstance(part, LabelsSpec)]
        state["rows"] = rows = self.mentions.in_files(files) if files else {}
        entries, changed, corrected = list(self._entries.values()), [], 0
        if state["people"] == known.get("people"):
            entries = [
                each for each in entries if rows.get(each.id) not in (None, known["rows"].get(each.id))
            ]
        texts = self.texts_of(entries)
        for entry in entries:
            if entry.id in texts.pairs:
                outcomes = self._judging.known(pairs_at(texts.panel, *texts.pairs[entry.id]))["outcome"]
                before, after = entry.night, entry.night.with_outcomes(outcomes.to_list())
                corrected += int(np.count_nonzero(np.abs(after.answer - before.answer) > 0))
                if not after.to_frame().equals(before.to_frame()):
                    changed.append(replace(entry, night=after))
        self._write(changed)
        self._record.write_about(state)
        return corrected

    def _write(self, entries: list[Entry]) -> None:
        self._record.append(pl.concat([_SCHEMA.to_frame(), *(entry.to_frame() for entry in entries)]))
        self._entries |= {entry.label: entry for entry in entries}

    def _folder_of(self, entry: Entry) -> Path:
        return self._record.folder / entry.id


def _entries_in(rows: pl.DataFrame) -> list[Entry]:
    about = rows.select(*_ABOUT).drop("prompts").iter_rows(named=True)
    found = zip(about, rows["prompts"], nights_in(rows), strict=True)
    return [Entry(**each, prompts=prompts, night=night) for each, prompts, night in found]
