"""Which model answers, and its report."""

from playwright.sync_api import expect

from tests.app.page.actions import PHONE, assert_fits, press, shown
from zcor.models.store.store import Store


def test_a_pinned_default_answers_and_any_version_can_be_picked(visit, site, several_models):
    older, newer = Store(several_models).versions("test")
    page = visit(site, refusals=[401])
    press(page, "Routine care")
    page.get_by_role("textbox", name="API key").fill(site.key)
    page.keyboard.press("Enter")
    expect(page.locator(".summary .provenance")).to_have_text(f"Model test, version {older}")
    box = page.get_by_role("combobox", name="Model")
    expect(box.locator("option:checked")).to_have_text(f"test (default), {older}")
    expect(box.locator("option")).to_have_count(3)

    box.select_option(f"test@{newer}")
    expect(page.locator(".summary .provenance")).to_have_text(f"Model test, version {newer}")
    press(page, "Already diagnosed")
    expect(page.locator(".withheld .provenance")).to_have_text(f"Model test, version {newer}")


def test_without_a_default_the_user_is_asked(visit, site):
    def without_default(route):
        listed = site.client.get("/v1/models", headers={"Authorization": f"Bearer {site.key}"}).json()
        route.fulfill(json=[model | {"default": False} for model in listed])

    page = visit(site, refusals=[401])
    page.route("**/v1/models", without_default)
    press(page, "Routine care")
    expect(page.get_by_role("alert")).to_contain_text("Which should answer?")
    expect(page.get_by_role("alert").get_by_role("button")).to_have_text(["another", "test"])
    page.get_by_role("alert").get_by_role("button", name="test").click()
    page.get_by_role("textbox", name="API key").fill(site.key)
    page.keyboard.press("Enter")
    expect(page.locator(".summary .provenance")).to_contain_text("Model test,")


def test_with_an_api_key_a_report_opens_and_survives_a_reload(visit, site):
    page = visit(site, "/#models", refusals=[401])
    page.set_viewport_size(PHONE)
    for typed in ("wrong", site.key):
        expect(page.locator("dialog .error")).to_be_visible(visible=typed == site.key)
        page.get_by_role("textbox", name="API key").fill(typed)
        page.keyboard.press("Enter")
    expect(page.locator(".model").first).to_contain_text("Gives the risk of dementia within 1 and 5 years")
    assert_fits(page)

    with page.expect_popup() as opened:
        page.get_by_role("button", name="Open report").first.click()
    report = opened.value
    for step in (report.wait_for_load_state, report.locator("a[href^='#']").first.click):
        step()
        expect(report.get_by_role("heading", level=1)).to_be_attached()
        report.reload()
        expect(report.get_by_role("heading", level=1)).to_be_attached()
        assert report.evaluate("window.opener") is None

    page.get_by_role("link", name="Risk").click()
    press(page, "Routine care")
    expect(shown(page, ".summary")).to_be_visible()


def test_an_imported_report_runs_no_script_and_fetches_nothing(browser, server):
    foreign = """<h1>Report</h1><script>window.ran = true</script><script src="docs.js"></script>
        <img src="icon.svg" onerror="window.ran = true">"""
    with browser.new_context() as context:
        context.route("**/v1/models/*/*/report", lambda route: route.fulfill(body=foreign))
        page, fetched = context.new_page(), []
        page.goto(f"{server.url}/#models")
        context.on("response", lambda response: fetched.append(response.url.rpartition("/")[2]))
        with page.expect_popup() as opened:
            press(page, "Open report")
        expect(opened.value.locator("img")).to_have_js_property("complete", True)
        assert opened.value.evaluate("[window.ran, document.images[0].naturalWidth]") == [None, 0]
        assert "report" in fetched and "docs.js" not in fetched
