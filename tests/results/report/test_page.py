"""The report in a real browser."""

import json

import pytest

from pmdc.results.publication import publish
from pmdc.results.report import charts, recent
from pmdc.results.report.page import write_report
from pmdc.results.report.published import open_published
from pmdc.results.report.sections import history, pairs
from pmdc.store.store import Store
from tests.results.report.played import play, rollouts, write_tournament
from tests.support.browser import chromium, visit

MARKUP = " </script><!--<img src=x onerror=alert(1)>\"'&amp;{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    benchmark = {"scores": {"sharp": 1.0, "fair": 2.0, "blunt": 3.0}}
    sections = {"estimate": {"budget": 40}, "nightly": {"prompts": 20}, "benchmark": benchmark}
    config = write_tournament(tmp_path_factory.mktemp("nights"), rollouts(), **sections)
    for run_id, night in [("first", "mon"), ("second", "tue"), ("again", "tue"), ("last", "wed")]:
        store = play(config, run_id, night)
    return store


@pytest.fixture
def show(browser, tmp_path):
    """Every page must ask for nothing and complain of nothing."""
    visits = []

    def show(store, run_id=None, **options):
        write_report(store.database, run_id, tmp_path / "report.html")
        visits.append(visit(browser, (tmp_path / "report.html").as_uri(), **options))
        return visits[-1].page

    yield show
    for seen in visits:
        seen.page.close()
        assert (len(seen.requests), seen.complaints) == (1, [])


def rows_of(store, sql):
    with open_published(store.database, None) as published:
        return published.query(sql).rows()


def shown_pairs(page):
    more = page.locator("#pairs-more")
    while more.is_visible():
        more.dispatch_event("click")
    ids = page.locator(".pair .about, .pair .id").all_text_contents()
    return sorted((about.split(" · ")[0], a, b) for about, a, b in zip(*[iter(ids)] * 3, strict=True))


def test_the_page_shows_the_databases_figures(show, nights):
    page = show(nights)
    assert page.text_content("h1") == "Ship sharp."
    expected = {"ranking", "duels", "domains", "history", "reshuffle", "audit", "pairs", "roster"}
    assert {section.get_attribute("id") for section in page.locator("main > section").all()} == expected

    sql = "SELECT model, value, low, high FROM latest_ranking WHERE method = 'pooled_accuracy' ORDER BY rank"
    table = page.locator("#ranking table").first
    ticks = {float(tick.text_content()[:-1]) / 100: middle(tick) for tick in table.locator(".tick").all()}
    (least, left), *_, (most, right) = ticks.items()
    for row, (model, value, low, high) in zip(
        table.locator("tbody tr").all(), rows_of(nights, sql), strict=True
    ):
        assert f"{model} {value:.1%} {low:.1%} to {high:.1%}" in " ".join(row.text_content().split())
        place = left + (right - left) * (value - least) / (most - least)
        assert middle(row.locator(".point")) == pytest.approx(place, abs=1.5)

    order = page.locator("#duels tbody th").all_text_contents()
    for model, rival, rate in rows_of(
        nights, "SELECT model, opponent, win_rate FROM win_rates WHERE run_id = 'last'"
    ):
        cell = f'a[data-model="{order.index(model)}"][data-rival="{order.index(rival)}"]'
        assert page.text_content(cell) == f"{100 * rate:.0f}"


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2


def test_the_filters_agree_with_sql(show, nights):
    page = show(nights)
    ids = "SELECT prompt_id, response_a, response_b FROM"
    duel = f"{ids} duel_pairs WHERE run_id = 'last' AND model = 'blunt' AND opponent = 'fair'"
    page.click('#duels a[data-model="2"][data-rival="1"]')
    assert shown_pairs(page) == sorted(rows_of(nights, duel)) != []
    page.select_option("[name=result]", "lost")
    page.select_option("[name=domain]", label="maths")
    assert (
        shown_pairs(page) == sorted(rows_of(nights, f"{duel} AND result = 'loss' AND domain = 'maths'")) != []
    )

    card = page.locator(".pair").first
    assert "fair" in card.locator(".won .chip").all_text_contents()
    assert "blunt" in card.locator(".side:not(.won) .chip").all_text_contents()
    assert card.locator(".won .text").text_content() > card.locator(".side:not(.won) .text").text_content()
    assert "quality" in card.locator(".reason .text").text_content()

    number = int(shown_pairs(page)[0][0][1:])
    page.fill("[name=words]", f"ANSWER {number} of")
    assert [pair[0] for pair in shown_pairs(page)] == [f"p{number:03}"]


def test_history_has_each_nights_last_run_up_to_this_one(nights):
    for run_id, labels in [(None, ["mon", "tue", "wed"]), ("again", ["mon", "tue"]), ("first", None)]:
        with open_published(nights.database, run_id) as published:
            assert (history.gather(published) or {}).get("labels") == labels


