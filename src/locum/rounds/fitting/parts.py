"""Finds what a repository builds and tests."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Protocol

from msgspec.structs import replace

from locum.rounds.fitting import go, javascript, paths, pipelines, python, toolchains
from locum.rounds.fitting.tree import Tree
from locum.rules.mandate import Project

_MOST = 30
_BUILDS = re.compile(r"\bmake( [a-z][\w-]*)?|\b(npm|pnpm|yarn) (run )?build[\w:-]*")


class Language(Protocol):
    """The patterns match files' names, and RUNNER a command that runs tests."""

    LOCKS: str
    MANIFESTS: str
    RUNNER: str
    TOOLCHAIN: toolchains.Toolchain

    def fit(self, tree: Tree) -> Project: ...

    def floor(self, tree: Tree) -> toolchains.Version: ...


_LANGUAGES: dict[str, Language] = {"python": python, "go": go, "javascript": javascript}


def parts(tree: Tree) -> dict[str, Project]:
    """By their tables' names."""
    jobs = pipelines.jobs(tree)
    found: dict[tuple[str, str], Project] = {}
    for name, language in _LANGUAGES.items():
        folders = _folders(tree, language)
        for folder in folders:
            inside = tree.inside(folder, without=folders)
            part = _fit(tree, inside, language, jobs)
            # A lock needs a part even without tests, so that its upgrades are known to be untested.
            if not (part.test or part.build or inside.matching(language.LOCKS)):
                continue
            beside = next((key for key in found if key[0] == folder and not (found[key].test and part.test)), None)
            if beside:
                found[beside] = _joined(found[beside], part)
            else:
                found[folder, name] = part

    named: dict[str, Project] = {}
    for (folder, name), part in sorted(found.items(), key=lambda item: (item[0][0] != ".", item[0][0])):
        named[next(table for table in _names(folder, name) if table not in named)] = part
    return named or {"project": Project()}


def _folders(tree: Tree, language: Language) -> list[str]:
    """Those with a lock, and those with only a manifest that no other holds as part of a workspace."""
    locked, plain = (
        [PurePosixPath(path).parent for path in tree.matching(f"(.*/)?({marks})") if path.isprintable()]
        for marks in (language.LOCKS, language.MANIFESTS)
    )
    folders = dict.fromkeys(locked)
    for folder in plain:
        if folders.keys().isdisjoint(folder.parents):
            folders[folder] = None
    wanted = (folder for folder in folders if not re.search(r"(^|/)(\.[^/]|requirements(/|$))", str(folder)))
    return [str(folder) for folder in wanted if not paths.is_test(f"{folder}/x")][:_MOST]


def _fit(whole: Tree, tree: Tree, language: Language, jobs: list[pipelines.Job]) -> Project:
    part, toolchain = language.fit(tree), language.TOOLCHAIN
    job = pipelines.testing(jobs, tree.path, language.RUNNER, rf"\b({toolchain.names})\b")
    stated = toolchains.spec(toolchain, whole, tree.path, job.text, language.floor(tree))
    tools = (stated or (javascript.unstated(tree, part) if language is javascript else ())) + part.tools
    if not part.test:
        return replace(part, tools=tools, build=part.build or _docker_build(whole, tree, toolchain))
    return replace(
        part,
        tools=tools,
        test=job.spread(part.test) if "pytest-xdist" in tree.text(*tree.matching(language.LOCKS)) else part.test,
        setup=" && ".join(filter(None, [part.setup, *job.preparations(tree.path)])),
        # Every run would pay for a build, so it stays unless CI shows that the tests do without.
        build=part.build if not job.steps or any("build" in step.line for step in job.steps) else None,
        env=part.env | job.env,
        services=tuple(dict.fromkeys(service.entry for service in job.services)),
    )


def _docker_build(whole: Tree, tree: Tree, toolchain: toolchains.Toolchain) -> str | None:
    """The build step of the image's stage that has this toolchain and names this folder."""
    for path in whole.matching(toolchains.DOCKERFILES):
        for stage in re.split(r"(?mi)^FROM ", toolchains.dockerfile(whole, path))[1:]:
            own = tree.path in stage or path.startswith(f"{tree.path}/")
            if own and re.match(rf".*\b({toolchain.names}):", stage):
                steps = (step.strip() for run in re.findall(r"(?m)^RUN (.*)", stage) for step in run.split("&&"))
                if build := next(filter(None, map(_BUILDS.match, steps)), None):
                    return build[0] if "Makefile" in tree or not build[0].startswith("make") else None
    return None


def _joined(first: Project, second: Project) -> Project:
    """Two languages in one folder, such as a server and its pages. At most one has tests."""
    return replace(
        second if second.test else first,
        tools=first.tools + second.tools,
        env=first.env | second.env,
        setup=f"{first.setup} && {second.setup}",
        build=" && ".join(filter(None, (first.build, second.build))) or None,
    )


def _names(folder: str, language: str) -> Iterator[str]:
    if folder == ".":
        yield "project"
    last, whole = (re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-") for name in (PurePosixPath(folder).name, folder))
    for name in filter(None, (last, whole, f"{whole}-{language}".strip("-"))):
        yield f"components.{name}"
    yield from (f"components.{language}-{number}" for number in range(2, _MOST + 2))
