"""Whether a package that its lock keeps for development ships all the same."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locum.ecosystems import locks
from locum.exposure.reach.project import Project, cleared, undecided
from locum.rules.dependencies import Finding, Lock, normalised

if TYPE_CHECKING:
    from locum.rules.mandate import Deployment

_ASSUMED = (
    "that production installs no development group beyond those that the mandate or a Dockerfile names",
    "that no package which ships holds a copy of it",
)
_PYTHON_LOCKS = ("uv", "poetry", "pipenv", "pylock", "requirements")
_IMPORT = re.compile(r"^([ \t]*)(?:.*[:;][ \t]*)??(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))", re.MULTILINE)
_QUOTED_MODULE = re.compile(r"""["'](\w+)[\w.:]*["']""")
# Packages whose module has a name that theirs does not hold.
_MODULES = {
    "attrs": "attr",
    "beautifulsoup4": "bs4",
    "django-cors-headers": "corsheaders",
    "django-filter": "django_filters",
    "djangorestframework": "rest_framework",
    "grpcio": "grpc",
    "mysqlclient": "mysqldb",
    "opencv-python": "cv2",
    "pillow": "pil",
    "protobuf": "google",
    "pycryptodome": "crypto",
    "scikit-learn": "sklearn",
    "setuptools": "pkg_resources",
}
_BUNDLER = re.compile(
    r"(webpack|rollup|rolldown|esbuild|vite|parcel|browserify|snowpack|tsup|tsdown|microbundle|gulp|grunt|brunch|next"
    r"|nuxt|astro|gatsby|react-scripts|laravel-mix|ember|@angular/cli|@vue/cli|@sveltejs/kit|@rspack/|@rsbuild/"
    r"|@parcel/|@vercel/ncc|@remix-run/|@symfony/webpack|@docusaurus/|electron|unbuild|bun)(?![a-z]).*"
)
_WEB_SOURCE = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".coffee", ".vue", ".svelte", ".astro")
_WEB_SOURCE_TOO = (".css", ".scss", ".less", ".html", ".hbs", ".ejs", ".pug", ".babelrc", "angular.json")
_CHECKER_SETTINGS = re.compile(r"(^|/)\.?(eslint|prettier|jest|vitest|karma|mocha|playwright|cypress|stylelint)[^/]*$")
_SPECIFIER = re.compile(r"""(?:["'`!~]|node_modules/)((?:@[\w.-]+/)?\w[\w.-]*)(?=["'`/!?])""")


@dataclass(frozen=True)
class Use:
    """`promoted` says why each of these development packages ships. With a `doubt`, any other may too."""

    promoted: dict[str, str]
    doubt: str = ""


def sort_out(project: Project, findings: Sequence[Finding], deployment: "Deployment") -> list[Finding]:
    aside = {(one.ecosystem, one.file) for one in findings if not one.ships and one.file in project.paths}
    uses = {(ecosystem, file): use_of(project, ecosystem, file, deployment) for ecosystem, file in aside}

    def judged(finding: Finding) -> Finding:
        use = None if finding.ships else uses.get((finding.ecosystem, finding.file))
        if not use:
            return finding
        if why := use.promoted.get(finding.package):
            return undecided(replace(finding, ships=True), f"it ships, since {why}")
        if finding.malware:
            return undecided(finding, "malware harms whoever installs it")
        return undecided(finding, use.doubt) if use.doubt else cleared(finding, "only development needs it", _ASSUMED)

    return [judged(finding) for finding in findings]


def use_of(project: Project, ecosystem: str, file: str, deployment: "Deployment") -> Use:
    if not locks.is_lock(file):
        return Use({}, "its lock file has a name that Locum does not know")
    lock = project.lock(file, deployment.groups)
    aside = {package.name for package in lock.packages if not package.ships}
    grouped = {one.name for one in project.lock(file).packages if not one.ships} - aside if deployment.groups else ()
    stated = dict.fromkeys(grouped, "the mandate names its group")
    if ecosystem not in ("PyPI", "npm") or not aside:
        return Use(stated)
    named, doubt = _in_python(project, lock, deployment) if ecosystem == "PyPI" else _in_npm(project, lock)
    promoted = {name: why for name, why in named.items() if name in aside}
    needs = lock.needs
    if promoted and not needs:
        doubt = doubt or f"{next(iter(promoted))} ships, and {file} does not say what it depends on"
    for name in (waiting := list(promoted)):
        for need in sorted(needs.get(name, set()) & aside - promoted.keys()):
            promoted[need] = promoted[name] if name not in named else f"{name} needs it, and {named[name]}"
            waiting.append(need)
    return Use(stated | promoted, doubt)


