from datetime import UTC, datetime, timedelta

import pytest

from locum.rounds.logbook import publish
from tests.support import browser
from tests.support.voyage import HOSTILE, season

pytestmark = pytest.mark.slow

PHONE, DESKTOP = (360, 740), (1280, 800)
PAGES = ("index.html", "cases-1.html", "cases/bug-1.html", "cases/pyjwt-1.html", "cases/waitress-1.html")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logbook")
    publish(season(HOSTILE + "W" * 150).save(folder / "project").path, folder / "a site #1")
    return folder / "a site #1"


@pytest.fixture(scope="module")
def chromium():
    with browser.launched() as launched:
        yield launched


@pytest.fixture
def visit(chromium, site):
    """Every test also holds the site to no error, no refusal by its own policy and no request outside its folder."""
    complaints, contexts = [], []

    def visit(size=DESKTOP, **settings):
        contexts.append(chromium.new_context(viewport={"width": size[0], "height": size[1]}, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url.startswith(site.as_uri()) or complaints.append(request.url))
        page.goto((site / "index.html").as_uri())
        return page

    visit.complaints = complaints
    yield visit
    for context in contexts:
        context.close()
    assert complaints == []


def violations(page):
    page.evaluate(browser.axe())
    found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
    return {each["id"]: [node["html"][:120] for node in each["nodes"]] for each in found}


@pytest.mark.parametrize(("size", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")])
def test_pages_are_accessible_fit_the_screen_and_keep_hostile_words_as_text(visit, site, size, scheme):
    page = visit(size, color_scheme=scheme)
    for name in PAGES:
        page.goto((site / name).as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert violations(page) == {}, name
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0], name
        assert "<script>window.struck=1</script><img src=x" in page.inner_text("main"), name
        assert page.evaluate("window.struck") is None
        assert page.locator("main :is(script, img), a[href^=javascript], a[href*=evil]").count() == 0
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)")
    assert (max(paper) < 60) == (scheme == "dark")


def test_the_judge_and_the_policy_both_have_teeth(visit):
    page = visit()
    page.evaluate("document.querySelector('main').insertAdjacentHTML('beforeend', '<button></button>')")
    assert "button-name" in violations(page)
    with page.expect_console_message():
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'struck = 1'}))")
    assert page.evaluate("window.struck") is None
    assert "Content Security Policy" in visit.complaints.pop()


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_the_first_screen_says_who_steers_for_how_long_and_what_waits(visit, size):
    page = visit(size, java_script_enabled=False)
    for words in ("Locum has the wheel.", "silent for over 30d", "days left", "3 things wait", "locum approve flask-1"):
        box = page.get_by_text(words).first.bounding_box()
        assert box["y"] + box["height"] <= size[1], words


def test_search_finds_by_advisory_clause_and_state(visit):
    page = visit(PHONE)

    def found(expected):
        page.get_by_text(f"{len(expected)} case{'s' * (len(expected) != 1)} found").wait_for()
        return page.locator("#found .id").all_inner_texts() == expected

    page.fill("input", "test-JINJA2")
    assert found(["jinja2-1"])
    page.fill("input", "nothing like it")
    assert found([])
    page.fill("input", "<img src=x")
    assert found(["bug-1"])
    assert page.locator("#found img").count() == 0
    assert violations(page) == {}
    page.get_by_role("button", name="parked").click()
    assert found([])
    page.fill("input", "dependency-major")
    assert found(["waitress-1"])
    page.click("#found a")
    assert page.inner_text(".verdict h2").split() == ["Parked", "under", "powers.dependency-major"]


def test_an_old_page_says_so(visit):
    page = visit()
    assert page.locator(".stale").is_hidden()
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=9, hours=1))
    page.reload()
    assert "built 9 days ago" in page.inner_text(".stale")
