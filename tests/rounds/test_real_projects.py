"""Real packages from their registries, with their real flaws, from `locum init` to a merged upgrade."""

import json
import re
import subprocess

import pytest

from locum.system import toolbox
from tests.support.index import uv
from tests.support.shared import shared

pytestmark = pytest.mark.slow

PYTHON_TEST = """\
import unittest

import idna


class Names(unittest.TestCase):
    def test_a_name_is_encoded(self):
        self.assertEqual(idna.encode("bücher.example"), b"xn--bcher-kva.example")
"""

NODE_TEST = """\
const { mkdtempSync, existsSync } = require("node:fs");

require("node:test")("folders are made", () => {
  const folder = mkdtempSync("made-") + "/a/b";
  require("mkdirp").sync(folder);
  require("node:assert").ok(existsSync(folder));
});
"""

GO_TEST = """\
package service

import (
	"testing"

	"gopkg.in/yaml.v2"
)

func TestSettingsAreRead(t *testing.T) {
	var settings struct{ Port int }
	if err := yaml.Unmarshal([]byte("port: 80"), &settings); err != nil || settings.Port != 80 {
		t.Fatal(settings, err)
	}
}
"""


def call(project, program, *arguments):
    subprocess.run([toolbox.program(program), *arguments], cwd=project.path, capture_output=True, check=True)


def python(project):
    manifest = '[project]\nname = "service"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["idna"]\n'
    project.write({"pyproject.toml": manifest, "tests/test_names.py": PYTHON_TEST, ".gitignore": "__pycache__/\n"})
    uv(project.path, "lock", "--upgrade-package=idna==3.6")


def npm(project):
    """minimist comes in through mkdirp."""
    manifest = {"name": "service", "scripts": {"test": "node --test"}, "dependencies": {"mkdirp": "^0.5.5"}}
    project.write({"package.json": json.dumps(manifest), "test/folders.js": NODE_TEST, ".gitignore": "node_modules/\n"})
    call(project, "npm", "install", "--package-lock-only", "--no-audit", "minimist@1.2.5", "mkdirp@0.5.5")
    call(project, "npm", "uninstall", "--package-lock-only", "--no-audit", "minimist")


def go(project):
    definition = "module code.example/service\n\ngo 1.21\n\nrequire gopkg.in/yaml.v2 v2.2.2\n"
    project.write({"go.mod": definition, "settings_test.go": GO_TEST})
    call(project, "go", "mod", "tidy")


@pytest.mark.parametrize(
    ("furnish", "package", "flaw", "changed"),
    [
        (python, "idna", "CVE-2024-3651", ["uv.lock"]),
        (npm, "minimist", "CVE-2021-44906", ["package-lock.json"]),
        (go, "gopkg.in/yaml.v2", "CVE-2022-3064", ["go.mod", "go.sum"]),
    ],
)
def test_a_real_flaw_is_fixed_and_merged_with_both_keys(practice, monkeypatch, furnish, package, flaw, changed):
    monkeypatch.setenv("LOCUM_ADVISORIES", str(shared("advisories")))
    furnish(practice)
    practice.commit()
    found = practice.json("scan", expect=1)["findings"]
    assert [one["package"] for one in found if flaw in one["ids"]] == [package]

    practice.locum("init")
    mandate = (practice.path / "MANDATE.md").read_text()
    for key, value in {"autonomy": "granted", "silence": "0d"}.items():
        mandate = re.sub(rf'(?m)^{key} = "\w+"', f'{key} = "{value}"', mandate)
    start = practice.commit({"MANDATE.md": mandate})

    (case,) = practice.run().values()
    assert (case["state"], case["commit"]) == ("merged", practice.tip()), case
    assert practice.git("diff", "--name-only", start).splitlines() == changed
    told = practice.json("explain", case["id"])
    assert {check["name"] for check in told["key1"] if check["passed"]} >= {"sources", "rescan", "suite"}
    assert [(check["name"], check["passed"]) for check in told["key2"]] == [("rebuild", True)]
    assert practice.json("scan")["findings"] == []
    assert practice.json("verify")["ok"]
