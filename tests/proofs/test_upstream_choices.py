import io
import tarfile
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from locum.advisories import Record, Reference
from locum.ecosystems import archives
from locum.ecosystems.tools.registries.pypi import File
from locum.proofs.upstream import environment, history, loading, selection, values
from locum.proofs.upstream.repository import Upstream, linked_commits
from locum.proofs.upstream.ties import FixCommit, Flaw, Lead, tie
from locum.proofs.upstream.trial import is_test_data
from locum.rules.commits import LOCUM, Commit
from locum.rules.errors import BadInput
from tests.support.releases import tar_of

SUITE = b"""
SAMPLES = [1]
FILES = glob("samples/*.txt")
def helper(): return SAMPLES
def test_helped(): helper()
def test_plain(): assert 1
def test_files(): FILES
class TestThing:
    def setUp(self): self.size = 1
    def test_size(self): assert self.size
"""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"tests/test_a.py": SUITE.replace(b"[1]", b"[2]")}, ["test_helped"]),
        ({"tests/test_a.py": SUITE.replace(b"size = 1", b"size = 2")}, ["TestThing.test_size"]),
        ({"tests/test_a.py": b"\xef\xbb\xbf# A remark\n" + SUITE.replace(b"\n", b"\r\n")}, []),
        ({"tests/samples/new.txt": b""}, ["test_files"]),
        ({"tests/test_b.py": b"def test_broken(:"}, []),
    ],
)
def test_a_test_changes_with_what_it_uses(change, expected):
    old = {"tests/test_a.py": SUITE}
    assert [test.function for test in selection.changed_tests(old, old | change)] == expected


def test_a_test_changes_with_a_shared_fixture_unless_most_do():
    fixtures = b"def odd_name(): return 'a'\ndef folder(odd_name): pass\ndef other(): pass\n"
    old = {"tests/conftest.py": fixtures, "tests/test_a.py": b"def test_in(folder): pass\ndef test_out(other): pass"}
    change = {"tests/conftest.py": fixtures.replace(b"'a'", b"'a;b'")}
    assert [test.function for test in selection.changed_tests(old, old | change)] == ["test_in"]
    old["tests/test_b.py"] = b"".join(b"def test_%d(folder): pass\n" % number for number in range(40))
    assert selection.changed_tests(old, old | change) == []


def record(details="", links=()):
    return Record("CVE-2025-0001", (), "", details, None, tuple(Reference("FIX", url) for url in links), (), (), ())


def a_flaw(details, *commits, name="CVE-2025-0001", sure=True):
    return Flaw(
        "sieve", (name,), [record(details)], {commit.id: Lead("", commit.id, sure) for commit in commits}, list(commits)
    )


def tied(flaw, function, calls=(), others=(), text=""):
    test = values.Test("test_a.py", function, "", text, "")
    return tie(flaw, others, test, values.Red(test.name, False, "", calls), cited=False)


def test_a_symbol_ties_only_with_a_word_that_no_other_flaw_has_too():
    flaw, calls = a_flaw("Slow brackets in urlize()"), ("a.py:urlize",)
    assert tied(flaw, "test_brackets", calls) == "symbol"
    assert not tied(flaw, "test_brackets")
    assert not tied(flaw, "test_colours", calls)
    assert not tied(a_flaw("Slow to parse brackets"), "test_brackets", ("a.py:parse",))
    sibling = a_flaw("Nested brackets crash urlize()", name="CVE-2025-0002")
    assert not tied(flaw, "test_brackets", calls, [sibling])


def test_a_commit_that_does_more_than_this_fix_ties_only_with_a_word():
    names = frozenset({"test_a.py::test_brackets", "test_a.py::test_colours"})
    narrow, broad = (FixCommit("abc", names, names, frozenset(), frozenset(), size) for size in (False, True))
    sibling = a_flaw("Wrong colours", narrow, name="CVE-2025-0002")
    assert tied(a_flaw("Slow brackets", narrow), "test_colours") == "commit"
    assert not tied(a_flaw("Slow brackets", broad), "test_colours")
    assert not tied(a_flaw("Slow brackets", broad), "test_brackets", ("a.py:urlize",))
    assert tied(a_flaw("Slow brackets in urlize()", broad), "test_brackets", ("a.py:urlize",)) == "commit"
    assert not tied(a_flaw("Slow brackets", narrow), "test_colours", others=[sibling])
    assert tied(a_flaw("Slow brackets", narrow), "test_brackets", others=[sibling]) == "commit"
    assert not tied(a_flaw("Slow brackets", narrow), "test_brackets", others=[sibling], text="# CVE-2025-0002")


