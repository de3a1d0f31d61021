"""What workspace.yaml loads: the definitions of the tournament in $PMDC_CONFIG or the working directory."""

import os
from pathlib import Path

import dagster as dg

from pipelines.graph import build_graph
from pipelines.home import HOME
from pipelines.opening import look_at
from pipelines.schedule import failure_sensor, nightly_schedule
from pipelines.sensor import roster_sensor
from pmdc.config.loading import load_config
from pmdc.config.schema import Config


def build_definitions(config: Config) -> dg.Definitions:
    planned = look_at(config)
    graph = build_graph(planned)
    if not config.has_tournament:
        return graph
    sensors = [roster_sensor(planned), *([failure_sensor(config)] if config.webhook else [])]
    return dg.Definitions.merge(graph, dg.Definitions(schedules=[nightly_schedule(config)], sensors=sensors))


@dg.definitions
def definitions() -> dg.Definitions:
    folder = Path.cwd().parent if Path.cwd().name == HOME else Path.cwd()
    return build_definitions(load_config(Path(os.environ.get("PMDC_CONFIG") or folder / "tournament.yaml")))
