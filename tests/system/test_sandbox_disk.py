import shutil
from types import SimpleNamespace

import pytest

from locum.rules.errors import Outage
from locum.rules.mandate import Project
from locum.system.sandbox import Sandbox
from tests.support.sandboxes import a_checkout

COMPLAINS = "echo No space left on device; exit 1"


def test_a_failure_on_a_full_disk_is_an_outage_and_a_mere_claim_of_one_is_not(repository, tmp_path, monkeypatch):
    checkout = a_checkout(repository, tmp_path / "copy")

    def status(command, megabytes):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes << 20))
        return Sandbox(Project()).run(checkout, command).status

    assert [status("true", 1), status("exit 1", 500), status(COMPLAINS, 5000)] == [0, 1, 1]
    for command, megabytes in (("exit 1", 1), (COMPLAINS, 500)):
        with pytest.raises(Outage, match="the disk filled up"):
            status(command, megabytes)
