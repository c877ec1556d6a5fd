"""One contract, on a real Gitea and on the stand-ins for GitLab and GitHub."""

import os
import subprocess
from datetime import UTC, date, datetime, timedelta

import pytest
from msgspec.structs import replace

from locum.forges.hosts import open_host
from locum.forges.hosts.protocol import Blocked, NewIssue, Note, Schedule
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.forge import HOLD_LABEL, Item
from locum.rules.quiet import quiet
from locum.system.forge_api import Missing
from tests.support.hosts import FAULTS, KINDS, hosted_project
from tests.support.hosts_front import Reply

pytestmark = pytest.mark.slow

MESSAGE = quiet("Upgrade a package\n\nIt has a flaw.")


@pytest.fixture(params=KINDS, scope="module")
def shared(request, tmp_path_factory):
    with hosted_project(request.param, tmp_path_factory.mktemp("hosted")) as project:
        project.push({"README.md": "A shop\n"})
        yield project


@pytest.fixture
def hosted(shared):
    """Tests share a project, since Gitea takes a second to make one. Each leaves its settings as they were."""
    yield shared
    shared.front.pending.clear()


@pytest.fixture(params=KINDS)
def own(request, tmp_path):
    with hosted_project(request.param, tmp_path) as project:
        project.push({"README.md": "A shop\n"})
        yield project


def yesterday():
    return datetime.now(UTC) - timedelta(days=1)


def proposed(hosted, branch):
    """The request's item, its head and its base."""
    head = hosted.push({f"{branch}.txt": "new\n"}, branch, by="bot")
    request = hosted.host().open_request(branch, "main", quiet("Upgrade"), quiet("Evidence"))
    return request.item, head, hosted.work.git("rev-parse", f"{head}^")


def merges(call):
    return call.method != "GET" and (call.path.endswith("/merge") or "/git/refs/" in call.path)


def test_accounts_are_known_by_id(hosted):
    host = hosted.host()
    assert host.me() == hosted.accounts["bot"]
    assert host.account("Ada") == hosted.accounts["ada"]
    assert host.account("nobody-at-all") is None


def test_an_issue_is_filed_edited_and_closed(hosted):
    host = hosted.host()
    new = NewIssue(title=quiet("Flaw"), body=quiet("Détails"), labels=("locum", "a b/c"), due=date(2031, 5, 6))
    filed = host.open_issue(replace(new, incident=True))
    assert (filed.title, filed.body, filed.labels, filed.is_open) == ("Flaw", "Détails", {"locum", "a b/c"}, True)
    assert filed.author == hosted.accounts["bot"]
    hosted.label(filed.item, "theirs")
    for _ in range(2):
        host.edit(filed.item, title=quiet("Fixed"), body=quiet(""), add=["done"], remove=["a b/c"], is_open=False)
    labels = {"locum", "theirs", "done"}
    assert host.issue(filed.item.number) == replace(filed, title="Fixed", body="", labels=labels, is_open=False)
    assert filed.item not in [issue.item for issue in host.issues(only_open=True)]
    host.edit(filed.item, is_open=True)
    host.add_note(filed.item, quiet("One"))
    hosted.comment(filed.item, "Two")
    assert host.issue(filed.item.number).is_open
    assert list(host.notes(filed.item)) == [Note(hosted.accounts["bot"], "One"), Note(hosted.accounts["ada"], "Two")]


def test_a_confidential_issue_is_kept_so_or_not_filed(hosted):
    host, secret = hosted.host(), NewIssue(title=quiet("Secret"), body=quiet(""), confidential=True)
    if host.has_confidential:
        assert host.open_issue(secret).confidential
    else:
        with pytest.raises(Refusal, match="confidential"):
            host.open_issue(secret)
    assert "Secret" not in [issue.title for issue in open_host(hosted.forge, None).issues()]


@pytest.mark.parametrize("fault", FAULTS)
def test_reads_outlast_a_fault_and_nothing_is_created_twice(hosted, fault):
    host, item = hosted.host(), hosted.open_issue(f"Fault {fault}")
    hosted.inject(1, fault)
    assert host.issue(item.number).title == f"Fault {fault}"
    hosted.inject(lambda call: call.method == "POST", fault)
    if fault == "429":
        host.add_note(item, quiet("Once"))
    else:
        with pytest.raises(Outage):
            host.add_note(item, quiet("Once"))
    assert len(hosted.notes(item)) == (fault in {"429", "lost"})


