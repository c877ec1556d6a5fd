"""Every module that a project can load, erring towards too many."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from locum.exposure.reach.distributions import Distribution
from locum.exposure.reach.modules import Module

OWN = ""

# What Django and its kind load from a package that a setting names.
_CONVENTIONS = ("apps", "models", "admin", "tasks", "templatetags", "management", "migrations", "base", "jinja2")


class Graph:
    """`modules` maps each package's name, or OWN, to its modules. Two packages can hold a module of one name.

    `loaded` gives, for each module, what first loads it and how.
    """

    def __init__(self, own: Mapping[str, Module], installed: Mapping[str, Distribution]) -> None:
        self._installed = installed
        self._modules: dict[str, list[tuple[str, Module]]] = {}
        for package, modules in {OWN: own, **{key: one.modules for key, one in installed.items()}}.items():
            for name, module in modules.items():
                self._modules.setdefault(name, []).append((package, module))
        for name in list(self._modules):
            while (name := name.rpartition(".")[0]) and name not in self._modules:
                self._modules[name] = []
        self._names = sorted(self._modules)
        self.loaded: dict[str, tuple[str, str]] = {}
        self._waiting: deque[str] = deque()
        self._strings: set[str] = set()
        self._named: dict[str, str] = {}
        self._endings = set(_CONVENTIONS)
        self._prefixes: set[str] = set()
        self._whole: set[str] = set()

    def follow_imports(self, roots: Iterable[str]) -> set[str]:
        """Import statements alone. They come first, so that a path is made of them wherever it can be."""
        for root in roots:
            self._load(root, "", "")
        while self._waiting:
            name = self._waiting.popleft()
            for _, module in self._modules[name]:
                for target in module.imports:
                    self._load(_absolute(target, name, module), name, "imports")
        return set(self.loaded)

    def follow_everything(self, words: Mapping[str, Iterable[str]], programs: Iterable[str]) -> None:
        """`words` are those of each file that is not Python. `programs` are packages that something else starts."""
        self._waiting += self.loaded
        for file, strings in words.items():
            self._name(strings, file)
        for package in programs:
            self._load_package(package, "the deployment", "may start")
        self._load("sitecustomize", "Python", "starts with")
        for package, distribution in self._installed.items():
            self._name(distribution.startup, f"a .pth file of {package}")
        while self._waiting:
            while self._waiting:
                name = self._waiting.popleft()
                for package, module in self._modules[name]:
                    self._visit(name, package, module)
            self._follow_customs()

    def _visit(self, name: str, package: str, module: Module) -> None:
        for target in module.imports:
            whole = _absolute(target, name, module)
            self._load(whole, name, "imports")
            if whole.endswith(".*"):
                self._load_all(whole[:-1], name, "imports")
        home = _absolute(".", name, module)
        self._name(module.strings, name)
        self._name((_absolute(text, name, module) for text in module.strings if text.startswith(".")), name)
        self._endings.update(module.endings)
        for prefix in module.prefixes:
            self._load_all(prefix, name, "puts together the name of")
        if module.computing and home != ".":
            self._load_all(home, name, "may compute the name of")
        if module.opaque and package != OWN:
            needs = self._installed[package].needs
            for other in (package, *(key for key in self._installed if key.partition("==")[0] in needs)):
                self._load_package(other, name, "cannot be read, so it may load")

    def _follow_customs(self) -> None:
        for package, by in list(self._named.items()):
            for ending in self._endings:
                if f"{package}.{ending}" in self._modules:
                    self._load(f"{package}.{ending}", by, "names the package of")
                    self._load_all(f"{package}.{ending}.", by, "names the package of")
        for package, distribution in self._installed.items():
            for group, name, target in distribution.entry_points:
                if group in ("console_scripts", "gui_scripts"):
                    asked = name in self._strings
                else:
                    asked = group in self._strings or group.partition(".")[0] in self.loaded
                if asked and target not in self._named:
                    self._name([target], f"the entry point {name} of {package}")

    def _name(self, strings: Iterable[str], by: str) -> None:
        for text in strings:
            if text not in self._strings:
                self._strings.add(text)
                self._load(text, by, "names")
                # `shop.apps.ShopConfig` stands for the application `shop`.
                for name in (text, text.partition(".apps.")[0], *text.rsplit(".", 1)[: text.endswith("Config")]):
                    if name in self._modules:
                        self._named.setdefault(name, by)

    def _load(self, name: str, by: str, how: str) -> None:
        """Each module on the way to a dotted name, which may end in something that a module defines."""
        if name in self.loaded:
            return
        parts = name.split(".")
        for module in takewhile(self._modules.__contains__, (".".join(parts[: n + 1]) for n in range(len(parts)))):
            if module not in self.loaded:
                self.loaded[module] = by, how
                self._waiting.append(module)

    def _load_all(self, prefix: str, by: str, how: str) -> None:
        if prefix not in self._prefixes:
            self._prefixes.add(prefix)
            start = bisect_left(self._names, prefix)
            for name in self._names[start : bisect_left(self._names, f"{prefix}\U0010ffff", start)]:
                self._load(name, by, how)

    def _load_package(self, package: str, by: str, how: str) -> None:
        if package not in self._whole:
            self._whole.add(package)
            for name in self._installed[package].modules:
                self._load(name, by, how)

    def path_to(self, name: str) -> list[str]:
        return list(self._steps(name))[::-1]

    def _steps(self, name: str) -> Iterator[str]:
        while name in self.loaded and (by := self.loaded[name][0]):
            yield f"{by} {self.loaded[name][1]} {name}"
            name = by


def _absolute(target: str, name: str, module: Module) -> str:
    dots = len(target) - len(target.lstrip("."))
    if not dots:
        return target
    parts = name.split(".")
    return ".".join(parts[: max(0, len(parts) - dots + module.is_package)]) + f".{target[dots:]}"
