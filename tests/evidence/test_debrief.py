import json
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from locum.evidence.debrief import figure_in, markdown
from locum.rounds import debriefing
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.rules import events as ev
from locum.rules.quiet import quiet
from tests.support import agents
from tests.support.signed import RELEASE, SignedHistory
from tests.support.voyage import HOSTILE, season


def cases(items):
    return [item["case"] for item in items]


def test_it_tells_what_happened_and_what_waits(tmp_path):
    project = season().save(tmp_path / "project")
    project.git("switch", "--quiet", "--create", "idea")
    project.commit({"idea": "good"}, by="lin@example.org")
    project.git("switch", "--quiet", "main")
    told = project.json("debrief")
    assert cases(told["needs_you"]) == ["flask-1", "waitress-1", "pyjwt-1"]
    assert cases(told["landed"]) == ["request-1", "bug-1", "h11-1", "urllib3-1", "certifi-1", "idna-1", "jinja2-1"]
    assert (cases(told["closed"]), cases(told["human_actions"]), len(told["drills"])) == (["six-1"], ["bug-1"], 1)
    assert "Lin (lin@example.org)" in [item["title"] for item in told["successors"]]
    printed = project.locum("debrief").stdout
    assert "landed 7 changes, fixed 5 flaws, made 7 releases and had 1 rollback. 3 things need you." in printed
    assert "$ locum approve flask-1" in printed

    recent = debriefing.debrief(project.path, told["rollbacks"][0]["title"].split()[0])
    assert (recent.landed, recent.flaws_fixed, len(recent.rollbacks), len(recent.needs_you)) == ([], 0, 1, 3)
    for since, complaint in (("last week", "is not a date"), ("2999-01-01", "is in the future")):
        assert complaint in project.locum("debrief", "--since", since, expect=2).stderr


def test_the_absence_is_still_told_after_the_return(tmp_path):
    history = SignedHistory(days_ago=60)
    history.wait(days=2)
    history.come_back()
    left = history.now
    history.take_over()
    history.fix("idna-1")
    history.wait(days=24)
    history.come_back()
    history.wait(days=1)
    history.come_back()
    project = history.save(tmp_path / "project")
    project.commit({"more": "work"})
    told = debriefing.debrief(project.path)
    assert (told.since, told.state, [item.case for item in told.landed]) == (left, "watching", ["idna-1"])


@pytest.mark.parametrize(("silence", "away"), [("30d", 8), ("0d", 2)])
def test_an_absence_counts_even_if_locum_did_not_take_over(tmp_path, silence, away):
    history = SignedHistory(days_ago=60, silence=silence)
    history.take_over()
    history.wait(days=29 - away)
    history.come_back()
    since = debriefing.debrief(history.save(tmp_path / "project").path).since
    assert since == history.now
    assert since > history.chain.entries[0].at + timedelta(days=50)


def test_hostile_words_stay_words(tmp_path):
    project = season(HOSTILE).save(tmp_path / "project")
    written = project.locum("debrief", "--markdown").stdout
    assert written == debriefing.markdown(Journal(Site.open(project.path), writes=False).refresh())
    for text in (written, quiet(written)):
        tokens = MarkdownIt("commonmark").parse(text)
        inline = [child for token in tokens for child in token.children or ()]
        assert {each.type for each in inline} == {"text", "strong_open", "strong_close", "hardbreak", "code_inline"}
        assert all(each.content.startswith("locum ") for each in inline if each.type == "code_inline")
        assert sum(token.type == "heading_open" and token.tag == "h1" for token in tokens) == 1
        assert "window.struck" in text
        assert not any(sign in text for sign in ("@everyone", "#1", "https://", "\n/close", "\x1b"))


@pytest.mark.parametrize(
    "prose",
    ["It fixed 3 flaws.", "Twenty-two landed", "a DOZEN", "half of it", "idna-12", "idna-1x", "v1.0.1", "\uff13",
     "\u00bd", "\u216b", "\u0663", "th\u200dree", "\uff54\uff57\uff4f", "hundreds", "all %"],
)  # fmt: skip
def test_figures_are_found(prose):
    assert figure_in(prose, {"idna-1"})


def test_words_and_case_ids_are_no_figures():
    assert figure_in("Someone should often look at idna-1, and then attend to idna-1.", {"idna-1"}) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "prose", "note"),
    [
        (agents.say(True, "# All calm; idna-1 is live."), "# All calm; idna-1 is live.", ""),
        (agents.say(True, "It fixed 40 flaws."), "", "it wrote a figure"),
        ("exit 3", "", "the scribe run"),
    ],
    ids=["prose", "a figure", "a crash"],
)
def test_the_scribe_adds_prose_and_never_figures(tmp_path, answer, prose, note):
    script = agents.script(scribe=f'printf %s "$brief" | grep -q idna-1\n{answer}')
    history = SignedHistory(more=f"{RELEASE}\n[agents]\nscribe = {{ command = {json.dumps(script)} }}")
    history.take_over()
    history.fix("idna-1")
    project = history.save(tmp_path / "project")
    assert "the ledger key is not here" in debriefing.debrief(project.path).note

    history.ledger.save("ledger")
    told = debriefing.debrief(project.path)
    assert (told.prose, told.flaws_fixed) == (prose, 1)
    assert note in told.note
    assert "40 flaws" not in markdown(told)
    assert ("> \\# All calm" in markdown(told)) == bool(prose)
    events = [entry.event for entry in Journal(Site.open(project.path), writes=False).refresh().chain.entries]
    assert [event.run.role for event in events if isinstance(event, ev.AgentRan)] == ["scribe"]
