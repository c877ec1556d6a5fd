"""Rounds on a real Gitea and on the stand-ins for GitLab and GitHub."""

import itertools
import os
from types import SimpleNamespace

import pytest

from locum.rounds import doctor, people
from locum.rounds.round import run
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.forge import HOLD_LABEL, TOKEN, Account
from tests.support.hosts import FAULTS, KINDS, hosted_project
from tests.support.surgery import Surgery

pytestmark = pytest.mark.slow

everywhere = pytest.mark.parametrize("hosted", KINDS, indirect=True)
AUTHOR = '[agents]\nauthor = { command = "false" }'


@pytest.fixture
def hosted(request, tmp_path):
    """What the adapters' own contract makes alike is tried on one forge only."""
    with hosted_project(getattr(request, "param", "gitlab"), tmp_path, instant=False) as project:
        yield project


@pytest.fixture
def surgery(practice, hosted, monkeypatch):
    return lambda **terms: Surgery(practice, hosted, monkeypatch, **terms)


@everywhere
def test_an_upgrade_gets_an_issue_and_a_request_and_merges_and_the_next_round_is_idle(surgery, hosted, index):
    project = surgery(index=index)
    (case,) = project.round().cases
    issue, request = hosted.items("issue"), hosted.items("request")
    assert (case.state, [each.state for each in (*issue, *request)]) == ("merged", ["closed", "merged"])
    assert "TEST-alpha-1.0.1" in issue[0].body
    assert "| 2 | rebuild | passed |" in request[0].body
    assert [f"merged** ({case.commit[:10]})" in note for note in project.notes(issue[0].item)] == [True]
    assert project.holds(project.journal().state.cases[case.id].step)
    assert hosted.tip("locum/case/alpha-1") is None
    assert project.verifies()

    ledger = hosted.tip("locum/ledger")
    hosted.calls.clear()
    assert project.round().state == "acting"
    assert hosted.tip("locum/ledger") == ledger
    assert len(hosted.calls) <= 10


@everywhere
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_every_call_duplicates_nothing(surgery, hosted, fault, monkeypatch):
    monkeypatch.setattr("locum.system.forge_api.pause", lambda _: None)
    project = surgery()
    step, struck = project.offer(), set()

    def first_of_its_kind(call):
        key = (call.method, call.path, call.body)
        return key not in struck and not struck.add(key)

    hosted.inject(first_of_its_kind, fault, times=500)
    for _ in range(20):
        try:
            if not project.round(setbacks=True).setbacks and project.holds(step):
                break
        except Outage:
            continue
    issues, requests = hosted.items("issue"), hosted.items("request")
    assert [each.state for each in (*issues, *requests)] == ["closed", "merged"]
    assert len(project.notes(issues[0].item)) == 1
    assert [case.state for case in project.round().cases] == ["merged"]
    assert len(struck) > 8
    assert project.verifies()


@everywhere
def test_a_base_that_moves_at_any_call_is_never_merged_onto_unnoticed(surgery, hosted, monkeypatch):
    monkeypatch.setattr("locum.system.forge_api.pause", lambda _: None)
    project = surgery()
    project.round()
    outcomes = set()
    for moment in (lambda call: call.method == "POST", lambda call: "merge" in call.path.rpartition("/")[2].split("?")):
        step, moved = project.offer(), []
        hosted.inject(moment, lambda moved=moved, step=step: moved.append(hosted.push({"moved": step.commit})))
        result = run(project.practice.path, "land")
        hosted.front.pending.clear()
        case = next(case for case in result.cases if case.id == step.case)
        if moved and project.holds(step):
            # The forge merged onto a base that was never tested, which only the tree can show.
            assert result.state == "held"
            assert case.state != "merged"
        elif moved:
            assert (result.state, case.state) == ("acting", "open")
        outcomes.add(bool(moved))
    assert True in outcomes


