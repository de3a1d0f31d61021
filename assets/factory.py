"""Makes one tournament's assets, under its prefix, from the config alone."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from assets.ops import Prepare, Stage, check_op, stage_op
from pmdc.config.schema import Config
from pmdc.core.digests import digest
from pmdc.core.sections import Section
from pmdc.stages.outputs import Output
from pmdc.stages.run import Run
from pmdc.stages.versions import version_of
from pmdc.store.store import Store


@dataclass(frozen=True)
class FatalCheck:
    """The check that fails an asset's node where its stage's output has a `problem`."""

    name: str
    description: str
    output_of: Callable[[Run], Output | None]


class AssetFactory:
    """Gives a tournament's keys, names and versions, and wraps each stage as an asset."""

    def __init__(self, config: Config, prefix: str | None = None) -> None:
        self.config = config
        self._prefix = [prefix] if prefix else []
        self._memo = Store(config.store).memo
        self._versions: dict[int, str | None] = {}
        self.resource = self.name("tournament")
        self.nights = dg.DynamicPartitionsDefinition(name=self.name("nights")) if config.has_draws else None

    def name(self, name: str) -> str:
        """Of a job, a trigger or a group."""
        return "_".join([*self._prefix, name])

    def key(self, *path: str) -> dg.AssetKey:
        """A name that Dagster would refuse is spelt in characters that it takes."""
        spelt = ((part, re.sub(r"[^A-Za-z0-9_.-]+", "_", part)) for part in path)
        return dg.AssetKey([*self._prefix, *(b if a == b else f"{b}_{digest(a)[:6]}" for a, b in spelt)])

    def step(self, key: dg.AssetKey) -> str:
        """The key of the step that runs this asset's stage."""
        return f"{_op_name(key)}.{_op_name(key)}_compute"

    def version(self, entry: Section | None) -> str | None:
        if id(entry) not in self._versions:
            self._versions[id(entry)] = version_of(entry, self._memo)
        return self._versions[id(entry)]

    def asset(
        self,
        key: dg.AssetKey,
        stage: Stage,
        *,
        deps: Iterable[dg.AssetKey] = (),
        version: object,
        prepare: Prepare | None = None,
        checks: Mapping[str, str] | None = None,
        fatal: FatalCheck | None = None,
        group: str = "tournament",  # one for most, because the UI folds several and would hide the models
        nightly: bool = True,
        kind: str | None = None,
        even_alone: bool = False,
        description: str,
        metadata: Mapping[str, Any] | None = None,
    ) -> dg.AssetsDefinition:
        """`checks` has each one's description. With `even_alone` it runs though no parent materialised."""
        name, parents = _op_name(key), {_op_name(parent): parent for parent in deps}
        described = {**(checks or {}), **({fatal.name: fatal.description} if fatal else {})}
        specs = {
            each: dg.AssetCheckSpec(each, asset=key, description=text) for each, text in described.items()
        }
        outputs = {each: spec.get_python_identifier() for each, spec in specs.items()}
        own = ["result", *(outputs[each] for each in checks or ())]
        compute = stage_op(f"{name}_compute", key, self.resource, stage, own, prepare)

        @dg.graph(
            name=name,
            ins=dict.fromkeys(parents, dg.GraphIn()),
            out=dict.fromkeys(["result", *outputs.values()], dg.GraphOut()),
        )
        def graph(**inputs: Any) -> Any:
            after = list(inputs.values())
            if even_alone:  # Dagster skips an op only when every input of its fan-in is missing
                after.append(dg.op(name=f"{name}_start", out=dg.Out(dg.Nothing))(_start)())
            given = compute(after) if after else compute()
            found = {each: getattr(given, each) for each in own}
            if fatal:
                verify = check_op(f"{name}_check", key, self.resource, fatal.name, fatal.output_of)
                found[outputs[fatal.name]] = verify(given.finished)
            return found

        return dg.AssetsDefinition.from_graph(
            graph,
            keys_by_input_name=parents,
            keys_by_output_name={"result": key},
            check_specs=list(specs.values()),
            partitions_def=self.nights if nightly else None,
            group_name=self.name(group),
            descriptions_by_output_name={"result": description},
            metadata_by_output_name={"result": metadata},
            tags_by_output_name={"result": {f"dagster/kind/{kind}": ""} if kind else None},
            code_versions_by_output_name={"result": version if isinstance(version, str) else digest(version)},
        )


def _start() -> None:
    """Lets the next op run."""


def _op_name(key: dg.AssetKey) -> str:
    """The digest keeps a-b apart from a_b."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', '_'.join(key.path))[:60]}_{digest(key.path)[:6]}"
