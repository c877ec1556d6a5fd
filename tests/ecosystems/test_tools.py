"""What every tool must do, each with the real program and a real registry on loopback."""

import codecs
import json
import re

import pytest
from msgspec.structs import replace

from locum.ecosystems.tools.bench import _complaint
from locum.rules.errors import Refusal
from locum.system.sandbox import Finished
from tests.support.projects import Berry, Go, Npm, PipCompile, Pnpm, Poetry, Uv, UvCompile, Yarn, project_of
from tests.support.upgrades import MAJOR, moved

pytestmark = pytest.mark.slow


@pytest.fixture
def project(request, repository):
    with project_of(request.param, repository) as project:
        yield project


def on(*kinds):
    return pytest.mark.parametrize("project", kinds, indirect=True, ids=lambda kind: kind.__name__)


def refusal(project, package):
    with pytest.raises(Refusal) as raised:
        project.author(package)
    return raised.value


@on(Uv, UvCompile, PipCompile, Poetry, Npm, Pnpm, Yarn, Berry, Go)
def test_an_indirect_dependency_moves_by_itself_and_the_witness_gets_the_same_bytes_later(project):
    project.publish("base", "1.0.0")
    project.publish("lib", "1.0.0", needs={"base": "1.0.0"})
    project.publish("parent", "1.0.0", needs={"lib": "1.0.0"})
    project.lock({"parent": "1.0.0"})
    project.publish("parent", "1.1.0", needs={"lib": "1.0.0"})
    project.publish("base", "1.0.1", "1.1.0")
    project.publish("lib", "1.0.1", "1.0.2", needs={"base": "1.0.1"})
    project.flaw(project.name("lib"), "1.0.1")

    draft = project.author(project.name("lib"))
    assert [move.rpartition("/")[2] for move in moved(draft)] == ["base 1.0.0 -> 1.0.1", "lib 1.0.0 -> 1.0.1"]
    assert project.changed(draft) == (["go.mod", "go.sum"] if isinstance(project, Go) else [project.lock_file])
    for name in ("base", "lib", "parent"):
        project.publish(name, "1.9.0")
    assert project.vouch(draft).power == "dependency-patch"


@on(Uv, UvCompile, Poetry, Npm)
def test_a_parent_that_holds_it_back_moves_with_its_pin_in_files_saved_on_windows(project):
    project.publish("lib", "1.0.0")
    project.publish("parent", "1.0.0", needs={"lib": "=1.0.0"})
    project.lock({"parent": "=1.0.0"})
    project.publish("lib", "1.0.1")
    project.publish("parent", "1.0.2", needs={"lib": "=1.0.1"})
    project.flaw("lib", "1.0.1")
    saved = {name: (project.repository.path / name).read_bytes() for name in (project.manifest, project.lock_file)}
    saved = {name: content.replace(b"\n", b"\r\n") for name, content in saved.items()}
    saved[project.manifest] = codecs.BOM_UTF8 + saved[project.manifest]
    project.repository.write(saved)

    draft = project.author("lib")
    assert moved(draft) == ["lib 1.0.0 -> 1.0.1", "parent 1.0.0 -> 1.0.2"]
    manifest, lock = (project.read(draft, name) for name in saved)
    assert (manifest[:3], manifest.count(b"1.0.2")) == (codecs.BOM_UTF8, 1)
    assert b"\n" not in (manifest + lock).replace(b"\r\n", b"")
    project.judge(draft)


@on(UvCompile, Poetry, Pnpm, Yarn)
def test_a_range_in_the_manifest_that_forbids_the_fix_is_named(project):
    project.settings["powers"] = MAJOR
    project.publish("lib", "1.0.0")
    project.lock({"lib": "1.0.0"})
    project.publish("lib", "2.0.0")
    project.flaw("lib", "2.0.0")
    refused = refusal(project, "lib")
    assert refused.clause == "constraint"
    assert re.search(r"lib\W*(\^1\.0\.0|>=1\.0\.0,<2)", refused.message), refused.message


@on(UvCompile, Poetry)
def test_the_fork_that_can_move_does_and_the_other_stays(project):
    project.publish("lib", "1.0.0", "2.0.0")
    old, new = 'sys_platform == "win32"', 'sys_platform != "win32"'
    if isinstance(project, Poetry):
        project.lock({"lib": "1.0.0"})
        forks = f"[{{version = '<2', markers = '{old}'}}, {{version = '>=2', markers = '{new}'}}]"
        manifest = (project.repository.path / project.manifest).read_text()
        project.repository.write({project.manifest: manifest.replace('"^1.0.0"', forks)})
        project.call("poetry", "lock")
    else:
        lines = f"--index-url {project.registry.url}\nlib<2; {old}\nlib>=2; {new}\n"
        project.repository.write({project.manifest: lines})
        project.compile("--universal", "--generate-hashes", "--output-file", project.lock_file, project.manifest)
    project.publish("lib", "2.0.1", "2.0.2")
    project.flaw("lib", "2.0.1")

    draft = project.author("lib")
    assert project.locked(draft) == ["lib 1.0.0", "lib 2.0.1"]
    assert [fix.version for fix in draft.fixes] == ["2.0.0"]
    project.judge(draft)


