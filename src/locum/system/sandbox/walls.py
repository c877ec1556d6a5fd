"""What a sandbox holds, and the arguments that make bubblewrap build it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from locum.rules.errors import Refusal
from locum.system import folders
from locum.system.checkout import HOME
from locum.system.sandbox import syscalls, toolchains

# In place of /tmp, for a sandbox that cannot have one of its own.
SCRATCH = "/locum/tmp"

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--clearenv", "--die-with-parent", "--new-session", "--hostname", "locum"),
    # Never root, even when Locum is: databases and some tests refuse to run as root.
    *("--uid", "1000", "--gid", "1000"),
)
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
_ETC = (
    *("alternatives", "ld.so.cache", "os-release", "protocols", "services", "mime.types", "fonts", "java*"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust/extracted"),
    *("ca-certificates/extracted", "crypto-policies", "maven/m2.conf", "maven/logging"),
)
_FILES = {
    "/etc/passwd": f"locum:x:1000:1000::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n".encode(),
    "/etc/group": b"locum:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": b"127.0.0.1 localhost locum\n::1 ip6-localhost\n",
    "/etc/nsswitch.conf": b"hosts: files\n",
}
# Where an installation keeps settings that can hold a token, or other projects' environments.
_PRIVATE_PARTS = ("etc/npmrc", "pip.conf", ".condarc", "conda-meta", "pkgs", "conf/settings.xml", "envs")


class Walls:
    """Nothing of the machine is inside unless it is added here. Later variables win."""

    def __init__(self, hide: Sequence[Path], memory_mb: int) -> None:
        self.scratch = "/tmp"  # noqa: S108
        home = Path.home().resolve()
        self._secret = [path.resolve() for path in (folders.home(), folders.cache(), folders.state(), *hide)]
        cargo = Path(os.environ.get("CARGO_HOME") or home).resolve()
        self._hidden = [*self._secret, home, cargo, Path("/usr/etc"), Path("/usr/local/etc"), Path("/usr/src")]
        self._scratch_size = str(memory_mb << 20)
        # Whether each can be written, and where it really is.
        self.binds: dict[PurePosixPath, tuple[bool, Path]] = {}
        # Those of the machine's loopback that stay open where the sandbox has none of its own.
        self.open_ports: set[int] = set()
        self.links: dict[str, Path] = {}
        self.overlays: list[str] = []
        self.files = dict(_FILES)

        for path in (Path("/", name) for name in _SYSTEM):
            if path.is_symlink():
                self.links[str(path)] = path.readlink()
            elif path.exists():
                self.show(path)
        for pattern in _ETC:
            for path in Path("/etc").glob(pattern):
                if path.exists():
                    self.show(path)

        found = toolchains.find()
        self.offer(found.prefixes)
        if not toolchains.PYTHON.is_relative_to("/usr"):
            self.offer([toolchains.PYTHON.parent.parent / "lib", toolchains.PYTHON], anywhere=True)
        for name, file in found.files.items():
            self.show(file, f"{toolchains.BIN}/{name}")
        self.links |= {f"{toolchains.BIN}/{name}": target for name, target in found.links.items()}
        self.env = {"PATH": ":".join(found.path), "HOME": HOME, "USER": "locum", "LANG": "C.UTF-8", "TERM": "dumb"}

    def show(self, source: Path, inside: str | None = None, *, writable: bool = False) -> None:
        self.binds[PurePosixPath(inside or source)] = (writable, source.resolve())

    def offer(self, paths: Iterable[Path], *, anywhere: bool = False) -> None:
        """Shows what was found on the machine and not asked for, unless it lies in something secret."""
        tools = folders.cache("tools").resolve()
        for path in paths:
            real = path.resolve()
            secret = not real.is_relative_to(tools) and any(map(real.is_relative_to, self._secret))
            shown = any(real == path and path.is_relative_to(inside) for inside in self.binds)
            if (anywhere or not secret) and not shown and not Path.home().resolve().is_relative_to(real):
                self.show(path)
                self._hidden += [real / part for part in _PRIVATE_PARTS]

    def arguments(self, descriptor_of: Callable[[bytes], int]) -> Iterator[str]:
        yield from _ISOLATION
        if seccomp := syscalls.program():
            yield from ("--seccomp", str(descriptor_of(seccomp)))
        yield from ("--proc", "/proc", "--dev", "/dev")
        for scratch in ("/tmp", "/dev/shm"):  # noqa: S108
            yield from ("--size", self._scratch_size, "--perms", "1777", "--tmpfs", scratch)
        yield from ("--symlink", "/tmp", "/var/tmp", *self.overlays)  # noqa: S108
        for path, content in self.files.items():
            yield from ("--perms", "0644", "--file", str(descriptor_of(content)), path)
        for path, target in self.links.items():
            yield from ("--symlink", str(target), path)

        # From the outside in, so that a toolchain shows through a hidden home, and a secret in a toolchain does not.
        masks = dict(self.masks())
        for inside in sorted({*masks, *self.binds}, key=lambda path: path.parts):
            if inside in self.binds:
                self._refuse_links_to(inside)
                writable, source = self.binds[inside]
                yield from ("--bind" if writable else "--ro-bind", str(source), str(inside))
            elif masks[inside].is_dir():
                yield from ("--tmpfs", str(inside))
            else:
                yield from ("--ro-bind-data", str(descriptor_of(b"")), str(inside))
        for sealed in ("/", "/dev", *(str(inside) for inside, source in masks.items() if source.is_dir())):
            yield from ("--remount-ro", sealed)
        for name, value in self.env.items():
            yield from ("--setenv", name, value)

    def masks(self) -> Iterator[tuple[PurePosixPath, Path]]:
        present = [path for path in set(self._hidden) if os.access(path, os.F_OK) and not path.is_symlink()]
        for inside, (_, source) in self.binds.items():
            within = [path for path in present if str(path).startswith(f"{source}/")]
            for path in within:
                if not any(other in within for other in path.parents):
                    yield inside / path.relative_to(source), path

    def _refuse_links_to(self, inside: PurePosixPath) -> None:
        """bubblewrap would follow a link in the checkout while it can still see the whole machine."""
        for outer in inside.parents:
            if outer in self.binds and outer.is_relative_to("/locum"):
                place = self.binds[outer][1] / inside.relative_to(outer)
                if place.resolve() != place:
                    raise Refusal("sandbox", f"{inside.relative_to(outer)} is a link, so nothing can be mounted there")
