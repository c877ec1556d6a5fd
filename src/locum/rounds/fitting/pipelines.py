"""What a repository's CI does around its tests: GitHub's workflows, their Gitea and Forgejo kin, and GitLab's."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import Struct

from locum.rounds.fitting.tree import Tree, table

_WORKFLOWS = r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml"
_SERVICES = {"postgres": "postgresql", "postgis": "postgresql", "redis": "redis", "valkey": "redis"}
_OLDEST = {"postgresql": 10, "redis": 6}
_IMAGE = re.compile(rf"(?:.*/)?({'|'.join(_SERVICES)})(?:ql)?(?::(\d{{1,2}})?.*)?")
# These steer the CI machine, and would mislead the sandbox.
_MACHINERY = re.compile(
    r"(CI|GITHUB|GITLAB|GIT|GH|RUNNER|DOCKER|UV|PIP|POETRY|NPM|YARN|PNPM|XDG|CODECOV|COVERALLS|FF)(_.*)?"
    r"|GO(PATH|ROOT|CACHE|MODCACHE|PROXY|FLAGS|TOOLCHAIN)|PATH|HOME|.*_(VERSION|COLOU?R|IMAGE)",
    re.IGNORECASE,
)
_PREPARES = re.compile(r"(mkdir|cp|touch)( -[a-zA-Z]+)*( \.?\w[\w./-]*)+")
_ANY_TESTS = r"\b(make|just|task) (\S+ )*?\S*test|\b(tox|nox)\b|\S*test\S*\.sh\b"
_SLOW = re.compile(r"e2e|end.to.end|integration|browser|playwright|release|publish|deploy", re.IGNORECASE)


class Service(Struct, frozen=True):
    """`entry` is how a mandate names it, and `hosts` are its names in CI."""

    entry: str
    hosts: tuple[str, ...]
    env: dict[str, str]


class Step(Struct, frozen=True):
    line: str
    folder: str
    env: dict[str, str]


class Job(Struct, frozen=True):
    """`text` has the job's image, matrix and actions, in which to look for versions."""

    name: str
    text: str = ""
    steps: tuple[Step, ...] = ()
    services: tuple[Service, ...] = ()

    @property
    def env(self) -> dict[str, str]:
        """What the last step sees, with each service moved to the loopback address."""
        env = {name: value for service in self.services for name, value in service.env.items()}
        env |= self.steps[-1].env if self.steps else {}
        for host in (re.escape(host) for service in self.services for host in service.hosts):
            for name, value in env.items():
                place = (
                    rf"^{host}(?=:\d+$|$)"
                    if "HOST" in name or "ADDR" in name
                    else rf"(?<=[@/]){host}(?=:\d|/|$)(?!.*@)"
                )
                env[name] = re.sub(place, "127.0.0.1", value, count=1)
        return env

    def spread(self, test: str) -> str:
        """A pytest command, on as many cores as CI's."""
        line = self.steps[-1].line if self.steps else ""
        workers = re.search(r"\bpytest\b.* (-n ?|--numprocesses[ =])(auto|logical|\d+)\b", line)
        return f"{test} -n {workers[2]}" if workers and test.endswith("pytest") else test

    def preparations(self, folder: str) -> list[str]:
        """Steps that only put files in place."""
        lines = (step.line for step in self.steps if step.folder == folder and _PREPARES.fullmatch(step.line))
        return [re.sub(r"^mkdir( -p)?", "mkdir -p", line) for line in lines]


def jobs(tree: Tree) -> list[Job]:
    found = [job for path in tree.matching(_WORKFLOWS) for job in _github(path, table(tree.data(path, _load)))]
    return [*found, *_gitlab(table(tree.data(".gitlab-ci.yml", _load)))]


def testing(found: list[Job], folder: str, runner: str, language: str) -> Job:
    """The job most likely to test this folder, up to the step that does; an empty job if there is none."""
    candidates = []
    for job in found:
        pattern = f"{runner}|{_ANY_TESTS}" if re.search(language, job.text) else runner
        for number, step in enumerate(job.steps, 1):
            if re.search(pattern, step.line) and not re.search(r"\b(install|add|sync)\b", step.line):
                if step.folder in (folder, ".") or folder == ".":
                    candidates.append(Job(job.name, job.text, job.steps[:number], job.services))
                break
    return min(
        candidates, key=lambda job: (bool(_SLOW.search(job.name)), job.steps[-1].folder != folder), default=Job("")
    )