def test_a_commit_that_the_advisory_does_not_call_the_fix_ties_only_with_a_word():
    names = frozenset({"test_a.py::test_brackets", "test_a.py::test_colours"})
    flaw = a_flaw("Slow brackets", FixCommit("abc", names, names, frozenset(), frozenset(), False), sure=False)
    assert (tied(flaw, "test_brackets"), tied(flaw, "test_colours")) == ("commit", None)


@pytest.mark.parametrize(
    ("message", "related"),
    [
        ("Quote it (#7)", True),
        ("Merge pull request #7 from a/b", True),
        ("Quote it (#7) (#30)", True),
        ("Quote it\n\nFixes #9", True),
        ("Fixed CVE-2025-0001", True),
        ("Quote it (#70)", False),
        ("The start of the flaw (#8)", False),
        ("Tidy up\n\nAs in (#7), see #9", False),
        ("A number of another project (#10)", False),
        ("Fixed CVE-2025-00012", False),
    ],
)
def test_the_history_shows_fixes_that_the_advisory_does_not_link(message, related):
    links = [
        ("FIX", "sieve/pull/7"),
        ("INTRODUCED", "sieve/pull/8"),
        ("WEB", "sieve/issues/9"),
        ("FIX", "other/pull/10"),
    ]
    references = tuple(Reference(kind, f"https://forge.example/a/{path}") for kind, path in links)
    flaw = Flaw("sieve", ("CVE-2025-0001",), [replace(record(), references=references)], {})
    commit = Commit("abc", (), LOCUM, "", datetime.now(UTC), message)
    assert history.related(flaw, "https://forge.example/a/sieve", [commit]) == ["abc"] * related


def test_fixtures_and_settings_are_not_a_commits_test_data():
    data = ["tests/requests/a.http", "parser/testdata/a.txt"]
    assert list(filter(is_test_data, [*data, "tests/conftest.py", "docs/latest.rst", ".github/test.yml"])) == data


def test_an_id_counts_in_a_tests_path_or_the_comment_above_it():
    source = b"# CVE-2025-0001\ndef test_a():\n    pass\n    # CVE-2025-0001\ndef test_b(): pass\n"
    cited = a_flaw("").is_cited_by
    assert list(map(cited, selection.tests_in("test_a.py", source))) == [True, False]
    assert list(map(cited, selection.tests_in("test_cve_2025_0001.py", source))) == [True, True]


def test_tags_are_found_however_they_spell_the_version(tmp_path, repository):
    for tag in ("my_sieve-2024.02.02", "v2024.3.0"):
        repository.commit({"a.py": tag})
        repository.git("tag", tag)
    (tmp_path / "own").mkdir()
    (tags,) = Upstream(tmp_path / "own", f"file://{repository.path}").tags([], "my-sieve", ("2024.2.2", "2024.3"))
    assert (tags.read(tags.old)["a.py"], tags.read(tags.new)["a.py"]) == (b"my_sieve-2024.02.02", b"v2024.3.0")
    assert len(tags.commits) == 1


def test_a_lenient_file_loses_only_what_needs_a_missing_name():
    source = b"""
import no_such_module, os
from os import sep, no_such_name
CASES = [no_such_name]
def test_needy(cases=CASES): pass
class TestSome:
    @os.no_such_mark
    def test_marked(self): pass
    def test_plain(self): return sep
"""
    names = {}
    exec(loading.lenient(source), names)
    assert {"CASES", "test_needy"}.isdisjoint(names)
    assert [name for name in vars(names["TestSome"]) if name.startswith("test")] == ["test_plain"]
    with pytest.raises(AttributeError):
        exec(loading.lenient(b"import os\nos.switch_on_what_is_new()"), {})


