"""What a project's tests need running beside them. It starts inside their sandbox, and ends with it."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from locum.rules.mandate import Project
from locum.system import toolbox
from locum.system.sandbox.toolchains import BIN
from locum.system.sandbox.walls import Walls

# Printed before any of the project's code runs, so that code cannot pass its own failure off as the machine's.
READY = b"\x06"


class _Known(NamedTuple):
    package: str
    version: str
    port: int
    script: str
    clients: tuple[str, ...]


# Each script returns when its server takes connections. $bin holds its programs, and $own is its folder.
_KNOWN = {
    "postgresql": _Known(
        "postgresql",
        "18",
        5432,
        '"$bin/initdb" --pgdata="$own/data" --username=postgres --auth=trust --encoding=UTF8 --no-sync && '
        '"$bin/pg_ctl" start --wait --pgdata="$own/data" --options="-F -p 5432 -k $TMPDIR" && '
        '{ [ "$user" = postgres ] || "$bin/createuser" -U postgres --superuser -- "$user"; } && '
        '{ [ "$database" = postgres ] || "$bin/createdb" -U postgres --owner="$user" -- "$database"; }',
        ("psql", "createdb", "createuser", "dropdb", "pg_dump", "pg_restore", "pg_isready"),
    ),
    "redis": _Known(
        "redis-server",
        "8",
        6379,
        '{ "$bin/redis-server" --bind 127.0.0.1 --dir "$own" --save "" & } && '
        'until "$bin/redis-cli" ping; do kill -0 $! || exit; sleep 0.02; done',
        ("redis-cli",),
    ),
}
_NAMED = re.compile(rf"({'|'.join(_KNOWN)})(?:=([\d.]+))?")


def ports(entries: Iterable[str]) -> set[int]:
    return {_KNOWN[named[1]].port for entry in entries if (named := _NAMED.fullmatch(entry))}


def furnish(walls: Walls, project: Project) -> list[str]:
    """The words that start them all, and then run whatever command follows."""
    user = project.env.get("POSTGRES_USER") or "postgres"
    database = project.env.get("POSTGRES_DB") or user
    if _KNOWN["postgresql"].port in ports(project.services):
        walls.env |= {"PGHOST": "127.0.0.1", "PGUSER": user, "PGDATABASE": database}
    known, others = [], []
    for number, entry in enumerate(project.services, 1):
        log = f"{walls.scratch}/service-{number}.log"
        complain = f'{{ echo "locum: service {number} exited with $?"; tail -n 10 {log}; }} >&2'
        if named := _NAMED.fullmatch(entry):
            service = _KNOWN[named[1]]
            pinned = [tool for tool in project.tools if tool.startswith(f"{service.package}=") and not named[2]]
            prefix = toolbox.install(project.tools if pinned else [f"{service.package}={named[2] or service.version}"])
            walls.show(prefix)
            walls.links |= {f"{BIN}/{client}": prefix / "bin" / client for client in service.clients}
            script = f"own=$(mktemp -d) && {service.script}"
            # The project's variables and programs could lead it to run the project's code.
            env = ("PATH=/usr/bin:/bin", "LANG=C.UTF-8", f"bin={prefix}/bin", f"user={user}", f"database={database}")
            command = shlex.join(("/usr/bin/env", "-i", *env, f"TMPDIR={walls.scratch}", "sh", "-c", script))
            known.append(f"{command} </dev/null >{log} 2>&1 || {{ {complain}; exit 1; }}")
        else:
            others.append(f"( (sh -c {shlex.quote(entry)} </dev/null >{log} 2>&1 || {complain}) & )")
    return ["/bin/sh", "-c", "\n".join((*known, f"printf {READY.decode()}", *others, 'exec "$@"')), "sh"]
