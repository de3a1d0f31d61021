"""format-1/ is a tournament and its store as the first release wrote them. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.llm_server import LLMServer, failure
from tests.support.tournaments import Folder, work


def test_a_store_of_format_1_opens_whole_and_nothing_is_redone(tmp_path):
    folder = Folder(tmp_path)
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path, dirs_exist_ok=True)
    folder.store = tmp_path / "store"
    written = json.loads((tmp_path / "ranking.json").read_text())
    with LLMServer(lambda request: failure(401)) as server:
        folder.config_file.write_text(folder.config_file.read_text().replace("SERVER", server.url))
        result = folder.play()
    assert not server.requests
    assert (result.problems, result.work) == ([], work(tiny=0, good=0, longest=0))
    read = folder.pmdc("ranking", "--run", written["run_id"], "--json").json
    assert {key: read[key] for key in written} == written
    assert set(folder.sql("FROM verdicts")["oracle"]) == {"human", "openai"}
    ratings = result.ranking.filter(method="bradley_terry")["value"].to_list()
    assert ratings == pytest.approx([row["value"] for row in written["rankings"]["bradley_terry"]])
