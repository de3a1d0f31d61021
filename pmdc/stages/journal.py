"""The nights that have been pooled, in order, with what each one decided."""

from typing import Any

import polars as pl

from pmdc.core.nights import chronological
from pmdc.data.panel import Panel
from pmdc.stages.draw import TODAY, night_named
from pmdc.stages.run import Run
from pmdc.stages.scores import Scores
from pmdc.stats.estimation.pair_index import PairIndex

FAMILY = "pooled"

_SCHEMA = pl.Schema(
    {
        "night": pl.String(),
        "number": pl.Int64(),  # in the order first played
        "pool": pl.String(),
        "ledger": pl.String(),  # that its decision rested on
        "labels": pl.Int64(),
        "incumbent": pl.String(),  # fingerprints
        "rejected": pl.List(pl.String),
    }
)


class Journal:
    """As one run sees it: its own night, and those that come before."""

    def __init__(self, run: Run, panel: Panel) -> None:
        self._run, self._panel = run, panel
        self._record = run.services.store.record(FAMILY, "journal", _SCHEMA, ["night"])
        self._rows = {row["night"]: row for row in self._record.read().sort("number").iter_rows(named=True)}
        self.is_kept = bool(run.night or run.config.incumbent or self._rows)
        self.tonight = run.night or self._unnamed_night()
        nights = chronological([*self._rows, self.tonight])
        self.earlier = nights[: nights.index(self.tonight)]

    @property
    def last_night(self) -> dict[str, Any]:
        return self._rows[self.earlier[-1]] if self.earlier else {}

    def keep(self, ledger: str, labels: int, rejected: list[str]) -> None:
        """`rejected` names the challengers that are shown not to replace the incumbent."""
        stored = self._rows.get(self.tonight, {"number": len(self._rows)})
        row = {
            "night": self.tonight,
            "number": stored["number"],
            "pool": PairIndex(self._panel).pool_fingerprint(),
            "ledger": ledger,
            "labels": labels,
            "incumbent": self._run.config.incumbent and fingerprint_of(self._run, self._run.config.incumbent),
            "rejected": [fingerprint_of(self._run, name) for name in rejected],
        }
        if row != stored:
            self._record.append(pl.DataFrame([row], _SCHEMA))

    def _unnamed_night(self) -> str:
        """The latest, unless the pool has changed on a later day."""
        today = str(night_named(TODAY, self._run.config.nightly, self._run.services.store))
        nights = chronological(self._rows)
        if nights and self._rows[nights[-1]]["pool"] == PairIndex(self._panel).pool_fingerprint():
            return nights[-1]
        return chronological([*nights, today])[-1]


def fingerprint_of(run: Run, name: str) -> str:
    return run.outputs.load(f"scores/{name}", Scores).fingerprint or ""


def contest_of(run: Run, panel: Panel) -> tuple[int, ...]:
    """For PairIndex. A challenger that was rejected last night takes no labels from the others."""
    if (incumbent := run.config.incumbent) not in panel.models:
        return ()
    challengers, last = [name for name in panel.models if name != incumbent], Journal(run, panel).last_night
    if last.get("incumbent") == fingerprint_of(run, incumbent):
        challengers = [
            name for name in challengers if fingerprint_of(run, name) not in last["rejected"]
        ] or challengers
    return tuple(map(panel.models.index, [incumbent, *challengers]))
