from datetime import UTC, date, datetime

import pytest

from locum.fleet import answers, page
from locum.fleet.reports import Need, Report, Standing
from locum.rounds.inventory import Flaw, Inventory, Stock
from locum.rules.errors import BadInput
from tests.support import browser

NOW = datetime(2027, 1, 4, tzinfo=UTC)
HOSTILE = '"><img src=https://outside.example/x></script><script>document.title="taken"</script>'
OLD = Stock("PyPI", "jinja2", "3.1.3", "uv.lock", True, (Flaw(("CVE-2024-22195", "GHSA-1"), "3.1.4", False),))
NEW = Stock("PyPI", "jinja2", "3.1.6", "uv.lock", True)


def report(name, *branch, live=None, needs=()):
    inventory = Inventory(at=NOW, branch=branch, live=live)
    standing = Standing(state="acting", until=date(2027, 6, 30), open=0, needs=needs, inventory=inventory)
    return Report(name=f"git.example/acme/{name}", outcome="done", at=NOW, did=("a private act",), standing=standing)


REPORTS = [
    report("shop", NEW, live=(OLD,), needs=(Need("jinja2-1", "waiting", "locum approve jinja2-1 0123456789"),)),
    report("api", OLD, Stock("npm", "@acme/ui", "1.0.0", "web/package-lock.json", False)),
    report(HOSTILE, Stock("", f"evil{HOSTILE}", "", HOSTILE, True, (Flaw((HOSTILE,), None, False),))),
    Report(name="git.example/acme/old", outcome="outage", at=NOW, error="a private error", hint="a private hint"),
]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("Jinja2", [("api", "3.1.3", "ships"), ("shop", "3.1.3", "production"), ("shop", "3.1.6", "unreleased")]),
        ("jinja2==3.1.6", [("shop", "3.1.6", "unreleased")]),
        ("pkg:npm/%40acme/ui@1.0.0", [("api", "1.0.0", "development")]),
        ("@acme/ui", [("api", "1.0.0", "development")]),
        ("pkg:npm/jinja2", []),
    ],
)
def test_where_tells_production_from_the_branch(asked, expected):
    found = answers.where(REPORTS, asked)
    assert [(one.repository.rpartition("/")[2], one.version, one.use) for one in found.places] == expected
    assert list(found.unknown) == ["git.example/acme/old"]


@pytest.mark.parametrize("asked", ["", "pkg:cargo/serde", "jinja2>=3", "a b"])
def test_what_is_no_package_is_refused_and_not_reported_absent(asked):
    with pytest.raises(BadInput, match="not a package"):
        answers.where(REPORTS, asked)


def test_the_page_holds_no_message_and_replaces_nobodys_file(tmp_path):
    page.write(tmp_path / "site", "default", REPORTS)
    assert not [file for file in (tmp_path / "site").iterdir() if "a private" in file.read_text()]
    page.write(tmp_path / "site", "default", REPORTS[:1])
    (tmp_path / "site/fleet.js").write_text("mine")
    with pytest.raises(BadInput, match="will not replace"):
        page.write(tmp_path / "site", "default", REPORTS)


@pytest.mark.slow
def test_the_page_finds_a_package_and_hostile_names_stay_text(tmp_path):
    written, asked, errors = page.write(tmp_path / "site", "default", REPORTS), [], []
    with browser.launched() as chromium:
        tab = chromium.new_page(offline=True)
        tab.on("request", lambda request: asked.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error.message))
        tab.goto(written.as_uri())
        tab.fill("input", "Jinja2@3.1.3")
        assert tab.inner_text("[role=status]") == "2 places in 2 repositories."
        assert "production" in tab.inner_text("#found tbody tr:last-child")
        tab.screenshot(path=tmp_path / "fleet.png", full_page=True)
        tab.fill("input", "evil")
        assert tab.inner_text("#found").count(HOSTILE) == 4
        assert HOSTILE in tab.inner_text("#repositories")
        assert (tab.title(), tab.locator("img").count()) == ("default fleet Logbook", 1)
    assert not errors
    assert all(url.startswith(written.parent.as_uri()) for url in asked)
