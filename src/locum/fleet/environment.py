"""The environment of one member's round: the machine's settings, and no secret but those granted to it."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

from locum.fleet.members import Member, token_of
from locum.rules.errors import BadInput
from locum.rules.forge import TOKEN, Forge
from locum.rules.text import some
from locum.system import custody, tenancy
from locum.system.git import configured
from locum.system.sandbox.settings import is_setting, without_credentials

_MACHINE = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|LD_LIBRARY_PATH|PYTHON[A-Z]+|SSL_CERT_DIR"
    r"|(?i:(https?|all|no)_proxy)|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|GIT_(CONFIG|SSH|SSL)\w*|GIT_(ASKPASS|EXEC_PATH)"
    r"|(CARGO|RUSTUP)_HOME|UV_PYTHON_INSTALL_DIR|LOCUM_(HOME|ADVISORIES|UPSTREAM|THROWAWAY)"
)


def of(member: Member) -> dict[str, str]:
    held = {name: custody.given(role) for role, name in custody.VARIABLES.items()} | custody.addresses() | os.environ
    # The right side of NAME=OTHER is not repeated, since it may be a value that was pasted by mistake.
    if unset := [name for name, source in member.grants.items() if not held.get(source)]:
        raise BadInput(f"the list grants {some(unset)}, and the fleet's environment has no value for that")
    made = {name: value for name, value in os.environ.items() if _MACHINE.fullmatch(name) or is_setting(name)}
    made |= {name: held[source] for name, source in member.grants.items() if name not in (TOKEN, tenancy.FORGE_URL)}
    made[tenancy.GRANTED] = " ".join(name for name in member.grants if not name.startswith("LOCUM_"))
    if token := token_of(member):
        made |= {TOKEN: token, tenancy.FORGE_URL: member.token_home}
    return made | configured(made, _git_settings(member, token))


def _git_settings(member: Member, token: str) -> list[tuple[str, str]]:
    """Git must reach the repository before a mandate has been read. Nothing secret is written to a file."""
    if member.is_path:
        return []
    if (plain := without_credentials(member.address)) != member.address:
        return [(f"url.{member.address}.insteadOf", plain)]
    if not (token and plain.casefold().startswith(f"{member.token_home.casefold()}/")):
        return []
    from locum.forges.hosts import open_host

    # Every forge takes a token in the way that GitLab does.
    kind = member.group.kind if member.group else "gitlab"
    project = plain[len(member.token_home) + 1 :].removesuffix(".git")
    return open_host(Forge(kind=kind, url=member.token_home, project=project), token).git_settings()


def secrets_in(member: Member, environment: Mapping[str, str]) -> list[str]:
    """What must not show in a message about this member's round."""
    password = found[1] if (found := re.search(r"://[^/:]*:(.*)@", member.address)) else ""
    values = (*(environment.get(name) for name in (TOKEN, *member.grants)), password, unquote(password))
    return [value for value in values if value and value != member.token_home]
