"""What users' programs and stores depend on, as JSON. Each release-N.json holds it as a release gave it."""

import json
import shutil
from pathlib import Path

import typer
from pydantic_core import PydanticUndefined, to_jsonable_python

from pipelines.cli.main import _application
from pipelines.definitions import definitions
from pmdc.config.loading import load_config
from pmdc.core.memo import Memo
from pmdc.core.sections import Section
from tests.support.tournaments import Folder, pmdc, recorded

HERE = Path(__file__).parent


def commands():
    """Each command's arguments and flags, with their defaults."""
    found = typer.main.get_command(_application([])).commands
    return {
        name: {
            flag if flag.startswith("-") else f"argument {place}": str(parameter.default)
            for place, parameter in enumerate(command.params)
            for flag in parameter.opts
        }
        for name, command in found.items()
    }


def config_keys():
    """The keys and defaults of each section and kind. Classes' names are private, so they are left out."""

    def default(field):
        value = field.get_default(call_default_factory=True)
        if isinstance(value, Section):
            return "a section"
        return "required" if value is PydanticUndefined else to_jsonable_python(value)

    def leaves(section):
        return [section, *(leaf for child in section.__subclasses__() for leaf in leaves(child))]

    keys = (
        {field.alias or name: default(field) for name, field in section.model_fields.items()}
        for section in leaves(Section)
        if section.__module__.startswith("pmdc.") and not section.__abstractmethods__
    )
    return [json.loads(each) for each in sorted({json.dumps(each, sort_keys=True) for each in keys})]


def fingerprints(path):
    """Of every kind in kinds.yaml, at its defaults and with them changed."""
    shutil.copytree(HERE.parent / "store" / "format-1", path, dirs_exist_ok=True)
    shutil.copy(HERE / "kinds.yaml", path)
    shutil.copytree(path / "tiny", path / "other")
    (path / "other" / "generation_config.json").write_text("{}")
    (path / "labels.csv").write_text("prompt_id,response_id,quality\np000,r0,1\np000,r1,0\n")
    (path / "mine.py").write_text("def reward(prompts, responses):\n    return [1] * len(responses)\n")
    config, memo = load_config(path / "kinds.yaml"), Memo()
    return {
        "candidates": {name: spec.fingerprint(memo) for name, spec in config.candidates.items()},
        "reward_models": {name: spec.fingerprint(memo) for name, spec in config.reward_models.items()},
        "oracles": [spec.fingerprint(memo) for spec in (config.oracle, *config.oracle.oracles)],
    }


def graph(path, monkeypatch):
    """What `pipelines.definitions:definitions` names."""
    learner = {"model": "tiny"}
    data = {"chat": {"path": "a.jsonl"}, "code": {"path": "b.jsonl"}}
    transfer = {"data": data, "teacher": learner, "student": learner}
    folder = Folder(path, diagnostics={}, transfer=transfer, webhook={"url": "http://127.0.0.1:1"})
    shutil.copytree(HERE.parent / "store" / "format-1" / "tiny", path / "tiny")
    folder.enter(**{"a b/c": recorded("late")})
    monkeypatch.setenv("PMDC_CONFIG", str(folder.config_file))
    loaded = definitions().get_repository_def()
    return {
        "assets": sorted(key.to_user_string() for key in loaded.asset_graph.get_all_asset_keys()),
        "checks": sorted(key.to_user_string() for key in loaded.asset_graph.asset_check_keys),
        "jobs": sorted(name for name in loaded.job_names if not name.startswith("__")),
        "triggers": sorted(each.name for each in (*loaded.schedule_defs, *loaded.sensor_defs)),
    }


def outputs(path):
    """The shapes of each command's JSON, the database's columns, and the results themselves."""
    folder = Folder(path, estimate={"budget": 40}, nightly={"prompts": 24})
    folder.enter(longest={"kind": "length"})
    lines = {
        "plan": ["plan", "--night", "first"],
        "check": ["check"],
        "run": ["run", "--night", "first"],
        "ranking": ["ranking"],
        "ranking --list": ["ranking", "--list"],
        "compare": ["compare", "good", "poor"],
        "diagnose": ["diagnose", "longest"],
        "replay": ["replay", "--budget", "20", "--seeds", "1"],
        "report": ["report"],
        "export": ["export", "pairs", path / "pairs.jsonl"],
        "label --export": ["label", "--all", "--export", path / "sheet.csv"],
        "label --import": ["label", "--import", path / "sheet.csv"],
        "gc": ["gc", "--dry-run"],
        "promote": ["promote", "fair"],
        "run with an incumbent": ["run", "--night", "second"],
        "add": ["add", "late", "late", "--kind", "recorded", "--set", "path=scores.parquet"],
    }
    said = {name: folder.pmdc(*arguments, "--json").json for name, arguments in lines.items()}
    said["init"] = pmdc("init", path / "new", "--json").json
    columns = folder.sql("SELECT table_name, column_name, data_type FROM information_schema.columns")
    return {
        "json": {name: sorted(set(_shape(document))) for name, document in said.items()},
        "columns": sorted(" ".join(row) for row in columns.iter_rows() if not row[0].startswith("_")),
        "results": {
            "plan": said["plan"]["work"],
            "run": {key: said["run"][key] for key in ("rankings", "duels", "work", "audit", "night")},
            "compare": said["compare"],
        },
    }


def _shape(value, place=""):
    if isinstance(value, dict):
        return [line for key, each in value.items() for line in _shape(each, f"{place}.{key}")] or [place]
    if isinstance(value, list):
        return [place, *(line for each in value for line in _shape(each, f"{place}[]"))]
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return [place] if value is None else [place, f"{place}: {kind}"]
