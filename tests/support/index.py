"""A real Python package index on loopback, and projects locked against it by the real uv."""

import hashlib
import importlib.metadata
import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin


class Server:
    """Serves `pages` (path: content type and body). While `down` is true, everything is answered with 503."""

    def __init__(self):
        self.pages = {}
        self.redirects = {}
        self.asked = []
        self.down = False
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.asked.append(unquote(self.path))
                page = None if server.down else server.pages.get(unquote(self.path))
                kind, body = page or ("text/plain", b"")
                if elsewhere := server.redirects.get(self.path):
                    self.send_response(302)
                    self.send_header("Location", elsewhere)
                else:
                    self.send_response(200 if page else 503 if server.down else 404)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-cache")
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)

            def do_HEAD(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.endpoint = f"127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")


class Index(Server):
    """Put `endpoint` in the mandate's `project.hosts`, or the sandbox will not reach it."""

    def __init__(self):
        super().__init__()
        self.url = f"http://{self.endpoint}/simple"
        self._files = {}

    def release(self, name, version, *, code="", requires=(), days_old=30, yanked=False, python=None, extras=()):
        """`code` is the text of the package's one module, or a dict of path to content.

        With `days_old=None` the index gives no upload time. Releasing a version again replaces it.
        """
        name = canonicalize_name(name)
        stem = name.replace("-", "_")
        metadata = "".join(
            f"{line}\n"
            for line in (
                *("Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"),
                *([f"Requires-Python: {python}"] if python else []),
                *(f"Provides-Extra: {extra}" for extra in extras),
                *(f"Requires-Dist: {requirement}" for requirement in requires),
            )
        ).encode()
        info = f"{stem}-{version}.dist-info"
        files = {f"{stem}/__init__.py": code} if isinstance(code, str) else dict(code)
        files = {path.replace("{dist-info}", info): content for path, content in files.items()}
        files[f"{info}/METADATA"] = metadata
        files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
        wheel = io.BytesIO()
        with zipfile.ZipFile(wheel, "w") as archive:
            for path, content in files.items():
                archive.writestr(zipfile.ZipInfo(path), content)

        filename = f"{stem}-{version}-py3-none-any.whl"
        self.pages[f"/files/{filename}"] = ("application/zip", wheel.getvalue())
        self.pages[f"/files/{filename}.metadata"] = ("text/plain", metadata)
        listed = self._files.setdefault(name, {})
        listed[version] = {
            "filename": filename,
            "url": f"http://{self.endpoint}/files/{filename}",
            "hashes": {"sha256": hashlib.sha256(wheel.getvalue()).hexdigest()},
            "core-metadata": {"sha256": hashlib.sha256(metadata).hexdigest()},
            "size": wheel.getbuffer().nbytes,
            "requires-python": python,
            "yanked": yanked,
            **({} if days_old is None else {"upload-time": days_ago(days_old)}),
        }
        page = {"meta": {"api-version": "1.1"}, "name": name, "versions": list(listed), "files": [*listed.values()]}
        self.pages[f"/simple/{name}/"] = ("application/vnd.pypi.simple.v1+json", json.dumps(page).encode())

    def borrow(self, name):
        """Serves a pure-Python package that is installed here, such as pytest, and all that it needs."""
        installed = importlib.metadata.distribution(name)
        needs = [Requirement(line) for line in installed.requires or ()]
        needs = [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
        files = {
            str(path): path.read_binary()
            for path in installed.files
            if not path.parts[0].endswith((".dist-info", "..")) and path.suffix != ".pyc"
        }
        files["{dist-info}/entry_points.txt"] = installed.read_text("entry_points.txt") or ""
        self.release(name, installed.version, code=files, requires=needs, days_old=365)
        for need in needs:
            self.borrow(need)


def uv(folder, *args):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("UV_", "VIRTUAL_ENV"))}
    done = subprocess.run(
        [find_uv_bin(), *args],
        cwd=folder,
        env=environment | {"UV_PYTHON": sys.executable, "UV_NO_CACHE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def uv_project(repository, index, dependencies=(), *, locked=(), more="", python=">=3.11", folder="."):
    """Writes pyproject.toml, uv.lock and .gitignore, and commits nothing.

    uv takes the newest releases, except for those in `locked`, like "idna==3.6". `more` is added to the manifest.
    """
    manifest = (
        f'[project]\nname = "service"\nversion = "1.0.0"\nrequires-python = "{python}"\n'
        f"dependencies = {json.dumps(list(dependencies))}\n\n{more}\n"
        f'[[tool.uv.index]]\nurl = "{index.url}"\ndefault = true\n'
    )
    repository.write({f"{folder}/pyproject.toml": manifest, ".gitignore": ".venv/\n__pycache__/\n"})
    uv(repository.path / folder, "lock", *(f"--upgrade-package={pin}" for pin in locked))
