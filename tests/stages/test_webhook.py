import pytest

from tests.support.llm_server import LLMServer, Raw, prefers
from tests.support.rewards import python_model
from tests.support.tournaments import Folder, recorded


@pytest.fixture
def hook():
    with LLMServer(lambda request: Raw(200, {})) as server:
        yield server


@pytest.fixture
def folder(tmp_path, hook, monkeypatch):
    monkeypatch.setenv("HOOK", f"{hook.url}/s3cret")
    return Folder(tmp_path, webhook={"url_env": "HOOK"})


def test_a_new_leader_or_a_failure_is_announced_and_a_rerun_is_not(folder, hook):
    folder.enter(good=None)
    folder.play()
    folder.play()
    assert not hook.requests
    folder.enter(good=recorded("good"))
    folder.play()
    folder.enter(flat=python_model("Constant"))
    folder.play()
    (folder.path / "prompts.jsonl").unlink()
    folder.run(status=2)
    leader, dropped, failed = (request.body for request in hook.requests)
    assert (leader["event"], leader["leaders"], leader["previous"]) == ("new_leader", ["good"], ["fair"])
    assert dropped["event"] == failed["event"] == "failure"
    assert "flat was dropped" in dropped["text"] and "prompts.jsonl" in failed["text"]


def test_a_nights_news_is_told_once_and_a_quiet_night_only_if_asked(tmp_path, hook):
    sections = {"nightly": {"prompts": 60}, "estimate": {"budget": 120}, "webhook": {"url": hook.url}}
    folder = Folder(tmp_path, prompts=240, **sections)
    folder.play("mon")
    folder.play("tue")
    assert not hook.requests
    folder.enter(poor=None)
    result = folder.run("--night", "wed")
    folder.play("wed")
    (told,) = (request.body for request in hook.requests)
    assert (told["event"], told["decision"], told["changes"]) == (
        "changes",
        result["decision"],
        result["changes"],
    )
    assert told["text"].startswith(f"pmdc: {result['answer']}\nSince the night of tue:\n")
    assert "- poor left." in told["text"] and "on the word of your labels" in told["text"]

    folder.configure(webhook={"url": hook.url, "every_run": True})
    folder.play("thu")
    assert "Nothing moved beyond noise." in hook.requests[-1].body["text"]


def test_a_judges_leader_is_an_opinion_until_gold_overturns_it(tmp_path, hook):
    gold = {"oracle": {"kind": "labels", "path": "labels.parquet"}, "budget": 80}
    with LLMServer(prefers(len)) as judge:
        folder = Folder(tmp_path, webhook={"url": hook.url}, oracle=judge.judge(), estimate={"budget": 60})
        folder.play()
        folder.enter(longest={"kind": "length"})
        folder.play()
        folder.configure(gold=gold)
        folder.play()
    opinion, checked = (request.body for request in hook.requests)
    first_sentence = opinion["text"].split(". ")[0]
    assert "judge" in first_sentence and "gold" in first_sentence
    assert (opinion["leaders"], opinion["decision"]["verified"]) == (["longest"], False)
    assert (checked["leaders"], checked["previous"]) == (["good"], ["longest"])
    assert (checked["decision"]["basis"], checked["decision"]["verified"]) == ("gold_accuracy", True)


@pytest.mark.parametrize("status", [500, 302])
def test_a_failing_webhook_is_a_warning_that_keeps_its_url_secret(folder, hook, status, caplog):
    hook.answer = lambda request: Raw(status, {}, {"Location": f"{hook.url}/elsewhere"})
    folder.enter(flat=python_model("Constant"))
    folder.play()
    assert f"status {status}" in caplog.text and "s3cret" not in caplog.text
    assert len(hook.requests) == 1
