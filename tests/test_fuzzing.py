"""Every parser of ours, given damaged samples, answers or raises BadInput. FUZZ_SEEDS=2000 looks much further."""

import io
import json
import os
import random
import re
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from locum.advisories import osv
from locum.agents.protocol import read_last_line
from locum.ecosystems import locks
from locum.ecosystems.tools import semver
from locum.exposure import vex
from locum.exposure.reach import modules
from locum.gates.ratchets import reports
from locum.gates.ratchets.hits import Unfinished
from locum.ledger.chain import Chain
from locum.rules import intake, mandate_text, python_source, versions
from locum.rules.dependencies import Move
from locum.rules.errors import LocumError
from locum.rules.quiet import quiet
from locum.runners import go, junit
from tests.support.shared import shared
from tests.support.signed import SignedHistory

SEEDS = range(int(os.environ.get("FUZZ_SEEDS", "40")))
_TOKEN = re.compile(rb'"[^"\n]*"|\w+|\s+|.', re.DOTALL)
_ODD = (
    *(b"", b'""', b"null", b"[]", b"{}", b"true", b"-1", b"1e999", b"9" * 5000, b"[" * 3000, b"<a>" * 3000),
    *(b"\n", b"\0", b"\xff", "\u00b2\u0663".encode(), b'"\\ud800"', b'"@"', b'"http://["', b'"../.."', b"=>", b":"),
    *(b'"' + b"9" * 5000 + b'"', b'"9999-12-31T23:59:59-12:00"', b" " * 5000, b"a+" * 700 + b"a", b"0x" + b"f" * 5000),
)


def damaged(sample, seed):
    """Whole tokens are swapped, so that most results get past the syntax and into our own code."""
    dice, tokens = random.Random(seed), _TOKEN.findall(sample)
    telling = [at for at, token in enumerate(tokens) if len(token.strip()) > 1] or [0]
    for _ in range(dice.choice((1, 1, 2, 5))):
        at = dice.choice(telling[: dice.choice((40, None))]) if dice.random() < 0.8 else dice.randrange(len(tokens))
        other = dice.choice(_ODD) if dice.random() < 0.6 else tokens[dice.choice(telling)]
        tokens[at] = other if dice.random() < 0.8 else tokens[at][:2] + other + tokens[at][-1:]
    return b"".join(tokens)


def text(content):
    return content.decode(errors="replace")


def outputs(name):
    return lambda content: SimpleNamespace(read_output={name: content}.get)


def compared(content):
    old, _, new = text(content).partition(" ")
    for ecosystem in ("PyPI", "npm", "Go", "Debian:12", "Alpine:v3.20"):
        versions.power_of(Move(ecosystem, "a", old, new))
        versions.is_prerelease(ecosystem, old)


def indexed(content):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("a.json", content)
    # The feed turns this into an error that names the archive.
    with suppress(ValueError):
        list(osv.rows("PyPI", archive))


def sample(**fields):
    return json.dumps(fields).encode()


