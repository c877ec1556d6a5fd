import json
from textwrap import dedent

import pytest

from locum.ecosystems import locks
from locum.rules.errors import BadInput


def read(files, groups=()):
    """The first file is the lock."""
    texts = {path: dedent(text) if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
    return locks.read(next(iter(files)), {path: text.encode() for path, text in texts.items()}.get, groups)


def ships(lock):
    return {f"{one.name} {one.version}": one.ships for one in lock.packages}


def reasons(lock):
    return {one.package: one.reason for one in lock.unchecked}


def uv_entry(name, version="1", more="", source='registry = "https://index.example/simple"'):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n{more}\n'


UV = "version = 1\n" + "".join(
    (
        uv_entry(
            "app",
            source='virtual = "."',
            more="""dependencies = [{ name = "db" }, { name = "fork", version = "1" }, { name = "mine" }]
            dev-dependencies.dev = [{ name = "db", extra = ["fast"] }, { name = "fork", version = "2" }]
            dev-dependencies.Prod_Tools = [{ name = "server" }]
            metadata = {}""",
        ),
        uv_entry(
            "db",
            more="""optional-dependencies.fast = [{ name = "speedups" }]
            sdist = { url = "https://ada:secret@files.example/db.tar.gz", hash = "sha256:1" }""",
        ),
        uv_entry("fork", "1"),
        uv_entry("fork", "2"),
        uv_entry("mine", source='git = "https://git.example/mine#abc"'),
        uv_entry("server"),
        uv_entry("speedups"),
    )
)


def test_uv_follows_extras_forks_and_groups():
    lock = read({"uv.lock": UV})
    assert ships(lock) == {"db 1": True, "fork 1": True, "fork 2": False, "server 1": False, "speedups 1": False}
    assert ships(read({"uv.lock": UV}, groups=["prod-tools"]))["server 1"]
    assert lock.groups == {"dev": ("db", "fork"), "Prod_Tools": ("server",)}
    assert lock.needs == {"app": {"db", "fork", "mine", "server"}, "db": {"speedups"}}


def test_uv_says_where_everything_comes_from_without_passwords():
    lock = read({"uv.lock": UV})
    db, [mine] = lock.packages[0], lock.unchecked
    assert (db.source, db.hosts, db.direct) == ("https://index.example/simple", ("https://files.example",), True)
    assert db.downloads == (("https://files.example/db.tar.gz", "sha256:1"),)
    assert (mine.reason, mine.source, mine.parents) == (
        "installed from git",
        "git https://git.example/mine#abc",
        ("app",),
    )


def test_uv_cut_inside_the_projects_own_entry_is_an_error():
    files = {"uv.lock": UV[: UV.index("dependencies")], "pyproject.toml": '[project]\ndependencies = ["DB>=1"]'}
    with pytest.raises(BadInput, match="asks for db"):
        read(files)


def test_poetry_takes_groups_from_the_lock_or_else_from_the_manifest():
    lock = """
        package = [
          { name = "Web_App", version = "1", dependencies = { shared = "*", ruled-out = "*" } },
          { name = "shared", version = "1", source = { type = "legacy", url = "https://index.example" } },
          { name = "linter", version = "1", dependencies = { shared = "*" } },
          { name = "stated", version = "1", groups = ["docs"] },
          { name = "near", version = "1", source = { type = "directory", url = "../near" } },
        ]
        [metadata]
    """
    manifest = '[tool.poetry]\ndependencies."web.app" = "*"\ngroup.lint.dependencies.linter = "*"'
    found = read({"a/poetry.lock": lock, "a/pyproject.toml": manifest})
    assert ships(found) == {"web-app 1": True, "shared 1": True, "linter 1": False, "stated 1": False}
    assert reasons(found) == {"near": "local code"}
    assert ships(read({"poetry.lock": lock}))["linter 1"]


def test_pipenv_ships_what_is_in_any_category_but_develop():
    one = {"version": "==1"}
    lock = read(
        {"Pipfile.lock": {"default": {"A": one, "g": {"git": "u"}}, "develop": {"a": one, "b": one}, "x": {"c": one}}}
    )
    assert (ships(lock), reasons(lock)) == ({"a 1": True, "b 1": False, "c 1": True}, {"g": "installed from git"})


@pytest.mark.parametrize(
    ("marker", "shipping"),
    [
        ("'dev' in dependency_groups", False),
        ("('dev' in dependency_groups or 'docs' in dependency_groups) and os_name == 'nt'", False),
        ("'default' in dependency_groups", True),
        ("'dev' in dependency_groups or 'web' in extras", True),
        ("'dev' in dependency_groups and os_name == 'nt' or os_name == 'posix'", True),
        ("'dev' not in dependency_groups", True),
    ],
)
def test_pylock_is_for_development_only_where_its_marker_needs_a_group(marker, shipping):
    package = f'{{ name = "a", version = "1", marker = "{marker}" }}'
    text = f'lock-version = "1.0"\ndefault-groups = ["default"]\npackages = [{package}]'
    assert ships(read({"pylock.toml": text})) == {"a 1": shipping}


def test_requirements_account_for_every_line():
    lock = read(
        {
            "requirements.txt": """
                --index-url https://ada:secret@index.example/simple
                Django[argon2] == 4.2 ; python_version >= "3.8"  # web
                exact===1.0
                both>=1,==1.5
                old (==2.0)
                series==1.*
                loose>=1
                bare
                -e git+https://git.example/a.git@v1#egg=Edge
                named @ https://files.example/named.zip
                ./vendored/a-1.0-py3-none-any.whl
                -e .
                -r gone.txt
            """
        }
    )
    assert list(ships(lock)) == ["both 1.5", "django 4.2", "exact 1.0", "old 2.0"]
    assert lock.packages[0].source == "https://index.example/simple"
    assert reasons(lock) == dict.fromkeys(("series", "loose", "bare"), "not pinned to one version") | {
        "edge": "installed from git",
        "named": "installed from a URL",
        "./vendored/a-1.0-py3-none-any.whl": "local code",
        ".": "local code",
        "-r gone.txt": "the file that it names was not found",
    }


def test_compiled_requirements_say_who_needs_what():
    text = "a==1\n    # via -r dev.in\nb==1\n    # via\n    #   -c base.txt\n    #   a\nc==1  # via a, b\n"
    lock = read({"requirements/dev.txt": text})
    assert [(one.direct, one.parents, one.ships) for one in lock.packages] == [
        (True, (), False),
        (False, ("a",), False),
        (False, ("a", "b"), False),
    ]


def test_npm_resolves_nested_folders_and_tells_registries_from_other_addresses():
    packages = {
        "": {"name": "app", "dependencies": {"@s/a": "1"}, "devDependencies": {"b": "2"}},
        "node_modules/@s/a": {
            "version": "1.0.0",
            "resolved": "https://company.example/npm/@s%2fa/-/a-1.0.0.tgz",
            "dependencies": {"b": "1"},
        },
        "node_modules/@s/a/node_modules/b": {"version": "1.0.0", "resolved": False},
        "node_modules/b": {"version": "2.0.0", "dev": True},
        "node_modules/g": {"version": "1.0.0", "resolved": "git+ssh://git@git.example/g.git#abc"},
        "node_modules/t": {"version": "1.0.0", "resolved": "https://git.example/ada/t/archive/1.0.0.tar.gz"},
        "node_modules/f": {"version": "1.0.0", "resolved": "file:f-1.0.0.tgz"},
    }
    lock = read({"package-lock.json": {"lockfileVersion": 3, "packages": packages}})
    assert ships(lock) == {"@s/a 1.0.0": True, "b 1.0.0": True, "b 2.0.0": False}
    assert [one.parents for one in lock.packages] == [("app",), ("@s/a",), ("app",)]
    assert lock.packages[0].source == "https://company.example/npm"
    assert reasons(lock) == {"g": "installed from git", "t": "installed from a URL", "f": "local code"}


YARN = """
    "@s/a@^1", "@s/a@~1.0":
      version "1.0.0"
      dependencies:
        b ">= 1"

    "b@>= 1":
      version "1.2.0"

    g@ada/g:
      version "1.0.0"
      resolved "https://codeload.git.example/ada/g/tar.gz/abc"

    tool@2:
      version "2.0.0"
"""


def test_yarn_classic_takes_what_ships_from_the_manifest():
    manifest = {"dependencies": {"@s/a": "^1", "added": "1"}, "devDependencies": {"tool": "2"}}
    lock = read({"yarn.lock": YARN, "package.json": manifest})
    assert ships(lock) == {"@s/a 1.0.0": True, "b 1.2.0": True, "tool 2.0.0": False}
    assert reasons(lock) == {"g": "installed from git", "added": "needed, but not in the lock file"}
    assert ships(read({"yarn.lock": YARN, "package.json": manifest | {"workspaces": ["*"]}}))["tool 2.0.0"]


def test_yarn_berry_reads_patches_resolutions_and_long_keys():
    text = """
        __metadata:
          version: 8

        "app@workspace:.":
          version: 0.0.0-use.local
          resolution: "app@workspace:."
          dependencies:
            b: "npm:^1"
            zed: "npm:^9"

        "b@npm:^1, b@patch:b@npm%3A^1#./b.patch":
          version: 1.0.0
          resolution: "b@patch:b@npm%3A1.0.0#./b.patch::version=1.0.0"

        ? "zed@npm:2.0.0"
        : version: 2.0.0
          resolution: "zed@npm:2.0.0"
    """
    lock = read({"yarn.lock": text, "package.json": {"devDependencies": {"zed": "^9"}, "resolutions": {"zed": "2"}}})
    assert (ships(lock), reasons(lock)) == ({"b 1.0.0": True, "zed 2.0.0": False}, {})


@pytest.mark.parametrize(
    "text",
    [
        """
        lockfileVersion: 5.4
        dependencies: {'@s/a': 1.0.0_b@2.0.0, near: 'link:../near'}
        devDependencies: {b: 2.0.0, g: git.example/g/abc}
        packages:
          /@s/a/1.0.0_b@2.0.0: {}
          /b/2.0.0: {}
          git.example/g/abc: {name: g, version: 1.0.0, resolution: {repo: 'ssh://git.example/g', commit: abc}}
        """,
        """
        lockfileVersion: '9.0'
        importers:
          .:
            dependencies: {'@s/a': {version: 1.0.0(b@2.0.0)}, near: {version: 'link:../near'}}
            devDependencies: {b: {version: 2.0.0}, g: {version: 'git+ssh://git.example/g#abc'}}
        packages:
          g@git+ssh://git.example/g#abc: {version: 1.0.0, resolution: {repo: 'ssh://git.example/g', commit: abc}}
        snapshots: {'@s/a@1.0.0(b@2.0.0)': {}, b@2.0.0: {}, 'g@git+ssh://git.example/g#abc': {}}
        """,
    ],
)
def test_pnpm_keys_are_read_in_each_spelling(text):
    lock = read({"pnpm-lock.yaml": text})
    assert ships(lock) == {"@s/a 1.0.0": True, "b 2.0.0": False}
    assert reasons(lock) == {"g": "installed from git", "near": "local code"}


def test_go_applies_a_replacement_only_to_the_version_that_it_names():
    text = """
        module "m.example/app" // ours
        go 1.21
        require (
            m.example/a v1.0.0
            m.example/b v2.0.0+incompatible // indirect
        )
        replace (
            m.example/a v0.9.0 => ./a
            m.example/b => m.example/b v2.1.0+incompatible
        )
        retract [v1.0.0, v1.1.0]
    """
    found = [(one.name, one.version, one.direct) for one in read({"go.mod": text}).packages]
    assert found == [("m.example/a", "1.0.0", True), ("m.example/b", "2.1.0+incompatible", False)]


def test_go_sum_completes_a_module_from_before_1_17_only():
    sums = "".join(f"m.example/{line} h1:x=\n" for line in ("a v1.10.0", "a v1.9.0", "b v1.0.0/go.mod"))
    assert ships(read({"go.mod": "module m\ngo 1.16", "go.sum": sums})) == {"m.example/a 1.10.0": True}
    assert ships(read({"go.mod": "module m\ngo 1.17", "go.sum": sums})) == {}


@pytest.mark.parametrize(
    ("lines", "dockerfile", "versions", "said"),
    [
        ("toolchain go1.22.3", "FROM golang:1.21.0", ["1.22.3"], False),
        ("toolchain go1.20", "", ["1.21.4"], False),
        ("", "FROM --platform=$P registry.example/library/golang:1.22.5-alpine3.19 AS build", ["1.22.5"], False),
        ("", 'ARG GO="1.22.6"\nfrom golang:${GO}-bookworm', ["1.22.6"], False),
        ("", "FROM golang:1.22-alpine", ["1.22"], True),
        ("", "FROM golang:latest\n# FROM golang:1.10.1", [], True),
    ],
)
def test_the_go_that_ships_is_the_toolchains_or_else_the_dockerfiles(lines, dockerfile, versions, said):
    lock = read({"api/go.mod": f"module m\ngo 1.21.4\n{lines}", "Dockerfile": dockerfile})
    assert ([one.version for one in lock.packages], bool(lock.unchecked)) == (versions, said)


def test_an_sbom_names_system_packages_by_their_source_and_release():
    trivy = {"SrcName": "shadow", "SrcVersion": "4.13", "SrcRelease": "1", "SrcEpoch": "1"}
    components = [
        {"name": "libssl3", "purl": "pkg:deb/debian/libssl3@3.0.11-1~deb12u2?upstream=openssl&distro=debian-12"},
        {"name": "bsdutils", "purl": "pkg:deb/debian/bsdutils@1%3A2.38-5?upstream=util-linux%402.38-5&distro=bookworm"},
        {
            "name": "login",
            "purl": "pkg:deb/debian/login@4.13-1%2Bb1?distro=debian-12.4&epoch=1",
            "properties": [{"name": f"aquasecurity:trivy:{name}", "value": value} for name, value in trivy.items()],
        },
        {"name": "musl-utils", "purl": "pkg:apk/alpine/musl-utils@1.2.4-r2?upstream=musl&distro=alpine-3.18.4"},
        {"name": "m.example/Ada", "purl": "pkg:golang/m.example/ada@v1.0.0"},
        {"name": "app", "type": "application", "components": [{"name": "a", "purl": "pkg:npm/%40s/a@1.0.0"}]},
        {"name": "zlib", "purl": "pkg:deb/debian/zlib@1"},
        {"name": "bash", "purl": "pkg:deb/ubuntu/bash@5?distro=ubuntu-22.04"},
        {"name": "mystery"},
    ]
    lock = read({"image.cdx.json": {"bomFormat": "CycloneDX", "components": components}})
    assert [(one.ecosystem, one.name, one.version) for one in lock.packages] == [
        ("npm", "@s/a", "1.0.0"),
        ("Go", "m.example/Ada", "1.0.0"),
        ("Alpine:v3.18", "musl", "1.2.4-r2"),
        ("Debian:12", "openssl", "3.0.11-1~deb12u2"),
        ("Debian:12", "shadow", "1:4.13-1"),
        ("Debian:12", "util-linux", "2.38-5"),
    ]
    assert list(reasons(lock)) == ["mystery", "ubuntu/bash", "zlib"]


def test_lock_files_are_known_by_their_names():
    known = ["a/uv.lock", "dev-requirements.txt", "requirements/py3/main.txt", "pylock.web.toml", "out/image.cdx.json"]
    assert all(map(locks.is_lock, known))
    assert not any(map(locks.is_lock, ["myuv.lock", "uv.lock.orig", "requirements.in", "go.sum", "notes.txt"]))
