"""The operator's index and certificate settings, as a step that uses the network gets them: without credentials."""

import json
import os
import re
import ssl
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from locum.rules.errors import BadInput
from locum.system.sandbox.addresses import Endpoint, endpoint_of

_TRUSTED = "/locum/settings/trusted.pem"
_NPMRC = "/locum/settings/npmrc"
_INDEX = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX|INDEX_STRATEGY|HTTP_TIMEOUT|NATIVE_TLS|SYSTEM_CERTS|PYTHON_INSTALL_MIRROR)"
    r"|(UV|PIP)_(INDEX_URL|EXTRA_INDEX_URL|FIND_LINKS|NO_INDEX|INSECURE_HOST|TRUSTED_HOST)"
    r"|PIP_(DEFAULT_)?TIMEOUT|(?i:npm_config_(@[\w.-]+:)?registry)|YARN_(REGISTRY|NPM_REGISTRY_SERVER)"
    r"|COREPACK_(NPM_REGISTRY|INTEGRITY_KEYS)|GO(PROXY|SUMDB|NOSUMDB|NOPROXY|PRIVATE|INSECURE)"
)
_TRUST = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
# The second form is a password with a slash that should have been escaped.
_USER = re.compile(r"(?<=://)([^/\s]*|[^/\s:\[]*:(?!\d+[/,|])\S*)@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s,|]*")


@dataclass(frozen=True)
class Settings:
    """`files` maps paths inside to their content. `endpoints` and `folders` are the indexes that are named."""

    env: dict[str, str]
    files: dict[str, bytes]
    endpoints: frozenset[Endpoint]
    folders: list[Path]


def read(*, indexes: bool) -> Settings:
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    pip_files = (Path("/etc/pip.conf"), home / ".pip/pip.conf", config / "pip/pip.conf")
    stated = {f"PIP_{key.upper().replace('-', '_')}": value for file in pip_files for key, value in _pairs(file)}
    stated |= dict(_pairs(config / "go/env"))
    npm = {f"npm_config_{key}": value for key, value in _pairs(home / ".npmrc")}
    stated |= os.environ
    bundles = [ssl.get_default_verify_paths().cafile, npm.get("npm_config_cafile"), *map(stated.get, _TRUST)]
    trusted = _certificates({Path(bundle) for bundle in bundles if bundle})
    files = {_TRUSTED: trusted} if trusted else {}
    trust = dict.fromkeys(_TRUST if trusted else (), _TRUSTED)
    if not indexes:
        return Settings(trust, files, frozenset(), [])

    env = {name: without_credentials(value) for name, value in stated.items() if _INDEX.fullmatch(name)}
    # These two go in files, so that a project's own settings still come first.
    npmrc = [f"{name.removeprefix('npm_config_')}={url}" for name, url in npm.items() if _INDEX.fullmatch(name)]
    texts = {
        _NPMRC: without_credentials("\n".join(npmrc)),
        "/etc/uv/uv.toml": "\n".join(_uv_indexes(config / "uv/uv.toml") or _uv_indexes(Path("/etc/uv/uv.toml"))),
    }
    words = [word for text in (*env.values(), *texts.values()) for word in re.split(r"[\s,|=\"]+", text)]
    files |= {path: text.encode() for path, text in texts.items() if text}
    if npmrc:
        env["NPM_CONFIG_GLOBALCONFIG"] = _NPMRC

    local = [unquote(urlsplit(word).path) for word in words if word.startswith(("/", "file:///"))]
    endpoints = frozenset(filter(None, (endpoint_of(word) for word in words if word.startswith("http"))))
    return Settings(env | trust, files, endpoints, [Path(path) for path in local if os.access(path, os.R_OK)])


def is_setting(variable: str) -> bool:
    return variable in _TRUST or bool(_INDEX.fullmatch(variable))


def without_credentials(text: str) -> str:
    return _QUERY.sub(r"\1", _USER.sub("", text))


def _content(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if os.access(file, os.R_OK) and file.is_file() else ""


def _pairs(file: Path) -> Iterator[tuple[str, str]]:
    """Of an ini-like file, where an indented line continues a value."""
    for key, value in re.findall(r"^([\w@][^\s=]*)[ \t]*=(.*(?:\n[ \t]+[^\s=#;]+$)*)", _content(file), re.MULTILINE):
        yield key, " ".join(value.split()).strip("\"'")


def _uv_indexes(file: Path) -> list[str]:
    try:
        stated = tomllib.loads(_content(file))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file} is not valid TOML: {error}") from error

    def lines(table: dict[str, object], *keys: str) -> Iterator[str]:
        for key in filter(table.__contains__, keys):
            value = table[key]
            if isinstance(value, list):
                value = [without_credentials(item) for item in value]
            yield f"{key} = {json.dumps(without_credentials(value) if isinstance(value, str) else value)}"

    kept = list(lines(stated, "index-url", "extra-index-url", "find-links", "index-strategy", "allow-insecure-host"))
    for index in stated.get("index", ()):
        kept += ["[[index]]", *lines(index, "name", "url", "default", "explicit", "format")]
    return kept


def _certificates(bundles: set[Path]) -> bytes:
    """Only the certificates: a bundle may hold a private key too."""
    found = (block for bundle in sorted(bundles) for block in _CERTIFICATE.findall(_content(bundle).encode()))
    return b"".join(block + b"\n" for block in dict.fromkeys(found))
