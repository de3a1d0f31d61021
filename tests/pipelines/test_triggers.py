"""The schedule and the sensor, tick by tick. test_serve.py leaves the ticks to the real daemon."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from pipelines.definitions import build_definitions
from pmdc.config.loading import load_config
from pmdc.store.store import Store
from tests.support.tournaments import DOWNSTREAM, Folder


@pytest.fixture
def instance():
    with dg.DagsterInstance.local_temp(overrides={"telemetry": {"enabled": False}}) as instance:
        yield instance


def load(folder):
    return build_definitions(load_config(folder.config_file))


def test_each_scheduled_night_draws_other_prompts(tmp_path, instance):
    folder = Folder(tmp_path, nightly={"prompts": 15})
    definitions, draws = load(folder), []
    for day in (1, 2):
        context = dg.build_schedule_context(instance, datetime(2027, 1, day, 2, tzinfo=UTC))
        request = definitions.resolve_schedule_def("nightly")(context)
        job = definitions.resolve_job_def("tournament")
        run = job.execute_in_process(instance=instance, tags=request.tags)
        draws.append(set(folder.sql("SELECT prompt_id FROM pairs WHERE run_id = ?", run.run_id)["prompt_id"]))
    assert all(draws) and not draws[0] & draws[1]


def test_a_new_model_gets_one_run_of_what_depends_on_it(tmp_path, instance):
    folder, cursors = Folder(tmp_path), [None]

    def tick(definitions):
        context = dg.build_sensor_context(instance, cursors[-1])
        result = definitions.resolve_sensor_def("roster_changes")(context)
        cursors.append(result.cursor)
        return result.run_requests or result.skip_reason.skip_message

    folder.play()
    before = load(folder)
    assert tick(before) == "No model has changed."

    folder.enter(longest={"kind": "length"})
    assert tick(before) == "Waiting for the daemon to load the change."
    after = load(folder)
    with Store(folder.store).writing():
        assert tick(after) == "Waiting for the run in progress."
    (request,) = tick(after)
    assert {key.to_user_string() for key in request.asset_selection} == {"scores/longest"} | DOWNSTREAM
    assert tick(after) == "This change has had its run."

    folder.play()
    assert tick(after) == "No model has changed."