_HISTORY = SignedHistory()
_PLACE = {"physicalLocation": {"artifactLocation": {"uri": "file:///a.py"}, "region": {"startLine": 12}}}
_PYTHON = (
    b'import importlib\nfrom . import a as b\nclass T:\n  def test(self): importlib.import_module(f"a.{b}", "c")\n'
)
PARSERS = {
    "mandate": (lambda content: mandate_text.parse(mandate_text.decode(content)), _HISTORY.chain.entries[0].event.text),
    "ledger": (lambda content: Chain(content.splitlines()), b"\n".join(_HISTORY.chain.lines)),
    "versions": (compared, "1:10.20.30-rc.1+b_p2-r10 v10.0.0-20240101000000-abcdefabcdef"),
    "ranges": (lambda content: semver.admits(text(content), "1.2.3"), ">=10.20.30 <20 || ^11.2.x || 10 - 12"),
    "report": (
        lambda content: intake.screen("It fails", text(content), [], datetime.now(UTC)),
        "See https://a.example",
    ),
    "quiet": (lambda content: quiet(text(content), 50), "Fixes #12 for @ada\n```\n/close\n```\n[a](http://b.example)"),
    "answer": (lambda content: read_last_line(text(content)), sample(ok=True, reason="so", usd=0.25, files=["a"])),
    "python": (
        lambda content: (modules.read("a/b.py", content), python_source.changed_definitions(_PYTHON, content)),
        _PYTHON,
    ),
    "junit": (
        lambda content: junit.read(outputs("junit.xml")(content), ".", []),
        '<?xml version="1.0" encoding="utf-8"?><testsuite file="a.js"><testcase name="a" classname="b">'
        '<failure type="TypeError" message="no">at a.js</failure></testcase><testcase name="c"/></testsuite>',
    ),
    "go test": (
        lambda content: go.read(outputs("go.jsonl")(content)),
        b"\n".join(
            sample(Action=act, Package="pkg", Test="TestA", Output="panic: no") for act in ("run", "output", "fail")
        ),
    ),
    "sarif": (
        reports.read,
        sample(
            version="2.1.0",
            runs=[
                {
                    "tool": {
                        "driver": {"name": "a", "rules": [{"id": "R1", "properties": {"security-severity": "8.1"}}]}
                    },
                    "results": [{"ruleId": "R1", "ruleIndex": 10, "message": {"text": "no"}, "locations": [_PLACE]}],
                }
            ],
        ),
    ),
    "vex": (
        lambda content: [each.made for each in vex.read("a.json", content)],
        sample(
            **{"@context": "https://openvex.dev/ns/v0.2.0"},
            timestamp="2030-01-01T00:00:00Z",
            statements=[{"vulnerability": {"name": "A-1"}, "status": "fixed", "products": [{"@id": "pkg:npm/a@1"}]}],
        ),
    ),
    "advisory": (
        indexed,
        sample(
            id="A-1",
            published="2020-01-01T00:00:00Z",
            affected=[
                {
                    "package": {"ecosystem": "PyPI", "name": "a"},
                    "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.0"}]}],
                }
            ],
        ),
    ),
    "sbom": (
        lambda content: locks.read("bom.json", {"bom.json": content}.get),
        sample(
            bomFormat="CycloneDX",
            components=[
                {"type": "operating-system", "name": "debian", "version": "12.5"},
                {"type": "library", "name": "a", "version": "1", "purl": "pkg:deb/debian/a@1:1.0-1?upstream=b%401.0"},
                {"type": "library", "name": "b", "bom-ref": "b", "purl": "pkg:npm/%40c/b@1.0.0"},
            ],
        ),
    ),
}
LOCKS = (
    "sissbruecker-linkding/uv.lock",
    "Textualize-rich/poetry.lock",
    "pypa-pipenv/Pipfile.lock",
    "0b01001001-spectree/pylock.toml",
    "pypi-warehouse/requirements/main.txt",
    "sissbruecker-linkding/package-lock.json",
    "adtac-commento/frontend/yarn.lock",
    "reduxjs-redux/yarn.lock",
    "vuejs-core-2024-01/pnpm-lock.yaml",
    "adtac-commento/api/go.mod",
)


def crashes(parse, whole, seeds):
    parse(whole)
    found = {}
    for seed in seeds:
        try:
            parse(damaged(whole, seed))
        except (LocumError, Unfinished):
            pass
        except Exception as error:
            found.setdefault(repr(error)[:60], seed)
    return found


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_sample_crashes_no_parser(name):
    parse, whole = PARSERS[name]
    assert crashes(parse, whole.encode() if isinstance(whole, str) else whole, range(10 * len(SEEDS))) == {}


@pytest.mark.slow
@pytest.mark.parametrize("path", LOCKS)
def test_a_damaged_lock_or_manifest_crashes_no_reader(path):
    files = {}

    def read(name):
        file = shared("lockfiles") / name
        return files.setdefault(name, file.read_bytes()) if file.is_file() else None

    locks.read(path, read)
    for name, whole in files.items():

        def parse(content, name=name):
            return locks.read(path, (files | {name: content}).get)

        assert crashes(parse, whole, SEEDS[: len(SEEDS) // 4]) == {}, name
