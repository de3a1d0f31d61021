"""One asset for each reward model."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import dagster as dg
import polars as pl

from assets.factory import AssetFactory, FatalCheck
from assets.metadata import checked, columns_of, preview, rows_and_reuse
from assets.ops import Outcome, is_usable
from pmdc.scoring.mix import members_of
from pmdc.stages.candidates import responses_of
from pmdc.stages.run import Run
from pmdc.stages.scores import Scores, score_responses, start_scoring
from pmdc.stages.versions import note_use

_COLUMNS = pl.Schema({"prompt_id": pl.String, "response_id": pl.String, "score": pl.Float64})
_USABLE = "The model loads, passes its preflight, and does not score everything alike."


def scores_asset(
    factory: AssetFactory, name: str, made_by: Mapping[str, Sequence[dg.AssetKey]]
) -> dg.AssetsDefinition:
    """`made_by` has the assets that make each model of the roster."""
    config, stage = factory.config, f"scores/{name}"
    entry = config.reward_models[name]
    version = str(factory.version(entry))

    def start_together(run: Run, steps: Collection[str]) -> None:
        """Steps run in turn, so the first starts every model that this process will score, if it is made."""
        made = set(made_by[name])
        for other, spec in config.reward_models.items():
            if factory.step(factory.key("scores", other)) in steps and made.issuperset(made_by[other]):
                note = partial(note_use, spec, str(factory.version(spec)), run.services.store.memo)
                run.once(("use noted", other), note)
                start_scoring(run, [other])

    def score(run: Run) -> Outcome | None:
        responses = responses_of(run)
        scores = score_responses(run, name)
        if not is_usable(scores) or scores.rows.is_empty():
            return None
        rows = responses.select("prompt_id", "response_id").hstack(scores.rows)
        unscored = f"{scores.unscored} have none: {scores.why_unscored}." if scores.unscored else None
        metadata = {
            **rows_and_reuse(rows.height - scores.unscored, scores.new),
            "fingerprint": scores.fingerprint,
            **({"device": scores.device} if scores.device else {}),
            "noise": scores.noise,
            "preflight": dg.MetadataValue.json(scores.preflight),
            "preview": preview(rows.fill_nan(None)),
        }
        checks = [checked("every_response_scored", unscored, fatal=bool(scores.postponed))]
        if entry.scores_texts:
            cut = f"{scores.truncated} were cut to fit." if scores.truncated else None
            checks.append(checked("nothing_truncated", cut))
        return Outcome(run.outputs.version(stage), metadata, checks)

    def tried(run: Run) -> Scores | None:
        scores = run.outputs.load(stage, Scores)
        return scores if scores.problem or scores.rows.height else None

    return factory.asset(
        factory.key("scores", name),
        score,
        deps=[
            *(factory.key("candidates", source) for source in config.candidates),
            *(factory.key("scores", member) for member in members_of(entry)),
            *made_by[name],
        ],
        version=version,
        prepare=start_together,
        description=f"Raw scores from a reward model of kind `{entry.kind}`.",
        metadata={"model": name, **columns_of(_COLUMNS)},
        checks={
            "every_response_scored": "Every response has a finite score.",
            "nothing_truncated": "The model saw the whole of every prompt and response.",
        },
        fatal=FatalCheck("model_is_usable", _USABLE, tried),
    )
