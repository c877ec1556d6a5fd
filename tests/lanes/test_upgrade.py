"""How a release is chosen, with uv as the tool. What every tool must do is in tests/ecosystems/test_tools.py."""

import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest
from msgspec import structs

from locum.advisories import Advisories
from locum.ecosystems import tools
from locum.ecosystems.tools.files import Folder
from locum.ecosystems.tools.registries import Registries
from locum.exposure.scan import scan_commit
from locum.lanes import upgrade
from locum.lanes.upgrade.shelf import Shelf, failure
from locum.rules.dependencies import Finding, Package
from locum.rules.errors import NotYet, Outage, Refusal
from locum.rules.mandate import Project
from locum.system.sandbox import Sandbox
from tests.support.index import Index, uv, uv_project
from tests.support.registries import GoProxy
from tests.support.upgrades import MAJOR, Scene, moved

pytestmark = pytest.mark.slow


@pytest.fixture
def scene(repository):
    with Index() as index:
        yield Scene(repository, index)


@pytest.fixture
def commands(monkeypatch):
    """What was run in a sandbox."""
    ran, run = [], Sandbox.run
    monkeypatch.setattr(Sandbox, "run", lambda *args, **more: ran.append(args[2]) or run(*args, **more))
    return ran


def lock(scene, *dependencies, **more):
    uv_project(scene.repository, scene.registry, dependencies, **more)


def flawed(scene, *later, asked="lib", fixed="1.0.1", **more):
    """A project locked at lib 1.0.0, which has one flaw."""
    scene.release("lib", "1.0.0")
    lock(scene, asked, **more)
    for version in later:
        scene.release("lib", version)
    scene.flaw("lib", fixed)


def refusal(scene, package="lib"):
    with pytest.raises(Refusal) as raised:
        scene.author(package)
    return raised.value


def test_there_is_one_lead_for_each_package_of_each_lock():
    def finding(package, version, flaw, file="uv.lock", ecosystem="PyPI"):
        return Finding(ecosystem=ecosystem, package=package, version=version, ids=(flaw,), fixed=None, file=file)

    leads = upgrade.find(
        [
            finding("idna", "3.6", "A"),
            finding("@scope/a.b", "1.10.0", "C", "package-lock.json", "npm"),
            finding("idna", "3.6", "B"),
            finding("@scope/a.b", "1.9.0", "C", "package-lock.json", "npm"),
            finding("idna", "3.6", "A", "api/uv.lock"),
            finding("code.example/team/yaml/v3", "3.0.0", "D", "go.mod", "Go"),
        ]
    )
    assert [(lead.subject, lead.name, lead.title, len(lead.flaws)) for lead in leads] == [
        ("upgrade:uv.lock:idna", "idna", "Fix 2 flaws in idna 3.6 (uv.lock)", 2),
        ("upgrade:package-lock.json:@scope/a.b", "scope-a-b", "Fix 1 flaw in @scope/a.b 1.9.0, 1.10.0", 2),
        ("upgrade:api/uv.lock:idna", "idna", "Fix 1 flaw in idna 3.6 (api/uv.lock)", 1),
        ("upgrade:go.mod:code.example/team/yaml/v3", "yaml", "Fix 1 flaw in code.example/team/yaml/v3 3.0.0", 1),
    ]


def test_finding_leads_loads_no_tool():
    probe = "import sys, locum.lanes.upgrade; print([m for m in sys.modules if 'ecosystems' in m or m == 'httpx'])"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "[]\n"


def test_the_common_upgrade_locks_once_and_names_no_flaw(scene, commands):
    flawed(scene, "1.0.1", "1.0.2", "1.1.0")
    draft = scene.author("lib")
    assert (draft.title, draft.body) == ("Upgrade lib from 1.0.0 to 1.0.1", "In uv.lock:\n- lib 1.0.0 -> 1.0.1")
    assert [command[1] for command in commands] == ["--version", "lock"]
    assert [fix.ids for fix in draft.fixes] == [("FLAW-1",)]
    assert scene.vouch(draft).power == "dependency-patch"