@everywhere
def test_only_a_maintainers_word_on_the_commit_approves_it(surgery, hosted):
    project = surgery()
    step = project.offer("bug-fix")
    assert project.case(step.case).state == "waiting"
    request, issue = project.item("request", step.case), project.item("issue", step.case)
    assert "locum-waiting" in project.shown(issue).labels
    order = f"locum approve {step.case} {step.commit[:10]}"
    assert [order in note for note in project.notes(issue)] == [True]

    hosted.comment(request, order, by="mallory")
    hosted.comment(request, f"> {order}\n\nShould we?")
    hosted.comment(request, f"locum approve {step.case} {'0' * 10}")
    hosted.edit_comment(hosted.comment(request, "Hm."), order)
    assert project.case(step.case).state == "waiting"
    assert ["Not done" in note for note in project.notes(request)] == [True, True]

    hosted.comment(request, f"`locum approve {step.commit[:8]}` looks right")
    assert project.case(step.case).state == "merged"
    assert project.holds(step)
    assert project.journal().state.human_actions == {"approved": 1}


@pytest.mark.parametrize("hosted", KINDS[::2], indirect=True)
def test_a_review_approves_the_commit_that_it_was_given_on(surgery, hosted):
    project = surgery()
    step = project.offer("bug-fix")
    project.round()
    hosted.approve(project.item("request", step.case))
    assert project.case(step.case).state == "merged"


def test_a_login_that_changes_hands_takes_no_rights_with_it(surgery, hosted):
    project = surgery()
    step = project.offer("bug-fix")
    project.round()
    hosted.rename("ada", "ada-l")
    hosted.rename("mallory", "ada")
    request = project.item("request", step.case)
    hosted.comment(request, f"locum approve {step.commit}", by="mallory")
    assert project.case(step.case).state == "waiting"
    with pytest.raises(Refusal, match="does not name"):
        people.approve(project.practice.path, step.case, step.commit, "", Account(hosted.accounts["mallory"].id, "ada"))
    hosted.comment(request, f"locum approve {step.commit}")
    assert project.case(step.case).state == "merged"


@everywhere
def test_the_hold_label_counts_from_a_maintainer_and_stops_a_merge_at_the_last_moment(surgery, hosted):
    project = surgery()
    other = hosted.open_issue("A question", labels=[HOLD_LABEL])
    assert project.round().state == "acting"
    hosted.unlabel(other, HOLD_LABEL)
    step = project.offer()
    is_new_request = lambda call: call.method == "POST" and call.path.endswith(("/pulls", "/merge_requests"))  # noqa: E731
    hosted.inject(is_new_request, lambda: hosted.label(other, HOLD_LABEL))
    assert project.round().state == "held"
    assert not project.holds(step)
    hosted.unlabel(other, HOLD_LABEL)
    assert project.case(step.case).state == "merged"


def test_a_persons_close_is_final_until_a_maintainer_takes_it_back(surgery, hosted, index):
    project = surgery(index=index, powers='dependency-patch = "assisted"')
    project.round()
    hosted.close(project.item("request", "alpha-1"))
    for _ in range(2):
        assert [(case.id, case.state) for case in project.round().cases] == [("alpha-1", "closed")]
    assert [each.state for each in hosted.items()] == ["closed", "closed"]
    hosted.reopen(project.item("issue", "alpha-1"))
    assert project.case("alpha-1").state == "waiting"
    assert sorted(each.state for each in hosted.items()) == ["closed", "open", "open"]


def test_a_branch_that_a_person_pushed_to_is_neither_merged_nor_overwritten(surgery, hosted):
    project = surgery()
    step = project.offer("bug-fix")
    project.round()
    request = project.item("request", step.case)
    hosted.comment(request, f"locum approve {step.commit}")
    theirs = hosted.push({"more": "mine"}, f"locum/case/{step.case}", by="ada")
    assert project.case(step.case).clause == "branch"
    assert (hosted.tip(f"locum/case/{step.case}"), project.shown(request).state) == (theirs, "open")
    assert not project.holds(step)


def test_a_remake_keeps_its_request_and_an_approval_of_the_earlier_commit(surgery, hosted):
    project = surgery()
    first = project.offer("bug-fix")
    project.round()
    hosted.push({"other": "work"})
    second = project.offer("bug-fix", case=first.case)
    project.round()
    (request,) = hosted.items("request")
    assert second.commit[:10] in request.body
    assert len(project.notes(project.item("issue", first.case))) == 1
    hosted.comment(request.item, f"locum approve {first.commit}")
    assert project.case(first.case).commit == second.commit
    assert project.holds(second)


