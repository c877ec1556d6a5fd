"""What looks like a secret: detect-secrets' detectors, called directly.

That leaves out its verification over the network, and every filter that a comment, a baseline or a file's name
could switch on.
"""

import re
from collections.abc import Iterator
from functools import cache

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.filters.heuristic import is_potential_uuid, is_sequential_string
from detect_secrets.plugins import keyword
from detect_secrets.plugins.base import RegexBasedDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
from detect_secrets.plugins.jwt import JwtTokenDetector

# Each kind of secret comes with its value.
Found = Iterator[tuple[str, str]]

# An address is no secret, and the rest are looked for below with more care.
_LEFT_OUT = ("Public IP (ipv4)", "Basic Auth Credentials", "Private Key", "JSON Web Token")
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z2 ]{0,20}PRIVATE KEY(?: BLOCK)?|PuTTY-User-Key-File-\d)(?s:.){0,300}?"
    r"""([A-Za-z0-9+/]{40}[\w+/=\s\\"',#]{0,600})"""
)
_IN_ADDRESS = re.compile(r"""://([^\s/:@"'<>]*)(?::([^\s/@"'<>]+))?@[\w\[]""")
_ASSIGNED = re.compile(
    r"(?:token|secret|passw|credential|bearer|_auth|[?&]sig|(?:api|access|private|auth|signing|master)[_-]?key)"
    r"""[\w-]{0,40}["'\]]{0,2}(?:: \w+ =|\s{0,20}[:=]{1,2}>?|(?<=bearer))\s{0,20}[br]?["'`]?([\w+/=-]{16,})""",
    re.IGNORECASE,
)
_KEYWORD = re.compile("|".join(keyword.DENYLIST), re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[$%{<#].*|.*(\$\{|\{\w*\}|%s).*|[^a-z]*|x+|.{1,3}|true|false|null|none|pass(word|wd)?|secret|token|change_?me"
    r"|(your|example|dummy|placeholder|redacted)([_-][a-z]+)*",
    re.IGNORECASE,
)
_NAMED_DIGEST = re.compile(r"(?i)(sha\d*|md5|hash|digest|checksum|commit|rev(ision)?|ref)\w{0,20}\W{1,8}$")
_SETTINGS = re.compile(r"(^|/)\.env[^/]*$|\.(env|ya?ml|ini|cfg|conf|properties)$")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_NEAR = 200


def private_keys(text: str) -> Found:
    """A header alone is code that reads keys."""
    for match in _PRIVATE_KEY.finditer(text):
        yield "Private Key", match[1].rstrip()


def certain(text: str) -> Found:
    """Secrets in any file: a provider's own format, or a random value where a credential belongs."""
    for detector in _formats():
        for pattern in detector.denylist:
            # The whole match: some detectors give only a token's prefix, which is the same for all.
            yield from ((detector.secret_type, match[0].strip('"=: \n')) for match in pattern.finditer(text))
    for user, password in _IN_ADDRESS.findall(text):
        yield from (("Credential in a URL", word) for word in (user, password) if _is_random(word))
    yield from (("Random credential", value) for value in _ASSIGNED.findall(text) if _is_random(value))


def addresses(text: str) -> Found:
    for _, password in _IN_ADDRESS.findall(text):
        if password and (password.isdigit() or not _PLACEHOLDER.fullmatch(password)):
            yield "Credential in a URL", password


def likely(text: str, path: str) -> Found:
    """Guesses, of which tests and lock files are full: made-up passwords, digests and tokens."""
    tokens = JwtTokenDetector()
    yield from ((tokens.secret_type, value) for value in tokens.analyze_string(text))
    for detector in (Base64HighEntropyString(), HexHighEntropyString()):
        for match in detector.regex.finditer(text):
            if _is_noise(match[2], text[max(0, match.start() - 40) : match.start()]):
                continue
            if detector.calculate_shannon_entropy(match[2]) > detector.entropy_limit:
                yield detector.secret_type, match[2]
    for line in filter(_KEYWORD.search, text.split("\n")):
        yield from _keywords(line, bare=bool(_SETTINGS.search(path)))


def _keywords(line: str, bare: bool) -> Found:
    patterns = keyword.CONFIG_DENYLIST_REGEX_TO_GROUP if bare else keyword.QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP
    for word in _KEYWORD.finditer(line):
        # The patterns are slow on long lines, and give only their first match.
        near = line[word.start() : word.end() + _NEAR]
        for pattern, group in patterns.items():
            if match := pattern.match(near):
                value = match[group].partition(" #")[0].strip()
                name = line[max(0, word.start() - 40) : word.start() + match.start(group)]
                if not (_is_label(value) or _PLACEHOLDER.fullmatch(value) or value.lower() in name.lower()):
                    yield keyword.KeywordDetector.secret_type, value
                break


def _is_label(value: str) -> bool:
    """Words that are shown to people, in any language."""
    return not value.isascii() or (" " in value and (value[0].isupper() or bool(_KEYWORD.search(value))))


def _is_random(value: str) -> bool:
    """Names that a person chose fall into longer pieces, and hold few numbers."""
    if len(value) >= 24 and not (value.islower() or value.isupper()):
        # Base64 for URLs has these where names have their gaps.
        value = re.sub(r"[_-]", "", value)
    runs = (run for run in re.findall(r"[A-Za-z0-9+/]{16,}", value) if not is_sequential_string(run))
    return any(len(run) < 3 * len(_PIECE.findall(run)) or len(re.findall(r"\d+", run)) >= 3 for run in runs)


def _is_noise(value: str, before: str) -> bool:
    alphabet = len(set(value)) == len(value) >= 40 or is_sequential_string(value)
    digest = re.match(r"sha\d+-", value) or (re.fullmatch(r"[0-9a-fA-F]+", value) and _NAMED_DIGEST.search(before))
    return len(value) < 20 or alphabet or bool(digest) or is_potential_uuid(value)


@cache
def _formats() -> list[RegexBasedDetector]:
    kinds: dict[str, type] = get_mapping_from_secret_type_to_class()
    return [kind() for name, kind in kinds.items() if issubclass(kind, RegexBasedDetector) and name not in _LEFT_OUT]
