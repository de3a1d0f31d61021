"""Where things lie on the page, on a phone and on a desk."""

import pytest

from pmdc.results.report.page import write_report
from pmdc.results.report.published import open_published
from pmdc.results.report.sections import steps
from tests.results.report.played import play, rollouts, write_tournament
from tests.support.browser import chromium, visit

RUN = "llama_3_8b_helpsteer_mix_lr3e5-checkpoint-"
NOISE = {f"{RUN}500": 4.0, f"{RUN}1000": 2.0, f"{RUN}2000": 0.9, f"{RUN}4000": 0.2, "production": 1.3}

# The texts that reach past the screen's edge, or past that of a box that cuts them.
CUT = """() => {
  const cut = [], range = document.createRange();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const parent = texts.currentNode.parentElement;
    if (parent.closest("nav, select") || !parent.checkVisibility()) continue;
    range.selectNode(texts.currentNode);
    const text = range.getBoundingClientRect();
    for (let box = parent; box && text.width; box = box.parentElement) {
      if (box !== document.body && getComputedStyle(box).overflowX === "visible") continue;
      const { left, right } = box.getBoundingClientRect();
      if (text.left < left - 1 || text.right > right + 1) cut.push(texts.currentNode.data);
    }
  }
  return cut;
}"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("checkpoints"), rollouts(90, NOISE)
    rows = [row | {"domain": f"domain-number-{at // 3 % 7}"} for at, row in enumerate(rows)]
    sections = {"estimate": {"budget": 25}, "nightly": {"prompts": 30}, "incumbent": "production"}
    sections["selection"] = {"k": 2}
    for day, left_out in [(1, 4000), (2, 4000), (3, 500)]:
        models = [name for name in NOISE if name != f"{RUN}{left_out}"]
        store = play(write_tournament(folder, rows, models, **sections), str(day), f"2026-03-0{day}")
    write_report(store.database, None, store.report)
    return store


@pytest.fixture(scope="module", params=[390, 1120])
def page(store, request):
    with chromium() as browser:
        yield visit(browser, store.report.as_uri(), viewport={"width": request.param, "height": 844}).page


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_no_text_is_cut_or_needs_sideways_scrolling(page):
    page.evaluate("document.querySelectorAll('details.ranking').forEach(each => each.open = true)")
    assert page.evaluate(CUT) == []
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_the_first_screen_has_the_answer_and_what_changed(page):
    assert f"{RUN}4000 entered" in page.inner_text("#changes")
    box = page.locator("#changes").bounding_box()
    assert box["y"] + box["height"] < 844


def test_the_ranking_has_whole_names_and_drawn_intervals(page):
    table = page.locator("#ranking table").first
    assert set(table.locator(".name").all_inner_texts()) == set(NOISE) - {f"{RUN}500"}
    assert max(each.bounding_box()["width"] for each in table.locator(".range").all()) > 10


def test_the_history_names_each_line_beside_the_latest_night(page):
    name, line = page.locator(".history .names li").first, page.locator(".history .model").first
    assert name.inner_text() == f"{RUN}4000"
    (x, y), box = centre(line.locator("circle").last), name.bounding_box()
    assert 0 < box["x"] - x < 20 and y == pytest.approx(centre(name)[1], abs=1.5)
    first, *_, last = page.locator(".history .nights text").all()
    assert last.text_content() == "2026-03-03"
    assert first.bounding_box()["x"] + first.bounding_box()["width"] < last.bounding_box()["x"]


def test_checkpoints_lie_at_their_steps_and_accuracies(page, store):
    with open_published(store.database, None) as published:
        values = {row["model"]: row["value"] for row in published.standings(published.method)}
    gone, *entered = (centre(each) for each in page.locator(".steps circle").all())
    (left, low), (x, y), (right, high) = entered
    assert [(each - left) / (right - left) for each in (gone[0], x)] == pytest.approx(
        [-1 / 6, 1 / 3], abs=0.01
    )

    def height(model):
        least, most = values[f"{RUN}1000"], values[f"{RUN}4000"]
        return pytest.approx(low + (high - low) * (values[model] - least) / (most - least), abs=1.5)

    assert y == height(f"{RUN}2000") and high < low
    assert page.locator(".steps .gone").count() == 1


@pytest.mark.parametrize(
    ("name", "path", "step"),
    [
        ("ours-global_step120", "runs/global_step120", "120"),
        ("ours-checkpoint-500-merged", "", "500"),
        ("ours-rm_0300", "runs/rm_0300", "0300"),
        ("llama-3", "meta/Llama-3-8B", None),
        ("internlm2-7b", "internlm/internlm2-7b", None),
    ],
)
def test_a_step_is_read_from_a_checkpoints_name_and_not_from_a_models_size(name, path, step):
    found = steps._numbered(name, path)
    assert (found and found[2]) == step
