"""One oracle's verdicts, kept with their texts and critiques."""

import json
from collections.abc import Callable, Sequence
from dataclasses import astuple, fields

import polars as pl

from pmdc.data.pairs import Pair, Verdict
from pmdc.oracles.base import Oracle
from pmdc.store.store import Store

_VERDICT = {each.name: pl.Boolean if each.name == "abstains" else pl.String for each in fields(Verdict)}
_SCHEMA = pl.Schema({**dict.fromkeys(("key", "messages", "text_a", "text_b"), pl.String), **_VERDICT})

Found = tuple[list[Verdict | None], list[Pair]]
"""Each pair's verdict, and the pairs that count as work for the oracle."""


class VerdictCache:
    """Puts to its oracle only the pairs that the store has no verdict on."""

    def __init__(self, oracle: Oracle, store: Store) -> None:
        self.oracle = oracle
        self._record = store.record(oracle.family, oracle.fingerprint, _SCHEMA, ["key"])
        self._read_again: set[str] = set()
        self._verdicts: dict[str, Verdict] = {}
        self._looked_up: set[str] = set()

    def judge(self, pairs: Sequence[Pair]) -> Found:
        verdicts, asked = self._find(pairs, self.oracle.decide, retrying=True)
        new = [(key, pair, verdict) for key, pair, verdict in asked if verdict]
        rows = [(key, json.dumps(p.prompt.messages), p.text_a, p.text_b, *astuple(v)) for key, p, v in new]
        self._record.append(pl.DataFrame(rows, schema=_SCHEMA, orient="row"))
        self._verdicts.update((key, verdict) for key, _, verdict in new)
        return verdicts, [pair for _, pair, verdict in new if not verdict.abstains]

    def forecast(self, pairs: Sequence[Pair]) -> Found:
        verdicts, asked = self._find(pairs, self.oracle.recall, retrying=True)
        work = [pair for _, pair, verdict in asked if not (verdict and verdict.abstains)]
        return [verdict or self.oracle.presumed for verdict in verdicts], work

    def known(self, pairs: Sequence[Pair]) -> Found:
        return self._find(pairs, self.oracle.recall, retrying=False)[0], []

    def stored(self, pairs: Sequence[Pair]) -> list[Verdict | None]:
        keys = self.oracle.keys(pairs)
        self._look_up({key: pair for key, pair in zip(keys, pairs, strict=True) if isinstance(key, str)})
        return [self._verdicts.get(key) if isinstance(key, str) else key for key in keys]

    def _find(
        self,
        pairs: Sequence[Pair],
        decide: Callable[[list[Pair]], Sequence[Verdict | None]],
        *,
        retrying: bool,
    ) -> tuple[list[Verdict | None], list[tuple[str, Pair, Verdict | None]]]:
        """Each pair's verdict, and the key, pair and verdict of each that had to be put to `decide`."""
        keys = self.oracle.keys(pairs)
        distinct = {key: pair for key, pair in zip(keys, pairs, strict=True) if isinstance(key, str)}
        self._look_up(distinct)
        again = self._to_retry(distinct) if retrying else set()
        todo = {key: pair for key, pair in distinct.items() if key not in self._verdicts or key in again}
        new = dict(zip(todo, decide(list(todo.values())) if todo else [], strict=True))
        verdicts = [new.get(key) or self._verdicts.get(key) if isinstance(key, str) else key for key in keys]
        return verdicts, [(key, pair, new[key]) for key, pair in todo.items()]

    def _look_up(self, pairs: dict[str, Pair]) -> None:
        if keys := pairs.keys() - self._looked_up:
            rows = self._record.find(pl.Series(list(keys))).select("key", *_VERDICT)
            rows = rows.with_columns(pl.col("abstains").fill_null(False))
            self._verdicts |= {key: Verdict(*values) for key, *values in rows.iter_rows()}
            self._looked_up |= keys
        self._reread(pairs)

    def _reread(self, pairs: dict[str, Pair]) -> None:
        """A judge's stored replies outrank the verdicts that an earlier version read in them."""
        if not self.oracle.rereads:
            return
        keys = [key for key in pairs if key in self._verdicts and key not in self._read_again]
        self._read_again.update(pairs)
        for key, verdict in zip(keys, self.oracle.recall([pairs[key] for key in keys]), strict=True):
            if verdict:
                self._verdicts[key] = verdict
            else:  # it now calls for further votes
                del self._verdicts[key]

    def _to_retry(self, pairs: dict[str, Pair]) -> set[str]:
        stored = ((key, self._verdicts[key]) for key in pairs if key in self._verdicts)
        failed = {key: v for key, v in stored if v.outcome in ("refused", "invalid") and not v.abstains}
        # Comparing also catches a good reply that a kill kept from becoming a verdict.
        now = self.oracle.recall([pairs[key] for key in failed], retrying=True) if failed else []
        return {key for key, verdict in zip(failed, now, strict=True) if verdict != failed[key]}
