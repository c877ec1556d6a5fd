import re
import shutil
import subprocess
from pathlib import Path

import pytest

from locum.system import toolbox

pytestmark = pytest.mark.slow


def tofu(module, *args):
    command = [toolbox.program("tofu"), *args, "-no-color"]
    env = {"HOME": str(module), "NO_GCE_CHECK": "true"}
    return subprocess.run(command, cwd=module, env=env, capture_output=True, text=True, timeout=300, check=False)


@pytest.fixture
def module(tmp_path):
    """A copy of infra/, set up with no network from the toolbox's provider."""
    module = shutil.copytree(
        Path(__file__).parents[2] / "infra", tmp_path / "infra", ignore=shutil.ignore_patterns(".*")
    )
    (provider,) = toolbox.install(["terraform-provider-google=7.33.0"]).glob("plugins/*/hashicorp/google")
    # The package files it under another registry than the one in which OpenTofu looks.
    wanted = tmp_path / "plugins" / re.search(r"provider\[(.+?)\]", tofu(module, "providers").stdout)[1]
    shutil.copytree(provider, wanted, copy_function=lambda source, link: Path(link).symlink_to(source))
    done = tofu(module, "init", "-backend=false", f"-plugin-dir={tmp_path / 'plugins'}")
    assert done.returncode == 0, done.stderr
    return module


def test_the_module_is_valid_and_a_misspelt_copy_is_not(module):
    for check in (["validate"], ["fmt", "-check", "-diff"]):
        done = tofu(module, *check)
        assert done.returncode == 0, done.stdout + done.stderr

    main = module / "main.tf"
    main.write_text(main.read_text().replace("cpu_idle", "cpu_idel"))
    broken = tofu(module, "validate")
    assert broken.returncode == 1
    assert '"cpu_idel" is not expected' in broken.stderr
