"""Two releases of a Go module, from their archives, under the new one's tests."""

import io
import posixpath
import re
import tarfile
from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

from locum.ecosystems import archives
from locum.proofs.upstream.bench import Bench
from locum.proofs.upstream.selection import differing
from locum.proofs.upstream.values import NoProof, Red, Test
from locum.rules.python_source import Files
from locum.rules.text import one_line
from locum.system.checkout import OUT, Checkout

# gofmt starts every declaration, and nothing else but raw strings, in the first column.
_PIECES = re.compile(
    r"""//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|^(?:func (?:\((?:\w+ )?\*?(\w+)[^)]*\) )?(\w+)|(?:var|const|type) (?:\(\s*)?(\w*))",
    re.MULTILINE | re.DOTALL,
)
_COMMENT = re.compile(r"^\s*//.*\n", re.MULTILINE)
_FAULT = re.compile(r"^(?:\./)?(\S+_test\.go):(\d+):\d+: (.*)", re.MULTILINE)
_COMPLAINT = re.compile(r"^(panic: |fatal error: |\s+\S+_test\.go:\d+: ).*", re.MULTILINE)
_LIMIT = 15
_MOST_PACKAGES = 8
_GO = {"GOFLAGS": "-modcacherw -mod=mod -buildvcs=false", "GOENV": "off", "GOWORK": "off", "CGO_ENABLED": "0"}
# Each test has a process of its own, since a panic ends all that would follow it.
_EACH = f"""cd "$1" || exit; shift
for name; do
    log={OUT}/$name
    {OUT}/test -test.run="^$name\\$" -test.v -test.timeout={_LIMIT}s -test.coverprofile=$log.cover >$log 2>&1
    printf '\\nexit %s\\n' $? >>$log
done"""
_DOWNLOAD = f"""go mod download -json "$0" >{OUT}/about &&
cp "$(sed -n 's/.*"Zip": "\\(.*\\)",/\\1/p' {OUT}/about)" {OUT}/zip"""


class _Declaration(NamedTuple):
    name: str
    first: int
    last: int
    text: str


def _declarations(source: bytes) -> list[_Declaration]:
    """Each runs from its comment to the next one's."""
    text = source.decode(errors="replace").replace("\r\n", "\n")
    lines = text.split("\n")
    starts = []
    for piece in _PIECES.finditer(text):
        if piece.lastindex:
            first = text.count("\n", 0, piece.start())
            while first and lines[first - 1].startswith("//"):
                first -= 1
            starts.append((".".join(filter(None, piece.groups())), first))
    ends = [first for _, first in starts[1:]] + [len(lines)]
    return [
        _Declaration(name, first + 1, last, "\n".join(lines[first:last]).strip() + "\n")
        for (name, first), last in zip(starts, ends, strict=False)
    ]


def _tests_in(path: str, source: bytes) -> Iterator[Test]:
    declared = _declarations(source)
    shared = {one.name.partition(".")[0]: one.text for one in declared if not one.name.startswith("Test")}
    for one in declared:
        if re.match(r"(Test|Fuzz)(?![a-z]|Main$)\w*$", one.name):
            used = [shared[word] for word in sorted(shared.keys() & set(re.findall(r"\w+", one.text)))]
            context = "".join([one.text, *used])
            yield Test(path, one.name, sha256(_COMMENT.sub("", context).encode()).hexdigest(), context, context)


def _is_test_file(path: str) -> bool:
    return path.endswith("_test.go") or "testdata" in path.split("/")


class GoPair:
    def __init__(self, bench: Bench, module: str, versions: Sequence[str]) -> None:
        self._bench, self._module = bench, module
        bench.tools = () if bench.has("go", "version") else ("go-nocgo",)
        place = bench.checkout({})
        self.old, self.new = (self._download(place, f"{module}@v{version.removeprefix('v')}") for version in versions)

    def _download(self, place: Checkout, release: str) -> Files:
        done = self._bench.run(place, ["sh", "-c", _DOWNLOAD, release], network=True, fills_cache=True)
        if not done.ok:
            said = re.search(r'"Error": "(.*)"', (place.read_output("about") or b"").decode(errors="replace"))
            raise NoProof(f"{release} cannot be downloaded: {one_line(said[1] if said else done.tail(200))}")
        files = archives.unpack(f"{release}.zip", place.read_output("zip") or b"")
        found = {path.partition("@")[2].partition("/")[2]: content for path, content in files.items()}
        return {"go.mod": f"module {self._module}\n".encode()} | found

    def has_tests(self) -> bool:
        return any(path.endswith("_test.go") for path in self.new)

    def test_path(self, symbol: str) -> str:
        return posixpath.join(posixpath.dirname(symbol.rpartition(":")[0]), "locum_proof_test.go")

    def changed_tests(self, old: Files, new: Files) -> list[Test]:
        changed = differing(old, new)
        data = {path.partition("testdata/")[0] for path in changed if "testdata/" in path}
        tests = []
        for path in (path for path in new if path.endswith("_test.go") and "testdata/" not in path):
            reads = path.removesuffix(posixpath.basename(path)) in data
            if reads or path in changed:
                before = {test.digest for test in _tests_in(path, old.get(path, b""))}
                found = _tests_in(path, new[path])
                tests += [test for test in found if test.digest not in before or (reads and "testdata" in test.text)]
        return tests

    def changed_symbols(self, old: Files, new: Files) -> set[str]:
        return {f"{path}:{one.name}" for path, one in self._changes(old, new)}

    def _changes(self, old: Files, new: Files) -> Iterator[tuple[str, _Declaration]]:
        for path in differing(old, new):
            if path.endswith(".go") and not _is_test_file(path):
                before = {_COMMENT.sub("", one.text) for one in _declarations(old.get(path, b""))}
                yield from ((path, one) for one in _declarations(new[path]) if _COMMENT.sub("", one.text) not in before)

    def reds(self, tests: Sequence[Test]) -> dict[str, list[Red]]:
        suite = {path: content for path, content in self.new.items() if _is_test_file(path)}
        old = self._bench.checkout({path: self.old[path] for path in self.old if not _is_test_file(path)} | suite)
        new = self._bench.checkout(self.new)
        found: dict[str, list[Red]] = {}
        for folder in list(dict.fromkeys(posixpath.dirname(test.path) for test in tests))[:_MOST_PACKAGES]:
            if self._bench.seconds_left < _LIMIT * 4:
                break
            own = {test.function: test for test in tests if posixpath.dirname(test.path) == folder}
            failed = _failures(self._run(old, folder, own)) if self._build(old, folder, dict(suite)) else {}
            if failed and self._build(new, folder, {}):
                passed = [name for name, said in self._run(new, folder, failed).items() if f"--- PASS: {name} " in said]
                for name, failure in _failures(self._run(old, folder, passed)).items():
                    found[own[name].name] = [Red(own[name].name, False, failure, self._called(new, name))]
            found = {test.name: [] for test in own.values()} | found
        return found

    def _build(self, side: Checkout, folder: str, suite: dict[str, bytes]) -> bool:
        """Takes out of `suite` whatever needs a name that this release lacks, until the rest compiles."""
        covered = {folder, *(posixpath.dirname(path) for path, _ in self._changes(self.old, self.new))}
        packages = ",".join(f"./{place}" for place in sorted(covered)) if not suite else f"./{folder}"
        build = [
            "go",
            "test",
            "-c",
            "-vet=off",
            "-gcflags=-e",
            f"-coverpkg={packages}",
            f"-o={OUT}/test",
            f"./{folder}",
        ]
        changed: Files = {}
        for _ in range(6):
            # Compiling runs none of the module's code, so it may write the shared cache.
            command = ["sh", "-c", 'tar -x && exec "$@"', "sh", *build]
            done = self._bench.run(side, command, stdin=_tar(changed), env=_GO, network=True, fills_cache=True)
            if done.network_failed:
                raise NoProof(f"the dependencies of {self._module} cannot be downloaded: {one_line(done.tail(200))}")
            if done.ok or not (changed := _pruned(suite, done.stderr)):
                return done.ok
            suite |= changed
        return False

    def _run(self, side: Checkout, folder: str, names: Collection[str]) -> dict[str, str]:
        """What each test printed."""
        if names:
            self._bench.run(side, ["sh", "-c", _EACH, "sh", folder or ".", *names])
        return {name: (side.read_output(name) or b"").decode(errors="replace") for name in names}

    def _called(self, side: Checkout, test: str) -> tuple[str, ...]:
        profile = (side.read_output(f"{test}.cover") or b"").decode(errors="replace")
        ran = re.findall(rf"^{re.escape(self._module)}/(\S+):(\d+)\.\S+ \d+ [1-9]", profile, re.MULTILINE)
        return tuple(
            f"{path}:{one.name}"
            for path, one in self._changes(self.old, self.new)
            if any(file == path and one.first <= int(line) <= one.last for file, line in ran)
        )


def _failures(outputs: dict[str, str]) -> dict[str, str]:
    """Of the tests that started and did not pass, the first complaint."""
    return {
        name: one_line(line[0] if (line := _COMPLAINT.search(output)) else "failed")
        for name, output in outputs.items()
        if "=== RUN" in output and re.search(r"\nexit [1-9]\d*\n$", output)
    }


def _pruned(suite: Files, output: str) -> dict[str, bytes]:
    """The files that the compiler faults, with blank lines where the faults were."""
    pruned: dict[str, list[bytes]] = {}
    for path, number, _ in _FAULT.findall(output):
        if path in suite and 0 < (line := int(number)) <= suite[path].count(b"\n"):
            lines = pruned.setdefault(path, suite[path].split(b"\n"))
            spans = ((one.first, one.last) for one in _declarations(suite[path]) if one.first <= line <= one.last)
            first, last = next(spans, (line, line))
            lines[first - 1 : last] = [b""] * (last - first + 1)
    return {path: b"\n".join(lines) for path, lines in pruned.items()}


def _tar(files: Files) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