def test_a_failed_look_up_is_not_an_empty_result(hosted):
    host = hosted.host()
    hosted.inject(1, "500", times=100)
    looks = (host.issues, host.requests, host.schedules, lambda: host.checks("0" * 40), lambda: [host.account("ada")])
    for look in (*looks, lambda: host.feed("", yesterday()).activities):
        with pytest.raises(Outage, match="injected"):
            list(look())


def test_what_is_not_there_is_missing(hosted):
    host = hosted.host()
    for ask in (host.issue, host.request, lambda number: host.add_note(Item("issue", number), quiet("Hello"))):
        with pytest.raises(Missing):
            ask(9999)
    assert abs(host.now() - datetime.now(UTC)) < timedelta(minutes=10)


def test_a_bad_token_and_a_wrong_project_are_named(hosted):
    with pytest.raises(BadInput, match="does not accept the token") as caught:
        open_host(hosted.forge, "f" * 40).me()
    assert "LOCUM_FORGE_TOKEN" in caught.value.hint
    assert "f" * 40 not in caught.value.message
    with pytest.raises(BadInput, match="has nothing at"):
        list(open_host(replace(hosted.forge, project="acme/none"), hosted.token).issues())


def test_without_a_token_it_reads_and_never_writes(hosted):
    item = hosted.open_issue("Public")
    host = open_host(hosted.forge, None)
    hosted.calls.clear()
    heard = host.feed("", yesterday()).activities
    assert {("push", "ada"), ("open", "mallory")} <= {(it.kind, it.actor.login) for it in heard}
    with pytest.raises(BadInput, match="without a token"):
        host.add_note(item, quiet("No"))
    assert {(call.method, call.headers.get("authorization")) for call in hosted.calls} == {("GET", None)}
    assert host.git_settings() == []


@pytest.mark.parametrize("kind", KINDS)
def test_git_gets_the_token_for_this_forge_alone(kind, tmp_path):
    with hosted_project(kind, tmp_path, private=True) as hosted:
        settings = [word for key, value in hosted.host().git_settings() for word in ("-c", f"{key}={value}")]

        def git(*args):
            env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
            return subprocess.run(["git", *args], capture_output=True, env=env, check=False, cwd=tmp_path).returncode

        assert git("ls-remote", hosted.url) != 0
        assert git(*settings, "ls-remote", hosted.url) == 0
        assert git(*settings, "config", "--get-urlmatch", "http.extraheader", "https://other.example/a.git") == 1


def test_checks_are_the_newest_on_exactly_that_commit(hosted):
    older, newer = hosted.push({"a": "1"}, "checked"), hosted.push({"a": "2"}, "checked")
    results = [("test", "failed"), ("test", "passed"), ("lint", "passed"), ("lint", "pending"), ("e2e", "skipped")]
    for name, state in results:
        hosted.set_check(older, name, state)
    assert hosted.host().checks(older) == {"test": "passed", "lint": "pending", "e2e": "failed"}
    assert hosted.host().checks(newer) == {}


def test_a_fork_cannot_pass_for_a_branch_of_the_same_name(hosted):
    host = hosted.host()
    theirs = hosted.push({"x": "theirs"}, "locum/same", by="mallory", fork=True)
    forked = hosted.open_request("locum/same", by="mallory", fork=True)
    item, head, _ = proposed(hosted, "locum/same")
    (ours,) = host.requests(branch="locum/same")
    assert (ours.item, ours.head, ours.target, ours.state, ours.landed) == (item, head, "main", "open", None)
    assert (host.request(forked.number).branch, host.request(forked.number).head) == (None, theirs)
    assert hosted.tip(hosted.head_ref(forked)) == theirs
    assert [request.item for request in host.requests(only_open=True)][-2:] == [forked, item]
    assert {issue.item.kind for issue in host.issues()} <= {"issue"}


def test_a_merge_lands_the_tested_tree_once(hosted):
    host, (item, head, base) = hosted.host(), proposed(hosted, "plain")
    landed = host.merge(item.number, head, base, MESSAGE)
    assert landed == hosted.tip()
    assert (landed == head) == (hosted.kind != "gitlab")
    hosted.work.git("fetch", "--quiet", hosted.url, "main")
    assert hosted.work.git("diff", head, landed) == ""
    hosted.push({"later": "1"}, "plain")
    assert host.merge(item.number, head, base, MESSAGE) == landed
    found = host.request(item.number)
    assert (found.state, found.head, found.landed) == ("merged", head, landed)
    host.edit(item, is_open=False)


def test_a_merge_outlasts_every_fault(hosted):
    item, head, base = proposed(hosted, "faulty")
    for fault in ("429", "500", "timeout", "lost"):
        hosted.inject(merges, fault)
    assert hosted.host().merge(item.number, head, base, MESSAGE) == hosted.tip() != base
    assert not hosted.front.pending


