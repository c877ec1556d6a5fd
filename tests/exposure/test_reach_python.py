import uuid

import pytest

from locum.advisories import Advisories
from locum.exposure.reach import deep, distributions
from locum.exposure.scan import scan_commit
from locum.rules.dependencies import Package
from locum.rules.mandate import Agents, Deployment
from locum.rules.usage import Meter
from tests.support import agents
from tests.support.advisories import flaw, publish
from tests.support.index import Index
from tests.support.releases import python_shop

pytestmark = pytest.mark.slow

SIEVE = {"sieve/__init__.py": "__version__ = '1.0'", "sieve/safe.py": "", "sieve/geo/__init__.py": ""}
FLAWED, FIXED = ({"sieve/geo/tasks.py": f"def read_shape(): return {number}"} for number in (1, 2))
SWITCHED = "import os\nGEO = os.getenv('GEO', 'on').lower() in ('on', '1')\nif GEO:\n    import sieve.geo.tasks\n"


@pytest.fixture
def judge(repository):
    """The verdict on a flaw in sieve.geo.tasks, for a project that also depends on `web`."""

    def verdict(files, web="", fix=FIXED, needs=(), meter=None, down=False, **mandate):
        with Index() as index:
            # Packages are remembered by their index, and a port may come round again.
            version = f"1.0.{uuid.uuid4().int % 10**9}"
            index.release("sieve", version, code=SIEVE | FLAWED)
            index.release("sieve", "1.1", code=SIEVE | FLAWED | {"sieve/__init__.py": "__version__ = '1.1'"} | fix)
            index.release("web", version, code=web, requires=needs)
            index.down = down
            publish(flaw("CVE-2025-0001", "sieve", "1.1", details="A crash in read_shape."))
            commit = repository.commit(
                {"requirements.txt": f"-i {index.url}\nsieve=={version}\nweb=={version}\n"} | files
            )
            shop, advisories = python_shop(repository, index, **mandate), Advisories()
            findings = scan_commit(shop.git, commit, advisories).findings
            (finding,) = deep(shop, advisories, commit, findings, meter=meter)
            index.down = True
            assert down or meter or deep(shop, advisories, commit, findings) == [finding]
            return finding

    return verdict


def test_an_import_through_a_dependency_is_reached_with_its_path(judge):
    finding = judge({"app.py": "import web"}, web="def later():\n    from sieve.geo import tasks")
    assert (finding.reach, finding.reach_evidence) == ("reached", ("app imports web", "web imports sieve.geo.tasks"))


def test_a_package_that_only_tests_import_is_cleared_with_assumptions(judge):
    finding = judge({"app.py": "import web", "tests/test_a.py": "import sieve.geo.tasks"})
    assert (finding.reach, finding.reach_reason) == ("cleared", "no module of sieve is ever loaded")
    assert all(line.startswith("assumes ") for line in finding.reach_evidence)
    assert finding.reach_evidence


def test_a_loaded_package_is_cleared_if_no_module_of_the_fix_is_loaded(judge):
    assert judge({"app.py": "import sieve.safe"}).reach == "cleared"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (b"# A remark\n@guard(1)\ndef read( a ):\n    'Reads.'\n    return a\nLIMIT = 1\n", {}),
        (b"@guard(2)\ndef read(a): return a\nLIMIT = 1\n", {"sieve": ["read"]}),
        (b"@guard(1)\ndef read(a): return a\nLIMIT = 2\n", {"sieve": ["LIMIT"]}),
        (b"LIMIT = 1\n", {"sieve": ["read"]}),
    ],
)
def test_a_fix_changes_code_and_not_layout(after, expected):
    sources = {"1": b"@guard(1)\ndef read(a): return a\nLIMIT = 1\n", "2": after}
    package = Package("PyPI", uuid.uuid4().hex, "1")
    assert distributions.fix(package, "2", lambda one: {"sieve.py": sources[one.version]}).modules == expected


@pytest.mark.parametrize(
    "fix",
    [
        FIXED | {"sieve/safe.py": "LIMIT = 1"},
        FIXED | {"sieve/_fast.cpython-311-x86_64-linux-gnu.so": "machine code"},
        FIXED | {"sieve/roots.pem": "data"},
        {"sieve/geo/tasks.py": "def ("},
        {},
    ],
)
def test_the_whole_fix_must_be_python_that_is_never_loaded(judge, fix):
    assert judge({"app.py": "import sieve.safe"}, fix=fix).reach == "unknown"


