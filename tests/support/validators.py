"""Other people's judges of the evidence. Some exit 0 on bad input, so each returns what it found."""

import json
import os
import subprocess

import jsonschema
import yaml
from filelock import FileLock

from locum.system import folders, toolbox
from tests.support.shared import shared


def cyclonedx_error(content):
    from cyclonedx.schema import SchemaVersion
    from cyclonedx.validation.json import JsonStrictValidator

    return JsonStrictValidator(SchemaVersion.V1_7).validate_str(content.decode())


def openvex_errors(document):
    schema = json.loads(shared("schemas/openvex-0.2.0.schema.json").read_text())
    judge = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    return [error.message for error in judge.iter_errors(document)]


def _run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, check=False, **options)


def left_by_vexctl(sarif, vex):
    """The rules of the results that the VEX document does not filter out."""
    done = _run(toolbox.install(["vexctl=0.4.1"]) / "bin/vexctl", "filter", sarif, vex)
    assert done.returncode == 0, done.stderr
    return sorted(result["ruleId"] for result in json.loads(done.stdout)["runs"][0]["results"] or ())


def cosign_accepts(key, envelope, blob):
    cosign = toolbox.install(["cosign=3.0.4"]) / "bin/cosign"
    options = ("--key", key, "--signature", envelope, "--type", "slsaprovenance1", "--insecure-ignore-tlog")
    return _run(cosign, "verify-blob-attestation", *options, blob).returncode == 0


def impact_framework(manifest):
    """What `if-run` makes of the file."""
    folder = folders.cache("tests", "impact-framework")
    env = os.environ | {"PATH": f"{toolbox.program('node').parent}:{os.environ['PATH']}"}
    with FileLock(folder / "lock"):
        if not (folder / "node_modules/.package-lock.json").exists():
            (folder / "package.json").write_text("{}")
            install = ("install", "--no-audit", "--ignore-scripts", "@grnsft/if@1.1.0")
            _run(toolbox.program("npm"), *install, cwd=folder, env=env).check_returncode()
    output = manifest.with_name("computed")
    done = _run(folder / "node_modules/.bin/if-run", "-m", manifest, "-o", output, cwd=manifest.parent, env=env)
    assert output.with_suffix(".yaml").exists(), done.stdout + done.stderr
    return yaml.safe_load(output.with_suffix(".yaml").read_text())
