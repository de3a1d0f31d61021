"""The jobs that are not assets: `compare`, `diagnose`, `hacking` and `train`. Ops' config holds options."""

import json
from collections.abc import Callable
from typing import Any

import dagster as dg

from assets.factory import AssetFactory
from pipelines.services import open_compute
from pmdc.config.cluster import RayConfig
from pmdc.diagnostics.tables import as_json
from pmdc.stages.compare import compare_models
from pmdc.stages.diagnose import diagnose_models
from pmdc.stages.hacking.check import check_for_hacking
from pmdc.stages.train import train_model

COMPARE, DIAGNOSE, HACKING, TRAIN = "compare", "diagnose", "hacking", "train"


def compare_job(factory: AssetFactory, resources: dict[str, Any]) -> dg.JobDefinition:
    def compare(context: dg.OpExecutionContext) -> Any:
        run = getattr(context.resources, factory.resource).run
        return _shown(context, compare_models(run, **context.op_config))

    options = {
        "models": dg.Field([str], description="The challengers, then the incumbent."),
        "budget": dg.Field(dg.Noneable(int), default_value=None),
        "challengers": dg.Field(int, default_value=1),
        "best_of": dg.Field(dg.Noneable(int), default_value=None),
    }
    return _job(factory.name(COMPARE), compare, options, resources, "Ship, keep or undecided.")


def diagnose_job(factory: AssetFactory, resources: dict[str, Any]) -> dg.JobDefinition:
    def diagnose(context: dg.OpExecutionContext) -> Any:
        diagnosed = diagnose_models(
            getattr(context.resources, factory.resource).run.in_memory(), **context.op_config
        )
        _shown(context, as_json(diagnosed))
        return diagnosed

    options = {"models": dg.Field([str], default_value=[], description="Default: all.")}
    return _job(factory.name(DIAGNOSE), diagnose, options, resources, "Probes reward models for faults.")


def hacking_job(factory: AssetFactory, resources: dict[str, Any]) -> dg.JobDefinition:
    def hacking(context: dg.OpExecutionContext) -> Any:
        run = getattr(context.resources, factory.resource).run
        return _shown(context, check_for_hacking(run, **context.op_config))

    options = {
        "reward": dg.Field(str, description="The reward model that the policy is trained on."),
        "budget": dg.Field(dg.Noneable(int), default_value=None),
        "source": dg.Field(dg.Noneable(str), default_value=None),
        "export": dg.Field(dg.Noneable(str), default_value=None, description="A .jsonl file to write."),
    }
    return _job(factory.name(HACKING), hacking, options, resources, "Is the policy hacking its reward?")


def train_job() -> dg.JobDefinition:
    def train(context: dg.OpExecutionContext) -> Any:
        with open_compute(RayConfig(address=context.op_config.get("ray_address"))) as compute:
            return _shown(context, train_model(context.op_config, compute))

    return _job(TRAIN, train, dg.Permissive(), {}, "Trains a reward model. Start it with `pmdc train`.")


def _job(
    name: str, work: Callable[..., Any], options: Any, resources: dict[str, Any], description: str
) -> dg.JobDefinition:
    op = dg.op(name=f"{name}_op", config_schema=options, required_resource_keys=set(resources))(work)
    return dg.GraphDefinition(name, node_defs=[op]).to_job(
        description=description,
        resource_defs={**resources, "io_manager": dg.mem_io_manager},
        executor_def=dg.in_process_executor,
    )


def _shown(context: dg.OpExecutionContext, result: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(json.dumps(result, default=str), parse_constant=lambda _: None)
    context.add_output_metadata({"result": dg.MetadataValue.json(plain)})
    return result