@pytest.mark.parametrize(
    ("files", "web"),
    [
        ({"app.py": "BACKEND = 'sieve.geo.tasks.Reader'"}, ""),
        ({"app.py": "INSTALLED_APPS = ['sieve.geo']"}, ""),
        ({"app.py": "from sieve.geo import *"}, ""),
        ({"app.py": "import web"}, "def load(kind): return __import__(f'sieve.geo.{kind}')"),
        ({"app.py": "import web"}, "PATTERN = 'sieve.geo.%s'"),
        ({"app.py": "from importlib import import_module as load\nload(input())"}, ""),
        ({"app.py": "print 'old'"}, ""),
        ({"app.py": "import tests.tools", "tests/tools.py": "exec('import sieve.geo.tasks')"}, ""),
        ({"app.py": "", "logging.ini": "class = sieve.geo.tasks.Handler"}, ""),
        ({"app.py": "", "Dockerfile": "CMD python -m sieve.geo.tasks"}, ""),
        ({"app.py": ""}, {"web.py": "", "web.pth": "import sieve.geo.tasks"}),
        (
            {"app.py": "import web"},
            {"web.py": "'x'; G = 'a.b'", "{dist-info}/entry_points.txt": "[a.b]\nx = sieve.geo.tasks:f"},
        ),
        (
            {"app.py": ""},
            {"web.py": "import sieve.geo.tasks", "{dist-info}/entry_points.txt": "[console_scripts]\nserve = web:f"},
        ),
        ({"README": "no code"}, ""),
    ],
)
def test_nothing_is_cleared_that_could_be_loaded_without_an_import_statement(judge, files, web):
    assert judge(files, web=web).reach == "unknown"


def test_machine_code_may_load_whatever_its_package_depends_on(judge):
    assert judge({"app.py": "import web"}, web={"web.abi3.so": ""}, needs=["sieve"]).reach == "unknown"


def test_a_lock_that_leaves_a_package_out_clears_nothing(judge):
    assert "leaves out unlisted" in judge({"app.py": "import web"}, needs=["unlisted"]).reach_reason


def test_an_index_that_is_down_leaves_the_flaw_unknown(judge):
    finding = judge({"app.py": ""}, down=True)
    assert (finding.reach, "did not answer" in finding.reach_reason) == ("unknown", True)


@pytest.mark.parametrize(
    ("code", "settings", "expected"),
    [
        (SWITCHED, {}, "reached"),
        (SWITCHED, {"GEO": "ON"}, "reached"),
        (SWITCHED, {"GEO": "off"}, "cleared"),
        (SWITCHED + "GEO = True", {"GEO": "off"}, "reached"),
        (SWITCHED + "os.environ['GEO'] = 'on'", {"GEO": "off"}, "reached"),
        ("", {"BACKEND": "sieve.geo.tasks"}, "unknown"),
    ],
)
def test_only_a_stated_setting_switches_code_off(judge, code, settings, expected):
    assert judge({"app.py": code}, deployment=Deployment(settings=settings)).reach == expected


@pytest.mark.parametrize(("start", "expected"), [("app:main", "cleared"), ("chore.py", "reached"), ("typo", "reached")])
def test_stated_entry_points_leave_other_scripts_out(judge, start, expected):
    files = {"app.py": "import web", "chore.py": "import sieve.geo.tasks"}
    assert judge(files, deployment=Deployment(entry_points=(start,))).reach == expected


@pytest.mark.parametrize(
    ("ok", "claim", "expected"),
    [(True, "app.py:2", "reached"), (True, "app.py:3 or ../x.py:2", "unknown"), (False, "It is never run.", "unknown")],
)
def test_the_analyst_is_believed_only_where_a_parser_agrees(judge, ok, claim, expected):
    seats = Agents(analyst=agents.inline(agents.script(analyst=agents.say(ok, claim))))
    files = {"app.py": "import sieve as s\ns.read_shape()\nread_shape('s.read_shape()')"}
    meter = Meter(seats)
    assert judge(files, fix={"sieve/_fast.so": ""}, meter=meter, agents=seats).reach == expected
    assert len(meter.runs) == 1
