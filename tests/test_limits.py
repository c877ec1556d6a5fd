"""Input past a stated limit is refused, by name and before any work is done on it."""

import io
import zipfile

import pytest

from locum.ecosystems import archives
from locum.gates import key1
from locum.rules import intake
from locum.rules.errors import BadInput
from locum.system.git import MAX_FILE
from tests.support.practice import Practice


@pytest.fixture
def project(tmp_path):
    return Practice.create(tmp_path / "project").found(powers='bug-fix = "supervised"')


@pytest.mark.parametrize(("files", "size"), [(key1.MAX_FILES + 1, 1), (300, 1 << 20)])
def test_a_diff(project, files, size):
    lines = [
        f"blob\nmark :1\ndata {size}\n{'x' * size}",
        "commit refs/heads/big",
        "committer A <a@example.org> 1 +0000",
    ]
    lines += ["data 0", f"from {project.start}", *(f"M 100644 :1 {number}.txt" for number in range(files)), ""]
    project.git("fast-import", "--quiet", stdin="\n".join(lines))
    [check] = project.json("check", "main", "big", expect=1)["checks"]
    assert (check["clause"], "the limit is" in check["reason"]) == ("size", True)


def test_a_report(project):
    project.write({"report.md": "x" * (intake.MAX_BODY + 1)})
    assert "limit" in project.locum("report", "It fails", "--body-file", "report.md", expect=2).stderr
    assert project.json("status")["cases"] == []


def test_a_lock_file(project):
    with (project.path / "uv.lock").open("wb") as lock:
        lock.truncate(MAX_FILE + 1)
    assert "uv.lock is larger than the limit of 64 MiB" in project.locum("scan", expect=2).stderr


def test_an_archive():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as bomb:
        bomb.writestr("a", "")
        bomb.getinfo("a").file_size = archives.MAX_UNPACKED + 1
    with pytest.raises(BadInput, match="past the limit"):
        archives.unpack("a.whl", packed.getvalue())


def test_words_that_the_terminal_cannot_show_are_escaped(project):
    project.locum("hold", "--reason", "Caf\u00e9")
    assert "Caf\\xe9" in project.locum("status", env={"PYTHONIOENCODING": "ascii"}).stdout
