"""Whether two states of a lock file take their packages from the same places."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from locum.rules.dependencies import Lock, Package, normalised
from locum.rules.versions import GO_ITSELF, order


def source_changes(before: Lock, after: Lock) -> list[str]:
    """Empty when no index, host or hash has moved, and all that is new comes from a registry already in use."""
    named: dict[str, list[Package]] = {}
    hosts: dict[str, set[str]] = {}
    for package in before.packages:
        named.setdefault(package.name, []).append(package)
        for source in _or_safer([package.source]):
            hosts.setdefault(source, set()).update(_or_safer(package.hosts))
    changes = [change for one in after.packages for change in _changes(one, named.get(one.name, []), hosts)]

    known = {(one.package, one.source, one.reason) for one in before.unchecked}
    for one in after.unchecked:
        own = one.package in after.members and one.package not in named
        if (one.package, one.source, one.reason) not in known and not own and one.package not in GO_ITSELF:
            changes.append(
                f"{one.package} would come from {one.source}" if one.source else f"{one.package}: {one.reason}"
            )
    changes += [f"{path} would be included" for path in after.includes if path not in before.includes]
    return list(dict.fromkeys(changes))


def _changes(package: Package, earlier: list[Package], hosts: dict[str, set[str]]) -> Iterator[str]:
    name = f"{package.name} {package.version}"
    same = [one for one in earlier if one.version == package.version]
    if package.name in GO_ITSELF or any(_origin(one) == _origin(package) for one in same):
        return
    models = same or earlier
    if package.source not in (_or_safer(one.source for one in models) if models else hosts):
        was = f", not {models[0].source or 'the default registry'}" if models else ", which is not in use"
        yield f"{name} would come from {package.source or 'the default registry'}{was}"
    elif strange := set(package.hosts) - hosts[package.source]:
        yield f"{name} would be downloaded from {min(strange)}"
    elif models and all(one.hosts for one in models) and not package.hosts:
        yield f"{name} would lose its download address"
    old = {download for one in same for download in one.downloads}
    if models and all(_hashes(one.downloads) for one in models) and not _hashes(package.downloads):
        yield f"{name} would lose its hashes"
    elif _is_rehashed(old, package.downloads):
        yield f"{name} would get another hash"
    if package.ecosystem == "PyPI":
        files = (_file(url) for url, digest in package.downloads if url and (url, digest) not in old)
        yield from (f"{name} would be installed from {file}" for file in files if not _is_file_of(package, file))


def _origin(package: Package) -> object:
    return package.source, package.downloads


def _or_safer(addresses: Iterable[str]) -> set[str]:
    """Old locks say http where the same registry now says https."""
    return {form for address in addresses for form in (address, re.sub("^http://", "https://", address))}


def _hashes(downloads: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    return {(_file(url), one) for url, digests in downloads for one in digests.split()}


def _is_rehashed(old: Iterable[tuple[str, str]], new: Iterable[tuple[str, str]]) -> bool:
    """A release can gain or lose a file. But a file that stays keeps its hash."""
    was, now = _hashes(old), _hashes(new)
    lost, gained = ({file for file, _ in side} for side in (was - now, now - was))
    bare = {_file(url) for url, digests in new if url and not digests}
    # Any one of a file's hashes of the same kind is accepted, so a second is as good as a swap.
    kinds = {(file, re.split("[-:]", digest)[0]) for file, digest in was if file}
    doubled = any((file, re.split("[-:]", digest)[0]) in kinds for file, digest in now - was)
    return doubled or bool(lost & (gained | bare))


def _file(url: str) -> str:
    return unquote(re.split("[?#]", url)[0].rpartition("/")[2])


def _is_file_of(package: Package, file: str) -> bool:
    words = re.sub(r"\.(whl|zip|tgz|tar\.\w+)$", "", file).split("-")
    wanted = order("PyPI", package.version)
    return any(
        normalised("PyPI", "-".join(words[:at])) == package.name and wanted in versions
        for at in range(1, len(words))
        if (versions := [order("PyPI", text) for text in (words[at], "-".join(words[at:]))])
    )
