"""The two ops inside every asset. One runs the stage; the other turns its node red where the stage failed.

Dagster abandons all that follows a failed op, but a broken model must not keep the others from being ranked.
So the first op succeeds without materialising anything, and the second, which nothing follows, fails.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from assets.metadata import checked
from pmdc.core.errors import PmdcError, TransientError
from pmdc.stages.outputs import Output
from pmdc.stages.run import Run

RETRIES = dg.RetryPolicy(max_retries=2, delay=2, backoff=dg.Backoff.EXPONENTIAL)
INTERRUPTS = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)


@dataclass
class RunState:
    """The resource that the ops of one run share."""

    run: Run
    errors: dict[str, BaseException] = field(default_factory=dict)  # that stopped an op, by its name

    @property
    def is_interrupted(self) -> bool:
        return any(isinstance(error, INTERRUPTS) for error in self.errors.values())


@dataclass(frozen=True)
class Outcome:
    """What a stage tells Dagster. Leave out a check for which nothing was measured."""

    version: str | None
    metadata: Mapping[str, Any]
    checks: Sequence[dg.AssetCheckResult] = ()


# None materialises nothing, and lets the stages after it go on.
Stage = Callable[[Run], Outcome | None]


# Runs before a stage, and is given the keys of all the steps that this process is to execute.
Prepare = Callable[[Run, Collection[str]], None]


def stage_op(
    name: str, key: dg.AssetKey, resource: str, stage: Stage, outputs: list[str], prepare: Prepare | None
) -> dg.OpDefinition:
    """`outputs` are the asset's and its checks'. One more, `finished`, says only that the stage ran."""

    @dg.op(
        name=name,
        ins={"after": dg.In(dg.Nothing)},
        out={each: dg.Out(dg.Nothing, is_required=False) for each in (*outputs, "finished")},
        required_resource_keys={resource},
        retry_policy=RETRIES,
    )
    def compute(context: dg.OpExecutionContext) -> Iterator[Any]:
        state: RunState = getattr(context.resources, resource)
        if state.is_interrupted:
            return
        state.errors.pop(name, None)
        outcome, is_checked = None, "finished" in context.selected_output_names
        try:
            if prepare:
                prepare(state.run, context.get_step_execution_context().execution_plan.step_keys_to_execute)
            outcome = stage(state.run)
        except TransientError as error:
            # After the last try, only a stage whose second op reports the fault may let the run go on.
            if context.retry_number < RETRIES.max_retries or not is_checked:
                state.errors[name] = error
                raise
        except (PmdcError, OSError, *INTERRUPTS) as error:  # the policy would retry even Ctrl-C
            state.errors[name] = error
            raise dg.Failure(str(error) or "The run was stopped.", allow_retries=False) from error
        except Exception as error:
            state.errors[name] = error
            raise
        if outcome:
            version = dg.DataVersion(outcome.version) if outcome.version else None
            yield dg.MaterializeResult(asset_key=key, data_version=version, metadata=outcome.metadata)
            yield from (check._replace(asset_key=key) for check in outcome.checks)
        if is_checked:
            yield dg.Output(None, "finished")

    return compute


def check_op(
    name: str, key: dg.AssetKey, resource: str, check: str, output_of: Callable[[Run], Output | None]
) -> dg.OpDefinition:
    """Fails where the stage's output has a `problem`, and checks nothing where there is no output."""

    @dg.op(
        name=name,
        ins={"after": dg.In(dg.Nothing)},
        out=dg.Out(dg.Nothing, is_required=False),
        required_resource_keys={resource},
    )
    def verify(context: dg.OpExecutionContext) -> Iterator[Any]:
        if output := output_of(getattr(context.resources, resource).run):
            yield checked(check, output.problem, fatal=True)._replace(asset_key=key)
            if output.problem:
                if output.traceback:
                    context.log.error(output.traceback)
                raise dg.Failure(output.problem)

    return verify


def is_usable(output: Output) -> bool:
    """Raises for a fault that may pass, so that the stage is tried again."""
    if output.transient:
        raise TransientError(output.problem)
    return not output.problem
