"""Reads the events of `go test -json`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from locum.runners.entries import Entry, Session
from locum.system.checkout import TREE, Checkout, checked_out
from locum.system.workshop import Workshop

_MODULE = re.compile(rf'^{TREE}/(.*?)/?go\.mod:module\s+"?([^\s"]+)', re.MULTILINE)
_FUNCTION = re.compile(rf"^{TREE}/(.*_test\.go):func ((?!TestMain\b)\w+)\(", re.MULTILINE)
_CHATTER = re.compile(r"\s*(=== \w+|--- (PASS|SKIP)|PASS$|\?)")
_PANIC = re.compile(r"^(panic|fatal error): (?!test timed out).*", re.MULTILINE)
_WARM_UP = """go mod init warm && echo 'package warm; import _ "testing"' >warm_test.go && go test"""


class _Event(msgspec.Struct, rename="pascal"):
    action: str
    package: str = ""
    import_path: str = ""
    test: str = ""
    output: str = ""
    failed_build: str = ""


@dataclass
class _Package:
    """The package's own ending and output are kept under the empty name."""

    endings: dict[str, str] = field(default_factory=dict)
    outputs: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    compiler_said: str = ""


def warm_up(shop: Workshop, commit: str) -> None:
    """Compiles Go's test library into the shared cache, which tests cannot write. Else each checkout would."""
    if shop.sandbox.cache and shop.git.read(commit, posixpath.normpath(f"{shop.project.path}/go.mod")):
        with checked_out(shop.git, commit, shop.git.text("mktree")) as empty:
            shop.sandbox.run(empty, _WARM_UP, cwd=".", fills_cache=True)


def read(checkout: Checkout) -> list[Session]:
    events = list(_events(checkout.read_output("go.jsonl") or b""))
    if not events:
        return []
    packages: defaultdict[str, _Package] = defaultdict(_Package)
    builds: defaultdict[str, str] = defaultdict(str)
    for event in events:
        if event.import_path:
            builds[event.import_path] += event.output
            continue
        package = packages[event.package]
        if event.action == "output":
            package.outputs[event.test].append(event.output)
        elif event.action in ("start", "run", "pass", "fail", "skip") and package.endings.get(event.test) != "fail":
            package.endings[event.test] = event.action
        if event.failed_build or (not event.test and re.search(r"\[(build|setup) failed\]", event.output)):
            package.compiler_said = builds[event.failed_build] or "the package does not compile"

    declared = _declared((checkout.read_output("go.txt") or b"").decode(errors="replace"))
    unfinished = any(package.endings.get("") == "start" for package in packages.values())
    return [
        Session(
            tests=tuple(entry for name in packages for entry in _entries(name, packages[name], declared[name])),
            early="go test ended before its last package" if unfinished else "",
            output="".join(event.output for event in events if not _CHATTER.match(event.output)),
        )
    ]


def _events(lines: bytes) -> Iterator[_Event]:
    decoder = msgspec.json.Decoder(_Event)
    for line in lines.splitlines():
        # Before Go 1.24, a failed build is told in plain text.
        if failed := re.match(rb"FAIL\s+(\S+) \[(build|setup) failed\]", line):
            yield _Event("fail", failed[1].decode(errors="replace"), failed_build="?")
        with suppress(ValueError, RecursionError):
            yield decoder.decode(line)


def _declared(listing: str) -> defaultdict[str, dict[str, str]]:
    """By package, the file of each test function."""
    modules = sorted(_MODULE.findall(listing), key=lambda module: -len(module[0]))
    declared: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for file, function in _FUNCTION.findall(listing):
        for folder, module in modules:
            if not folder or file.startswith(f"{folder}/"):
                declared[posixpath.dirname(f"{module}/{file.removeprefix(folder).lstrip('/')}")][function] = file
                break
    return declared


def _entries(name: str, package: _Package, files: dict[str, str]) -> Iterator[Entry]:
    def identity(test: str) -> tuple[str, str]:
        file = files.get(test.partition("/")[0], "")
        return f"{file or name}::{test}", file

    if package.compiler_said:
        yield from (Entry(*identity(test), "unbuilt", package.compiler_said) for test in files)
        if not files:
            yield Entry(name, "", "error", package.compiler_said)
        return

    everything = "".join(line for lines in package.outputs.values() for line in lines)
    panic = _PANIC.search(everything) if package.endings.get("") == "fail" else None
    tests = {test: ending for test, ending in package.endings.items() if test}
    # A panic ends the package's process, so it is the last test's.
    last = next(reversed(tests), "").partition("/")[0]
    for test, ending in tests.items():
        if ending in ("pass", "skip"):
            yield Entry(*identity(test), "passed" if ending == "pass" else "skipped")
        elif panic and test.partition("/")[0] == last:
            yield Entry(*identity(test), "raised", panic[0], everything[panic.end() :][:8000])
        elif ending == "fail":
            said = "".join(line for line in package.outputs[test] if not re.match(r"\s*(===|---) ", line))
            yield Entry(*identity(test), "failed", said or "a subtest failed")
        else:
            yield Entry(*identity(test), "error", "it did not end")

    cut_short = panic or "run" in tests.values()
    if package.endings.get("") == "fail" and (cut_short or "fail" not in tests.values()):
        unseen = [test for test in files if test not in tests and test.startswith("Test")]
        yield from (Entry(*identity(test), "error", "its package ended before it ran") for test in unseen)
        if not cut_short:
            yield Entry(name, "", "error", everything[-300:])
