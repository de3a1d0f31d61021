"""The stage that generates or imports one source's responses."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import polars as pl

from pmdc.core.code import code_version
from pmdc.core.digests import digest
from pmdc.data.frames import CANDIDATES
from pmdc.generation.file import FileSpec
from pmdc.generation.stage import mix, rollouts_in, text_keys
from pmdc.stages.faults import OWN_FAULTS, fault_of
from pmdc.stages.inputs import check_source, pool_of
from pmdc.stages.outputs import Output
from pmdc.stages.pool import prompts_of
from pmdc.stages.reuse import basis_of, reused
from pmdc.stages.run import Run

NO_PAIRS = "No prompt has two different responses. Add a candidate source, or raise its `samples`."


@dataclass(frozen=True)
class Candidates(Output):
    """One source's responses."""

    rows: pl.DataFrame  # frames.CANDIDATES
    fingerprint: str | None = None
    stopped: str | None = None  # why some are still missing
    usage: dict[str, Any] = field(default_factory=dict)  # in a dry run, what the `new` ones would take
    note: str | None = None  # on responses that it could not write


def gather_candidates(run: Run, name: str) -> Candidates:
    spec, prompts, services = run.config.candidates[name], prompts_of(run), run.services
    stage, basis = f"candidates/{name}", None
    try:
        check_source(run, name)
        if isinstance(spec, FileSpec):
            basis, held = basis_of(run, spec), {"rows": spec.responses_to(prompts)} if spec.is_read else {}
            if found := run.outputs.reuse(stage, Candidates, basis, **held):
                return found
        fingerprint = spec.fingerprint(services.store.memo)
        if run.dry:
            stored = spec.stored(name, prompts, services)
            output = Candidates(
                stored.candidates, fingerprint, usage=asdict(stored.usage), new=stored.missing
            )
        else:
            made = spec.generate(name, prompts, services)
            output = Candidates(made.candidates, fingerprint, made.stopped, note=made.note, new=made.new)
    except OWN_FAULTS as error:
        output = Candidates(CANDIDATES.to_frame(), **fault_of(name, error))
    return run.outputs.save(stage, output, basis)


def sources_of(run: Run) -> dict[str, Candidates]:
    return {name: run.outputs.load(f"candidates/{name}", Candidates) for name in run.config.candidates}


def responses_of(run: Run) -> pl.DataFrame:
    """A table of `frames.RESPONSES`."""
    offers = {name: source.rows for name, source in sources_of(run).items()}
    return run.once("responses", lambda: mix(prompts_of(run), offers, partial(_text_keys, run)))


def responses_version(run: Run) -> str | None:
    """None where the stages' outputs are not stored."""
    versions = {name: run.outputs.version(f"candidates/{name}") for name in run.config.candidates}
    return digest(code_version(), list(versions.items())) if all(versions.values()) else None


def _text_keys(run: Run, responses: pl.DataFrame) -> pl.Series:
    if not (version := responses_version(run)):
        return text_keys(responses)
    return reused(run, "text keys", version, lambda: {"keys": text_keys(responses).to_frame()})[
        "keys"
    ].to_series()


def rollouts_of(run: Run) -> pl.DataFrame:
    """A table of `frames.ROLLOUTS`, for the whole pool and not only the night's draw."""
    offers = {name: source.rows for name, source in sources_of(run).items()}
    for name, spec in run.config.candidates.items():
        if isinstance(spec, FileSpec) and "rollout_id" in offers[name].columns:
            offers[name] = spec.responses_to(pool_of(run))
    return rollouts_in(offers)


def has_pairs(run: Run) -> bool:
    ids = responses_of(run)["prompt_id"]  # sorted
    return run.once("has pairs", lambda: (ids.head(-1) == ids.tail(-1)).any())


def source_problems(run: Run) -> list[str]:
    sources, failed = sources_of(run).items(), "would fail" if run.dry else "failed"
    return [
        *(f"The candidate source {name} {failed}. {each.problem}" for name, each in sources if each.problem),
        *(each.stopped for _, each in sources if each.stopped),
    ]


def stand_in_responses(prompts: pl.DataFrame, *texts: str) -> pl.DataFrame:
    """Each text as a response to each prompt, for a trial or a forecast before there are real ones."""
    offered = pl.DataFrame({"response_id": [f"stand-in-{n}" for n in range(len(texts))], "response": texts})
    return mix(prompts, {"stand-in": prompts.select("prompt_id").join(offered, how="cross")})