@on(Npm, Pnpm, Yarn, Berry)
def test_npm_aliases_ranges_and_other_versions_stay_and_no_script_runs(project):
    scripts = dict.fromkeys(("preinstall", "postinstall", "prepare"), "exit 1")
    project.publish("lib", "1.0.0", "2.0.0")
    project.publish("other", "1.0.0", needs={"lib": "2.0.0"})
    project.lock({"safe": "npm:lib@^1.0.0", "pinned": "npm:lib@1.0.0", "other": "1.0.0"})
    manifest = json.loads((project.repository.path / "package.json").read_text()) | {"scripts": scripts}
    project.repository.write({"package.json": json.dumps(manifest, indent=4)})
    project.publish("lib", "1.0.1", "1.0.2", "2.0.1", scripts=scripts)
    project.flaw("lib", "1.0.1")

    draft = project.author("lib")
    assert project.locked(draft) == ["lib 1.0.1", "lib 2.0.0", "other 1.0.0"]
    manifest["dependencies"]["pinned"] = "npm:lib@1.0.1"
    assert project.read(draft, "package.json").decode() == json.dumps(manifest, indent=4)
    project.judge(draft)


@on(Npm)
def test_npm_keeps_the_format_and_resolved_lines_whatever_the_settings_and_skips_a_deprecated_fix(project):
    project.publish("lib", "1.0.0")
    project.lock({"lib": "1.0.0"}, "--lockfile-version=1")
    project.repository.write({".npmrc": f"registry={project.registry.url}\nomit-lockfile-registry-resolved=true\n"})
    project.publish("lib", "1.0.1", yanked=True)
    project.publish("lib", "1.0.2", "1.0.3")
    project.flaw("lib", "1.0.1")
    lock = json.loads(project.read(project.author("lib"), "package-lock.json"))
    assert lock["lockfileVersion"] == 1
    assert lock["dependencies"]["lib"]["resolved"] == f"{project.registry.url}/lib/-/lib-1.0.2.tgz"


@on(Npm)
def test_npm_names_the_chain_of_ranges_or_the_override_that_blocks_a_fix(project):
    project.publish("lib", "1.0.0")
    project.publish("parent", "1.0.0", needs={"lib": "=1.0.0"})
    project.lock({"parent": "1.0.0"})
    project.publish("lib", "1.0.1")
    project.flaw("lib", "1.0.1")
    assert 'parent 1.0.0 asks for lib "1.0.0", and no later release' in refusal(project, "lib").message
    project.publish("parent", "2.0.0", needs={"lib": "1.0.1"})
    assert 'parent 2.0.0 would do, but package.json asks for parent "^1.0.0"' in refusal(project, "lib").message
    project.publish("parent", "1.0.1", needs={"lib": "1.0.1"})
    project.repository.write({"package.json": '{"dependencies": {"parent": "^1.0.0"}, "overrides": {"lib": "1.0.0"}}'})
    assert 'overrides in package.json has "lib": "1.0.0"' in refusal(project, "lib").message


@on(UvCompile)
def test_a_compiled_file_keeps_its_header_and_gets_new_hashes(project):
    project.publish("lib", "1.0.0")
    project.lock({"lib": "1.0.0"})
    before = (project.repository.path / project.lock_file).read_text().replace("\n", "\n# Do not edit.\n", 1)
    project.repository.write({project.lock_file: before})
    project.publish("lib", "1.0.1")
    project.flaw("lib", "1.0.1")
    after = before.replace("==1.0.0", "==1.0.1").replace(project.digest("lib", "1.0.0"), project.digest("lib", "1.0.1"))
    assert project.read(project.author("lib"), project.lock_file).decode() == after != before


@on(UvCompile)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_written_by_hand_keeps_its_encoding_and_line_ends_and_gets_new_hashes(project, encoding):
    project.publish("lib", "1.0.0", "1.0.1")
    project.publish("other", "1.0.0", "1.1.0")

    def saved(version):
        lines = (
            f"\ufeff-i {project.registry.url}",
            f"Lib=={version} --hash=sha256:{project.digest('lib', version)}  # für später",
            f"other==1.0.0 \\\r\n  --hash=sha256:{project.digest('other', '1.0.0')}",
        )
        return "".join(f"{line}\r\n" for line in lines).encode(encoding)

    project.repository.write({"requirements.txt": saved("1.0.0")})
    project.flaw("lib", "1.0.1")
    draft = project.author("lib")
    assert project.read(draft, "requirements.txt") == saved("1.0.1")
    project.judge(draft)