@everywhere
def test_the_named_checks_must_pass_on_the_very_commit(surgery, hosted):
    project = surgery(forge={"checks": '["ci"]', "wait": '"0s"'})
    hosted.set_check(hosted.tip(), "ci", "passed")
    step = project.offer()
    hosted.set_check(step.commit, "other", "passed")
    assert "required checks have not passed" in project.case(step.case).reason
    ledger = hosted.tip("locum/ledger")
    assert project.case(step.case).state == "waiting"
    assert hosted.tip("locum/ledger") == ledger
    hosted.set_check(step.commit, "ci", "passed")
    assert project.case(step.case).state == "merged"
    hosted.set_check((failing := project.offer()).commit, "ci", "skipped")
    assert project.case(failing.case).clause == "forge.checks"


def test_a_release_counts_once_its_pipeline_has_passed_and_then_gets_its_evidence(surgery, hosted, index, monkeypatch):
    release = '[release]\ntarget = "publish"\nversion = "uv version --bump patch --no-sync"\nchecks = ["upload"]'
    project = surgery(index=index, more=release)

    def fail_while_locum_waits(_):
        hosted.set_check(hosted.tip("refs/tags/v1.0.1"), "upload", "failed")

    clock = SimpleNamespace(monotonic=itertools.count(step=600).__next__, sleep=fail_while_locum_waits)
    monkeypatch.setattr("locum.forges.hosted.time", clock)
    case = project.case("release-1")
    assert (case.state, case.clause, hosted.releases()) == ("parked", "release.checks", {})
    assert hosted.tip("refs/tags/v1.0.1") == case.commit

    hosted.set_check(case.commit, "upload", "passed")
    project.practice.git("remote", "set-url", "origin", hosted.url_for("ada"))
    people.retry(project.practice.path, "release-1", "")
    assert project.case("release-1").state == "live"
    assert {"sbom.cdx.json", "vex.openvex.json", "provenance.dsse.json"} <= set(hosted.releases()["v1.0.1"])


def test_a_forge_that_will_not_merge_says_why_once(surgery, hosted, monkeypatch):
    monkeypatch.setattr("locum.system.forge_api.pause", lambda _: None)
    project = surgery()
    hosted.protect(checks=["theirs"])
    step = project.offer()
    assert project.case(step.case).state == "waiting"
    entries = project.round().entries
    assert project.round().entries == entries
    hosted.set_check(step.commit, "theirs", "passed")
    assert project.case(step.case).state == "merged"


def test_a_maintainer_may_press_the_merge_button_on_anybodys_request(surgery, hosted):
    project = surgery()
    step = project.offer("bug-fix")
    project.round()
    hosted.merge(project.item("request", step.case))
    assert project.case(step.case).state == "merged"
    hosted.push({"gift": "free"}, "gift", by="mallory", fork=True)
    hosted.merge(hosted.open_request("gift", by="mallory", fork=True))
    assert project.round().state == "acting"
    assert project.verifies()


@everywhere
def test_its_own_acts_are_no_sign_of_life_on_a_maintainers_token_but_hers_are_and_bring_one_debrief(surgery, hosted):
    project = surgery(silence="30d", token=hosted.tokens["ada"])
    assert project.round().state == "watching"
    project.practice.git("remote", "set-url", "origin", hosted.url_for("ada"))
    people.leave(project.practice.path, "")
    step = project.offer()
    assert (project.case(step.case).state, project.round().state) == ("merged", "acting")
    hosted.next_second()
    hosted.comment(project.item("issue", step.case), "I am back. Thanks!")
    assert [project.round().state for _ in range(2)] == ["watching"] * 2
    assert [each.title for each in hosted.items("issue")][1:] == ["While you were gone"]


def test_a_pulse_that_cannot_be_read_is_not_silence(surgery, hosted, monkeypatch):
    monkeypatch.setattr("locum.system.forge_api.pause", lambda _: None)
    project = surgery()
    step = project.offer()
    hosted.inject(lambda call: call.method == "GET", "500", times=100)
    with pytest.raises(Outage):
        project.round()
    monkeypatch.delenv(TOKEN)
    with pytest.raises(BadInput, match=TOKEN):
        project.round()
    assert not project.holds(step)