def test_links_are_followed_only_to_known_forges_and_stay_inside_the_mirror(tmp_path, monkeypatch, repository):
    repository.commit({"a.py": "1"})
    commit = repository.commit({"a.py": "2"})
    links = [f"https://github.com/a/b/pull/7/commits/{commit}", "https://gitlab.com/a/b/c/-/commit/abcdef1"]
    assert [url for url, _ in linked_commits([record(links=links)])] == [
        "https://github.com/a/b",
        "https://gitlab.com/a/b/c",
    ]
    for host in ("github.com", "forge.example"):
        (tmp_path / "mirror" / host / "a").mkdir(parents=True)
        (tmp_path / "mirror" / host / "a/b").symlink_to(repository.path)
    monkeypatch.setenv("LOCUM_UPSTREAM", str(tmp_path / "mirror"))
    upstream = Upstream(tmp_path, None)
    assert upstream.change("https://github.com/a/b", commit) == ({"a.py": b"1"}, {"a.py": b"2"})
    assert not upstream.change("https://forge.example/a/b", commit)
    assert not upstream.change("https://github.com/../../project", commit)


def test_only_names_and_versions_are_taken_from_declared_requirements():
    files = {
        "requirements/test.txt": b"trio==0.22  # why\n-e .\n--index-url http://index.example\nmypy\nsieve[x]\nb @ file:///b\n",
        "docs/requirements.txt": b"lxml",
        "tests/plugins/requirements.txt": b"pytest-django",
        "pyproject.toml": b'[dependency-groups]\ndev = ["pytest>=8", {include-group = "x"}]\ndocs = ["babel"]',
        "setup.py": b"setup(tests_require=['mock'])",
    }
    assert environment.requirements("sieve", files) == {"pytest": "pytest>=8", "trio": "trio==0.22", "mock": "mock"}


def test_an_import_brings_in_what_is_declared_elsewhere_or_is_a_usual_tool():
    files = {
        "pyproject.toml": b'[project.optional-dependencies]\nyaml = ["PyYAML>=6"]\ngpu = ["torch"]',
        "noxfile.py": b"REQUIREMENTS_TEST = ['trio']\nREQUIREMENTS_BUILD = ['wheel']",
        "tests/test_a.py": b"import yaml\nimport stranger\ndef test_a(mocker): mocker.patch('a')",
    }
    needs = environment.requirements("sieve", files, ["tests/test_a.py"])
    assert sorted(needs.values()) == ["PyYAML>=6", "pytest", "pytest-mock", "trio"]
    assert environment.unused(needs, files, ["tests/test_a.py"]) == {"trio"}


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        (b"passenv = DJANGO_SETTINGS_MODULE, PYTHONPATH", None),
        (b"setenv = DJANGO_SETTINGS_MODULE = tests.settings", "tests.settings"),
        (b"os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'tests.settings')", "tests.settings"),
    ],
)
def test_a_list_of_variables_is_not_a_setting(line, settings):
    assert environment.variables({"tox.ini": line}).get("DJANGO_SETTINGS_MODULE") == settings


def test_a_package_that_took_setuptools_for_granted_gets_it():
    assert environment.requirements("sieve", {"sieve.py": b"import pkg_resources"})["setuptools"] == "setuptools<81"


def test_only_the_options_of_every_run_are_kept():
    tox = b"[testenv:plugins]\ncommands = pytest --ds=other\n[pytest]\naddopts =\n    --cov\n    --asyncio-mode=auto\n"
    assert environment.pytest_options({"tox.ini": tox}) == ["--asyncio-mode=auto"]
    toml = b'addopts = ["--import-mode", "importlib", "-p", "pytester", "-p", "tests.aid", "-p", "pytest_cov"]'
    options = environment.pytest_options({"pyproject.toml": toml, "tests/aid.py": b""})
    assert options == ["--import-mode=importlib", "-ppytester", "-ptests.aid"]


def test_the_python_is_one_of_the_releases_day_that_has_wheels():
    def python(year, *tags):
        files = [File(f"a-1-{tag}.whl", "", requires_python=">=3.7") for tag in tags]
        return environment.python_for([files, files], datetime(year, 6, 1, tzinfo=UTC))

    assert python(2022, "py3-none-any") == "3.10"
    assert python(2022, "cp39-cp39-any", "cp310-cp310-win_amd64") == "3.9"
    assert python(2015, "py3-none-any") == "3.8"


def test_an_archive_gives_regular_files_inside_it_and_nothing_else():
    assert archives.unpack("a.tar.gz", tar_of({"a/b": "1", "../c": "", "/d": "", "a/.git/config": ""})) == {"a/b": b"1"}
    packed, link = io.BytesIO(), tarfile.TarInfo("a/link")
    link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(link)
    assert archives.unpack("a.tar", packed.getvalue()) == {}
    with pytest.raises(BadInput, match=r"a\.zip cannot be unpacked"):
        archives.unpack("a.zip", b"not one")