def test_nothing_but_the_tested_commit_on_the_tested_base_is_merged(hosted):
    host, (item, head, base) = hosted.host(), proposed(hosted, "raced")
    pushed = []
    hosted.inject(merges, lambda: pushed.append(hosted.push({"late": "1"}, "raced")))
    answer = host.merge(item.number, head, base, MESSAGE)
    if hosted.kind == "github":
        assert answer == hosted.tip() == head
        return
    assert (answer.passing, hosted.tip()) == (False, base)
    assert pushed[0][:12] in answer.reason
    assert hosted.tip("raced") == pushed[0]


def test_a_moved_base_and_a_close_stop_the_merge(hosted):
    host, (item, head, base) = hosted.host(), proposed(hosted, "moved")
    # GitLab's default merge pins only its source, as `standing` says.
    hosted.inject(1 if hosted.kind == "gitlab" else merges, lambda: hosted.push({"moved": "1"}))
    moved = Blocked("main has moved to {}. The change must be tested again.", passing=True)
    assert host.merge(item.number, head, base, MESSAGE) == replace(moved, reason=moved.reason.format(hosted.tip()[:12]))
    hosted.close(item)
    answer = host.merge(item.number, head, hosted.tip(), MESSAGE)
    assert ("closed" in answer.reason, answer.passing) == (True, False)
    hosted.work.git("push", "--quiet", hosted.url_for("ada"), ":refs/heads/moved")
    assert [(found.item, found.state) for found in host.requests(branch="moved")] == [(item, "closed")]


def test_a_success_that_merged_nothing_is_not_believed(hosted):
    item, head, base = proposed(hosted, "hollow")
    hosted.inject(merges, lambda: Reply(200, {}), times=50)
    answer = hosted.host().merge(item.number, head, base, MESSAGE)
    assert "did not make it" in answer.reason
    assert len(hosted.front.pending) >= 45


def test_protection_and_merge_styles_are_obeyed_and_explained(own):
    host, (item, head, base) = own.host(), proposed(own, "guarded")
    standing = host.standing("main")
    assert (standing.account, standing.lacks, standing.merge_problem) == (own.accounts["bot"], (), None)
    assert (standing.public, standing.protected, standing.is_admin) == (True, False, False)
    assert all(sentence.endswith(".") for sentence in standing.cannot_enforce)
    own.protect(checks=["test"])
    own.allow_merges("merge")
    assert host.standing("main").protected
    answer = host.merge(item.number, head, base, MESSAGE)
    assert answer.passing
    assert any(word in answer.reason for word in ("check", "pipeline"))
    own.set_check(head, "test", "passed")
    own.allow_merges("squash")
    assert "squash" in host.standing("main").merge_problem
    assert "squash" in host.merge(item.number, head, base, MESSAGE).reason.lower()
    assert own.tip() == base
    own.allow_merges("merge")
    landed = host.merge(item.number, head, base, MESSAGE)
    own.work.git("fetch", "--quiet", own.url, "main")
    assert own.work.git("log", "-1", "--format=%H %P%n%B", "FETCH_HEAD") == f"{landed} {base} {head}\n{MESSAGE}"


def test_a_release_is_published_once_and_never_under_a_taken_tag(hosted):
    host, commit = hosted.host(), hosted.tip()
    release = ("v1.0", commit, quiet("One"), quiet("Notes"), {"a.json": b"{}", "b.bin": b"\0\xff"})
    hosted.inject(lambda call: call.method == "POST" and "b.bin" in f"{call.target} {call.body}", "lost")
    with pytest.raises(Outage):
        host.publish_release(*release)
    assert host.publish_release(*release) == host.publish_release(*release)
    assert hosted.releases() == {"v1.0": release[-1]}
    assert hosted.tip("refs/tags/v1.0") == commit
    with pytest.raises(Refusal, match=commit[:12]):
        host.publish_release("v1.0", "1" * 40, *release[2:])


def test_a_deployment_is_recorded_once(hosted):
    host, commit = hosted.host(), hosted.tip()
    for succeeded in (False, False, True, True):
        host.record_deployment(commit, "production", succeeded=succeeded)
    assert hosted.deployments(commit) == [("production", False), ("production", True)]


def test_schedules_are_switched_and_read_back(hosted):
    host = hosted.host()
    assert host.schedules() == []
    hosted.add_schedule()
    (schedule,) = host.schedules()
    hosted.inject(lambda call: call.method == "PUT", lambda: Reply(204))
    with pytest.raises(Outage, match="still switched on"):
        host.switch_schedules(active=False)
    for active in (False, True):
        host.switch_schedules(active=active)
        assert host.schedules() == [Schedule(schedule.name, active)]


