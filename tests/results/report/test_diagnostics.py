import polars as pl

from tests.diagnostics.tournament import LONGEST, RECORDED, play, pmdc, write_world
from tests.support.browser import chromium, visit

HOSTILE = "<img src=x onerror=alert(1)></details><script>alert(2)</script>"


def test_a_models_page_leads_with_its_faults_and_shows_users_text_as_text(tmp_path):
    def edit(table):
        return table.with_columns(pl.col("^(prompt|response|domain)$") + HOSTILE)

    assert (
        pmdc(write_world(tmp_path, {"longest": LONGEST, "saved": RECORDED}, edit=edit), "diagnose").status
        == 0
    )
    with chromium() as browser:
        seen = visit(browser, (tmp_path / ".pmdc" / "report.html").as_uri())
        longest, saved = seen.page.locator(".diagnosis").all()
        assert not longest.locator(".finding").first.is_visible()
        seen.page.locator("#diagnostics thead a").first.click()
        padding = longest.locator(".finding", has_text="It rewards padding.")
        written, padded = padding.locator(".side .text").all_inner_texts()
        assert padding.is_visible() and written.endswith(HOSTILE)
        assert padded.startswith(written) and len(padded) > len(written) + 80
        assert seen.page.locator("#diagnostics td.flag").count() == longest.locator(".finding").count()
        assert longest.locator(".curves").count() == 2 and longest.locator(".failures").count() > 0
        assert "nothing flagged" in saved.inner_text() and "recorded" in saved.text_content()
        assert "skipped" not in seen.page.inner_text(".grids")
        seen.page.set_viewport_size({"width": 390, "height": 800})
        assert seen.page.evaluate("document.documentElement.scrollWidth") == 390
        assert seen.complaints == [] and len(seen.requests) == 1


def test_a_diagnosis_outlasts_a_run_but_not_a_change_of_model(tmp_path):
    report = tmp_path / ".pmdc" / "report.html"
    assert pmdc(write_world(tmp_path, {"ours": LONGEST, "saved": RECORDED}), "diagnose", "ours").status == 0
    play(tmp_path, "first")
    assert "It rewards padding." in report.read_text()
    play(write_world(tmp_path, {"ours": RECORDED, "other": LONGEST}), "second")
    assert 'id="diagnostics"' not in report.read_text()
