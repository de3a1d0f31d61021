"""Each format-N/ is a tournament and its store as a release wrote them. Never regenerate one."""

import json
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pmdc.store.store import FORMAT
from tests.support.llm_server import LLMServer, failure
from tests.support.tournaments import Folder, work


def play_on(name, path, night=None):
    """Its server refuses every call, and must get none."""
    folder = Folder(path)
    shutil.copytree(Path(__file__).with_name(name), path, dirs_exist_ok=True)
    folder.store = path / "store"
    with LLMServer(lambda request: failure(401)) as server:
        folder.config = YAML().load(folder.config_file.read_text().replace("SERVER", server.url))
        folder.configure()
        result = folder.play(night)
    assert not server.requests
    assert json.loads((folder.store / "format.json").read_text()) == {"format": FORMAT}
    return folder, result, json.loads((path / "ranking.json").read_text())


def test_a_store_of_format_1_opens_whole_and_nothing_is_redone(tmp_path):
    folder, result, written = play_on("format-1", tmp_path)
    assert (result.problems, result.work) == ([], work(tiny=0, good=0, longest=0))
    read = folder.pmdc("ranking", "--run", written["run_id"], "--json").json
    assert {key: read[key] for key in written} == written
    assert set(folder.sql("FROM verdicts")["oracle"]) == {"human", "openai"}
    ratings = result.ranking.filter(method="bradley_terry")["value"].to_list()
    assert ratings == pytest.approx([row["value"] for row in written["rankings"]["bradley_terry"]])


def test_a_store_of_format_2_opens_whole_with_its_pooled_nights_and_promotions(tmp_path):
    folder, result, written = play_on("format-2", tmp_path, "2026-01-02")
    assert (result.problems, result.work) == ([], work(good=0, fair=0))
    read = folder.pmdc("ranking", "--run", written["run_id"], "--json").json
    assert {key: read[key] for key in written} == written
    pooled = result.ranking.filter(method="pooled_accuracy")["value"].to_list()
    assert pooled == pytest.approx([row["value"] for row in written["rankings"]["pooled_accuracy"]])
    assert folder.sql("SELECT nights FROM decisions WHERE run_id = ?", result.run.id).item() == 2
    for table, rows in json.loads((tmp_path / "rows.json").read_text()).items():
        earlier = folder.sql(f"FROM {table}")
        if "run_id" in earlier.columns and table != "latest_ranking":
            earlier = earlier.filter(earlier["run_id"].ne_missing(result.run.id))
        assert earlier.height == rows, table
    assert folder.pmdc("promote", "--undo").status == 0
    assert "incumbent" not in folder.config_file.read_text()
