"""`locum scan` beside osv-scanner, both offline, on the same advisories and 19 real lock files; and `uv audit`.

    python -m benchmarks.scan [--osv-scanner PROGRAM] [--runs 5] [--only WORD]

Each figure is the least of its runs, which is the one that other work on the machine disturbed least. The programs
take turns. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from uv import find_uv_bin

from tests.support.shared import SHARED

OFFLINE = ["scan", "source", "--offline", "--no-resolve", "--no-call-analysis=go", "--all-vulns", "--format", "json"]
LARGE = 500  # packages

# A child starts with its parent's peak memory, so a small parent measures it.
MEASURE = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.wall:6.3f} {self.cpu:6.3f} {self.megabytes:4.0f}"


def measure(command, env, cwd=None):
    """Only a run that ends with a result in JSON counts: an error is quick too."""
    with tempfile.NamedTemporaryFile("r") as figures:
        words = [sys.executable, "-S", "-c", MEASURE, figures.name, *map(str, command)]
        done = subprocess.run(words, env=env, cwd=cwd, capture_output=True, check=False)
        if done.returncode not in (0, 1) or not json.loads(done.stdout or "null"):
            raise RuntimeError(done.stderr.decode()[-2000:])
        return Cost(*map(float, figures.read().split()))


def least(costs):
    return Cost(*map(min, zip(*costs, strict=True)))


def prepare(folder):
    """The advisories for both. osv-scanner 2.6 crashes on an ecosystem that the data's publisher renamed."""
    for part in ("kev", "epss"):
        shutil.copytree(SHARED / "advisories" / part, folder / part)
    for source in (SHARED / "advisories/osv").glob("*/all.zip"):
        target = folder / "osv" / source.parent.name / "all.zip"
        target.parent.mkdir(parents=True)
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
            for member in old.infolist():
                content = old.read(member)
                if b'"crates.example"' in content:
                    record = json.loads(content)
                    record["affected"] = [
                        a for a in record["affected"] if a["package"]["ecosystem"] != "crates.example"
                    ]
                    content = json.dumps(record).encode()
                new.writestr(member, content)
    for name in ("osv-scanner", "osv-scalibr"):  # where its older and newer versions look
        (folder / name).symlink_to("osv")


def compare(options, folder, env):
    locum = Path(sys.executable).with_name("locum")
    rows = []
    print(f"{'':48} {'locum: wall, CPU, MB':>18} | {'cold':>18} | {'osv-scanner':>18} | times faster")
    for expected in sorted((SHARED / "lockfiles-expected").glob(f"*{options.only}?*")):
        about = json.loads(expected.read_text())
        lock = SHARED / about["lockfile"]
        ours = [locum, "scan", "--json", lock]
        theirs = [options.osv_scanner, *OFFLINE, "-L", f"requirements.txt:{lock}" if lock.suffix == ".txt" else lock]
        cold, warm, peer = [], [], []
        for run in range(options.runs):
            if run < 2:
                shutil.rmtree(folder / "cache", ignore_errors=True)
                cold.append(measure(ours, env))
            warm.append(measure(ours, env))
            try:
                peer.append(measure(theirs, env))
            except RuntimeError as error:
                failure = str(error).strip().splitlines()[-1][-100:]
        name = about["lockfile"].removeprefix("lockfiles/")
        if peer:
            rows.append((least(warm), least(cold), least(peer), about["package_count"]))
        beside = f"{least(peer)} | {least(peer).wall / least(warm).wall:4.1f}" if peer else f"failed: {failure}"
        print(f"{name:50} {least(warm)} | {least(cold)} | {beside}", flush=True)
    return rows


def judge(rows):
    faster = [peer.wall / warm.wall for warm, _, peer, _ in rows]
    lighter = [peer.megabytes / warm.megabytes for warm, _, peer, _ in rows]
    cold = [peer.wall / cold.wall for _, cold, peer, packages in rows if packages >= LARGE]
    results = [
        ("times faster, geometric mean", geometric_mean(faster), 10),
        ("times less CPU, geometric mean", geometric_mean(peer.cpu / warm.cpu for warm, _, peer, _ in rows), 10),
        ("times faster, worst file", min(faster), 2),
        ("times less memory, geometric mean", geometric_mean(lighter), 3),
        ("times less memory, worst file", min(lighter), 3),
        *([("times faster when cold, worst large file", min(cold), 1)] if cold else []),
    ]
    for what, value, target in results:
        print(f"{value:6.2f} {what} (target {target}){'' if value >= target else '  MISSED'}")
    return all(value >= target for _, value, target in results)


class Service(BaseHTTPRequestHandler):
    """OSV's API, answering from matches made beforehand: uv is charged for no matching and no network."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        queries = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["queries"]
        matched = (self.server.matches.get(query["package"]["name"], ()) for query in queries)
        self.answer(json.dumps({"results": [{"vulns": [{"id": one} for one in ids]} for ids in matched]}).encode())

    def do_GET(self):
        if "/vulns/" in self.path:
            self.answer(self.server.records[self.path.rpartition("/")[2]])
        else:  # uv also asks the index whether each project is still active
            page = {"meta": {"api-version": "1.4"}, "name": self.path.strip("/").rpartition("/")[2], "files": []}
            self.answer(json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")

    def answer(self, body, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def audit(options, folder, env):
    ThreadingHTTPServer.request_queue_size = 256
    for expected in sorted((SHARED / "lockfiles-expected").glob(f"*{options.only}?*uv.lock.json")):
        about = json.loads(expected.read_text())
        source = (SHARED / about["lockfile"]).parent
        with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
            server.matches = {finding["package"]: finding["ids"] for finding in about["findings"]}
            with zipfile.ZipFile(folder / "osv/PyPI/all.zip") as archive:
                server.records = {one: archive.read(f"{one}.json") for ids in server.matches.values() for one in ids}
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url, project = f"http://127.0.0.1:{server.server_port}", folder / source.name
            project.mkdir()
            shutil.copy(source / "pyproject.toml", project)
            (project / "uv.lock").write_text((source / "uv.lock").read_text().replace("https://pypi.example", url))
            theirs = [find_uv_bin(), "audit", "--frozen", "--no-python-downloads", "--output-format", "json"]
            ours = [Path(sys.executable).with_name("locum"), "scan", "--json", "uv.lock"]
            turns = [
                (measure(ours, env, project), measure([*theirs, "--service-url", url], env, project))
                for _ in range(options.runs + 1)
            ]
            server.shutdown()
        warm, peer = map(least, zip(*turns, strict=True))
        print(f"{source.name + '/uv.lock':50} {warm} | uv audit {peer}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--osv-scanner", default=shutil.which("osv-scanner"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    if not options.osv_scanner:
        parser.error("osv-scanner is not on the PATH; name it with --osv-scanner")
    subprocess.run([options.osv_scanner, "--version"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder)
        # An installed package has its bytecode.
        env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
            "LOCUM_ADVISORIES": scratch,
            "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": scratch,
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        rows = compare(options, folder, env)
        audit(options, folder, env)
    sys.exit(not judge(rows))


if __name__ == "__main__":
    main()
