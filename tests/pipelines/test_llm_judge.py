"""A tournament decided by a served judge, through the command."""

import threading
import time

from tests.support.llm_server import LLMServer, prefers
from tests.support.tournaments import Folder

likes_early_answers = prefers(lambda text: -int(text.split()[1]))


def test_a_plan_is_free_and_a_cap_falls_evenly_on_the_duels(tmp_path, monkeypatch):
    monkeypatch.delenv("JUDGE_KEY", raising=False)
    with LLMServer(likes_early_answers) as server:
        judge = server.judge(api_key_env="JUDGE_KEY", prices={"input": 1, "output": 5})
        folder = Folder(tmp_path, oracle=judge, cap={"calls": 18})
        plan = folder.pmdc("plan", "--json").json
        keyless = folder.pmdc("run")
        assert (keyless.status, server.requests) == (2, [])
        assert "JUDGE_KEY is not set" in keyless.err

        monkeypatch.setenv("JUDGE_KEY", "sk-test-0123456789")
        capped = folder.run(status=1)
        assert (capped["work"]["judged"], len(server.requests)) == (9, 18)
        assert folder.sql("SELECT min(wins_a + wins_b + ties) FROM duels").item() >= 9 // 3

        folder.configure(cap={})
        finished = folder.run()
    assert len(server.requests) == plan["calls"] == 2 * (9 + finished["work"]["judged"])
    assert folder.sql("SELECT bool_and(reason LIKE '%I weighed both%') FROM verdicts").item()
    assert not any(b"sk-test" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_after_a_kill_only_the_calls_in_flight_are_paid_twice(tmp_path):
    killed = threading.Event()

    def answer(request):
        if request.number >= 11:
            killed.wait(240)
        return likes_early_answers(request)

    with LLMServer(answer) as server:
        folder = Folder(tmp_path, oracle=server.judge(concurrency=4))
        with folder.start("run") as process:
            while len(server.requests) < 11 + 4:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            process.kill()
        killed.set()
        assert folder.run()["rankings"]["bradley_terry"]
    assert len(server.requests) == len({request.text for request in server.requests}) + 4