@on(UvCompile)
def test_a_file_exported_from_another_lock_is_left_to_its_maker(project):
    project.repository.write({"requirements.txt": "# This file was autogenerated by uv export\nlib==1.0.0\n"})
    project.flaw("lib", "1.0.1")
    assert refusal(project, "lib").clause == "no-tool"


@on(Go)
def test_a_go_pseudo_version_is_never_upgraded_to_older_code_nor_to_a_retracted_release(project):
    commit = f"1.0.1-0.{project.stamp(days_old=20)}-0123456789ab"
    project.publish("lib", commit)
    project.lock({"lib": commit})
    project.publish("lib", "1.2.0", days_old=40)
    project.flaw(project.name("lib"), "1.2.0")
    assert refusal(project, project.name("lib")).clause == "no-fix"
    project.publish("lib", "1.3.0", "1.3.1", days_old=10, retracts=["[v1.2.5, v1.3.0] // broken"], go="1.22")
    draft = project.author(project.name("lib"))
    assert moved(draft) == [f"{project.name('lib')} {commit} -> 1.3.1", "go 1.21 -> 1.22"]
    assert b"toolchain" not in project.read(draft, "go.mod")
    project.judge(draft)


@on(Go)
def test_the_go_toolchain_moves_where_go_mod_names_it(project):
    project.lock({}, "toolchain go1.21.1\n")
    for version in ("1.21.2", "1.21.4", "1.21.5", "1.22.0"):
        project.release("golang.org/toolchain", f"v0.0.1-go{version}.linux-amd64")
    project.flaw("stdlib", "1.21.3")
    draft = project.author("stdlib")
    assert b"toolchain go1.21.4\n" in project.read(draft, "go.mod")
    project.vouch(draft)

    project.lock({})
    project.repository.write({"Dockerfile": "FROM golang:1.21.1\n"})
    assert refusal(project, "stdlib").clause == "no-tool"


@on(Npm)
def test_a_project_on_a_node_too_old_for_the_tool_is_locked_with_a_later_one(project):
    project.publish("lib", "1.0.0")
    project.lock({"lib": "1.0.0"})
    project.publish("lib", "1.0.1")
    project.flaw("lib", "1.0.1")
    project.project = replace(project.project, tools=("nodejs=8",))
    assert moved(project.author("lib")) == ["lib 1.0.0 -> 1.0.1"]


@on(UvCompile)
def test_a_file_that_an_older_tool_sorted_differently_is_still_a_pure_upgrade(project):
    for name in ("lib", "lib-more"):
        project.publish(name, "1.0.0")
    project.lock({"lib": "1.0.0", "lib-more": "1.0.0"})
    header, *entries = re.split(r"(?m)^(?=lib)", (project.repository.path / project.lock_file).read_text())
    project.repository.write({project.lock_file: "".join([header, *reversed(entries)])})
    project.publish("lib", "1.0.1")
    project.flaw("lib", "1.0.1")
    assert project.judge(project.author("lib")).files == (project.lock_file,)


def test_a_tools_complaint_is_found_among_its_chatter_and_tracebacks():
    frames = '  File "resolver.py", line 1, in resolve\n    raise error from e\n' * 200
    said = f"ERROR: Cannot install lib==1.0.0\nTraceback (most recent call last):\n{frames}Impossible\n"
    assert _complaint(Finished(1, "", said, 0)) == "ERROR: Cannot install lib==1.0.0 Impossible"
    said = "A section is deprecated.\n\nBecause app needs lib (^1), version solving failed.\n"
    assert _complaint(Finished(1, "Resolving dependencies...", said, 0)).startswith("Because app needs lib (^1)")


@on(Yarn)
def test_a_package_for_another_platform_moves_and_the_rest_of_a_lock_without_integrity_lines_stays(project):
    project.publish("lib", "1.0.0", os=["darwin"])
    project.publish("other", "1.0.0", optionalDependencies={"lib": "^1.0.0"})
    project.lock({"other": "1.0.0"})
    old = re.sub(r"  integrity .*\n", "", (project.repository.path / "yarn.lock").read_text())
    project.repository.write({"yarn.lock": old})
    project.publish("lib", "1.0.1", os=["darwin"])
    project.flaw("lib", "1.0.1")
    assert project.read(project.author("lib"), "yarn.lock").decode().endswith(old[old.index("\nother@") :])
