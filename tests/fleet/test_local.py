import asyncio
import json
import signal
from datetime import timedelta

import pytest

from locum.fleet import apart, members
from locum.rules.forge import TOKEN
from locum.system import tenancy
from tests.support import fleets
from tests.support.advisories import flaw, publish
from tests.support.fleets import fleet, has_ended, outcomes, round_of, start, waiter
from tests.support.hosts import KINDS, hosted_project
from tests.support.hosts_front import Front, Reply
from tests.support.index import Server
from tests.support.practice import Practice
from tests.support.repository import locum
from tests.support.temporal import until

pytestmark = pytest.mark.slow


def test_broken_hung_and_crashing_repositories_stop_no_other(tmp_path):
    hung, crashing, sound = fleets.copies(fleets.project(tmp_path / "shop"), tmp_path, 3)
    fleets.stall(hung, tmp_path / "hangs")
    fleets.stall(crashing, tmp_path / "crashes")
    Practice.create(tmp_path / "garbled").commit({"MANDATE.md": "```toml\nversion =\n```\n"})
    urls = [one.path.as_uri() for one in (hung, crashing, sound)]
    with start("run", "--timeout", "6s", "--jobs", "3", *urls, tmp_path / "garbled", tmp_path / "gone") as running:
        hook = waiter(tmp_path / "hangs")
        round_of(waiter(tmp_path / "crashes")).kill()
        (tmp_path / "crashes").unlink()
        second = fleet("run", urls[0])
        result = json.loads(running.communicate()[0])
    assert running.returncode == 2
    assert outcomes(result) == {
        "copy-0.git": "timeout",
        "copy-1.git": "crash",
        "copy-2.git": "done",
        "garbled": "bad-input",
        "gone": "bad-input",
    }
    assert (second["busy"], second["repositories"]) == ([str(hung.path)], [])
    until(lambda: has_ended(hook), "the end of what the hung round started")
    assert set(outcomes(fleet("run", *urls)).values()) == {"done"}
    assert hung.events() == crashing.events() == sound.events()


def test_a_round_ends_itself_when_its_lease_is_not_renewed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")
    (hung,) = fleets.copies(fleets.project(tmp_path / "shop"), tmp_path, 1)
    fleets.stall(hung, tmp_path / "hangs")
    (member,), hooks = members.read([hung.path.as_uri()]).members, []

    async def renew():
        if not hooks and (tmp_path / "hangs").exists():
            hooks.append(waiter(tmp_path / "hangs"))
        return not hooks

    apart.prepare()
    report = asyncio.run(apart.serve(member, timedelta(minutes=1), apart.Lease(1, renew)))
    assert report.outcome == "crash"
    until(lambda: has_ended(hooks[0]), "the end of the push")


def test_an_advisory_wakes_only_those_that_it_touches(tmp_path):
    held = {"old": "Alpha_Lib==1.0.0\n", "new": "alpha-lib==2.0.0\n", "other": "beta==1.0.0\n"}
    projects = {name: fleets.project(tmp_path / name, text) for name, text in held.items()}
    paths = [one.path for one in projects.values()]
    assert outcomes(fleet("run", "--touched", *paths)) == dict.fromkeys(held, "done")
    publish(flaw("TEST-1", "alpha-lib", "1.0.1", aliases=["CVE-2025-1"]))
    assert outcomes(fleet("run", "--touched", *paths)) == {"old": "done"}
    assert len(projects["old"].events("opened")) == 1
    publish(flaw("TEST-1", "alpha-lib", "1.0.1", aliases=["CVE-2025-1", "OTHER-1"]))
    assert outcomes(fleet("run", "--touched", *paths)) == {}
    publish(flaw("TEST-1", "alpha-lib", "1.0.1", aliases=["CVE-2025-1"]), kev=["CVE-2025-1"])
    assert outcomes(fleet("run", "--touched", *paths)) == {"old": "done"}


def test_where_remembers_a_failing_repository_and_names_those_it_cannot_see(tmp_path):
    publish(flaw("TEST-1", "alpha", "1.0.1"))
    shop = fleets.project(tmp_path / "shop")
    api = fleets.project(
        tmp_path / "api", "beta==1.0.0\n", {"requirements-dev.txt": "alpha==2.0.0\n", "Cargo.lock": ""}
    )
    assert "no fleet called default" in locum("fleet", "where", "alpha", expect=2).stderr
    fleet("run", shop.path, api.path)
    shop.path.rename(tmp_path / "moved")
    said = locum("fleet", "run", shop.path, api.path, tmp_path / "never", expect=2).stdout
    assert "3 repositories in" in said
    found = fleet("where", "Alpha")
    assert [(one["repository"], one["version"], one["use"], one["flaws"]) for one in found["places"]] == [
        (str(api.path), "2.0.0", "development", []),
        (str(shop.path), "1.0.0", "ships", ["TEST-1"]),
    ]
    assert set(found["unknown"]) == {str(api.path), str(tmp_path / "never")}
    assert "is in 1 of 2 repositories" in locum("fleet", "where", "pkg:pypi/alpha@1.0.0").stdout
    assert "is not in a git repository" in locum("fleet", "status").stdout