def _load(text: str) -> Any:
    """Everything as text, so that 3.10 is not 3.1, and no tag is acted on."""
    try:
        return yaml.load(text, yaml.BaseLoader)  # noqa: S506
    except yaml.YAMLError as error:
        raise ValueError from error


def _github(path: str, workflow: dict[str, Any]) -> Iterator[Job]:
    for name in table(workflow, "jobs"):
        job = table(workflow, "jobs", name)
        default = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        actions = [table(step) for step in _listed(job.get("steps"))]
        env = table(workflow, "env") | table(job, "env")
        steps = [
            step
            for action in actions
            for step in _steps(
                action.get("run"), (default | action).get("working-directory"), env | table(action, "env")
            )
        ]
        services = [
            _service(table(about).get("image"), host, table(about, "env"))
            for host, about in table(job, "services").items()
        ]
        settings = [table(job, "strategy", "matrix"), *(table(action, "with") for action in actions), env]
        text = [*(f"{key}: {_words(value)}" for setting in settings for key, value in setting.items())]
        text += [_words(job.get("container")), *(_words(action.get("uses")) for action in actions)]
        yield Job(f"{path} {name}", "\n".join(text), tuple(steps), tuple(filter(None, services)))


def _gitlab(pipeline: dict[str, Any]) -> Iterator[Job]:
    shared = {key: pipeline.get(key) for key in ("image", "services", "before_script")} | table(pipeline, "default")
    for name in (name for name in pipeline if not name.startswith(".")):
        own = table(pipeline, name)
        parents = [table(pipeline, parent) for parent in _listed(own.get("extends")) if isinstance(parent, str)]
        layers = [shared, *parents, table(own, "<<"), own]
        job = {key: value for layer in layers for key, value in layer.items()}
        env = {key: value for layer in (pipeline, *layers) for key, value in table(layer, "variables").items()}
        lines = [
            line for key in ("before_script", "script") for entry in _listed(job.get(key)) for line in _listed(entry)
        ]
        services = [
            _service(table(entry).get("name", entry), table(entry).get("alias"), env)
            for entry in _listed(job.get("services"))
        ]
        steps = _steps("\n".join(line for line in lines if isinstance(line, str)), None, env)
        image = table(job, "image").get("name", job.get("image"))
        yield Job(name, _words(image), tuple(steps), tuple(filter(None, services)))


def _steps(script: Any, folder: Any, env: dict[str, Any]) -> Iterator[Step]:
    folder = posixpath.normpath(folder) if isinstance(folder, str) else "."
    plain = _plain(env)
    for line in re.split(r"\n|&&", script if isinstance(script, str) else ""):
        if moved := re.fullmatch(r"cd ([\w.][\w./-]*)", line.strip()):
            folder = posixpath.normpath(posixpath.join(folder, moved[1]))
        yield Step(line.strip(), folder, plain)


def _service(image: Any, alias: Any, env: dict[str, Any]) -> Service | None:
    found = _IMAGE.fullmatch(image) if isinstance(image, str) else None
    if not found:
        return None
    hosts = (found[1], alias) if isinstance(alias, str) else (found[1],)
    kind = _SERVICES[found[1]]
    own = {name: value for name, value in _plain(env).items() if kind == "postgresql" and name.startswith("POSTGRES_")}
    return Service(f"{kind}={max(int(found[2]), _OLDEST[kind])}" if found[2] else kind, hosts, own)


def _plain(env: dict[str, Any]) -> dict[str, str]:
    """The variables that mean the same outside CI."""
    return {
        name: value
        for name, value in env.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _MACHINERY.fullmatch(name)
        if isinstance(value, str) and re.fullmatch(r"(?!/)[^$]{0,300}", value) and value.isprintable()
    }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _words(value: Any) -> str:
    return " ".join(word for word in _listed(table(value).get("image", value)) if isinstance(word, str))
