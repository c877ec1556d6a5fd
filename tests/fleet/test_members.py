import os

import pytest

from locum.fleet import environment, members
from locum.forges.repository import Repository
from locum.forges.upstream import Original
from locum.release.publish import secrets_for
from locum.rules.errors import BadInput, Outage
from locum.rules.forge import TOKEN, Forge
from locum.rules.mandate import Release
from locum.system import tenancy
from locum.system.git import Git
from tests.support.hosts import hosted_project

LIST = """\
# Ours
shop   # the old one
"my project"

https://ada:hunter2@git.example/acme/api.git/  secrets: MODEL_KEY
git@git.example:acme/api.git secrets: PYPI=API_PYPI, OTHER
./shop/.git
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_is_read_as_people_save_it(tmp_path, encoding):
    (tmp_path / "fleet.txt").write_text(LIST, encoding=encoding, newline="\r\n")
    found = members.read([str(tmp_path / "shop")], [tmp_path / "fleet.txt"]).members
    assert [one.name for one in found] == [f"{tmp_path}/shop", f"{tmp_path}/my project", "git.example/acme/api"]
    assert found[2].grants == {"MODEL_KEY": "MODEL_KEY", "PYPI": "API_PYPI", "OTHER": "OTHER"}
    assert "hunter2" in found[2].address
    assert "hunter2" not in repr(found) + found[2].key


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("https://ada:hunter2@git.example", "line 2: https://git.example is not the address"),
        ("ext://git.example/a", "not the address"),
        ("https://[git.example/a", "not the address"),
        ("https://git.example/a.git hunter2", "not the address"),
        ("ada:hunter2@git.example/acme/api", "must start with https"),
        ("shop secrets: LOCUM_GRANTED=ALL", "cannot be granted"),
        ("shop secrets: KEY=hunter2-x", "never values"),
        ("gitlab:https://ada:hunter2@git.example/acme", "has a password"),
        ("gitea:https://git.example/", "names no group"),
        ("a\x1b[2Jb", "control character"),
        ("", "no repository is listed"),
    ],
)
def test_a_bad_line_is_named_and_its_secret_is_not(tmp_path, line, complaint):
    (tmp_path / "fleet.txt").write_text(f"# Ours\n{line}\n")
    with pytest.raises(BadInput, match=complaint) as caught:
        members.read([], [tmp_path / "fleet.txt"])
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    ("address", "url", "group"),
    [
        ("gitlab:https://git.example/acme/team/", "https://git.example", "acme/team"),
        ("gitlab:https://git.example/lab/groups/acme/team", "https://git.example/lab", "acme/team"),
        ("gitea:https://git.example/tea/acme", "https://git.example/tea", "acme"),
        ("GitHub:https://git.example/orgs/acme", "https://git.example", "acme"),
    ],
)
def test_a_groups_address_is_split_into_forge_and_group(tmp_path, address, url, group):
    found = members._entry(address, tmp_path).group
    assert (found.url, found.project) == (url, group)


def test_one_token_is_not_sent_to_two_forges(tmp_path, monkeypatch):
    with hosted_project("gitlab", tmp_path) as ours, hosted_project("github", tmp_path) as other:
        groups = [f"gitlab:{ours.forge.url}/acme", f"github:{other.forge.url}/acme"]
        monkeypatch.setenv(TOKEN, ours.token)
        with pytest.raises(BadInput, match="cannot be for all of"):
            members.read(groups)
        monkeypatch.setenv(tenancy.FORGE_URL, ours.forge.url)
        first, second = members.read(groups).members
        assert other.calls
        assert not any("authorization" in call.headers for call in other.calls)
        assert (members.token_of(first), members.token_of(second)) == (ours.token, "")
        monkeypatch.setenv("THEIRS", other.token)
        second = members.read([other.url, f"{groups[1]} secrets: {TOKEN}=THEIRS"]).members[0]
        assert ours.token not in environment.of(second).values()
        assert environment.of(second)[tenancy.FORGE_URL] == other.forge.url


def test_a_mandate_can_name_only_what_was_granted_to_its_repository(monkeypatch):
    given = {"SHOP_KEY": "of-shop", "API_KEY": "of-api", "LOCUM_NOTIFY_CHAT": "of-chat", "LOCUM_LEDGER_KEY": "a-key"}
    given |= {TOKEN: "of-all", tenancy.FORGE_URL: "https://git.example", "PIP_INDEX_URL": "https://a:b@index.example"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    shop, api = members.read(["shop secrets: KEY=SHOP_KEY", "api secrets: KEY=API_KEY UNSET"]).members
    with pytest.raises(BadInput, match="grants UNSET"):
        environment.of(api)
    made = environment.of(shop)
    assert {"of-api", "of-chat", "a-key"}.isdisjoint(made.values())

    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", made)
        assert secrets_for(Release(target="publish", version="v", secrets=("KEY",))) == {"KEY": "of-shop"}
        for name in ("API_KEY", TOKEN, "PIP_INDEX_URL"):
            with pytest.raises(BadInput, match=name):
                secrets_for(Release(target="publish", version="v", secrets=(name,)))


def test_in_a_fleet_an_upstream_cannot_be_a_neighbours_folder(repository, tmp_path, monkeypatch):
    tip = repository.commit({"a": "1"})
    original = Original(str(repository.path), Git(repository.path), tmp_path)
    assert original.refs().tip == tip
    monkeypatch.setenv(tenancy.GRANTED, "")
    with pytest.raises(Outage) as caught:
        original.refs()
    assert "not allowed" in caught.value.hint


def test_a_mandate_cannot_name_a_project_that_only_ends_like_its_own(repository):
    repository.git("remote", "add", "origin", "https://git.example/acme/team/shop.git")
    found = Repository.find(repository.path)
    found.require_origin(Forge(kind="gitlab", url="https://git.example", project="acme/team/shop"))
    with pytest.raises(BadInput, match="origin is not that"):
        found.require_origin(Forge(kind="gitlab", url="https://git.example", project="team/shop"))
