"""Real Chromium, and axe-core to judge what it shows."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright

from locum.system import folders, toolbox

AXE = "axe-core@4.14.1"


def chromium():
    """conda-forge has no Chromium, so it comes from the system's packages."""
    with FileLock(folders.cache("browser") / "install.lock"):
        if found := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None):
            return found
        if os.geteuid() or not shutil.which("apt-get"):
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("Chromium is not on the PATH, and only root can install it: apt-get install chromium")
        for command in (["update"], ["install", "--yes", "--no-install-recommends", "chromium", "fonts-liberation"]):
            subprocess.run(["apt-get", "-qq", *command], check=True, stdin=subprocess.DEVNULL, timeout=900)
        return shutil.which("chromium")


def axe():
    folder = folders.cache("browser", AXE)
    script = folder / "node_modules/axe-core/axe.min.js"
    with FileLock(folder / "install.lock"):
        if not script.exists():
            npm = toolbox.program("npm")
            environment = os.environ | {"PATH": f"{npm.parent}:{os.environ['PATH']}"}
            command = [npm, "install", "--silent", "--no-save", "--ignore-scripts", "--prefix", folder, AXE]
            subprocess.run(command, check=True, env=environment, timeout=900)
    return script.read_text()


@contextmanager
def launched():
    program = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, timeout=180_000)