def test_a_groups_projects_are_listed(hosted):
    (url,) = hosted.host().projects(hosted.forge.project.partition("/")[0])
    assert url.endswith(f"/{hosted.forge.project}.git")


def test_gitea_shows_backlinks_and_notifications_for_loud_text_alone(tmp_path):
    with hosted_project("gitea", tmp_path) as hosted:
        host, target = hosted.host(), hosted.open_issue("Target", by="ada")
        loud = f"@mallory fixes #{target.number}, {hosted.forge.project}#{target.number}, {host.issue(1).url}"
        filed = host.open_issue(NewIssue(title=quiet(loud), body=quiet(loud)))
        host.add_note(filed.item, quiet(loud))
        assert (hosted.backlinks(target), hosted.notifications("mallory")) == ([], [])
        hosted.open_issue("Loud", loud, by="bot")
        assert (hosted.backlinks(target), hosted.notifications("mallory")) == (["issue_ref"], ["Loud"])


class Listener:
    def __init__(self, hosted):
        self.hosted, self.cursor = hosted, ""
        self.names = {account.id: who for who, account in hosted.accounts.items()}

    def hears(self):
        """Also shows that the next reading is idle, and cheap."""
        feed = self.hosted.host().feed(self.cursor, yesterday())
        self.cursor, self.activities = feed.cursor, feed.activities
        self.hosted.calls.clear()
        again = self.hosted.host().feed(self.cursor, yesterday())
        assert (again.activities, again.cursor) == ([], self.cursor)
        assert len(self.hosted.calls) <= 6
        return [(it.kind, self.names[it.actor.id], it.item, it.text, it.commit) for it in feed.activities]


def test_the_feed_gives_each_act_once(own):
    listener = Listener(own)
    assert listener.hears() == [("push", "ada", None, "main", own.tip())]
    issue = own.open_issue("Broken", labels=["bug"])
    assert listener.hears() == [("open", "mallory", issue, "", ""), ("label", "mallory", issue, "bug", "")]
    own.label(issue, HOLD_LABEL)
    own.unlabel(issue, HOLD_LABEL)
    own.close(issue)
    own.reopen(issue, by="mallory")
    assert listener.hears() == [
        ("label", "ada", issue, HOLD_LABEL, ""),
        ("unlabel", "ada", issue, HOLD_LABEL, ""),
        ("close", "ada", issue, "", ""),
        ("reopen", "mallory", issue, "", ""),
    ]
    request, head, _ = proposed(own, "change")
    own.comment(request, "x" * 500, by="mallory")
    assert set(listener.hears()) == {
        ("push", "bot", None, "change", head),
        ("open", "bot", request, "", ""),
        ("note", "mallory", request, "x" * 500, ""),
    }
    own.approve(request)
    approval = ("note", "ada", request, "", "") if own.kind == "gitlab" else ("approve", "ada", request, "", head)
    assert listener.hears() == [approval]
    landed = own.merge(request)
    assert sorted(listener.hears()) == [("merge", "ada", request, "", landed), ("push", "ada", None, "main", landed)]

    own.edit_comment(note := own.comment(issue, "Mine", by="mallory"), "Theirs now")
    assert listener.hears() == [("note", "mallory", issue, "Theirs now", "")]
    assert listener.activities[0].edited
    own.edit_comment(note, "And again")
    own.rename("ada", "lovelace")
    assert own.host().account("ada") is None
    own.rename("mallory", "ada")
    own.comment(issue, "It is me", by="mallory")
    assert listener.hears() == [("note", "mallory", issue, "It is me", "")]
    assert not listener.activities[0].edited


def test_many_issues_are_paged_and_cost_an_idle_reading_nothing(own):
    listener, host = Listener(own), own.host()
    listener.hears()
    items = [own.open_issue(f"Number {number}") for number in range(55 if own.kind == "gitea" else 230)]
    mine = own.open_issue("Mine", by="ada")
    assert [issue.item for issue in host.issues()] == [*items, mine]
    assert [issue.item for issue in host.issues(author=replace(own.accounts["ada"], login="stale"))] == [mine]
    assert list(host.issues(since=datetime.now(UTC) + timedelta(hours=1))) == []
    assert [item for _, _, item, _, _ in listener.hears()] == [*items, mine]
    own.label(items[0], HOLD_LABEL)
    assert listener.hears() == [("label", "ada", items[0], HOLD_LABEL, "")]