def _in_python(project: Project, lock: Lock, deployment: "Deployment") -> tuple[dict[str, str], str]:
    named: dict[str, str] = {}
    stated = " ".join((*deployment.entry_points, *deployment.settings.values()))
    for path, text in {**project.launchers(), "the mandate": stated}.items():
        words = {normalised("PyPI", word) for word in re.findall(r"[\w-]+", text)}
        for package in lock.packages:
            # The installer is named in order to run it, which says nothing of the locked copy.
            if package.name in words - {"pip", "uv", "poetry", "pipenv", "build", "install"}:
                named.setdefault(package.name, f"{path} names {package.name}")
        named |= {name: f"{path} installs {name}" for name in _installed(project, lock, text) if name not in named}

    folder = project.folder_of(lock.path)
    providers: dict[str, list[str]] = {}
    for package in lock.packages:
        for module in modules_of(package.name):
            providers.setdefault(module, []).append(package.name)
    strangers: dict[str, str] = {}
    for path, text in project.texts(project.production(folder, (".py",))).items():
        imports = [
            (module.split()[0].partition(".")[0].lower(), bool(indent))
            for indent, origin, listed in _IMPORT.findall(text)
            for module in filter(str.strip, (origin or listed).split(","))
        ]
        strangers |= {module: path for module, optional in imports if not optional and module not in providers}
        for module in (*(module for module, _ in imports), *map(str.lower, _QUOTED_MODULE.findall(text))):
            named |= {name: f"{path} names {module}" for name in providers.get(module, ()) if name not in named}
    own = {
        part.removesuffix(".py").lower() for path in project.paths if path.endswith(".py") for part in path.split("/")
    }
    for module in sorted(strangers.keys() - own - {name.lower() for name in sys.stdlib_module_names}):
        if not any(module in modules_of(name) for name in _locked_elsewhere(project, lock)):
            return named, f"{strangers[module]} imports {module}, and it is not plain which package that is"
    return named, ""


def modules_of(package: str) -> set[str]:
    """Generous guesses, in lower case."""
    parts = package.split("-")
    bare = re.sub(r"^(python-|django-|flask-|py-?)|(-python|-?py|-binary|\d+)$", "", package)
    family = parts[0] if parts[0] not in ("python", "django", "flask", "pytest", "types") else package
    return {name.replace("-", "_") for name in (package, bare, family, "".join(parts), _MODULES.get(package, package))}


def _locked_elsewhere(project: Project, lock: Lock) -> Iterator[str]:
    yield from (one.package for one in lock.unchecked)
    for path in project.paths:
        if (
            path != lock.path
            and locks.format_of(path) in _PYTHON_LOCKS
            and project.folder_of(path) == project.folder_of(lock.path)
        ):
            other = project.lock(path)
            yield from (*(one.name for one in other.packages if one.ships), *(one.package for one in other.unchecked))


def _installed(project: Project, lock: Lock, script: str) -> Iterator[str]:
    """The development packages that a script's installers bring in."""
    groups: set[str] = set()
    everything = False
    for tool, options in re.findall(r"\b(uv|poetry|pipenv|pdm) +(?:sync|install|export|run)\b([^\n&|;]*)", script):
        asked = re.findall(r"--(?:group|only-group|with|only)[ =]+[\"']?([\w,.-]+)", options)
        groups |= {group for listed in asked for group in listed.split(",")}
        if tool == "pipenv":
            everything |= bool(re.search(r"\s(--dev|-d|--categories)\b", options))
        elif without := re.search(r"--without[ =]+([\w,.-]+)", options):
            groups |= lock.groups.keys() - set(without[1].split(","))
        elif "--all-groups" in options or "$" in options:
            everything = True
        elif not re.search(r"--(no-dev|no-default-groups|only|prod|no-sync)", options) and "UV_NO_DEV" not in script:
            # Which groups are the default ones is the manifest's to say.
            everything = True
    for file in re.findall(r"(?:-r|--requirement)[ =]*[\"']?(\S+?\.txt|\$\S+)", script):
        listed = [
            path
            for path in project.paths
            if path.endswith(f"/{file.rpartition('/')[2]}") or path == file.rpartition("/")[2]
        ]
        brought = {name for path in listed if locks.is_lock(path) for name in (path, *project.lock(path).includes)}
        everything |= "$" in file or lock.path in brought
    for package in lock.packages:
        if everything:
            yield package.name
    wanted = {normalised("PyPI", group) for group in groups}
    yield from (name for group, names in lock.groups.items() if normalised("PyPI", group) in wanted for name in names)


def _in_npm(project: Project, lock: Lock) -> tuple[dict[str, str], str]:
    folder = project.folder_of(lock.path)
    sources = project.production(folder, _WEB_SOURCE + _WEB_SOURCE_TOO)
    named: dict[str, str] = {}
    for path, text in project.texts(path for path in sources if not _CHECKER_SETTINGS.search(path)).items():
        named |= {name: f"{path} names {name}" for name in set(_SPECIFIER.findall(text)) - named.keys()}
    launchers = project.launchers()
    commands = dict(launchers)
    for path, content in project.read(project.production(folder, ("package.json",))).items():
        with suppress(ValueError, AttributeError):
            scripts = json.loads(content).get("scripts", {}).items()
            commands[path] = " ".join(str(line) for name, line in scripts if re.search("start|serve|prod|build", name))
    for path, text in commands.items():
        named |= {name: f"{path} runs {name}" for name in set(re.findall(r"@?\w[\w./-]*", text)) - named.keys()}

    direct = [one.name for one in lock.packages if one.direct] or [one.name for one in lock.packages]
    if bundler := next(filter(_BUNDLER.fullmatch, direct), None):
        return named, f"{bundler} bundles this project, and can put any development package into what ships"
    for path, text in launchers.items():
        installs = re.search(
            r"\b(npm +(ci|install|i)|pnpm +(install|i)|yarn( +install)?)( +-(?!g)\S+)* *($|[&;])", text, re.MULTILINE
        )
        if installs and not re.search(r"--prod|--(omit|only)[ =](dev|prod)|NODE_ENV[ =]+\"?production", text):
            return named, f"{path} installs the development packages"
    return named, ""
