"""`locum mcp`, driven over stdio by the SDK's own client."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from locum.rounds import people
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from tests.support.advisories import flaw, publish
from tests.support.practice import Practice
from tests.support.repository import ADA

pytestmark = pytest.mark.slow

TEST = "python3 -m unittest discover -s tests"
SUITE = "import unittest, app\nclass T(unittest.TestCase):\n  def test_{0}(self):\n    assert app.double({0}) == {1}\n"


def converse(path, talk):
    """The server gets no key."""

    async def connected():
        env = os.environ | {"LOCUM_HOME": str(path.with_name("no-keys"))}
        server = StdioServerParameters(command=sys.executable, args=["-m", "locum", "mcp", "-C", str(path)], env=env)
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                if result.is_error:
                    return result.content[0].text
                assert json.loads(result.content[0].text) == result.structured_content
                return result.structured_content

            await talk(client, call)

    asyncio.run(connected())


@pytest.fixture
def project(tmp_path):
    made = Practice.create(tmp_path / "project").found(powers='bug-fix = "assisted"', test=TEST)
    publish(*(flaw(f"GHSA-{name}", name, "1.1") for name in ("alpha", "beta", "gamma")))
    made.commit(
        {
            "MANDATE.md": made.mandate().replace('setup = "uv sync --locked"\n', ""),
            "app.py": "def double(n):\n    return n + 2\n",
            "tests/test_two.py": SUITE.format(2, 4),
            "web/requirements.txt": "alpha==1.0\nbeta==1.0\ngamma==1.0\n",
        }
    )
    return made


def test_the_reading_tools_answer_and_leave_the_repository_as_it_was(project, tmp_path):
    journal = Journal(Site.open(project.path), writes=True)
    for title in ("First", "Crash\U000e0041\u202e"):
        journal.update(lambda title=title: people.file_report(journal, ADA, title, f"About {title}", {}))
    (project.path / "away").symlink_to(tmp_path)
    (project.path / "door.py").symlink_to("auth/door.py")
    project.write({"MANDATE.md": project.mandate(never="")})
    before = project.git("for-each-ref"), project.git("status", "--short")

    async def talk(client, call):
        hints = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        assert hints == {"scan": True, "check_paths": True, "check_change": False, "status": True, "explain": True}

        first, rest = await asyncio.gather(call("scan", limit=2), call("scan", path="web", offset=2))
        assert [(page["total"], page["next_offset"]) for page in (first, rest)] == [(3, 2), (3, None)]
        assert [one["package"] for one in first["findings"] + rest["findings"]] == ["alpha", "beta", "gamma"]
        assert [(one["package"], one["to"]) for one in rest["remedies"]] == [("gamma", "1.1")]

        paths = ["app.py", "./web/../AUTH/new.py", "door.py", str(project.path / "MANDATE.md"), ".gitlab-ci.yml"]
        judged = await call("check_paths", paths=paths)
        clauses = [None, "never.logins", "never.logins", "protected.mandate", "protected.ci"]
        assert (judged["allowed"], [one["clause"] for one in judged["paths"]]) == (False, clauses)
        assert (await call("check_paths", paths=["app.py"], power="bug-fix"))["allowed"]
        assert (await call("check_paths", paths=["a.md"], power="docs"))["paths"][0]["clause"] == "powers.docs"

        status, none = await asyncio.gather(call("status", limit=1), call("status", state="live"))
        assert (status["state"], status["counts"], status["next_offset"]) == ("watching", {"open": 2}, 1)
        assert none["cases"] == []
        told = await call("explain", case=status["cases"][0]["id"])
        assert told["report"] == "About Crash\ufffd\ufffd"

        for tool, arguments, cause in [
            *(("scan", {"path": path}, "is outside") for path in ("..", "away", str(tmp_path), "\0")),
            ("scan", {"path": "nowhere"}, "does not exist"),
            ("scan", {"limit": 0}, "limit"),
            ("check_paths", {"paths": ["../x"]}, "outside the repository"),
            ("check_paths", {"paths": ["web"]}, "is a folder"),
            ("check_paths", {"paths": []}, "paths"),
            ("check_change", {"base": "--all"}, "is not a commit"),
            ("explain", {"case": "nothing"}, "there is no case nothing"),
            ("approve", {"case": "bug-1"}, "Unknown tool"),
        ]:
            assert cause in await call(tool, **arguments)

    converse(project.path, talk)
    assert (project.git("for-each-ref"), project.git("status", "--short")) == before


def test_a_change_is_checked_for_real_and_not_merged(project):
    main = project.tip()
    project.git("switch", "--quiet", "--create", "fix")
    fix = project.commit({"app.py": "def double(n):\n    return n * 2\n", "tests/test_three.py": SUITE.format(3, 6)})
    project.commit({"auth/login.py": "OPEN = True\n"})

    async def talk(_, call):
        good, bad = await call("check_change", base="main", head=fix), await call("check_change", base="main")
        assert good["passed"], good
        assert "suite" in [check["name"] for check in good["checks"]]
        assert (bad["passed"], "never.logins" in [check.get("clause") for check in bad["checks"]]) == (False, True)

    converse(project.path, talk)
    assert project.tip() == main


def test_without_the_extra_help_works_and_the_command_says_what_to_install():
    def locum(word):
        code = "import sys; sys.modules['mcp'] = None; from locum.cli import main; main()"
        return subprocess.run([sys.executable, "-c", code, word], capture_output=True, text=True, check=False)

    assert "MCP server" in locum("--help").stdout
    done = locum("mcp")
    assert (done.returncode, done.stdout, 'pip install ".[mcp]"' in done.stderr) == (2, "", True)
