"""The assets and jobs that a config stands for."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from assets.candidates import candidates_asset
from assets.diagnostics import diagnostics_asset
from assets.factory import AssetFactory
from assets.gold import gold_asset
from assets.pool import pool_asset
from assets.publishing import REPORT, database_asset, report_asset
from assets.ranking import ranking_asset
from assets.scores import scores_asset
from assets.selection import contested_pairs_asset
from assets.training import Lineage
from assets.transfer import RESULTS, transfer_assets
from assets.verdicts import verdicts_asset
from pipelines.jobs import compare_job, diagnose_job, hacking_job
from pipelines.resources import run_resource
from pmdc.stages.inputs import check_roster

TOURNAMENT_JOB, TRANSFER_JOB = "tournament", "transfer"

Deps = Mapping[str, Sequence[dg.AssetKey]]  # the user's own assets that make each model


def build_graph(factory: AssetFactory, deps: Deps | None = None, *, is_served: bool = True) -> dg.Definitions:
    """`is_served` is for pmdc's own code location, as against a user's."""
    config, lineage = factory.config, Lineage(factory)
    resources = {factory.resource: run_resource(factory, is_in_process=is_served)}
    assets, jobs = transfer_assets(factory, config.transfer) if config.transfer else [], []
    if config.transfer:
        jobs.append(
            _job(factory, TRANSFER_JOB, RESULTS, assets, "Trains and tests the weak-to-strong models.")
        )
    if config.has_tournament:
        check_roster(config)
        made_by = {name: [*keys, *(deps or {}).get(name, ())] for name, keys in lineage.made_by.items()}
        diagnoses = [diagnostics_asset(factory, name) for name in config.reward_models if config.diagnostics]
        assets += [
            pool_asset(factory),
            *(candidates_asset(factory, name) for name in config.candidates),
            *(scores_asset(factory, name, made_by) for name in config.reward_models),
            contested_pairs_asset(factory),
            verdicts_asset(factory),
            *([gold_asset(factory)] if config.gold else []),
            ranking_asset(factory),
            *diagnoses,
            database_asset(factory, also_after=[asset.key for asset in diagnoses]),
            report_asset(factory, is_served=is_served),
        ]
        tournament = _job(factory, TOURNAMENT_JOB, REPORT, assets, "Brings the tournament up to date.")
        jobs += [tournament, *(job(factory, resources) for job in (compare_job, diagnose_job, hacking_job))]
    return dg.Definitions(
        [*assets, *lineage.specs],
        jobs=jobs,
        resources=resources,
        executor=dg.in_process_executor if is_served else None,
    )


def _job(
    factory: AssetFactory, name: str, last: str, own: list[dg.AssetsDefinition], description: str
) -> Any:
    """Ray supplies the parallelism, so its steps share one process."""
    selection = dg.AssetSelection.assets(factory.key(last)).upstream() & dg.AssetSelection.assets(*own)
    return dg.define_asset_job(
        factory.name(name), selection, description=description, executor_def=dg.in_process_executor
    )
