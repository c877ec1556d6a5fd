"""What a mandate says. `mandate_text` reads it from MANDATE.md."""

from datetime import date
from pathlib import PurePosixPath
from typing import Annotated, Literal

from msgspec import Meta, field

from locum.rules.carbon import Carbon
from locum.rules.community import Upstream
from locum.rules.cra import Manufacturer
from locum.rules.forge import Forge
from locum.rules.notices import Notify
from locum.rules.powers import Level as Level
from locum.rules.powers import Power as Power
from locum.rules.sections import (
    Command,
    Count,
    Duration,
    Endpoint,
    Folder,
    Person,
    PublicKey,
    Section,
    UrlPath,
    Variable,
)
from locum.rules.sections import duration as duration

MANDATE_PATH = "MANDATE.md"


class Project(Section, frozen=True, kw_only=True):
    """How to build and test the repository, or one component of it. Commands and patterns start at `path`."""

    path: Folder = "."
    test: Command | None = None
    setup: Command | None = None
    tests: tuple[str, ...] = ("tests/**",)
    build: Command | None = None
    build_files: tuple[str, ...] = ()
    env: dict[Variable, str] = field(default_factory=dict)
    tools: tuple[str, ...] = ()
    services: tuple[Command, ...] = ()
    hosts: tuple[Endpoint, ...] = ()
    timeout: Duration = "30m"
    memory_mb: Count = 8192
    trust_untested: bool = False


class Priority(Section, frozen=True, kw_only=True):
    """How long a flaw may stay open, by how urgent it is."""

    exploited: Duration = "1d"
    critical: Duration = "3d"
    high: Duration = "7d"
    medium: Duration = "30d"
    low: Duration = "90d"
    epss: Annotated[float, Meta(ge=0, le=1, description="a probability from 0 to 1")] = 0.1
    open_cases: Count = 10


class Deployment(Section, frozen=True, kw_only=True):
    """What production runs and how it is set, which the code alone cannot tell."""

    entry_points: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    settings: dict[Variable, str] = field(default_factory=dict)
    sbom: str | None = None


class Checks(Section, frozen=True, kw_only=True):
    """Scanners beside the built-in ones: name = a command that prints SARIF or a GitLab report."""

    scanners: dict[str, Command] = field(default_factory=dict)


class Agent(Section, frozen=True, kw_only=True):
    model: str | None = None
    command: Command | None = None
    duo: str | None = None
    url: str | None = None
    key: Variable | None = None
    hosts: tuple[Endpoint, ...] = ()
    turns: Count = 40
    tokens: Count = 1_000_000
    timeout: Duration = "20m"

    def __post_init__(self) -> None:
        if [self.model, self.command, self.duo].count(None) != 2:
            raise ValueError("an agent needs one of `model`, `command` and `duo`")


class Agents(Section, frozen=True, kw_only=True):
    author: Agent | None = None
    witness: Agent | None = None
    analyst: Agent | None = None
    scribe: Agent | None = None
    daily_tokens: Count = 5_000_000
    daily_runs: Count = 40
    daily_usd: Count = 20
    medic_tries: Annotated[int, Meta(ge=0, le=5, description="a whole number from 0 to 5")] = 2


class CloudRun(Section, frozen=True, kw_only=True):
    project: str
    region: str
    service: str
    repository: str
    provider: str
    service_account: str | None = None
    runtime_account: str | None = None
    cloud_sql: tuple[str, ...] = ()
    cpu: str | None = None
    memory: str | None = None


class Release(Section, frozen=True, kw_only=True):
    target: Literal["local", "cloud-run", "publish"]
    start: Command | None = None
    listen: Endpoint = "127.0.0.1:8000"
    probe: Annotated[tuple[UrlPath, ...], Meta(min_length=1, description="a list of at least one path")] = ("/",)
    hold: Duration = "5m"
    probes: Annotated[int, Meta(ge=20, description="a whole number, 20 or more")] = 600
    startup: Duration = "60s"
    manifest: UrlPath | None = None
    build: Command | None = None
    dockerfile: str = "Dockerfile"
    env: dict[Variable, str] = field(default_factory=dict)
    secrets: tuple[Variable, ...] = ()
    hosts: tuple[Endpoint, ...] = ()
    data: str = "data"
    migrations: tuple[str, ...] = ("migrations/", "alembic/versions/", "db/migrate/")
    cloud_run: CloudRun | None = None
    version: Command | None = None
    publish: Command | None = None
    checks: tuple[str, ...] = ()
    tag: str = "v{version}"

    def __post_init__(self) -> None:
        needed = {"local": "start", "cloud-run": "cloud_run", "publish": "version"}[self.target]
        if getattr(self, needed) is None:
            raise ValueError(f"the {self.target} target needs `{needed}`")
        if self.checks and (self.publish or self.target != "publish"):
            raise ValueError("`checks` is for a publish target with no `publish` command")


class Keys(Section, frozen=True, kw_only=True):
    ledger: PublicKey
    witness: PublicKey

    def __post_init__(self) -> None:
        if self.ledger == self.witness:
            raise ValueError("the two keys must differ")


class Mandate(Section, frozen=True, kw_only=True):
    version: Literal[1]
    steward: Person
    maintainers: Annotated[tuple[Person, ...], Meta(min_length=1, description="a list of at least one address")]
    approvers: tuple[Person, ...] = ()
    until: date
    silence: Duration = "30d"
    autonomy: Literal["earned", "granted"] = "earned"
    minimum_age: Duration = "3d"
    powers: dict[Power, Level] = field(default_factory=dict)
    never: dict[str, tuple[str, ...]] = field(default_factory=dict)
    project: Project = field(default_factory=Project)
    components: dict[str, Project] = field(default_factory=dict)
    priority: Priority = field(default_factory=Priority)
    deployment: Deployment = field(default_factory=Deployment)
    checks: Checks = field(default_factory=Checks)
    agents: Agents = field(default_factory=Agents)
    release: Release | None = None
    forge: Forge | None = None
    upstream: Upstream | None = None
    notify: Notify | None = None
    manufacturer: Manufacturer | None = None
    carbon: Carbon = field(default_factory=Carbon)
    keys: Keys

    @property
    def parts(self) -> dict[str, Project]:
        """Everything that is built and tested, by its table's name."""
        parts = {f"components.{name}": project for name, project in self.components.items()}
        return {"project": self.project, **parts} if self.project.test or self.project.build or not parts else parts

    def around(self, path: str) -> Project:
        """The innermost part that holds this file."""
        holders = [part for part in self.parts.values() if PurePosixPath(path).is_relative_to(part.path)]
        return max(holders, key=lambda part: len(PurePosixPath(part.path).parts), default=self.project)

    def name_around(self, path: str) -> str | None:
        """That part's name, unless no part holds the file."""
        return next((name for name, part in self.parts.items() if part is self.around(path)), None)

    @property
    def logins(self) -> set[str]:
        everybody = (self.steward, *self.maintainers, *self.approvers)
        return {person.casefold() for person in everybody if person.startswith("@")}

    def is_maintainer(self, address: str) -> bool:
        return address.casefold() in {person.casefold() for person in self.maintainers}

    def may_steer(self, address: str) -> bool:
        return self.is_maintainer(address) or address.casefold() == self.steward.casefold()

    def may_approve(self, address: str) -> bool:
        return self.may_steer(address) or address.casefold() in {person.casefold() for person in self.approvers}
