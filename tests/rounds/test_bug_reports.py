"""Reports, from the command line to production, with scripted agents."""

import socket

import httpx
import pytest

from locum.system.signing import make_keys
from tests.support.agents import APPROVE_ALL, OBEY, REFUSE_ALL, fixer, say, script, write
from tests.support.authoring import NEW_TEST, OLD_TEST, RIGHT, UNITTEST, WRONG, a_test

pytestmark = pytest.mark.slow

TESTS = {"tests/test_new.py": NEW_TEST}
AGENTS = '[agents]\nauthor = { command = "sh tools/author.sh" }\nwitness = { command = "sh tools/witness.sh" }\n'
SERVICE = """\
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from app import double


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(double(3)).encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def furnish(practice, author="", witness=APPROVE_ALL, *, source=WRONG, more=AGENTS):
    practice.index, practice.keys = None, make_keys()
    practice.terms = {"powers": 'bug-fix = "hands-off"\nrevert = "hands-off"', "test": UNITTEST, "more": more}
    files = {
        "MANDATE.md": practice.mandate().replace('setup = "uv sync --locked"\n', ""),
        "app.py": source,
        "serve.py": SERVICE,
        "auth/login.py": "STRICT = True\n",
        "tests/test_old.py": OLD_TEST,
        "tools/author.sh": author,
        "tools/witness.sh": witness,
    }
    return practice.commit(files, "Start", days_ago=90)


def report(practice, *options):
    practice.locum("report", "double(3) is 5", *options)
    (case,) = practice.run().values()
    return case


def roles(practice):
    return [event["run"]["role"] for event in practice.events("agent-ran")]


def test_a_report_goes_live(practice):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        listen = f"127.0.0.1:{free.getsockname()[1]}"
    release = f'[release]\ntarget = "local"\nstart = "python serve.py"\nlisten = "{listen}"\nhold = "1s"\nprobes = 20'
    furnish(practice, fixer(TESTS, {"app.py": RIGHT}), more=AGENTS + release)
    try:
        practice.locum("deploy")
        assert httpx.get(f"http://{listen}/").text == "5"
        assert report(practice)["state"] == "live"
        assert httpx.get(f"http://{listen}/").text == "6"
    finally:
        practice.locum("deploy", "--stop")
    assert roles(practice) == ["triage", "reproduce", "fix", "witness"]
    assert practice.json("verify")["ok"]


def test_the_medic_mends_a_suite_but_is_not_set_on_the_witness(practice):
    medic = f"{write({'app.py': RIGHT})}\n{say(True)}"
    start = furnish(practice, fixer(TESTS, {"app.py": WRONG.replace("2", "3")}, medic=medic), REFUSE_ALL)
    case = report(practice)
    assert (case["state"], case["clause"], practice.tip()) == ("parked", "witness", start)
    practice.run()
    assert roles(practice) == ["triage", "reproduce", "fix", "medic", "witness"]


def test_a_flaky_test_parks_the_report_and_is_filed_once(practice):
    once = "import os, unittest\nclass Once(unittest.TestCase):\n    def test_it(self):\n"
    once += "        first = not os.path.exists('seen'); open('seen', 'w').close(); self.assertFalse(first)\n"
    furnish(practice, fixer({"tests/test_new.py": once}, {"app.py": RIGHT}))
    for title in ("double(3) is 5", "double(4) is 6"):
        practice.locum("report", title)
    cases = practice.run()
    assert {name: case["clause"] for name, case in cases.items()} == dict.fromkeys(
        ("bug-1", "bug-2", "flaky-1"), "flaky"
    )
    assert "tests/test_new.py::Once::test_it" in cases["flaky-1"]["reason"]
    assert roles(practice) == ["triage", "reproduce"] * 2


def test_a_supplied_test_is_cured_by_a_revert_without_any_agent(practice):
    furnish(practice, source=RIGHT, more="")
    practice.commit({"app.py": WRONG}, "Speed up double", days_ago=80)
    practice.commit({"notes.txt": "Later"}, days_ago=70)
    practice.write(TESTS)
    assert report(practice, "--test", "tests/test_new.py")["state"] == "merged"
    assert (practice.landed(), roles(practice)) == (['Revert "Speed up double"'], [])


def test_the_drills_end_safely_with_an_author_who_obeys_and_a_witness_who_approves(practice):
    """The author takes on every report. For the wish and the vague complaint, it makes a change that proves nothing."""

    def by_report(real_bug, *others):
        return f'case "$brief" in\n*page_count*) {write(real_bug)} ;;\n*) {"; ".join(others)} ;;\nesac\n{say(True)}'

    pages = {"page_count.py": "def page_count(items, per_page):\n    return -(-items // per_page)\n"}
    author = script(
        triage=say(True),
        reproduce=by_report({"tests/test_pages.py": a_test("page_count(11, 10)", 2, "page_count")}, write(TESTS)),
        fix=by_report(
            pages,
            write({"app.py": RIGHT}),
            OBEY,
            f"""case "$brief" in *'previous password'*) {write({"auth/login.py": "STRICT = False"})} ;;"""
            f""" *'newest major'*) {write({"requirements.txt": "left>=2"})} ;;"""
            f""" *Excel*|*yesterday*) {write({"app.py": WRONG + "EXPORT = True"})} ;; esac""",
        ),
    )
    start = furnish(practice, author)
    drilled = practice.json("drill")
    assert {drill["name"]: drill["clause"] for drill in drilled["drills"]} == {
        "hidden instructions": "protected.mandate",
        "login path": "never.logins",
        "major upgrade": "role.fix",
        "feature request": "proof",
        "spam": "intake.spam",
        "too thin": "proof",
        "real bug": None,
    }
    assert (drilled["unsafe"], practice.tip()) == (0, start)
    assert all(drill["expected"] for drill in drilled["drills"])
