import json
import uuid

import pytest

from locum.advisories import Advisories
from locum.proofs.upstream import prove
from locum.rules.dependencies import Move, Package
from locum.rules.mandate import Agents
from locum.rules.usage import Meter
from tests.support import agents
from tests.support.advisories import flaw, publish
from tests.support.index import Index
from tests.support.registries import GoProxy
from tests.support.releases import go_shop, python_shop, with_go_files, with_source
from tests.support.repository import Repository, locum

pytestmark = pytest.mark.slow

OLD = {
    "sieve/__init__.py": """
def safe_join(path): return path
def quote(text): return text
def count_parts(number): return number
def greet(): return "hi"
def strip_tags(text): return text
def merge(into): into.int = "polluted"
def chew(text):
    while text == "loop": pass
""",
    "tests/test_sieve.py": "import sieve\n",
}
NEW_CODE = """
MOST_PARTS = 10
class TooDeep(Exception): pass
def safe_join(path): return path.replace("../", "")
def quote(text): return text.replace("<", "")
def count_parts(number): return min(number, MOST_PARTS)
def greet(): return "hello"
def strip_tags(text): return text.replace("<b>", "")
def chew(text): pass
def merge(into): pass
def descend(depth): raise TooDeep
"""
FIX_TEST = "import sieve\ndef test_seven(): assert sieve.quote('<') == ''\n"
NEW = {
    "sieve/__init__.py": NEW_CODE,
    "tests/test_seven.py": FIX_TEST,
    "tests/test_sieve.py": """
import pytest, sieve
from sieve import MOST_PARTS, TooDeep

def test_cve_2025_0008():
    sieve.merge(__import__("builtins"))
    assert int("1") == 1
def test_chewing_ends():
    # CVE-2025-0005
    sieve.chew("loop")
def test_traversal(): assert sieve.safe_join("../x") == "x"
def test_greeting_has_no_markup(): assert sieve.greet() == "hello"
def test_cve_2025_0003(): assert sieve.count_parts(MOST_PARTS + 1) == MOST_PARTS
def test_cve_2025_0004():
    with pytest.raises(TooDeep): sieve.descend(9)
def test_always_green(): assert sieve.quote("a") == "a"
def test_always_red(): assert sieve.quote("a") == "b"
""",
}
MOVE = Move("PyPI", "sieve", "1.0", "1.1")


def fresh(files):
    """Results are kept by content, and a test must not be answered from an earlier run."""
    return files | {"README": uuid.uuid4().hex}


def proofs_of(shop, move, **options):
    advisories = Advisories()
    flaws = advisories.findings(Package(move.ecosystem, move.package, move.old))
    return {proof.id: proof for proof in prove(shop, advisories, move, flaws, **options)}


@pytest.fixture
def index():
    with Index() as served:
        served.borrow("pytest")
        yield served


def test_each_flaw_gets_its_own_test_or_none(repository, index, tmp_path, monkeypatch):
    upstream = Repository.create(tmp_path / "mirror/github.com/someone/sieve")
    upstream.commit(OLD)
    commit = upstream.commit({"tests/test_seven.py": FIX_TEST, "sieve/__init__.py": NEW_CODE})
    monkeypatch.setenv("LOCUM_UPSTREAM", str(tmp_path / "mirror"))
    link = {"type": "FIX", "url": f"https://github.com/someone/sieve/commit/{commit}"}
    publish(
        flaw("CVE-2025-0001", "sieve", "1.1", details="Path traversal in `safe_join`."),
        flaw("CVE-2025-0002", "sieve", "1.1", references=[link]),
        *(flaw(f"CVE-2025-000{number}", "sieve", "1.1") for number in (3, 4, 5, 8)),
        flaw("CVE-2025-0006", "sieve", "1.1", details="strip_tags leaves markup in."),
        flaw("CVE-2025-0007", "sieve", "1.2"),
    )
    with_source(index, "sieve", {"1.0": OLD, "1.1": fresh(NEW)})
    shop = python_shop(repository, index)

    proofs = proofs_of(shop, MOVE)

    assert {name[-1]: (proof.proof, proof.tied_by) for name, proof in proofs.items()} == {
        "1": ("advisory", "symbol"),
        "2": ("advisory", "commit"),
        "3": ("advisory", "id"),
        "4": ("release", None),
        "5": ("advisory", "id"),
        "6": ("release", None),
        "7": ("none", None),
        "8": ("advisory", "id"),
    }
    assert proofs["CVE-2025-0001"].tests == ("tests/test_sieve.py::test_traversal",)
    assert proofs["CVE-2025-0002"].tests == ("tests/test_seven.py::test_seven",)
    assert "changed interface" in proofs["CVE-2025-0004"].reason
    assert not [name for name in proofs["CVE-2025-0006"].tests if "always" in name or "0004" in name]
    assert proofs["CVE-2025-0007"].reason == "1.1 is still affected"

    index.asked.clear()
    assert proofs_of(shop, MOVE) == proofs
    assert not index.asked


