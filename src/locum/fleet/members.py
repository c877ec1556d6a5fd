"""Who is in the fleet: paths, git URLs and forge groups, from the command line or a file."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast, get_args
from urllib.parse import unquote, urlsplit

from locum.ecosystems.locks.graph import as_text
from locum.rules.errors import BadInput, LocumError
from locum.rules.forge import TOKEN, Forge, Kind
from locum.rules.text import one_line, some
from locum.system import progress, tenancy
from locum.system.sandbox.settings import without_credentials

MAX_LIST = 16 << 20

_GROUP = re.compile(rf"({'|'.join(get_args(Kind))}):(https?://.*)", re.IGNORECASE)
_COMMENT = re.compile(r"(^|\s)#.*")
_SECRETS = re.compile(r"\s+secrets:")
_GRANT = re.compile(r"([A-Za-z_]\w*)(?:=([A-Za-z_]\w*))?", re.ASCII)
_SCP = re.compile(r"(?:[^@/\s]+@)?([\w.-]+):(?!:)(\S+)")
_SCHEMES = ("https", "http", "ssh", "git", "file")


@dataclass(frozen=True)
class Member:
    """`name` is safe to show; `address` may hold a password. `group` is the one that it was found in.

    `grants` maps each variable that its rounds get to the one in the fleet's environment that has the value.
    `token_home` is the one forge that may be sent its token; without one it gets no token.
    """

    name: str
    address: str = field(repr=False)
    is_path: bool = False
    grants: dict[str, str] = field(default_factory=dict)
    group: Forge | None = None
    token_home: str = ""

    @property
    def key(self) -> str:
        return key_of(self.name)


@dataclass(frozen=True)
class Roster:
    """`unlisted` has the error of each group that could not be read, whose members are therefore unknown."""

    members: list[Member]
    unlisted: dict[str, str]


def key_of(name: str) -> str:
    """Fit for a file's name and a schedule's id."""
    words = re.findall(r"[A-Za-z0-9]+", name)
    return "-".join([*(word[:30] for word in words[-2:]), hashlib.sha256(os.fsencode(name)).hexdigest()[:12]])


def read(addresses: Sequence[str], files: Sequence[Path] = ()) -> Roster:
    entries = [_entry(text, Path.cwd()) for text in addresses] + [entry for file in files for entry in _listed(file)]
    if not entries:
        raise BadInput("no repository is listed", "Give paths, git URLs or a group, or a file of them with --list.")
    home = _fleet_forge(entries)
    members: dict[str, Member] = {}
    unlisted = {}
    for entry in (replace(entry, token_home=_token_home(entry, home)) for entry in entries):
        try:
            found = list(_expanded(entry, entry.group)) if entry.group else [entry]
        except LocumError as error:
            found, unlisted[entry.name] = [], error.message
        for member in found:
            members[member.name] = _joined(members[member.name], member) if member.name in members else member
    return Roster(list(members.values()), unlisted)


def _listed(file: Path) -> Iterator[Member]:
    try:
        with file.open("rb") as source:
            content = source.read(MAX_LIST + 1)
    except OSError as error:
        raise BadInput(f"the list {file} cannot be read: {error.strerror}") from error
    if len(content) > MAX_LIST:
        raise BadInput(f"the list {file} is larger than the limit of {MAX_LIST >> 20} MiB")
    try:
        text = as_text(content)
    except UnicodeDecodeError as error:
        raise BadInput(f"the list {file} is neither UTF-8 nor UTF-16", "Save it as UTF-8.") from error
    for number, line in enumerate(text.splitlines(), 1):
        # Files that were joined have a byte order mark in the middle.
        if said := _COMMENT.sub("", line.lstrip("\ufeff")).strip():
            try:
                yield _entry(said, file.absolute().parent)
            except BadInput as error:
                raise BadInput(f"{file}, line {number}: {error.message}", error.hint) from None


def _entry(text: str, base: Path) -> Member:
    address, *rest = _SECRETS.split(text.strip(), maxsplit=1)
    if len(address) > 1 and address[0] == address[-1] and address[0] in "'\"":
        address = address[1:-1]
    if not address or not address.isprintable():
        raise BadInput("an address is empty or holds a control character")
    grants = dict(map(_grant, rest[0].replace(",", " ").split())) if rest else {}
    if group := _GROUP.fullmatch(address):
        forge = _group(cast(Kind, group[1].lower()), group[2])
        return Member(f"{forge.kind}:{forge.url}/{forge.project}", address, grants=grants, group=forge)
    if re.match(r"[^/@]*:[^/]*@", address):
        raise BadInput("an address with a password must start with https://")
    if "://" in address or (_SCP.fullmatch(address) and not (base / address).exists()):
        return Member(_name(address), address, grants=grants)
    path = os.path.realpath(base / os.path.expanduser(address)).removesuffix("/.git")  # noqa: PTH111
    return Member(path, path, is_path=True, grants=grants)


def _grant(word: str) -> tuple[str, str]:
    # The word is not repeated, since it may be the secret itself.
    if not (grant := _GRANT.fullmatch(word)):
        raise BadInput("`secrets:` takes the names of variables, never values", "Write NAME, or NAME=OTHER_NAME.")
    if grant[1] in (tenancy.GRANTED, "LOCUM_HOME", "HOME") or grant[1].startswith("XDG_"):
        raise BadInput(f"{grant[1]} is the fleet's to set, and cannot be granted")
    return grant[1], grant[2] or grant[1]


def _name(url: str) -> str:
    """The same for each way to write one repository's address."""
    if "://" not in url and (short := _SCP.fullmatch(url)):
        url = f"ssh://{short[1]}/{short[2].lstrip('/')}"
    plain = without_credentials(url)
    try:
        parts = urlsplit(plain)
        port = parts.port if parts.scheme.startswith("http") and parts.port not in (80, 443) else None
        usable = parts.scheme in _SCHEMES and parts.path.strip("/") and (parts.hostname or parts.scheme == "file")
    except ValueError:
        usable = False
    if not usable or (" " in url and parts.scheme != "file"):
        hint = "A group is written KIND:URL, with gitlab, github or gitea. Variables follow the word `secrets:`."
        raise BadInput(f"{one_line(plain.split()[0], 100)} is not the address of a git repository", hint)
    if parts.scheme == "file":
        return os.path.realpath(unquote(parts.path))
    return f"{parts.hostname}{f':{port}' if port else ''}{parts.path.rstrip('/').removesuffix('.git')}"


