"""The oracle's verdicts, and the audit of the oracle."""

import dagster as dg

from assets.factory import AssetFactory
from assets.metadata import checked, columns_of, preview, rows_and_reuse, table_of
from assets.ops import Outcome
from assets.selection import selection_version
from pmdc.data import pairs
from pmdc.oracles.audit import RATE_NAMES
from pmdc.stages.outputs import SELECTION, VERDICTS
from pmdc.stages.run import Run
from pmdc.stages.verdicts import judge_pairs


def verdicts_version(factory: AssetFactory) -> object:
    config = factory.config
    return (
        selection_version(factory),
        factory.version(config.oracle),
        config.estimate.model_dump(),
        config.seed,
        *filter(None, [config.incumbent]),
    )


def verdicts_asset(factory: AssetFactory) -> dg.AssetsDefinition:
    return factory.asset(
        factory.key(VERDICTS),
        _stage,
        deps=[factory.key(SELECTION)],
        version=verdicts_version(factory),
        description="The oracle's verdict on each pair of the duels and of the accuracy estimate.",
        metadata=columns_of(pairs.VERDICTS),
        checks={
            "every_pair_judged": "No pair waits for a person, for budget or for a server.",
            "stored_verdicts_intact": "No stored verdict was found damaged.",
            **{
                name: f"The oracle's {name.replace('_', ' ')} is in its acceptable range."
                for name in RATE_NAMES
            },
        },
    )


def _stage(run: Run) -> Outcome:
    verdicts = judge_pairs(run)
    rows, spent = verdicts.pairs.select(*pairs.VERDICTS), run.services.spend.spent
    metadata = {
        **rows_and_reuse(rows["outcome"].count(), verdicts.new),
        "outcomes": table_of(rows["outcome"].fill_null("waiting").value_counts(sort=True)),
        "calls": spent.calls,
        "cost": spent.cost,
        "preview": preview(rows),
    }
    checks = [
        checked("every_pair_judged", " ".join(verdicts.unfinished) or None, fatal=True),
        checked("stored_verdicts_intact", verdicts.damage),
        *(
            checked(
                rate["name"],
                rate["message"] if rate["breached"] else None,
                rate=rate["value"],
                count=rate["count"],
                total=rate["total"],
                acceptable=rate["threshold"],
            )
            for rate in verdicts.audit.to_dicts()
            if rate["total"] and rate["threshold"] != "any"
        ),
    ]
    return Outcome(run.outputs.version(VERDICTS), metadata, checks if rows.height else [])