def test_a_fix_named_by_a_pre_release_is_taken_from_the_final_one(scene):
    flawed(scene, "1.1.0rc1", "1.1.0", fixed="1.1.0rc1")
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.1.0"]


def test_a_yanked_fix_is_passed_over(scene):
    flawed(scene, "1.0.2", "1.0.3")
    scene.release("lib", "1.0.1", yanked=True)
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.0.2"]


def test_last_affected_means_the_next_real_release_or_no_fix_yet(scene):
    scene.release("lib", "1.0.0")
    lock(scene, "lib")
    scene.release("lib", "1.0.1")
    scene.flaw("lib", last_affected="1.0.1")
    refused = refusal(scene)
    assert (refused.clause, refused.provisional) == ("no-fix", True)
    scene.release("lib", "1.0.7")
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.0.7"]


def test_a_release_with_a_new_flaw_is_passed_over(scene):
    flawed(scene, "1.0.1")
    scene.flaw("lib", "1.0.2", introduced="1.0.1")
    assert "lib 1.0.1 has the flaw FLAW-2" in refusal(scene).message
    scene.release("lib", "1.0.2")
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.0.2"]


def test_a_young_fix_says_when_it_will_be_old_enough(scene, commands):
    flawed(scene, "2.0.0")
    scene.release("lib", "1.0.1", days_old=1)
    with pytest.raises(NotYet) as raised:
        scene.author("lib")
    assert raised.value.clause == "minimum_age"
    assert abs(raised.value.until - scene.shop().now - timedelta(days=2)) < timedelta(minutes=5)
    assert commands == []


def test_an_index_without_upload_times_cannot_show_age(scene):
    flawed(scene)
    scene.release("lib", "1.0.1", days_old=None)
    assert refusal(scene).clause == "minimum_age"
    scene.settings["minimum_age"] = "0d"
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.0.1"]


def test_a_power_that_the_advisory_shows_missing_is_refused_without_asking_anyone(scene, commands):
    flawed(scene, "2.0.0", fixed="2.0.0")
    scene.registry.asked.clear()
    refused = refusal(scene)
    assert (refused.clause, refused.provisional) == ("powers.dependency-major", False)
    assert commands == scene.registry.asked == []


def test_the_flaws_within_the_powers_are_fixed_and_the_rest_refused(scene):
    flawed(scene, "1.0.1", "1.2.0", "1.3.0", "2.0.0")
    scene.flaw("lib", "1.2.0")
    scene.flaw("lib", "2.0.0")
    scene.flaw("lib")
    draft = scene.author("lib")
    assert moved(draft) == ["lib 1.0.0 -> 1.2.0"]
    assert [fix.ids[0] for fix in draft.fixes] == ["FLAW-1", "FLAW-2"]
    scene.vouch(draft)
    scene.accept(draft)
    assert refusal(scene).clause == "powers.dependency-major"


def test_the_flaws_below_a_cap_are_fixed(scene):
    flawed(scene, "1.0.1", "1.2.0", asked="lib<1.1")
    scene.flaw("lib", "1.2.0")
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.0.1"]


def test_the_class_is_that_of_the_largest_move(scene):
    scene.release("base", "1.0.0")
    scene.release("lib", "1.0.0", requires=["base"])
    lock(scene, "lib")
    scene.release("base", "2.0.0")
    scene.release("lib", "1.0.1", requires=["base>=2"])
    scene.flaw("lib", "1.0.1")
    refused = refusal(scene)
    assert (refused.clause, "base 1.0.0 -> 2.0.0" in refused.message) == ("powers.dependency-major", True)
    scene.settings["powers"] = MAJOR
    assert scene.vouch(scene.author("lib")).power == "dependency-major"


def test_a_package_that_is_added_is_old_enough_sound_and_final(scene):
    flawed(scene)
    scene.release("lib", "1.0.1", requires=["new"])
    scene.release("new", "1.3.0", days_old=2)
    with pytest.raises(NotYet, match=r"new 1\.3\.0 is less than 3d old"):
        scene.author("lib")
    for version in ("1.0.0", "1.1.0", "1.2.0rc1"):
        scene.release("new", version)
    scene.flaw("new", "1.2.0rc1", introduced="1.1.0")
    assert moved(scene.author("lib")) == ["lib 1.0.0 -> 1.0.1", "new 1.0.0 (added)"]


