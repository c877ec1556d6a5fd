"""Who maintains a repository, as far as its history tells."""

import re
from collections import Counter
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from locum.rules.commits import LOCUM
from locum.rules.sections import Person
from locum.system.git import Git

_COMMITS = 5000
_RECENT = 2 * 365 * 86400
_MOST = 20

_BOT = re.compile(
    r"\[bot\]|(^|[\W_])(ro)?bot(\W*$|@|_[0-9a-f]{8})|^(project|group)_\d+_bot|^service_account_"
    r"|^(no-?reply|actions?|github-actions|gitlab-ci|ci|jenkins|buildbot|hosted|support)@"
    r"|dependabot|renovate|greenkeeper|semantic-release|pre-commit-ci|imgbot|mergify|weblate|transifex|crowdin"
    r"|^(github|gitlab)([ -](actions?|ci))?$",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"(?:\d+[+-])?(.+)@(?:users\.)?noreply\..+")
_SHARED_NAMES = {"", "root", "admin", "administrator", "user", "unknown", "yourname", "ubuntu", "git", "dev", "test"}


class Maintainer(Struct, frozen=True):
    name: str
    addresses: tuple[str, ...]
    commits: int


class _Signature(Struct, frozen=True):
    """One author or committer. `address` is what .mailmap makes of `written`."""

    name: str
    address: str
    written: str

    @property
    def is_person(self) -> bool:
        labels = (self.name, self.address, self.written)
        return LOCUM.address not in labels and not any(map(_BOT.search, labels)) and is_address(self.address)

    @property
    def labels(self) -> set[str]:
        """Two signatures that share a label are one person's."""
        addresses = {self.address, self.written}
        logins = {found[1] for found in map(_LOGIN.fullmatch, addresses) if found}
        names = {re.sub(r"[\W_]", "", name.casefold()) for name in (self.name, *logins)}
        return set(filter(is_address, addresses)) | names - _SHARED_NAMES


def is_bot(name: str, address: str) -> bool:
    return not _Signature(name, address, address).is_person


def is_address(text: str) -> bool:
    try:
        return text.isprintable() and len(msgspec.convert(text, Person)) <= 254
    except msgspec.ValidationError:
        return False


def maintainers(git: Git, commit: str, steward: str | None) -> list[Maintainer]:
    """The steward first, then by commits written or landed in the last two years of the history."""
    history = _history(git, commit)
    uses = Counter(signature for _, signatures in history for signature in signatures)
    own = [_Signature("", steward.lower(), steward.lower())] if steward else []
    person_of = _join([*uses, *own])
    # A log starts with its newest commit; a date from the future further down must not hide everybody else.
    since = next((at for at, signatures in history if signatures), 0) - _RECENT
    commits = Counter(
        person for at, signatures in history if at >= since for person in {person_of[each] for each in signatures}
    )
    most = max(commits.values(), default=0)
    chosen = [person_of[signature] for signature in own]
    chosen += [person for person in sorted(commits, key=lambda p: (-commits[p], p)) if _regular(commits[person], most)]

    found = []
    for person in list(dict.fromkeys(chosen))[:_MOST]:
        signatures = [signature for signature in (*own, *dict(uses.most_common())) if person_of[signature] == person]
        addresses = dict.fromkeys(address for each in signatures for address in (each.address, each.written))
        name = next((signature.name for signature in signatures if signature.name), "")
        found.append(Maintainer(name, tuple(filter(is_address, addresses))[:_MOST], commits[person]))
    return found


def _regular(commits: int, most: int) -> bool:
    """A maintainer may approve Locum's work, so a passer-by is left out."""
    return commits * 2 >= most or (commits >= 2 and commits * 10 >= most) or commits >= 100


def _history(git: Git, commit: str) -> list[tuple[int, list[_Signature]]]:
    output = git.run(
        *("-c", f"mailmap.blob={commit}:.mailmap", "log", "-z", "--no-show-signature", f"--max-count={_COMMITS}"),
        *("--format=%ct%n%aN%n%aE%n%ae%n%cN%n%cE%n%ce", commit, "--"),
    )
    history = []
    people: dict[_Signature, bool] = {}
    for record in output.decode(errors="replace").split("\0")[:-1]:
        at, *words = record.split("\n")
        pair = [_Signature(name, address.lower(), raw.lower()) for name, address, raw in (words[:3], words[3:])]
        people |= {signature: signature.is_person for signature in pair if signature not in people}
        history.append((int(at or 0), [signature for signature in pair if people[signature]]))
    return history


def _join(signatures: Iterable[_Signature]) -> dict[_Signature, str]:
    """Gives each signature a label that is the same for all of one person's."""
    above: dict[str, str] = {}

    def top(label: str) -> str:
        while label in above:
            label = above[label]
        return label

    labelled = {signature: signature.labels for signature in signatures}
    for labels in labelled.values():
        first, *others = sorted(set(map(top, labels)))
        above |= dict.fromkeys(others, first)
    return {signature: top(signature.address) for signature in labelled}
