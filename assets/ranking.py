"""The rankings."""

import dagster as dg
import polars as pl

from assets.factory import AssetFactory, FatalCheck
from assets.gold import gold_version
from assets.metadata import columns_of, table_of
from assets.ops import Outcome
from assets.verdicts import verdicts_version
from pmdc.data import frames
from pmdc.stages.outputs import GOLD, RANKING, VERDICTS
from pmdc.stages.ranking import rank_models, ranking_of
from pmdc.stages.run import Run

_PLOTTED = (
    "pooled_best_of_n",
    "pooled_accuracy",
    "best_of_n",
    "gold_accuracy",
    "accuracy",
    "bradley_terry",
)  # Dagster plots each number over time


def ranking_version(factory: AssetFactory) -> object:
    config = factory.config
    return (
        gold_version(factory) if config.gold else verdicts_version(factory),
        config.ranking.model_dump(),
        factory.version(config.benchmark),
        *(
            each.model_dump(mode="json")
            for each in (config.decision, config.pooling)
            if each.model_fields_set
        ),
    )


def ranking_asset(factory: AssetFactory) -> dg.AssetsDefinition:
    return factory.asset(
        factory.key(RANKING),
        _stage,
        deps=[factory.key(VERDICTS), *([factory.key(GOLD)] if factory.config.gold else [])],
        version=ranking_version(factory),
        description="Bradley-Terry ratings from the duels, and each model's accuracy, with 95% intervals.",
        metadata=columns_of(frames.RANKING),
        fatal=FatalCheck("models_are_ranked", "The verdicts give a ranking.", ranking_of),
    )


def _stage(run: Run) -> Outcome | None:
    ranking = rank_models(run)
    rows = ranking.rows.with_columns(pl.col("flags").list.join(", "))
    plotted = rows.filter(pl.col("method").is_in(_PLOTTED)).select("method", "model", "value")
    metadata = {
        "dagster/row_count": rows.height,
        "decision": ranking.decision,
        "ranking": table_of(rows.with_columns(pl.col(pl.Float64).round(3))),
        "duels": table_of(ranking.duels),
        **{f"{method}: {model}": value for method, model, value in plotted.iter_rows()},
    }
    return None if ranking.problem else Outcome(run.outputs.version(RANKING), metadata)
