"""A real npm registry and a real Go module proxy on loopback. They take releases as `Index` does."""

import base64
import hashlib
import io
import json
import re
import tarfile
import zipfile

from tests.support.index import Server, days_ago


class NpmRegistry(Server):
    def __init__(self):
        super().__init__()
        self.url = f"http://{self.endpoint}"
        self._documents = {}

    def release(self, name, version, *, code="", requires=None, days_old=30, yanked=False, scripts=None, **more):
        """`requires` maps names to ranges. The nearest thing to a yank that npm has is a deprecation."""
        manifest = {"name": name, "version": version, "dependencies": requires or {}, "scripts": scripts or {}}
        manifest |= more
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in {"package.json": json.dumps(manifest), "index.js": code}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        tarball = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        self.pages[tarball] = ("application/octet-stream", packed.getvalue())

        document = self._documents.setdefault(name, {"name": name, "versions": {}, "time": {}})
        document["versions"][version] = manifest | {
            "dist": {
                "tarball": self.url + tarball,
                "shasum": hashlib.sha1(packed.getvalue()).hexdigest(),
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode(),
            },
            **({"deprecated": "Broken; do not use."} if yanked else {}),
        }
        if days_old is not None:
            document["time"][version] = days_ago(days_old)
        finals = [version for version in document["versions"] if "-" not in version]
        document["dist-tags"] = {"latest": max(finals, key=lambda final: [*map(int, final.split("."))])}
        self.pages[f"/{name}"] = ("application/json", json.dumps(document).encode())


class GoProxy(Server):
    def __init__(self):
        super().__init__()
        self.url = f"http://{self.endpoint}"
        self._versions = {}

    def release(self, name, version, *, code="", requires=None, days_old=30, retracts=(), go="1.21"):
        """`requires` maps modules to versions; the module's one package imports them all."""
        requires = requires or {}
        definition = "".join(
            (
                f"module {name}\n\ngo {go}\n",
                *(f"\nrequire {module} {needed}\n" for module, needed in requires.items()),
                *(f"\nretract {retracted}\n" for retracted in retracts),
            )
        )
        imports = "".join(f'import _ "{module}"\n' for module in requires)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(f"{name}@{version}/go.mod", definition)
            archive.writestr(f"{name}@{version}/lib.go", f"package lib\n{imports}{code}")
        about = {"Version": version, **({} if days_old is None else {"Time": days_ago(days_old)})}
        if stamp := re.search(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)-\w{12}$", version):
            about["Time"] = "{}-{}-{}T{}:{}:{}Z".format(*stamp.groups())
        versions = self._versions.setdefault(name, set())
        if not stamp:
            versions.add(version)
        folder = "/" + "".join(f"!{letter.lower()}" if letter.isupper() else letter for letter in name) + "/@v"
        self.pages |= {
            f"{folder}/{version}.mod": ("text/plain", definition.encode()),
            f"{folder}/{version}.zip": ("application/zip", packed.getvalue()),
            f"{folder}/{version}.info": ("application/json", json.dumps(about).encode()),
            f"{folder}/list": ("text/plain", "".join(f"{listed}\n" for listed in sorted(versions)).encode()),
        }
