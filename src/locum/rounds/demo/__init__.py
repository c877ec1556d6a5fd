"""A small web service with vulnerable pins and a silent maintainer, and real rounds on it."""

import shutil
import socket
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from string import Template

from msgspec import Struct

from locum.release.prober import probing
from locum.rounds import deploying, earning, logbook, scratch, status, verifying
from locum.rounds.demo import flaws
from locum.rounds.round import run
from locum.rounds.site import Site
from locum.rules import mandate_text
from locum.rules.commits import Identity
from locum.rules.errors import BadInput, Outage
from locum.rules.mandate import MANDATE_PATH
from locum.system import clock, progress, signing
from locum.system.checkout import checked_out
from locum.system.git import Git

ADA = Identity("Ada", "ada@example.org")
_SERVICE = Path(__file__).parent / "service"
_EXPECTED = {"jinja2-1": "live", "waitress-1": "parked", "pyjwt-1": "rolled-back", "incident-1": "merged"}


class Demo(Struct, frozen=True, kw_only=True):
    """`ok` is whether it all went as the story says. `requests` were sent by a user while the first fix shipped."""

    ok: bool
    repository: str
    requests: int
    failed_requests: int
    cases: list[status.CaseView]
    ledger: verifying.Verification
    logbook: str


def demo(folder: Path | None, tell: Callable[[str | status.Status], None]) -> Demo:
    if folder and folder.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} is not empty")
    folder = (folder or Path(tempfile.mkdtemp(prefix="locum-demo-"))).absolute()
    project, advisories = folder / "guest-book", folder / "advisories"
    with scratch.environment(LOCUM_HOME=str(folder / "keys"), LOCUM_ADVISORIES=str(advisories)):
        tell("Ada wrote a guest book and a mandate, and has not been seen for 90 days.")
        flaws.write(advisories, flaws.KNOWN_AT_FIRST)
        _build(project)
        earning.measure(project)
        try:
            deployed = deploying.deploy(project, "the demo's first release")
            if not deployed.ok:
                raise Outage(f"the demo's service did not start: {deployed.reason}")
            tell(f"It is live at {deployed.address}. Locum does a round while a visitor keeps reloading the page.")
            with _visitor(deployed.address) as answers:
                tell(_round(project))
            tell("A flaw in PyJWT is published. Its fix passes the tests, but refuses the oldest guests' sessions.")
            flaws.write(advisories, (*flaws.KNOWN_AT_FIRST, flaws.FOUND_LATER))
            tell(last := _round(project))
        finally:
            deploying.stop(project, "the demo is over")
        ledger = verifying.verify(project)
        site = logbook.publish(project, folder / "logbook")
        shutil.rmtree(Site.open(project).git.path.parent, ignore_errors=True)
    as_told = {case.id: case.state for case in last.cases} == _EXPECTED
    return Demo(
        ok=as_told and ledger.ok and not answers[False],
        repository=str(project),
        requests=answers.total(),
        failed_requests=answers[False],
        cases=last.cases,
        ledger=ledger,
        logbook=str(site.index),
    )


def _round(project: Path) -> status.Status:
    result = run(project)
    if result.setbacks:
        raise Outage(result.setbacks[0].message, result.setbacks[0].hint)
    return result


def _build(project: Path) -> None:
    git = scratch.new_repository(project, ADA)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    keys, then = signing.make_keys(), clock.now() - timedelta(days=90)
    values = {"until": then.date() + timedelta(days=365), "port": port, "ledger": keys.ledger, "witness": keys.witness}
    texts = {
        str(path.relative_to(_SERVICE).with_suffix("")): Template(path.read_text()).substitute(values)
        for path in _SERVICE.rglob("*.in")
    }
    files = {name: text.encode() for name, text in texts.items()} | {".gitignore": b".venv/\n__pycache__/\n"}
    first = scratch.commit_as(git, ADA, None, files, "Write a guest book", then)

    site = Site.open(project)
    site.forge.look()
    shop = site.workshop(mandate_text.parse(texts[MANDATE_PATH]))
    with progress.step("Locking the demo's dependencies"), checked_out(shop.git, first) as checkout:
        if not (done := shop.sandbox.run(checkout, ["uv", "lock"], network=True)).ok:
            raise Outage(f"`uv lock` {done.ending}", done.tail())
        lock = shop.git.read(checkout.snapshot(["uv.lock"]), "uv.lock") or b""
    scratch.commit_as(git, ADA, first, {"uv.lock": lock}, "Lock the dependencies", then)
    Git(project).run("reset", "--quiet", "--hard")


@contextmanager
def _visitor(address: str) -> Iterator[Counter[bool]]:
    answers: Counter[bool] = Counter()
    done = threading.Event()

    def visit() -> None:
        with probing() as prober:
            while not done.wait(0.02):
                answers[prober.get(address, "/guest").ok] += 1

    thread = threading.Thread(target=visit, daemon=True)
    thread.start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()
