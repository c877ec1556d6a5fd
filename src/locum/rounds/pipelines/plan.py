"""What a mandate asks of a pipeline, and the files that answer it."""

import json
import shlex
from functools import cache

import jinja2
from msgspec import Struct

from locum.rules.mandate import Agent, Mandate


class Stages(Struct, frozen=True, kw_only=True):
    """`test`, `witness`, `land` and `release` name the variables that each needs beside Locum's own keys and token.

    The release stage gets those of `land` too.
    """

    test: tuple[str, ...]
    witness: tuple[str, ...]
    land: tuple[str, ...]
    release: tuple[str, ...]
    releases: bool
    flows: bool
    audience: str | None
    extras: tuple[str, ...]

    @classmethod
    def of(cls, mandate: Mandate) -> "Stages":
        agents, release = mandate.agents, mandate.release
        cloud = release.cloud_run if release and release.target == "cloud-run" else None
        seated = list(filter(None, (agents.author, agents.analyst, agents.witness, agents.scribe)))
        models = any(agent.model for agent in seated)
        return cls(
            test=_keys(agents.author, agents.analyst),
            witness=_keys(agents.witness),
            land=mandate.notify.variables if mandate.notify else (),
            # Cloud Run reads its secrets from Secret Manager.
            release=tuple(dict.fromkeys(release.secrets)) if release and release.target == "publish" else (),
            releases=bool(release and release.target != "local"),
            flows=any(agent.duo for agent in seated),
            audience=f"https://iam.googleapis.com/{cloud.provider}" if cloud else None,
            extras=tuple(name for name, needed in {"cloud-run": cloud, "models": models}.items() if needed),
        )

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys((*self.test, *self.witness, *self.land, *self.release)))


def _keys(*agents: Agent | None) -> tuple[str, ...]:
    """No agent gets one of Locum's own."""
    return tuple(dict.fromkeys(one.key for one in agents if one and one.key and not one.key.startswith("LOCUM_")))


class Plan(Struct, kw_only=True):
    """Paths start at the top of the repository. `extended` are the project's own files, with more in them."""

    folder: str
    extras: tuple[str, ...] = ()
    files: dict[str, bytes] = {}
    extended: dict[str, bytes] = {}
    notices: list[str] = []


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.in").render(values)


@cache
def _templates() -> jinja2.Environment:
    # Braces belong to the forges and the shell. A value that is not a plain name goes through `sh` or `yaml`.
    environment = jinja2.Environment(  # noqa: S701
        loader=jinja2.PackageLoader(__package__),
        variable_start_string="<<",
        variable_end_string=">>",
        line_statement_prefix="%",
        keep_trailing_newline=True,
        # A macro's call has a line of its own.
        finalize=lambda value: str(value).removesuffix("\n"),
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"sh": lambda value: shlex.quote(str(value)), "yaml": json.dumps}
    return environment
