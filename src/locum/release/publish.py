"""Releases of a project whose users run it elsewhere: a new version, a tag, and the mandate's publish command."""

import re

from locum.rules.changes import Bump, Draft
from locum.rules.errors import BadInput, Refusal
from locum.rules.mandate import Release
from locum.system import tenancy
from locum.system.checkout import checked_out
from locum.system.workshop import Workshop

_VERSION = re.compile(r"(?<![\w.])v?(\d+(?:\.\d+)+(?:[-+.]?[0-9A-Za-z]+)*)")


def bump(shop: Workshop, base: str) -> Draft:
    """The new version is the last one that the command prints, as `uv version` and `npm version` do."""
    release = shop.mandate.release
    if not (release and release.version):
        raise Refusal("release.version", "the mandate names no version command", provisional=True)
    with checked_out(shop.git, base) as checkout:
        done = shop.sandbox.run(checkout, release.version, network=True)
        done.require("release.version", release.version)
        tree = checkout.snapshot()
    if not (versions := _VERSION.findall(done.stdout)):
        raise Refusal("release.version", f"`{release.version}` printed no version", done.tail(), provisional=True)
    body = "Made by the mandate's version command."
    return Draft(tree=tree, title=f"Release {versions[-1]}", body=body, recipe=Bump(versions[-1]))


def tag_for(release: Release, version: str) -> str:
    return release.tag.replace("{version}", version)


def secrets_for(release: Release) -> dict[str, str]:
    secrets = {name: tenancy.secret(name) or "" for name in release.secrets}
    if missing := [name for name, value in secrets.items() if not value]:
        raise BadInput(f"release.secrets names {', '.join(missing)}, which Locum's environment lacks")
    return secrets


def publish(shop: Workshop, release: Release, commit: str, version: str) -> str:
    """What became of it, in words. Only the publish command gets the secrets, and its output is not kept."""
    if not release.publish:
        return "the tag is pushed; the mandate names no job whose result to wait for"
    env = release.env | {"LOCUM_VERSION": version, "LOCUM_TAG": tag_for(release, version)}
    with shop.prepared(commit) as checkout:
        for command, secrets in ((release.build, {}), (release.publish, secrets_for(release))):
            if command:
                done = shop.sandbox.run(checkout, command, network=True, hosts=release.hosts, env=env | secrets)
                if not done.ok:
                    raise Refusal("release.publish", f"`{command}` {done.ending}", "" if secrets else done.tail())
    return f"`{release.publish}` succeeded"