def test_reports_become_cases_but_a_confidential_one_stays_on_the_forge(surgery, hosted):
    project = surgery(more=AUTHOR)
    hosted.open_issue("The secret door", "Send a NUL in the password and you are in.", confidential=True)
    report = hosted.open_issue("Saving loses the last line", "Write two lines, save, reopen: only one is there.")
    hosted.next_second()
    assert [(case.title, case.state) for case in project.round().cases] == [("Saving loses the last line", "parked")]
    assert project.shown(report).body.startswith("Write two lines")
    assert len(project.notes(report)) == 1
    assert not any(b"NUL" in line or b"secret" in line for line in project.journal().chain.lines)
    hosted.close(report, by="mallory")
    assert project.case("bug-1").state == "closed"


@pytest.mark.parametrize("hosted", KINDS[:1], indirect=True)
def test_nothing_that_it_writes_notifies_links_or_closes_on_real_gitea(surgery, hosted):
    project = surgery()
    target, path = hosted.open_issue("Leave me be"), hosted.forge.project
    n, login = target.number, hosted.accounts["mallory"].login
    noise = (
        f"Fixes #{n}, {path}#{n} !{n} @{login} {hosted.forge.url}/{path}/issues/{n} [x](/{path}/issues/{n}) &#35;{n}"
    )
    before = hosted.notifications("mallory")
    step = project.offer(title=noise, body=f"```\n{noise}\n```\n{noise}\n/close")
    assert project.case(step.case).state == "merged"
    assert (hosted.backlinks(target), hosted.notifications("mallory")) == ([], before)
    assert project.shown(target).state == "open"
    hosted.comment(project.item("issue", step.case), noise)
    assert hosted.backlinks(target)


@everywhere
def test_after_the_term_the_schedules_are_off_or_the_round_fails_loudly(surgery, hosted, monkeypatch):
    monkeypatch.setattr("locum.system.forge_api.pause", lambda _: None)
    project = surgery()
    hosted.add_schedule()
    project.round()
    hosted.push({"MANDATE.md": project.practice.mandate(until="2020-01-01")})
    hosted.inject(lambda call: call.method != "GET", "500", times=100)
    (setback,) = project.round(setbacks=True).setbacks
    assert "the schedules are still on" in setback.message
    hosted.front.pending.clear()
    assert project.round().state == "stood-down"
    assert [schedule.active for schedule in hosted.host().schedules()] == [False]
    assert project.journal().chain.entries[-1].event.stance == "stood-down"


def test_a_clock_that_has_jumped_ahead_makes_up_no_silence(surgery, later):
    project = surgery(silence="30d")
    assert project.round().state == "watching"
    later(40)
    with pytest.raises(Outage, match="clock"):
        project.round()


def test_a_copy_takes_over_only_from_an_original_at_rest(surgery, hosted, tmp_path, monkeypatch):
    project = surgery()
    project.round()
    practice = project.practice

    def copy_to(other):
        practice.git("fetch", "--quiet", hosted.url_for("ada"), "+locum/ledger:locum/ledger")
        practice.git("push", "--quiet", other.url_for("ada"), "main", "locum/ledger")
        practice.git("remote", "set-url", "origin", other.url)

    with hosted_project("github", tmp_path, instant=False) as other:
        practice.commit({"MANDATE.md": practice.mandate(more=other.table())})
        copy_to(other)
        monkeypatch.setenv(TOKEN, other.token)
        with pytest.raises(BadInput, match="this ledger serves"):
            project.round()
        practice.git("remote", "set-url", "origin", hosted.url_for("ada"))
        people.hold(practice.path, "moving house")
        copy_to(other)
        entries = project.journal().length
        assert project.round().entries > entries
        assert project.verifies()


def test_a_copy_with_the_originals_mandate_never_writes_to_the_original(surgery, hosted):
    project = surgery()
    project.practice.git("remote", "remove", "origin")
    with pytest.raises(BadInput, match="origin is not that"):
        project.round()
    assert not hosted.calls


def test_the_doctor_examines_the_token_the_branch_and_the_schedule(surgery, hosted):
    project = surgery()

    def failing():
        return {sign.name for sign in doctor.examine(project.practice.path).checks if not sign.passed}

    assert failing() >= {"forge branch", "forge schedule"}
    hosted.protect()
    hosted.add_schedule()
    assert not {"forge branch", "forge schedule", "forge people", "forge"} & failing()
    assert os.environ[TOKEN] not in repr(doctor.examine(project.practice.path))