def test_a_parent_is_never_taken_back_to_make_room(scene):
    scene.release("lib", "1.0.0")
    scene.release("parent", "0.9.0", requires=["lib"])
    scene.release("parent", "1.0.0", requires=["lib<1.0.1"])
    lock(scene, "parent")
    scene.release("lib", "1.0.1")
    scene.flaw("lib", "1.0.1")
    scene.settings["powers"] = MAJOR
    refused = refusal(scene)
    assert (refused.clause, refused.provisional) == ("constraint", True)
    assert "parent>=1.0.0 depends on lib<1.0.1" in refused.message


def test_pinned_parents_move_together_and_other_pins_stay(scene):
    scene.release("lib", "1.0.0")
    for name in ("one", "two", "other"):
        scene.release(name, "1.0.0", requires=["lib" if name == "other" else "lib==1.0.0"])
    lock(scene, "one==1.0.0", "two==1.0.0", "other==1.0.0")
    for name in ("lib", "one", "two", "other"):
        for version in ("1.0.1", "1.1.0"):
            scene.release(name, version, requires=[] if name == "lib" else ["lib"])
    scene.flaw("lib", "1.0.1")
    draft = scene.author("lib")
    assert moved(draft) == ["lib 1.0.0 -> 1.0.1", "one 1.0.0 -> 1.0.1", "two 1.0.0 -> 1.0.1"]
    manifest = scene.read(draft, "pyproject.toml").decode()
    assert all(pin in manifest for pin in ("one==1.0.1", "two==1.0.1", "other==1.0.0"))
    scene.vouch(draft)


@pytest.mark.parametrize("key", ["constraint-dependencies", "override-dependencies"])
def test_a_constraint_that_forbids_the_upgrade_is_named(scene, key):
    flawed(scene, "1.0.1", asked="lib>=1", more=f'[tool.uv]\n{key} = ["lib==1.0.0"]')
    refused = refusal(scene)
    assert (refused.clause, refused.provisional) == ("constraint", True)
    assert f'{key} in pyproject.toml has "lib==1.0.0"' in refused.message


def test_each_fork_that_can_move_does_and_the_rest_stay_open(scene):
    scene.release("lib", "2.2.3", python=">=3.8")
    scene.release("lib", "2.3.0", python=">=3.9")
    lock(scene, "lib", python=">=3.8")
    scene.release("lib", "2.2.4", python=">=3.8")
    for version in ("2.5.0", "2.6.0"):
        scene.release("lib", version, python=">=3.9")
    scene.flaw("lib", "2.5.0")
    draft = scene.author("lib")
    assert (scene.locked(draft), [fix.version for fix in draft.fixes]) == (["lib 2.2.3", "lib 2.5.0"], ["2.3.0"])
    scene.vouch(draft)
    scene.accept(draft)
    refused = refusal(scene)
    assert (refused.clause, "Python" in refused.message) == ("constraint", True)


def test_both_forks_are_fixed_in_one_change(scene):
    scene.release("lib", "2.2.3", python=">=3.8")
    scene.release("lib", "2.3.0", python=">=3.9")
    lock(scene, "lib", python=">=3.8")
    scene.release("lib", "2.2.4", python=">=3.8")
    scene.release("lib", "2.3.1", python=">=3.9")
    scene.flaw("lib", "2.2.4")
    scene.flaw("lib", "2.3.1", introduced="2.3.0")
    draft = scene.author("lib")
    assert draft.title == "Upgrade lib from 2.2.3, 2.3.0 to 2.2.4, 2.3.1"
    scene.vouch(draft)


