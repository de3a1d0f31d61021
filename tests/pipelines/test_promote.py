import shutil

import pytest

from pmdc.config.editing import with_incumbent
from pmdc.config.loading import load_config
from tests.support.tiny_models import save_classifier
from tests.support.tournaments import Folder, Here


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, prompts=90, incumbent="poor", estimate={"budget": 250})


def test_a_promotion_has_its_evidence_and_can_be_undone(folder):
    before = folder.config_file.read_text()
    run = folder.run()
    assert run["decision"]["verdict"] == "ship" and folder.config_file.read_text() == before
    first = folder.pmdc("promote", "fair", "--json").json
    assert (first["previous"], first["verdict"], first["run_id"]) == ("poor", "ship", run["run_id"])
    compared = folder.pmdc("compare", "good", "--json").json
    second = folder.pmdc("promote", "good", "--json").json
    assert (second["comparison_id"], second["low"]) == (compared["comparison_id"], compared["low"])
    assert "Promoted good in place of fair" in (folder.store / "report.html").read_text()

    assert "fair is the incumbent again" in folder.pmdc("promote", "--undo").out
    assert folder.pmdc("promote", "--undo").status == 0 and folder.config_file.read_text() == before
    assert folder.pmdc("promote", "--undo").status == 2
    assert folder.sql("SELECT count(undone_at) FROM promotions").item() == 2


def test_a_promotion_against_the_evidence_or_without_any_says_so(folder):
    assert "No run or comparison tested it against poor" in folder.pmdc("promote", "good").out
    folder.pmdc("compare", "poor")
    assert "Its last verdict was `keep`" in folder.pmdc("promote", "poor").out


def test_the_first_incumbent_rests_on_the_run_that_it_led(tmp_path):
    folder = Folder(tmp_path, prompts=90, estimate={"budget": 200})
    run = folder.run()
    row = folder.pmdc("promote", "good", "--json").json
    assert (row["previous"], row["verdict"], row["run_id"]) == (None, "ship", run["run_id"])
    assert "good is now the incumbent." in folder.run()["changes"]


@pytest.mark.parametrize(
    ("words", "message"), [(["god"], "Did you mean 'good'"), (["poor"], "already"), ([], "Name the model")]
)
def test_a_wrong_promotion_changes_nothing(folder, words, message):
    before = folder.config_file.read_text()
    outcome = folder.pmdc("promote", *words)
    assert outcome.status == 2 and message in outcome.err and folder.config_file.read_text() == before


def test_undo_leaves_alone_an_incumbent_that_was_set_by_hand(folder):
    folder.pmdc("promote", "good")
    folder.configure(incumbent="fair")
    assert (
        folder.pmdc("promote", "--undo").status == 2 and load_config(folder.config_file).incumbent == "fair"
    )


ROSTER = """# Our models
reward_models:
  a: {kind: length}  # short
  'no': {kind: length}
  '7': {kind: length}"""


@pytest.mark.parametrize("name", ["no", "7"])
@pytest.mark.parametrize(
    "text",
    [
        ROSTER,
        f"incumbent: a  # since May\n\n# stays\n{ROSTER}\n".replace("\n", "\r\n"),
        f"{ROSTER}\nincumbent:",
        f"incumbent:\n  a\n{ROSTER}",
        '{"reward_models": {"no": {"kind": "length"}, "7": {"kind": "length"}}}',
    ],
)
def test_the_config_keeps_its_comments_however_it_is_written(tmp_path, text, name):
    (path := tmp_path / "tournament.yaml").write_bytes(text.encode())
    edited, config = with_incumbent(path, name)
    assert config.incumbent == name and list(config.reward_models) == list(load_config(path).reward_models)
    assert edited.count("#") == text.count("#") and edited.count("\r") == text.count("\r")
    path.write_bytes(edited.encode())
    assert with_incumbent(path, None)[1].incumbent is None


def test_patterns_and_paths_name_checkpoints_and_the_incumbent_outlasts_latest(tmp_path, monkeypatch):
    monkeypatch.setattr("pipelines.services.RayCompute", Here)
    monkeypatch.chdir(tmp_path)
    for seed, place in enumerate(("run/step-9", "run/step-10", "elsewhere")):
        save_classifier(tmp_path / place, seed=seed)
    folder = Folder(tmp_path, prompts=10)
    folder.enter(ours={"kind": "classifier", "model": "run/step-*", "latest": 1})

    def compared(*words):
        found = folder.pmdc("compare", *words, "--json").json
        return found["challenger"], found["incumbent"]

    assert compared("ours", "run/step-9") == ("ours-step-10", "ours-step-9")
    assert folder.pmdc("promote", "ours", "--json").json["model"] == "ours-step-10"
    assert compared("./elsewhere") == ("./elsewhere", "ours-step-10")
    assert "pmdc add" in folder.pmdc("promote", "./elsewhere").err
    assert "no finished checkpoint" in folder.pmdc("compare", "run").err

    shutil.copytree("elsewhere", "run/step-11")
    assert list(load_config(folder.config_file).reward_models)[-2:] == ["ours-step-10", "ours-step-11"]
    assert compared("ours") == ("ours-step-11", "ours-step-10")
    save_classifier(tmp_path / "run" / "step-11", seed=5)
    assert "have changed since it was tested" in folder.pmdc("promote", "ours").out
    shutil.rmtree("run/step-11")
    assert (
        "The incumbent, ours-step-11, has no finished checkpoint"
        in load_config(folder.config_file).skipped[0]
    )