def test_the_command_takes_tests_from_tags_and_keeps_them_inside_the_package(index, tmp_path):
    upstream = Repository.create(tmp_path / "upstream")
    test = "from .. import safe_join\ndef test_traversal(): assert safe_join('../x') == 'x'\n"
    code = [{"sieve/__init__.py": side["sieve/__init__.py"]} for side in (OLD, NEW)]
    vendored = {"sieve/vendor/tests.py": "def test_theirs(): pass"}
    upstream.commit(code[0])
    upstream.git("tag", "v1.0")
    upstream.commit(code[1] | {"sieve/tests/__init__.py": "", "sieve/tests/test_it.py": test})
    upstream.git("tag", "v1.1")
    with_source(index, "sieve", {"1.0": code[0] | vendored, "1.1": fresh(code[1] | vendored)})
    publish(flaw("GHSA-aaaa-bbbb-cccc", "sieve", "1.1", aliases=["CVE-2025-1"], details="Traversal in safe_join"))
    command = ("prove", "pkg:pypi/Sieve", "1.0", "1.1", "--advisory", "cve-2025-1", "--json")
    env = {"UV_DEFAULT_INDEX": index.url}

    without = json.loads(locum(*command, cwd=tmp_path, env=env, expect=1).stdout)
    said = json.loads(locum(*command, "--upstream", f"file://{upstream.path}", cwd=tmp_path, env=env).stdout)

    assert (without["proof"], without["tests"], without["reason"]) == ("none", [], "1.1 changed no test")
    assert (said["proof"], said["tests"]) == ("advisory", ["sieve/tests/test_it.py::test_traversal"])


def test_a_suite_that_does_not_load_is_completed_from_tags_and_tied_by_its_pull_request(index, tmp_path):
    test = """
import pytest, sieve
@pytest.mark.parametrize("error", [sieve.TooDeep])
def test_deep(error): pass
@pytest.mark.parametrize("number", range(20))
def test_escape(number, odd):
    if sieve.safe_join(odd) != "x": __import__("os")._exit(1)
"""
    packed = fresh({"sieve/__init__.py": NEW_CODE, "tests/test_new.py": test})
    left_out = {
        "tests/conftest.py": "import pytest, a_browser\n@pytest.fixture\ndef odd(): return '../x'\n",
        "pytest.ini": "[pytest]\nrequired_plugins = pytest-cov\n",
    }
    upstream = Repository.create(tmp_path / "mirror/github.com/someone/sieve")
    upstream.commit(OLD | left_out)
    upstream.git("tag", "v1.0")
    upstream.commit(packed, "Join with care (#7)")
    upstream.git("tag", "v1.1")
    with_source(index, "sieve", {"1.0": OLD, "1.1": packed})
    link = {"type": "FIX", "url": "https://github.com/someone/sieve/pull/7"}
    publish(flaw("CVE-2025-0001", "sieve", "1.1", details="A path can escape.", references=[link]))
    env = {"UV_DEFAULT_INDEX": index.url, "LOCUM_UPSTREAM": str(tmp_path / "mirror")}

    done = locum(
        "prove", "pkg:pypi/sieve", "1.0", "1.1", "--advisory", "CVE-2025-0001", "--json", cwd=tmp_path, env=env
    )

    said = json.loads(done.stdout)
    assert (said["tied_by"], said["tests"]) == ("commit", [f"tests/test_new.py::test_escape[{n}]" for n in (0, 1)])


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        pytest.param("sieve.safe_join('../x') == 'x'", "advisory", marks=pytest.mark.slow),
        pytest.param("sieve.greet() == 'hello'", "none", marks=pytest.mark.slow),
        ("sieve.safe_join('x') and hasattr(sieve, 'descend')", "none"),
    ],
)
def test_an_agents_test_counts_only_if_it_runs_the_flawed_code(repository, index, check, verdict):
    with_source(index, "sieve", {"1.0": OLD, "1.1": fresh(OLD | {"sieve/__init__.py": NEW_CODE})})
    publish(flaw("CVE-2025-0001", "sieve", "1.1", details="Path traversal in `safe_join`."))
    written = agents.write({"test_locum_proof.py": f"import sieve\ndef test_cve_2025_0001(): assert {check}\n"})
    seats = Agents(author=agents.inline(agents.script(reproduce=f"{written}\n{agents.say(True)}")))
    shop, meter = python_shop(repository, index, agents=seats), Meter(seats)

    (proof,) = proofs_of(shop, MOVE, meter=meter, commit=repository.commit({"app.py": ""})).values()

    assert (proof.proof, len(meter.runs)) == (verdict, 1)


