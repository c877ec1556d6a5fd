"""Judges Python flaws by the modules that production can load."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

from locum.advisories import Advisories
from locum.ecosystems import locks
from locum.ecosystems.locks.graph import LOCAL
from locum.exposure.reach import distributions, modules, settings, shipping
from locum.exposure.reach.distributions import Distribution, Fix
from locum.exposure.reach.graph import Graph
from locum.exposure.reach.modules import DOTTED, Module
from locum.exposure.reach.project import Project, cleared, reached, undecided
from locum.rules.dependencies import Finding, Package
from locum.rules.errors import BadInput, LocumError
from locum.rules.python_source import Files, is_named, parse
from locum.rules.text import count, some
from locum.system import progress
from locum.system.workshop import Workshop

_ASSUMED = (
    "that the name of any module which is loaded stands in the code, the repository's settings or the mandate",
    "that production installs only what is locked, and starts only this project and the programs that its files name",
    "that no other package holds a copy of the flawed code",
)
_SETTINGS = (".ini", ".cfg", ".conf", ".yml", ".yaml", ".sh", ".env", ".service", "file")
_OTHER_TEXT = (".toml", ".json", ".html", ".jinja", ".j2", ".xml", ".zcml", ".pt", ".mako")
_DEVELOPMENT = re.compile(r"(^|/)(\.(?!env$)[^/]*|Makefile|Pipfile|tox\.ini|mkdocs\.yml|package[^/]*\.json)$")


def judge(
    shop: Workshop, advisories: Advisories, commit: str, project: Project, flaws: Sequence[Finding]
) -> list[Finding]:
    """`flaws` are of one lock."""
    if locks.format_of(flaws[0].file) == "cyclonedx":
        return list(flaws)
    with progress.step(f"Reading what {flaws[0].file} can load"), distributions.parsing():
        application = Application(shop, commit, project, flaws[0].file)
        application.fetch_fixes(flaws)
        return [application.judged(flaw, text_of(advisories, flaw)) for flaw in flaws]


def text_of(advisories: Advisories, flaw: Finding) -> str:
    records = advisories.records(flaw.ids[0], flaw.ecosystem)
    return "\n".join(part for record in records for part in (record.summary, record.details, *record.symbols))


def _key(name: str, version: str) -> str:
    return f"{name}=={version}"


@dataclass
class Application:
    """A project with the packages of one lock. `doubts` are the reasons for which nothing can be cleared."""

    shop: Workshop
    commit: str
    project: Project
    file: str

    def __post_init__(self) -> None:
        self.doubts: list[str] = []
        self._deployment = deployment = self.shop.mandate.deployment
        self._folder = self.project.folder_of(self.file)
        lock = self.project.lock(self.file, deployment.groups)
        use = shipping.use_of(self.project, "PyPI", self.file, deployment)
        shipped = (one for one in lock.packages if one.ships or use.doubt or one.name in use.promoted)
        self.packages = {_key(one.name, one.version): one for one in shipped}
        self.doubts += [f"{one.package} is {one.reason}" for one in lock.unchecked if one.reason != LOCAL]
        with ThreadPoolExecutor(8) as threads:
            read = threads.map(partial(distributions.distribution, fetch=self._fetch), self.packages.values())
            self.installed: dict[str, Distribution] = dict(zip(self.packages, read, strict=True))
        locked = {one.name for one in lock.packages} | {one.package for one in lock.unchecked}
        absent = {name for one in self.installed.values() for name, optional in one.needs.items() if not optional}
        if absent := absent - locked - {"setuptools", "pip", *lock.members}:
            self.doubts.append(f"{self.file} leaves out {some(sorted(absent))}")
        if lock.includes or any(self.file in self.project.lock(other).includes for other in self._requirements()):
            self.doubts.append(f"{self.file} is one of several files that are installed together")
        self._solve()

    def _requirements(self) -> Iterator[str]:
        for path in self.project.paths:
            if path != self.file and locks.format_of(path) == "requirements":
                yield from [path] if any(one.ships for one in self.project.lock(path).packages) else []

    def _fetch(self, package: Package) -> Files:
        from locum.ecosystems import archives
        from locum.ecosystems.tools.files import Folder

        index = archives.index_of(self.shop, Folder(self.shop.git, self.commit, self.file), package)
        files = index.files(package.name, package.version)
        if not files:
            raise BadInput(f"the index has no release {package.version} of {package.name}")
        minor = sys.version_info.minor
        best = max(files, key=lambda one: (archives.fits(one, minor), archives.is_wheel(one), "linux" in one.filename))
        return archives.contents(index, best)

    def _solve(self) -> None:
        own, names = self._own
        production = set(self.project.production(self._folder, (".py",)))
        starts = [start.partition(":")[0] for start in self._deployment.entry_points]
        stated = [names.get(self._folder + start, names.get(start, [start])) for start in starts]
        narrowed = bool(stated) and all(aliases[0] in own for aliases in stated)
        roots = [aliases[0] for aliases in (stated if narrowed else map(names.__getitem__, sorted(production)))]
        if not roots:
            self.doubts.append("the project has no Python code of its own")
        words = self._words()
        self.graph = graph = Graph(own, self.installed)
        self.imported = graph.follow_imports(roots)
        said = {word for found in words.values() for word in found}
        graph.follow_everything(words, [key for key in self.packages if self._is_program(key, said, narrowed)])
        for path, aliases in names.items():
            module = own[aliases[0]]
            if (module.computing or module.opaque) and any(alias in graph.loaded for alias in aliases):
                self.doubts.append(f"{path} {'does not parse' if module.opaque else 'imports by a computed name'}")

    def _is_program(self, key: str, said: set[str], narrowed: bool) -> bool:
        """A server is started and not imported, perhaps by a file that is kept somewhere else."""
        package, distribution = self.packages[key], self.installed[key]
        scripts = {name for group, name, _ in distribution.entry_points if group.endswith("_scripts")}
        asked_for = package.direct or not package.parents
        return bool(scripts) and (
            not scripts.isdisjoint(said)
            or (asked_for and not narrowed and self.imported.isdisjoint(distribution.modules))
        )

    @cached_property
    def _own(self) -> tuple[dict[str, Module], dict[str, list[str]]]:
        """The modules, and the names that each file may go by. Tests are read only if production mentions them."""
        paths = {path for path in self.project.paths if path.startswith(self._folder) and path.endswith(".py")}
        sources = self.project.read(self.project.production(self._folder, (".py",)))
        names = {path: list(_names_of(path, paths)) for path in sorted(paths)}
        trees = {path: tree for path, source in sources.items() if self._stated and (tree := parse(source))}
        settings.switch_off(list(trees.values()), self._stated)
        own: dict[str, Module] = {}
        found: dict[str, list[str]] = {}
        while sources:
            for path, source in sources.items():
                module = modules.of_tree(path, trees[path]) if path in trees else modules.read(path, source)
                found[path] = names[path]
                own |= {name: _merged(own[name], module) if name in own else module for name in names[path]}
            mentioned = {
                part
                for one in own.values()
                for text in (*one.imports, *one.strings, *one.prefixes)
                for part in text.split(".")
            }
            sources = self.project.read(
                path for path in paths - found.keys() if mentioned.issuperset(names[path][0].split(".")[-2:])
            )
        return own, found

    @cached_property
    def _stated(self) -> dict[str, str]:
        """A setting that the release itself contradicts is not relied on."""
        release = self.shop.mandate.release
        given = release.env if release else {}
        return {name: value for name, value in self._deployment.settings.items() if given.get(name, value) == value}

    def _words(self) -> dict[str, set[str]]:
        """In a file of settings any word may be a module; in other text, only a dotted one."""
        mandate = self.shop.mandate
        paths = [path for path in self.project.production("", _SETTINGS + _OTHER_TEXT) if not _DEVELOPMENT.search(path)]
        texts = self.project.texts(path for path in paths if not locks.is_lock(path))
        words = {
            path: {word for word in DOTTED.findall(text) if "." in word or path.endswith(_SETTINGS)}
            for path, text in texts.items()
        }
        release = (mandate.release.start or "", *mandate.release.env.values()) if mandate.release else ()
        stated = " ".join((*self._deployment.entry_points, *self._deployment.settings.values(), *release))
        texts = {**self.project.launchers(), "the mandate": stated}
        return words | {path: set(DOTTED.findall(text)) for path, text in texts.items()}

    def fetch_fixes(self, flaws: Sequence[Finding]) -> None:
        """Each of a package that is loaded, and all at once, since most of the time goes on downloads."""
        keys = ((_key(flaw.package, flaw.version), flaw.fixed) for flaw in flaws)
        wanted = {(key, fixed) for key, fixed in keys if fixed and self._loaded(key)}
        with ThreadPoolExecutor(8) as threads:
            self._fixes = dict(zip(wanted, threads.map(lambda pair: self._fix(*pair), wanted), strict=True))

    def _fix(self, key: str, fixed: str) -> Fix | None:
        try:
            return distributions.fix(self.packages[key], fixed, self._fetch)
        except LocumError:
            return None

    def _loaded(self, key: str) -> bool:
        return key in self.installed and not self.graph.loaded.keys().isdisjoint(self.installed[key].modules)

    def judged(self, flaw: Finding, advisory: str) -> Finding:
        key = _key(flaw.package, flaw.version)
        distribution = self.installed.get(key)
        if not distribution or not distribution.modules:
            return undecided(flaw, "it has no Python module")
        loaded = self._loaded(key)
        if not loaded and distribution.native:
            return undecided(flaw, "nothing imports it, but it holds machine code, which needs no import")
        if not loaded:
            return self._clear(flaw, f"no module of {flaw.package} is ever loaded")
        if not (fix := self._fixes.get((key, flaw.fixed or ""))):
            return undecided(flaw, "it is loaded, and no fix shows where the flaw is")
        named = [module for module, names in fix.modules.items() if any(is_named(name, advisory) for name in names)]
        sole = list(fix.modules) if len(fix.modules) == 1 and not fix.beyond else []
        if module := next((module for module in named or sole if module in self.imported), None):
            return reached(flaw, "the module that the fix changes is imported", self.graph.path_to(module))
        if fix.beyond or not fix.modules:
            return undecided(flaw, f"it is loaded, and {flaw.fixed} changes {fix.beyond or 'no Python code'}")
        if touched := [module for module in fix.modules if module in self.graph.loaded]:
            return undecided(flaw, f"{count(len(touched), 'module')} that {flaw.fixed} changes can be loaded")
        return self._clear(flaw, f"no module that {flaw.fixed} changes is ever loaded: {some(sorted(fix.modules))}")

    def _clear(self, flaw: Finding, reason: str) -> Finding:
        if self.doubts:
            return undecided(flaw, f"nothing is seen to load it, but {self.doubts[0]}")
        stated = (f"that production sets {name} as the mandate states" for name in self._stated)
        starts = (
            [f"that production starts at {some(self._deployment.entry_points)}"]
            if self._deployment.entry_points
            else []
        )
        return cleared(flaw, reason, (*_ASSUMED, *starts, *stated))


def _names_of(path: str, paths: set[str]) -> Iterator[str]:
    """Any folder that is no package can be on the import path. The name from the nearest one comes first."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    for start in reversed(range(len(parts))):
        if not start or posixpath.join(*parts[:start], "__init__.py") not in paths:
            yield ".".join(parts[start:])


def _merged(one: Module, other: Module) -> Module:
    lists = (
        one.imports + other.imports,
        one.strings + other.strings,
        one.prefixes + other.prefixes,
        one.endings + other.endings,
    )
    return Module(
        one.is_package or other.is_package, *lists, one.computing or other.computing, one.opaque or other.opaque
    )
