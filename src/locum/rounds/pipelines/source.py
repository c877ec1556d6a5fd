"""Where CI gets Locum. It is on no package index, where its name may be a stranger's."""

import base64
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Sequence
from datetime import date
from importlib import metadata
from pathlib import Path

from msgspec import Struct

import locum
from locum.rounds.pipelines.plan import render
from locum.rules.errors import BadInput

_PLACE = r"[\w.~:/%+-]+"
_PINNED = re.compile(
    rf"git\+(https://|ssh://(git@)?|file://){_PLACE}@([0-9a-f]{{40}}|[0-9a-f]{{64}})"
    rf"|https://{_PLACE}\.(whl|tar\.gz)#sha256=[0-9a-f]{{64}}"
)


class Source(Struct, frozen=True):
    """With no address, this very installation is packed into the repository."""

    address: str | None

    @classmethod
    def find(cls, given: str | None) -> "Source":
        if given is None:
            return cls(_own_origin())
        if not _PINNED.fullmatch(given):
            raise BadInput(
                "--source must name one exact version of Locum, with no password",
                "Write it like git+https://git.example/locum.git@FULL_COMMIT or https://files.example/locum.whl#sha256=HASH.",
            )
        return cls(given)

    def files(self, folder: str, extras: Sequence[str], today: date) -> dict[str, bytes]:
        name = f"locum[{','.join(extras)}]" if extras else "locum"
        wheel = f"locum-{locum.__version__}-py3-none-any.whl"
        script = render(
            "install.sh", name=name, address=self.address, wheel=wheel, uv=metadata.version("uv"), day=today
        )
        return {f"{folder}/install.sh": script.encode()} | ({} if self.address else {f"{folder}/{wheel}": _wheel()})


def _own_origin() -> str | None:
    """As the installer recorded it, if any runner could fetch the same."""
    record = json.loads(metadata.distribution("locum").read_text("direct_url.json") or "{}")
    url = record.get("url", "")
    commit = record.get("vcs_info", {}).get("commit_id")
    digest = record.get("archive_info", {}).get("hashes", {}).get("sha256")
    address = f"git+{url}@{commit}" if commit else f"{url}#sha256={digest}"
    return address if url.startswith("https://") and _PINNED.fullmatch(address) else None


def _wheel() -> bytes:
    """The same bytes for the same code."""
    package, about = Path(locum.__file__).parent, f"locum-{locum.__version__}.dist-info"
    paths = (path for path in sorted(package.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    members = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in paths}
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        members[f"{about}/{name}"] = (metadata.distribution("locum").read_text(name) or "").encode()
    rows = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in members.items()]
    members[f"{about}/RECORD"] = "".join([*rows, f"{about}/RECORD,,\n"]).encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