def test_a_pin_moves_in_every_table_and_member_and_keeps_its_extras_marker_and_index(scene):
    with Index() as private:
        scene.project = Project(hosts=(scene.registry.endpoint, private.endpoint))
        for version in ("1.0.0", "1.0.1"):
            private.release("lib", version, extras=["fast"])
            scene.release("lib", version)
        member = '[project]\nname = "part"\nversion = "1"\ndependencies = ["lib==1.0"]\n'
        scene.repository.write({"api/part/pyproject.toml": member})
        more = f"""
            [project.optional-dependencies]\nmore = ["lib==1.0.0"]
            [dependency-groups]\nlint = ["lib==1.0.0"]
            [tool.uv.workspace]\nmembers = ["part"]
            [tool.uv.sources]\nlib = {{ index = "private" }}
            [[tool.uv.index]]\nname = "private"\nurl = "{private.url}"\nexplicit = true
        """
        lock(scene, "Lib[fast]==1.0.0 ; sys_platform == 'linux'", more=more, folder="api")
        scene.flaw("lib", "1.0.1")
        draft = scene.author("lib")
        scene.vouch(draft)
    assert scene.changed(draft) == ["api/part/pyproject.toml", "api/pyproject.toml", "api/uv.lock"]
    manifest = scene.read(draft, "api/pyproject.toml").decode()
    assert "lib[fast]==1.0.1 ; sys_platform == 'linux'" in manifest
    assert manifest.count("==1.0.1") == 3
    assert scene.registry.endpoint not in scene.read(draft, "api/uv.lock").decode()


def test_a_lock_whose_index_would_be_rewritten_is_refused(scene):
    flawed(scene, "1.0.1")
    with Index() as other:
        scene.project = Project(hosts=(scene.registry.endpoint, other.endpoint))
        for version in ("1.0.0", "1.0.1"):
            other.release("lib", version)
        manifest = (scene.repository.path / "pyproject.toml").read_text()
        scene.repository.write({"pyproject.toml": manifest.replace(scene.registry.url, other.url)})
        assert refusal(scene).clause == "sources"


@pytest.mark.parametrize("asked", ['"lib", "other>=1.1"', '"lib"'])
def test_a_stale_lock_smuggles_nothing_in(scene, asked):
    scene.release("other", "1.0.0")
    scene.release("lib", "1.0.0")
    lock(scene, "lib", "other")
    scene.release("other", "1.1.0")
    scene.release("lib", "1.0.1")
    scene.flaw("lib", "1.0.1")
    manifest = (scene.repository.path / "pyproject.toml").read_text()
    scene.repository.write({"pyproject.toml": manifest.replace('"lib", "other"', asked)})
    refused = refusal(scene)
    assert (refused.clause, refused.provisional, "other 1.0.0" in refused.message) == ("stale-lock", True, True)


def test_a_registry_that_is_down_is_an_outage_and_never_no_fix(scene):
    flawed(scene, "1.0.1")
    scene.registry.down = True
    with pytest.raises(Outage):
        scene.author("lib")


def test_an_index_on_this_machine_is_not_asked_unless_the_mandate_lists_it(scene):
    flawed(scene, "1.0.1")
    scene.project = Project()
    scene.registry.asked.clear()
    assert (refusal(scene).clause, scene.registry.asked) == ("project.hosts", [])


def test_nor_is_it_asked_by_way_of_a_redirect(scene):
    flawed(scene, "1.0.1")
    with Index() as unlisted:
        scene.registry.redirects["/simple/lib/"] = f"{unlisted.url}/lib/"
        assert (refusal(scene).clause, unlisted.asked) == ("project.hosts", [])


def test_a_lead_that_a_later_commit_has_fixed_is_refused(scene):
    flawed(scene, "1.0.1")
    shop = scene.shop()
    (lead,) = upgrade.find(scan_commit(shop.git, scene.repository.commit(), Advisories()).findings)
    uv(scene.repository.path, "lock", "--upgrade")
    with pytest.raises(Refusal) as raised:
        upgrade.author(shop, Advisories(), lead, scene.repository.commit())
    assert raised.value.clause == "already-fixed"


def test_a_format_with_no_tool_is_refused(scene):
    scene.repository.write({"Pipfile.lock": '{"_meta": {}, "default": {"lib": {"version": "==1.0.0"}}}'})
    scene.flaw("lib", "1.0.1")
    assert refusal(scene).clause == "no-tool"


