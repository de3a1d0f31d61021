"""Whatever a release offered is still there. Add to the product freely; never edit a release-N.json."""

import json

import pytest

import pmdc
from tests.release import surface


@pytest.fixture(params=sorted(surface.HERE.glob("release-*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def lost(released, now, place=""):
    """Where `now` lacks or changes something of `released`. It may have further keys."""
    if isinstance(released, dict):
        return [
            fault
            for key, value in released.items()
            for fault in (lost(value, now[key], f"{place}.{key}") if key in now else [f"{place}.{key}"])
        ]
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return [fault for pair in zip(released, now, strict=True) for fault in lost(*pair, f"{place}[]")]
    same = now == (pytest.approx(released, abs=1e-6) if isinstance(released, float) else released)
    return [] if same else [f"{place}: {released!r} is now {now!r}"]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return surface.outputs(tmp_path_factory.mktemp("release"))


def test_the_python_names_stay(released):
    first = ["InputError", "ModelError", "PmdcError", "load_reward_model"]
    assert set(released.get("names", first)) <= set(pmdc.__all__)


def test_commands_keep_their_flags_and_defaults(released):
    assert lost(released["commands"], surface.commands()) == []


def test_the_config_keeps_its_keys_and_defaults(released):
    sections = surface.config_keys()
    assert [keys for keys in released["config"] if all(lost(keys, now) for now in sections)] == []


def test_fingerprints_stay_so_that_nothing_is_scored_or_bought_again(tmp_path, released):
    """Except the first release's of the reference checker and its chains, whose verdicts were often wrong."""
    before, now = released["fingerprints"], surface.fingerprints(tmp_path)
    for place in () if "names" in released else (0, 2, 3, 10):
        now["oracles"][place] = before["oracles"][place]
    assert lost(before, now) == []


def test_the_workspaces_target_keeps_its_assets_checks_jobs_and_triggers(tmp_path, monkeypatch, released):
    now = surface.graph(tmp_path, monkeypatch)
    assert [
        name for kind, names in released["graph"].items() for name in names if name not in now[kind]
    ] == []


def test_json_keeps_its_fields(outputs, released):
    for command, fields in released["json"].items():
        assert set(fields) - set(outputs["json"][command]) == set(), command


def test_tables_keep_their_columns(outputs, released):
    assert set(released["columns"]) - set(outputs["columns"]) == set()


def test_the_same_inputs_give_the_same_results(outputs, released):
    assert lost(released["results"], outputs["results"]) == []
