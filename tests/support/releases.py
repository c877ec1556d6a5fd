"""Releases with their tests, and a workshop that reaches the loopback registry that serves them."""

import hashlib
import io
import json
import tarfile
import zipfile
from dataclasses import replace

from locum.rules.mandate import Project
from locum.system import folders
from locum.system.sandbox import Sandbox
from tests.support.repository import a_mandate


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def with_source(index, name, releases):
    """`releases` maps versions to files. Each gets a wheel of its package's folder, and a source archive of all."""
    for version, files in releases.items():
        index.release(name, version, code={path: text for path, text in files.items() if path.startswith(f"{name}/")})
    kind, body = index.pages[f"/simple/{name}/"]
    page = json.loads(body)
    for (version, files), wheel in zip(releases.items(), list(page["files"]), strict=True):
        filename = f"{name}-{version}.tar.gz"
        packed = tar_of({f"{name}-{version}/{path}": text for path, text in files.items()})
        index.pages[f"/files/{filename}"] = ("application/gzip", packed)
        about = {"filename": filename, "url": f"/files/{filename}", "upload-time": wheel["upload-time"]}
        page["files"].append(about | {"hashes": {"sha256": hashlib.sha256(packed).hexdigest()}})
    index.pages[f"/simple/{name}/"] = (kind, json.dumps(page).encode())


def with_go_files(proxy, module, version, files):
    proxy.release(module, version)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in {"go.mod": proxy.pages[f"/{module}/@v/{version}.mod"][1], **files}.items():
            archive.writestr(f"{module}@{version}/{path}", text)
    proxy.pages[f"/{module}/@v/{version}.zip"] = ("application/zip", packed.getvalue())


def python_shop(repository, index, **changes):
    project = Project(hosts=(index.endpoint,), env={"UV_DEFAULT_INDEX": index.url})
    return repository.workshop(a_mandate(project=project, **changes))


def go_shop(repository, proxy):
    """Compiling Go's library is slow, so the package cache is kept between runs."""
    project = Project(hosts=(proxy.endpoint,), env={"GOPROXY": proxy.url, "GOSUMDB": "off", "GOFLAGS": "-mod=mod"})
    sandbox = Sandbox(project, cache=folders.cache("packages", "go-tests"))
    return replace(repository.workshop(a_mandate(project=project)), sandbox=sandbox)