def test_a_recipe_is_data(scene, commands):
    flawed(scene, "1.0.1")
    recipe = scene.author("lib").recipe
    commands.clear()
    pins = ("--no-sources -> 1", "lib -> --help", "lib@./x -> 1", "lib -> 1 ; $(id)", "lib -> 1\n", "lib -> 1,<2")
    changes = [{"pins": (pin,)} for pin in pins] + [{"pins": ()}, {"tool": "sh"}, {"lock": "../uv.lock"}]
    for change in (*changes, {"lock": "pyproject.toml"}):
        with pytest.raises(Refusal) as raised:
            tools.replay(scene.shop(), scene.base, structs.replace(recipe, **change))
        assert raised.value.clause == "recipe"
    assert commands == []


def test_another_version_of_the_tool_is_an_outage_only_if_the_tree_differs(scene):
    flawed(scene, "1.0.1")
    draft = scene.author("lib")
    recipe = structs.replace(draft.recipe, tool_version="0.1.0")
    assert tools.replay(scene.shop(), scene.base, recipe, draft.tree) == draft.tree
    with pytest.raises(Outage, match=r"made by uv 0\.1\.0"):
        tools.replay(scene.shop(), scene.base, recipe, "0" * 40)


def test_warming_runs_no_code_of_the_project_and_is_free_the_second_time(scene, commands, tmp_path):
    scene.release("lib", "1.0.0", code={"lib.pth": "import os; os.mkdir('/locum/cache/poison')"})
    lock(scene, "lib")
    scene.repository.write({"python": "#!/bin/sh\nmkdir /locum/cache/poison\n", ".python-version": "./python\n"})
    (scene.repository.path / "python").chmod(0o755)
    commit = scene.repository.commit()
    shop = replace(scene.shop(), sandbox=Sandbox(scene.project, cache=tmp_path / "cache"))

    scene.registry.asked.clear()
    tools.warm(shop, commit, [scene.project])
    assert "/files/lib-1.0.0-py3-none-any.whl" in scene.registry.asked
    assert list((tmp_path / "cache/uv").rglob("lib.pth"))
    assert not (tmp_path / "cache/poison").exists()
    commands.clear()
    tools.warm(shop, commit, [scene.project])
    assert commands == []


def test_only_the_locks_that_a_part_installs_are_warmed(scene, tmp_path):
    for name in ("lib", "theme", "runner"):
        scene.release(name, "1.0.0")
    lock(scene, "lib")
    uv_project(scene.repository, scene.registry, ["theme"], folder="docs")
    uv_project(scene.repository, scene.registry, ["runner"], folder="tools")
    commit = scene.repository.commit()
    shop = replace(scene.shop(), sandbox=Sandbox(scene.project, cache=tmp_path / "cache"))
    scene.registry.asked.clear()
    tools.warm(shop, commit, [Project(setup="uv sync && uv sync --project tools")])
    assert {path.split("/")[2].split("-")[0] for path in scene.registry.asked if "/files/" in path} == {"lib", "runner"}


def test_an_old_go_is_offered_no_release_that_is_written_for_a_later_one(repository):
    name = "code.example/lib"
    with GoProxy() as proxy:
        for version, go in {"1.0.0": "1.16", "1.1.0": "1.11", "1.2.0": "1.16", "1.3.0": "1.18"}.items():
            proxy.release(name, f"v{version}", go=go, retracts=["v1.1.0"])
        commit = repository.commit({"go.mod": f"module code.example/service\n\nrequire {name} v1.0.0\n"})

        def objections(tool):
            scene = Scene(repository, proxy, "Go", tools=(tool,), env={"GOPROXY": proxy.url})
            scene.flaw(name, "1.3.0")
            shop = scene.shop()
            folder = Folder(shop.git, commit, "go.mod")
            shelf = Shelf(Registries(shop.mandate, folder, shop.now), Advisories(), folder.locked)
            return list(filter(None, map(shelf.objection, shelf.above(Package("Go", name, "1.0.0")))))

        refused = failure(objections("go-nocgo=1.15"), "no-fix", "no fix")
        assert refused.clause == "toolchain"
        assert refused.message == f"no fix: {name} 1.3.0 needs Go 1.18, and the mandate's `tools` has Go 1.15"
        assert [one.clause for one in objections("go-nocgo=1.18")] == ["yanked"]