def _group(kind: Kind, url: str) -> Forge:
    """`project` is the group's path."""
    if url != without_credentials(url):
        raise BadInput(f"the group {without_credentials(url)} has a password or a query", f"Put the token in {TOKEN}.")
    if not (found := re.fullmatch(r"(https?://[^/\s]+)((?:/[\w.-]+)+)/?", url, re.IGNORECASE)):
        raise BadInput(f"{one_line(url, 100)} names no group", f"Write it like {kind}:https://{kind}.example/acme.")
    site, path = found.groups()
    # GitLab's groups nest, so only its own /groups/ tells where a forge that is served under a path ends.
    if kind == "gitlab":
        above, _, group = path.partition("/groups/") if "/groups/" in path else ("", "", path[1:])
    else:
        above, _, group = path.rpartition("/")
    return Forge(kind=kind, url=site + above.removesuffix("/orgs"), project=group)


def _fleet_forge(entries: Sequence[Member]) -> str:
    """Where the fleet's own token may go. The operator says so, never a mandate."""
    if stated := os.environ.get(tenancy.FORGE_URL, "").strip():
        if not re.fullmatch(r"https?://[^\s@?#]+", stated):
            raise BadInput(f"{tenancy.FORGE_URL} is not an address like https://gitlab.example")
        return stated.rstrip("/")
    forges = sorted({entry.group.url for entry in entries if entry.group and TOKEN not in entry.grants})
    if len(forges) > 1 and os.environ.get(TOKEN):
        raise BadInput(
            f"{TOKEN} cannot be for all of {some(forges)}",
            f"Name its forge in {tenancy.FORGE_URL}, and end the other groups' lines with `secrets: {TOKEN}=OTHER`.",
        )
    return forges[0] if len(forges) == 1 else ""


def _token_home(entry: Member, fleet_forge: str) -> str:
    if TOKEN not in entry.grants:
        return fleet_forge if not entry.group or tenancy.is_same_forge(entry.group.url, fleet_forge) else ""
    if entry.group:
        return entry.group.url
    if tenancy.FORGE_URL in entry.grants:
        return os.environ.get(entry.grants[tenancy.FORGE_URL], "").strip().rstrip("/")
    site = re.match(r"https?://[^/]+", without_credentials(entry.address))
    return site[0] if site else fleet_forge


def token_of(member: Member) -> str:
    return os.environ.get(member.grants.get(TOKEN, TOKEN), "").strip() if member.token_home else ""


def _expanded(entry: Member, group: Forge) -> Iterator[Member]:
    from locum.forges.hosts import open_host

    with progress.step(f"Listing {entry.name}"):
        urls = list(open_host(group, token_of(entry) or None).projects(group.project))
    for url in urls:
        # Behind a proxy a forge calls itself by another name, which must not be sent the token.
        path = urlsplit(url).path.removeprefix(urlsplit(group.url).path + "/").lstrip("/")
        yield replace(entry, name=_name(f"{group.url}/{path}"), address=f"{group.url}/{path}")


def _joined(first: Member, again: Member) -> Member:
    """Listed twice, it gets what both lines grant. Its own line goes before its group's, and a token keeps its home."""
    chosen, other = (again, first) if first.group and not again.group else (first, again)
    holder = next((one for one in (chosen, other) if TOKEN in one.grants), chosen)
    return replace(chosen, grants=other.grants | chosen.grants, token_home=holder.token_home)