def test_one_click_leads_from_a_model_to_the_pairs_that_it_lost(show, nights):
    page = show(nights)
    lost = rows_of(
        nights,
        """SELECT prompt_id, response_a, response_b FROM pairs JOIN pair_scores
            USING (run_id, prompt_id, response_a, response_b)
        WHERE run_id = 'last' GROUP BY ALL
        HAVING bool_or(model = 'blunt' AND choice != outcome) AND bool_or(choice = outcome)""",
    )
    link = page.locator("#ranking tr", has_text="blunt").locator(".lost a")
    assert link.inner_text() == f"{len(lost)} pairs"
    link.click()
    assert 0 <= page.locator("#pairs").bounding_box()["y"] < 200
    assert shown_pairs(page) == sorted(lost)


def test_the_history_reads_only_the_nights_that_it_shows(nights, monkeypatch):
    monkeypatch.setattr(recent, "MOST_POINTS", 2)
    with open_published(nights.database, None) as published:
        assert [run["run_id"] for run in recent._recent_runs(published)] == ["second", "again", "last"]
        assert history.gather(published)["labels"] == ["tue", "wed"]


def test_gold_leads_the_page_and_shows_where_the_judge_is_wrong(show, tmp_path):
    rows = rollouts(60)
    backwards = (json.dumps(row | {"quality": -row["quality"]}) for row in rows)
    (tmp_path / "judge.jsonl").write_text("\n".join(backwards))
    judge, gold = ({"kind": "labels", "path": name} for name in ("judge.jsonl", "rollouts.jsonl"))
    sections = {"estimate": {"budget": 60}, "oracle": judge, "gold": {"oracle": gold, "budget": 100}}
    page = show(play(write_tournament(tmp_path, rows, **sections)), viewport={"width": 390, "height": 800})
    assert page.inner_text("h1") == "Ship sharp."
    assert "contradict the judge's ranking: its leader, blunt" in page.inner_text(".notes")
    assert page.inner_text("#ranking summary").startswith("Gold accuracy")
    assert page.locator("#gold tr.flagged td.bad").all_inner_texts() == ["0%", "0%"]
    assert page.evaluate("[...document.querySelectorAll('#gold .scroll')].every(e => e.scrollWidth <= 390)")


def test_best_of_n_has_a_curve_for_each_model_and_fits_a_phone(show, tmp_path):
    config = write_tournament(tmp_path, rollouts(), estimate={"budget": 90, "best_of": 3})
    page = show(play(config), viewport={"width": 390, "height": 800})
    assert page.inner_text("#ranking summary").startswith("Best of n")
    assert page.locator("#best_of_n polyline").count() == 3
    assert page.locator("#best_of_n tbody tr").first.inner_text().split()[-2] == "83.3%"
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_users_text_stays_text(show, tmp_path):
    noise = {f"one{MARKUP}": 0.5, f"`two{MARKUP}": 2.0}
    sections = {"estimate": {"budget": 10}, "benchmark": {"scores": noise}}
    config = write_tournament(tmp_path, rollouts(12, noise, MARKUP), noise, **sections)
    play(config, "first", f"mon{MARKUP}")
    page = show(play(config, "second", f"tue{MARKUP}"))
    assert page.locator("img").count() == 0
    for place in ("h1", "#ranking .name", "#domains thead", ".pair .prompt", ".side .text", ".side .chip"):
        assert MARKUP[:16] in page.locator(place).first.text_content()
    assert page.locator(".pair .prompt").first.text_content().endswith(MARKUP)


def test_a_run_with_no_ranking_says_why_and_still_shows_its_pairs(show, tmp_path):
    rows = [row | {"quality": 1, "flat": 0} for row in rollouts(8)]
    page = show(play(write_tournament(tmp_path, rows, ["sharp", "blunt", "flat"])))
    assert page.text_content("h1") == "This run has no ranking."
    assert "flat was dropped" in page.text_content(".notes")
    assert "Dropped" in page.text_content("#roster")
    assert page.locator(".pair .about").first.text_content().endswith("a tie")


def test_a_database_with_no_run_has_a_page(show, tmp_path):
    store = Store(tmp_path / "store")
    with store.writing():
        publish(store)
    assert show(store).text_content("h1") == "No tournament has been run yet."


def test_a_large_run_is_cut_to_size_and_says_so(show, nights, monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 7)
    monkeypatch.setattr(pairs, "MOST_CHARACTERS", 200)
    page = show(nights)
    assert len(shown_pairs(page)) == 7
    assert "holds the first 7 of" in page.text_content("#pairs")
    assert "characters left out" in page.locator(".side .text").first.text_content()


@pytest.mark.parametrize(
    "values", [[0.496, 0.88], [-19.6, 3], [1, 1], [0.7, 0.7001], [None, float("nan"), 2]]
)
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    scale = charts.axis(values)
    assert 2 <= len(scale.ticks) <= 7
    assert all(0 <= scale.at(value) <= 1 for value in values if charts.is_known(value))
