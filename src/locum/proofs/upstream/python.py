"""Two releases of a Python package, each installed with its own dependencies, under the new one's tests."""

import re
import signal
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path

import msgspec
from msgspec import Struct

from locum.ecosystems import archives
from locum.ecosystems.tools.registries.pypi import Index
from locum.proofs.upstream import environment, loading, selection
from locum.proofs.upstream.bench import Bench
from locum.proofs.upstream.values import NoProof, Red, Test
from locum.rules.python_source import Files, is_test_path
from locum.rules.results import Report
from locum.rules.text import one_line
from locum.runners import sessions
from locum.system.checkout import HOME, OUT, Checkout

_WATCHER = ".locum-watcher.py"
_PYTHON = f"{HOME}/venv/bin/python"
# A test may use this many seconds of CPU, and wait three times as long. Slow is five times the new release's time.
_LIMIT, _PATIENCE, _SLOWER = 4.0, 3, 5
# Two cases of one test that hang or crash say as much as twenty.
_MOST_RESTARTS, _MOST_STOPS = 8, 2
_RED = ("failed", "raised")
_OUT_OF_TIME, _HUNG = "ran out of time", "hung"
_ENDINGS: dict[int, str] = {signal.SIGPROF: _OUT_OF_TIME, signal.SIGALRM: _HUNG}
# These show that the interface or its wording changed, and not that the old release misbehaves.
_WEAK = re.compile(
    r"^(\w+\.)*(ImportError|ModuleNotFoundError|NameError|NotImplementedError|AttributeError(?!: 'NoneType'))"
    r"|unexpected keyword|positional argument|keyword-only argument|takes (no|exactly|at most) |multiple values for"
    r"|has no attribute(?<!'NoneType' object has no attribute)|cannot import name|No module named|is not defined"
    r"|Regex pattern|Pattern .* (does not match|not found)|^AssertionError: \".*\" does not match \"|DID NOT WARN"
)


class _Line(Struct):
    test: str
    case: str
    ended: bool = False
    outcome: str = ""
    failure: str = ""
    cpu: float = 0
    wall: float = 0
    calls: list[tuple[str, str]] = []