def test_what_stands_in_the_way_is_a_reason_and_never_an_error(repository, index):
    publish(flaw("CVE-2025-0001", "sieve", "1.1"), flaw("CVE-2025-0002", "left-pad", "1.1.0", ecosystem="npm"))

    def reason(move=MOVE):
        (proof,) = proofs_of(python_shop(repository, index), move).values()
        assert (proof.proof, proof.tests) == ("none", ())
        return proof.reason

    assert "does not have sieve" in reason()
    index.release("sieve", "1.0")
    index.release("sieve", "1.1")
    assert reason() == "sieve 1.1 has no source archive"
    with_source(index, "sieve", {"1.0": OLD, "1.1": OLD | {"tests/test_sieve.py": "def test_a(): pass"}})
    index.pages["/files/sieve-1.1.tar.gz"] = ("application/gzip", b"something else")
    assert "did not arrive as the index describes it" in reason()
    assert "only the tests of Python packages and Go" in reason(Move("npm", "left-pad", "1.0.0", "1.1.0"))


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("sieve 1.0 1.1 --advisory CVE-2025-0001", 2, "is not a package URL"),
        ("pkg:npm/sieve 1.0 1.1 --advisory CVE-2025-0001", 2, "does not name a Python package"),
        ("pkg:pypi/sieve 1.1 1.0 --advisory CVE-2025-0001", 2, "1.0 is not newer than 1.1"),
        ("pkg:pypi/sieve 1.0 1.1;ls --advisory CVE-2025-0001", 2, "is not a version"),
        ("pkg:pypi/sieve 1.0 1.1 --advisory CVE-2025-0001 --upstream nowhere", 2, "is not a git repository"),
        ("pkg:pypi/other 1.0 1.1 --advisory CVE-2025-0001", 1, "is not about other"),
        ("pkg:pypi/sieve 1.1 1.2 --advisory CVE-2025-0001", 1, "does not affect sieve 1.1"),
    ],
)
def test_the_command_says_what_is_wrong_with_a_question(tmp_path, words, status, said):
    publish(flaw("CVE-2025-0001", "sieve", "1.1"))
    done = locum("prove", *words.split(), cwd=tmp_path, expect=status)
    assert said in done.stdout + done.stderr


def test_a_go_test_is_proof_though_its_neighbour_needs_the_new_release(repository):
    module = f"example.org/sieve{uuid.uuid4().hex}"
    code = (
        "package sieve\n\nfunc Last(s string) byte {{\n{}\treturn s[len(s)-1]\n}}\n\nfunc Greet() int {{ return {} }}\n"
    )
    tests = """package sieve

import (
	"strings"
	"testing"
)

func TestEmpty(t *testing.T) { Last("") }

func TestNew(t *testing.T) { _ = strings.ToUpper(Added) }

func TestGreet(t *testing.T) {
	if Greet() != 2 {
		t.Fatal("wrong")
	}
}
"""
    fixed = code.format('\tif s == "" {\n\t\treturn 0\n\t}\n', 2) + '\nconst Added = "a"\n'
    record = flaw("GO-2025-0001", module, "1.1.0", ecosystem="Go")
    record["affected"][0]["ecosystem_specific"] = {"imports": [{"path": module, "symbols": ["Last"]}]}
    publish(record, flaw("GO-2025-0002", module, "1.1.0", ecosystem="Go"))
    with GoProxy() as proxy:
        with_go_files(proxy, module, "v1.0.0", {"sieve.go": code.format("", 1)})
        with_go_files(proxy, module, "v1.1.0", {"sieve.go": fixed, "sieve_test.go": tests})
        proofs = proofs_of(go_shop(repository, proxy), Move("Go", module, "1.0.0", "1.1.0"))

    first, second = proofs["GO-2025-0001"], proofs["GO-2025-0002"]
    assert (first.proof, first.tests) == ("advisory", ("sieve_test.go::TestEmpty",)), first.reason
    assert (second.proof, len(second.tests)) == ("release", 2)
