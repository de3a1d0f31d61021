"""The leads that a run's labels showed, kept so that `compare` never says less than the run's headline."""

from dataclasses import fields

import polars as pl

from pmdc.core.digests import digest
from pmdc.llm.services import Services
from pmdc.oracles.base import OracleSpec
from pmdc.stats.estimation.disagreements import Evidence
from pmdc.stats.estimation.pair_index import PairIndex
from pmdc.stats.estimation.tables import LEADS

_KEY = ["pool", "model", "rival"]  # as fingerprints
_EVIDENCE = [each.name for each in fields(Evidence)]
_SCHEMA = pl.Schema({**dict.fromkeys(_KEY, pl.String()), **{name: LEADS[name] for name in _EVIDENCE}})


class StoredLeads:
    """The latest evidence on each two models of one pool, by one oracle."""

    def __init__(self, index: PairIndex, services: Services, oracle: OracleSpec) -> None:
        name = digest(services.seed, "leads", oracle.fingerprint(services.store.memo), index.best_of)
        self._record = services.store.record("draws", name, _SCHEMA, _KEY)
        self._pool = index.pool_fingerprint()
        self._models = dict(zip(index.panel.models, index.model_fingerprints(), strict=True))

    def keep(self, leads: pl.DataFrame) -> None:
        rows = leads.with_columns(pl.col("model", "rival").replace(self._models), pool=pl.lit(self._pool))
        turned = rows.with_columns(
            -pl.col("difference"),
            model="rival", rival="model", wins="losses", losses="wins",
            low=-pl.col("high"), high=-pl.col("low"),
        )  # fmt: skip
        rows = pl.concat([turned, rows]).select(*_SCHEMA).unique(_KEY, keep="last")
        self._record.append(rows.join(self._record.read(), on=_SCHEMA.names(), how="anti", nulls_equal=True))

    def find(self, model: str, rival: str) -> Evidence | None:
        rows = self._record.read().filter(
            pool=self._pool, model=self._models[model], rival=self._models[rival]
        )
        return Evidence(*rows.select(_EVIDENCE).row(0)) if rows.height else None
