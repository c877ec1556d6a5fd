import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from locum.advisories import Advisories, feeds
from locum.rules.dependencies import Package
from locum.rules.errors import BadInput, Outage
from tests.support.advisories import archive, flaw, publish

A = Package("PyPI", "a", "1")


@pytest.fixture(autouse=True)
def indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache?#"))
    return lambda: list((tmp_path / "cache?#/locum/advisories").glob("OSV*"))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *args):
            super().__init__(*args, directory=server.folder)

        def do_GET(self):
            return self.send_error(403) if server.down else super().do_GET()

        def log_request(self, code="-", size="-"):
            server.answers += [int(code)] if "all.zip" in self.path else []

        def log_error(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.down, server.answers = tmp_path / "served", False, []
        publish(flaw("X-1", "a", aliases=["CVE-1"]), folder=server.folder, kev=["CVE-1"], epss={"CVE-1": 0.5})
        age(server.folder / "osv/PyPI/all.zip", days=1)
        monkeypatch.setenv("LOCUM_ADVISORIES", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def ids(advisories=None):
    return [finding.ids[-1] for finding in (advisories or Advisories()).findings(A)]


def test_the_index_is_built_once_and_a_changed_folder_is_noticed_at_once(indexes):
    publish(flaw("X-1", "a"))
    earlier = Advisories()
    assert ids(earlier) == ["X-1"]
    built = indexes()[0].stat()
    assert ids() == ["X-1"]
    assert indexes()[0].stat().st_ino == built.st_ino
    publish(flaw("X-2", "a"))
    assert (ids(), ids(earlier), len(indexes())) == (["X-2"], ["X-1"], 1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: b"",
        lambda good: good[: len(good) // 2],
        lambda good: good[:90] + bytes([good[90] ^ 1]) + good[91:],
        lambda good: good[:60] + bytes(40) + good[100:],
        lambda good: archive([]),
        lambda good: archive([{"id": "X-1", "affected": "all"}]),
        lambda good: archive([flaw("X-1", "a", ecosystem="npm")]),
    ],
)
def test_damaged_or_empty_data_is_an_error_even_with_an_earlier_index(spoil):
    file = publish(flaw("X-1", "a")) / "osv/PyPI/all.zip"
    assert ids()
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(BadInput, match=r"all\.zip is damaged"):
        ids()


def test_missing_data_is_an_error():
    with pytest.raises(BadInput, match="no OSV PyPI data"):
        ids()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: b"",
        lambda good: b"not a database" * 500,
        lambda good: good[: len(good) // 2],
        lambda good: good[:4096] + bytes(len(good) - 4096),
        lambda good: good.replace(b"X-1", b"X-9"),
    ],
)
def test_a_corrupt_index_is_built_again(indexes, spoil):
    publish(flaw("X-1", "a"))
    ids()
    [index] = indexes()
    index.write_bytes(spoil(index.read_bytes()))
    assert ids() == ["X-1"]


def test_threads_share_one_object_and_separate_objects_may_build_at_once():
    publish(flaw("X-1", "a"))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ids, [None] * 4 + [Advisories()] * 40)) == [["X-1"]] * 44


def test_a_build_that_is_killed_leaves_no_index(indexes):
    publish(*(flaw(f"X-{number}", "a") for number in range(50)))
    program = """
import itertools, os
from locum.advisories import Advisories, Package, osv
whole = osv.rows
def until_killed(*args):
    yield from itertools.islice(whole(*args), 40)
    os.kill(os.getpid(), 9)
osv.rows = until_killed
Advisories().findings(Package("PyPI", "a", "1"))
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -9
    assert not indexes()
    assert len(ids()) == 50


def test_a_mirror_is_downloaded_only_when_it_has_changed(mirror):
    [finding] = Advisories().findings(A)
    assert (finding.kev, finding.epss, ids()) == (True, 0.5, ["X-1"])
    publish(flaw("X-2", "a"), folder=mirror.folder)
    assert (ids(), mirror.answers) == (["X-2"], [200, 304, 200])


def test_the_publishers_are_asked_at_most_once_an_hour(mirror, indexes, monkeypatch):
    url = os.environ["LOCUM_ADVISORIES"]
    monkeypatch.setattr("locum.advisories._OSV", f"{url}osv")
    monkeypatch.setattr("locum.advisories._KEV", f"{url}none")
    monkeypatch.setattr("locum.advisories._EPSS", f"{url}none")
    monkeypatch.delenv("LOCUM_ADVISORIES")
    assert (ids(), ids(), mirror.answers) == (["X-1"], ["X-1"], [200])
    age(indexes()[0], days=2 * feeds._ASK_AGAIN / 86400)
    assert (ids(), ids(), mirror.answers) == (["X-1"], ["X-1"], [200, 304])


def test_a_recent_copy_outlasts_an_outage_and_an_old_one_does_not(mirror, indexes):
    ids()
    mirror.down = True
    age(indexes()[0], days=2)
    advisories = Advisories()
    assert ids(advisories) == ["X-1"]
    assert "OSV PyPI could not be refreshed, so the copy from 20" in advisories.warnings[0]
    age(indexes()[0], days=4)
    with pytest.raises(Outage, match="too old"):
        ids()


def test_a_damaged_download_does_not_replace_a_good_copy(mirror):
    ids()
    (mirror.folder / "osv/PyPI/all.zip").write_bytes(b"<html>Sign in</html>")
    advisories = Advisories()
    assert ids(advisories) == ["X-1"]
    assert "damaged" in advisories.warnings[0]


def test_an_outage_with_no_copy_is_never_a_clean_result(mirror):
    mirror.down = True
    with pytest.raises(Outage, match="403"):
        ids()