def test_rounds_that_start_together_download_the_advisories_once(tmp_path, monkeypatch, request):
    projects = fleets.copies(fleets.project(tmp_path / "shop"), tmp_path, 4)
    sent, archive = [], (tmp_path / "advisories/osv/PyPI/all.zip").read_bytes()

    def answer(call):
        sent.append(304 if call.headers.get("if-none-match") == '"1"' else 200)
        return Reply(sent[-1], archive if sent[-1] == 200 else b"", {"ETag": '"1"'})

    mirror = Front(answer)
    request.addfinalizer(mirror.stop)
    monkeypatch.setenv("LOCUM_ADVISORIES", mirror.url)
    assert fleet("run", "--jobs", "4", *(one.path for one in projects))["ok"]
    assert sent == [200, 304, 304, 304]


@pytest.mark.parametrize("kind", KINDS)
def test_a_private_group_is_served_with_the_token_alone(kind, tmp_path, monkeypatch):
    with hosted_project(kind, tmp_path, private=True) as hosted:
        group = f"{kind}:{hosted.forge.url}/{hosted.forge.project.partition('/')[0]}"
        monkeypatch.setenv(TOKEN, hosted.token)
        assert outcomes(fleet("run", group)) == {"shop": "no-mandate"}
        shop = fleets.project(tmp_path / "shop", more=hosted.table())
        shop.git("push", "--quiet", hosted.url_for("ada"), "main")
        assert outcomes(fleet("run", group)) == {"shop": "done"}
        assert hosted.tip("locum/ledger")
        monkeypatch.setenv(TOKEN, "expired")
        assert "does not accept the token" in fleet("run", group, expect=2)["unlisted"][group]
        assert outcomes(fleet("status")) == {"shop": "done"}


def test_a_mandate_cannot_draw_the_token_to_another_host(tmp_path, monkeypatch):
    with hosted_project("gitlab", tmp_path, private=True) as hosted, Server() as elsewhere:
        table = hosted.table(url=f'"http://{elsewhere.endpoint}"')
        fleets.project(tmp_path / "shop", more=table).git("push", "--quiet", hosted.url_for("ada"), "main")
        monkeypatch.setenv(TOKEN, hosted.token)
        unbound = fleet("run", hosted.url_for("bot"), expect=2)
        monkeypatch.setenv(tenancy.FORGE_URL, hosted.forge.url)
        bound = fleet("run", hosted.url, expect=2)
    assert "the fleet has no token" in unbound["repositories"][0]["error"]
    assert f"is for {hosted.forge.url} alone" in bound["repositories"][0]["error"]
    assert not elsewhere.asked
    kept = [path for folder in ("cache", "locum-home") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    assert not [path for path in kept if hosted.token.encode() in path.read_bytes()]


def test_without_the_extra_only_temporal_is_refused(tmp_path):
    (tmp_path / "temporalio.py").write_text("raise ImportError('No module named temporalio')")
    without = {"PYTHONPATH": str(tmp_path)}
    locum("fleet", "run", fleets.project(tmp_path / "shop").path, env=without)
    assert "`fleet` extra" in locum("fleet", "status", "--temporal", "temporal.example:1", env=without, expect=2).stderr


def test_a_repository_runs_on_keys_that_are_granted_to_it_alone(tmp_path, monkeypatch):
    ours, theirs = fleets.copies(fleets.project(tmp_path / "shop"), tmp_path, 2)
    (key,) = (tmp_path / "locum-home/keys").glob("ledger-*")
    monkeypatch.setenv("SHOP_KEY", key.read_text())
    key.unlink()
    result = fleet("run", f"{ours.path} secrets: LOCUM_LEDGER_KEY=SHOP_KEY", theirs.path, expect=2)
    assert outcomes(result) == {"copy-0.git": "done", "copy-1.git": "bad-input"}


def test_an_interrupted_pass_leaves_no_round_behind(tmp_path):
    (hung,) = fleets.copies(fleets.project(tmp_path / "shop"), tmp_path, 1)
    fleets.stall(hung, tmp_path / "hangs")
    with start("run", hung.path.as_uri()) as running:
        hook = waiter(tmp_path / "hangs")
        round_ = round_of(hook)
        running.send_signal(signal.SIGINT)
    assert running.returncode == 130
    until(lambda: has_ended(round_) and has_ended(hook), "the end of the round")