class PythonPair:
    changed_tests = staticmethod(selection.changed_tests)
    changed_symbols = staticmethod(selection.changed_symbols)

    def __init__(self, bench: Bench, index: Index, package: str, versions: Sequence[str], *, wheels_do: bool) -> None:
        """With `wheels_do`, tests can come from elsewhere, so a release needs no source archive."""
        self._bench, self._index, self._package, self._versions = bench, index, package, versions
        self._files = [index.files(package, version) for version in versions]
        for version, files in zip(versions, self._files, strict=True):
            if not files:
                raise NoProof(f"the index has no release {version} of {package}")
        chosen = [min(files, key=archives.is_wheel) for files in self._files]
        if archives.is_wheel(chosen[1]) and not wheels_do:
            raise NoProof(f"{package} {versions[1]} has no source archive")
        with ThreadPoolExecutor() as threads:
            old, new = threads.map(partial(archives.contents, index), chosen)
        self.old: Files = old
        self.new: Files = new
        about = (content for path, content in new.items() if path == "PKG-INFO" or path.endswith("-info/METADATA"))
        self.metadata = next(about, b"").decode(errors="replace").partition("\n\n")[0]
        self._sides: list[Checkout] = []
        self._written: Files = {}
        self._strict: dict[str, bytes] = {}

    def has_tests(self) -> bool:
        return any(path.endswith(".py") and is_test_path(path) and b"def test" in self.new[path] for path in self.new)

    def test_path(self, symbol: str) -> str:
        return "test_locum_proof.py"

    @cached_property
    def _symbols(self) -> set[str]:
        return self.changed_symbols(self.old, self.new)

    @property
    def _used(self) -> list[str]:
        """The files whose imports the chosen tests are likely to need."""
        changed = selection.differing(self.old, self.new)
        shared = [path for path in self.new if path.endswith("conftest.py")]
        return [*shared, *filter(is_test_path, changed), *filter(selection.is_source, changed)]

    def reds(self, tests: Sequence[Test]) -> dict[str, list[Red]]:
        """Old, then new with what failed, then old again: one failure could be chance."""
        if self._written is not self.new:
            self._set_up()
        old, new = self._sides
        first, unfinished = self._first_run(tests)
        if not first and unfinished:
            raise NoProof(f"upstream's tests do not run on {self._versions[0]}: {unfinished}")
        failed = {case for case, line in first.items() if line.outcome in (*_RED, "error")}
        then = self._run(new, tests, failed, traced=True)[0] if failed else {}
        green = {case: line for case, line in then.items() if line.outcome == "passed" and case in failed}
        took = {case: line.wall if first[case].failure == _HUNG else line.cpu for case, line in green.items()}
        limits = {case: max(_LIMIT, _SLOWER * seconds) for case, seconds in took.items()}
        # Time spent on the CPU does not depend on the machine's load, so it needs no second look.
        sure = {case for case in green if first[case].failure == _OUT_OF_TIME and limits[case] == _LIMIT}
        doubted = {case for case in green if case not in sure and not _is_weak(first[case])}
        again = self._run(old, tests, doubted, limits)[0] if doubted else {}
        found: dict[str, list[Red]] = {test.name: [] for test in tests if not unfinished}
        for case, line in green.items():
            if case not in doubted or (case in again and again[case].outcome in _RED):
                red = Red(case, _is_weak(first[case]), one_line(first[case].failure), self._called(line))
                found.setdefault(line.test, []).append(red)
        return found

    def _first_run(self, tests: Sequence[Test]) -> tuple[dict[str, _Line], str]:
        """Files that gave no test get a second try. Rewriting moves their lines, so the others are spared it."""
        lines, unfinished = self._run(self._sides[0], tests)
        silent = {test.path for test in tests} - {line.test.partition("::")[0] for line in lines.values()}
        shared = {str(folder / "conftest.py") for path in silent for folder in Path(path).parents if not lines}
        if (lines and unfinished) or not (paths := sorted((silent | shared) & self._strict.keys())):
            return lines, unfinished
        texts = msgspec.json.encode({"texts": {path: loading.lenient(self._strict.pop(path)) for path in paths}})
        for side in self._sides:
            self._bench.run(side, [_PYTHON, "-I", _WATCHER, "rewrite"], stdin=texts)
        more, still = self._run(self._sides[0], [test for test in tests if test.path in silent])
        return lines | more, still if more else unfinished

    def _called(self, line: _Line) -> tuple[str, ...]:
        calls = {(re.sub(r".*/(site-packages|checkout)/", "/", file), function) for file, function in line.calls}
        return tuple(
            symbol
            for symbol in sorted(self._symbols)
            for path, _, name in [symbol.rpartition(":")]
            if any(function == name.rpartition(".")[2] and f"/{path}".endswith(file) for file, function in calls)
        )

    def _run(
        self,
        side: Checkout,
        tests: Sequence[Test],
        cases: Collection[str] = (),
        limits: Mapping[str, float] = {},
        *,
        traced: bool = False,
    ) -> tuple[dict[str, _Line], str]:
        """The outcome of each case, and what kept the rest from running."""
        paths = sorted({case.partition("::")[0] for case in cases} or {test.path for test in tests})
        is_django = self._package == "django" and all(path.startswith("tests/") for path in paths)
        lines: dict[str, _Line] = {}
        stopped: Counter[str] = Counter()
        for _ in range(_MOST_RESTARTS):
            plan = {
                "journal": f"{OUT}/journal",
                "files": paths,
                "tests": [test.name for test in tests if stopped[test.name] < _MOST_STOPS],
                "cases": sorted(cases),
                "done": list(lines),
                "functions": [re.split("[:.]", symbol)[-1] for symbol in self._symbols if traced],
                "limit": _LIMIT * (_SLOWER if traced else 1),
                "limits": limits,
                "patience": _PATIENCE,
                "options": environment.pytest_options(self.new),
            }
            self._bench.run(side, f"cat >{HOME}/plan", stdin=msgspec.json.encode(plan))
            command = f"PATH={HOME}/venv/bin:$PATH; python {_WATCHER} {('pytest', 'django')[is_django]} <{HOME}/plan"
            report = self._bench.test(side, command, environment.variables(self.new))
            told = {entry.name: entry for session in sessions.read(side) for entry in session.tests}
            journal = msgspec.json.Decoder(_Line).decode_lines(
                (side.read_output("journal") or b"").rpartition(b"\n")[0]
            )
            for line in journal:
                lines[line.case] = line
                if entry := told.get(line.case):
                    line.outcome, line.failure = entry.outcome, entry.message
            if not journal:
                said = next((entry.message for entry in told.values() if entry.outcome == "error"), "")
                return lines, one_line(said or _complaint(report))
            if journal[-1].ended or self._bench.seconds_left < 2:
                return lines, report.unfinished
            journal[-1].outcome, journal[-1].failure = "failed", _ENDINGS.get((report.status or 0) - 128, "crashed")
            stopped[journal[-1].test] += 1
        return lines, "too many tests hang or crash"

    def _set_up(self) -> None:
        days = [file.upload_time for files in self._files for file in files if file.upload_time]
        # A wheel for a newer Python can be added years later, so the day is that of the first file.
        firsts = [min((file.upload_time for file in files if file.upload_time), default=None) for files in self._files]
        day = max(filter(None, firsts), default=self._bench.shop.now)
        python = environment.python_for(self._files, day)
        module = self._package.replace("-", "_")
        needless = ("doc/", "docs/", f"{module}/", f"src/{module}/")
        files = {path: self.new[path] for path in self.new if is_test_path(path) or not path.startswith(needless)}
        files |= loading.adapted(self.old, self.new)
        files[_WATCHER] = Path(__file__).with_name("watcher.py").read_bytes()
        self._sides = [self._bench.checkout(files) for _ in self._versions]
        self._strict = {path: files[path] for path in files if path.endswith(".py") and is_test_path(path)}
        create = ["uv", "venv", "--quiet", "--no-python-downloads", "--python", python, f"{HOME}/venv"]
        if not self._bench.run(self._sides[1], _at_home(create)).ok:
            self._bench.tools = (f"python={python}",)
            self._bench.run(self._sides[1], _at_home(create))
        self._bench.run(self._sides[0], _at_home(create))
        options = [f"--exclude-newer={(day + timedelta(days=2)).date()}"] if days else []
        needs = environment.requirements(self._package, self.new, self._used)
        suite = [path for path in files if is_test_path(path)]
        for side, version in reversed(list(zip(self._sides, self._versions, strict=True))):
            needs = self._install(side, version, needs, options)
            plan = msgspec.json.encode({"package": self._package, "suite": suite})
            if not (done := self._bench.run(side, [_PYTHON, "-I", _WATCHER, "unshadow"], stdin=plan)).ok:
                raise NoProof(f"{self._package} {version} cannot be set up: {one_line(done.tail(200))}")
        self._written = self.new

    def _install(self, side: Checkout, version: str, needs: dict[str, str], options: list[str]) -> dict[str, str]:
        """Gives the needs that could be met. One that cannot loses its version range first, and then its place."""
        command = ["uv", "pip", "install", "--quiet", "--python", _PYTHON, "--default-index", self._index.url, *options]
        needs, builds = dict(needs), False
        while True:
            # Installing wheels runs no package's code, so that alone may write the shared cache.
            wanted = [*([] if builds else ["--no-build"]), f"{self._package}=={version}", *needs.values()]
            done = self._bench.run(side, _at_home(command + wanted), network=True, fills_cache=not builds)
            if done.ok:
                return needs
            words = set(re.findall(r"[a-z0-9][\w.-]*", done.stderr))
            blamed = [name for name in needs if name in words and needs[name] != "pytest"]
            unbuilt = re.search(r"usable wheels|no-build|building from source is disabled", done.stderr)
            if unbuilt and blamed and (spare := environment.unused(blamed, self.new, self._used)):
                needs = {name: needs[name] for name in needs if name not in spare}
            elif unbuilt and not builds and not (blamed and len(needs) > 12):
                builds = True
            elif blamed and not done.network_failed:
                loosened = {name: name for name in blamed if needs[name] != name}
                needs = needs | loosened if loosened else {name: needs[name] for name in needs if name not in blamed}
            else:
                raise NoProof(f"{self._package} {version} cannot be installed: {one_line(done.stderr[-300:], 300)}")


def _at_home(command: list[str]) -> list[str]:
    """In upstream's tree, uv would obey upstream's settings."""
    return ["sh", "-c", 'cd && exec "$@"', "sh", *command]


def _complaint(report: Report) -> str:
    """Why no test began. Pytest refuses an option or a setting without failing any."""
    refusals = re.findall(r"(?m)^ERROR: .*", report.output)
    return str(refusals[-1]) if refusals else report.output.rpartition("\n")[2] if report.unfinished else ""


def _is_weak(line: _Line) -> bool:
    return line.outcome == "error" or bool(_WEAK.search(line.failure))
