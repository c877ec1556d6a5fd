"""A repository with a really signed ledger and real commits, written directly, for histories too long to play out."""

import hashlib
import zlib
from datetime import UTC, datetime, timedelta

import msgspec

from locum.forges.protocol import LEDGER
from locum.gates import verdicts
from locum.ledger import branch
from locum.ledger.chain import Chain
from locum.rules import events as ev
from locum.rules import mandate_text
from locum.rules.changes import Change, Check, Lead, Relock, Step
from locum.rules.commits import LOCUM, Identity
from locum.rules.dependencies import Finding, Move
from locum.rules.rollouts import Point, Rollout
from locum.system.git import Git
from locum.system.signing import Signer
from tests.support.repository import ADA, Repository

RELEASE = '[release]\ntarget = "local"\nstart = "serve"'
PASSED = (Check("scope", True, "it needs dependency-patch"), Check("suite", True, "212 tests pass, as on the base"))
_MANDATE = """\
```toml
version = 1
steward = "{ada}"
maintainers = ["{ada}"]
until = {until}
silence = "{silence}"
[powers]
dependency-patch = "hands-off"
dependency-minor = "supervised"
bug-fix = "assisted"
{more}
[keys]
ledger = "{ledger}"
witness = "{witness}"
```
"""
_KINDS = {b"commit": 1, b"tree": 2, b"blob": 3}


class SignedHistory:
    """Ada commits a mandate `days_ago`, and falls silent. Nothing is on disk until `save`."""

    def __init__(self, days_ago=100, more=RELEASE, silence="30d", term=200):
        self.now = (datetime.now(UTC) - timedelta(days=days_ago)).replace(microsecond=0)
        self.ledger, self.witness, self.chain = Signer.generate(), Signer.generate(), Chain()
        until = datetime.now(UTC).date() + timedelta(days=term)
        keys = {"ledger": self.ledger.public, "witness": self.witness.public}
        text = _MANDATE.format(ada=ADA, until=until, silence=silence, more=more, **keys)
        self._digest, self._objects, self._trees, self._branches = mandate_text.digest(text), {}, {None: {}}, {}
        self.head = None
        self.head = self._commit({"MANDATE.md": text}, "Start", Identity("Ada", ADA))
        self.tell(ev.MandateAccepted(commit=self.head, text=text))
        self.tell(ev.Seen(head=self.head, tips={"main": self.head}, life=self.now, who=ADA))
        if more.startswith(RELEASE):
            self.release(purpose="deploy")

    def tell(self, *events):
        for event in events:
            self.chain.append(event, self.now, "0" * 16, self.ledger)

    def wait(self, **time):
        self.now += timedelta(**time)

    def take_over(self):
        self.wait(days=31)
        self.tell(ev.Turned(stance="acting", reason="the maintainers have been silent for over 30d"))

    def come_back(self):
        self.head = self._commit({"NEWS": str(self.now)}, "Hello again", Identity("Ada", ADA))
        self.tell(ev.Seen(head=self.head, tips={"main": self.head}, life=self.now, who=ADA))
        self.tell(ev.Turned(stance="watching", reason="a maintainer is here"))

    def open(self, case, **flaw):
        package = case.rpartition("-")[0]
        known = {"ids": (f"TEST-{case}",), "fixed": "1.0.1", "severity": "high", "summary": "A crafted header hangs it"}
        found = Finding(ecosystem="PyPI", package=package, version="1.0.0", **known | flaw)
        title = f"Fix 1 flaw in {package} 1.0.0"
        lead = Lead(kind="upgrade", subject=f"upgrade:{package}", name=package, title=title, flaws=(found,))
        self.tell(ev.Opened(case=case, lead=lead))
        return found

    def key(self, case, flaw=None, files=None, checks=PASSED, **step):
        """With a flaw, it is that package's upgrade."""
        if flaw:
            files = files or {"requirements.txt": f"{flaw.package}=={flaw.fixed}  # {case}\n"}
            step = {
                "title": f"Upgrade {flaw.package} from {flaw.version} to {flaw.fixed}",
                "powers": ("dependency-patch",),
                "recipe": Relock(tool="uv", tool_version="0.9.0", lock="requirements.txt", pins=()),
                "moves": (Move("PyPI", flaw.package, flaw.version, flaw.fixed),),
                "fixes": (flaw,),
            } | step
        commit = self._commit(files, f"Change\n\nLocum-Case: {case}\n{self.chain.head.trailer}\n", LOCUM)
        steps = (Step(case=case, commit=commit, fingerprint=commit, **step),)
        change = Change(base=self.head, mandate=self._digest, steps=steps, checks=checks)
        seen = (Check("rebuild", True, "replaying the recipe in a fresh checkout gives the same tree"),)
        key1 = verdicts.sign(self.ledger, "key-1", change, checks)
        key2 = verdicts.sign(self.witness, "key-2", change, seen)
        self.tell(ev.Keyed(change=change, key1=key1, key2=key2, witnessed=seen, shared_machine=False))
        self._branches[commit] = f"locum/change/{commit[:10]}"
        return commit

    def merge(self, commit):
        self.tell(ev.Merging(head=commit, why="hands-off"), ev.Merged(head=commit, why="hands-off"))
        self.head = commit
        del self._branches[commit]

    def release(self, *cases, verdict="promote", purpose="release", **rollout):
        bad = verdict == "roll-back"
        series = tuple(
            Point(20 * at, 8000 + at * 7919 % 1500 + bad * at * 300, 8200 + at * 104729 % 1300, bad * (at // 9), 0)
            for at in range(1, 31)
        )
        reason = "the candidate kept failing" if bad else "the candidate answered 600 of 600 probes"
        result = Rollout(verdict, "canary", probes=600, series=series, **{"reason": reason} | rollout)
        self.tell(ev.Releasing(commit=self.head, cases=cases, purpose=purpose, holder="", lease=self.now))
        evidence = msgspec.to_builtins(result)
        self.tell(ev.Released(verdict=verdict, reason=result.reason, blamed=cases if bad else (), evidence=evidence))

    def fix(self, case, takes=timedelta(minutes=4), **outcome):
        """One upgrade from start to end, in six entries."""
        flaw = self.open(case)
        self.now += takes
        self.merge(self.key(case, flaw))
        self.release(case, **outcome)

    def save(self, path):
        repository, git = Repository.create(path), Git(path)
        pack = b"PACK" + (2).to_bytes(4) + len(self._objects).to_bytes(4) + b"".join(self._objects.values())
        git.run("index-pack", "--stdin", stdin=pack + hashlib.sha1(pack).digest())
        ledger = branch.write(git, None, self.chain.lines, 0, "Record\n", self.now)
        for commit, name in {self.head: "main", ledger: LEDGER, **self._branches}.items():
            git.run("update-ref", f"refs/heads/{name}", commit)
        git.run("reset", "--quiet", "--hard")
        return repository

    def _commit(self, files, message, who):
        blobs = self._trees[self.head] | {name: self._object(b"blob", text.encode()) for name, text in files.items()}
        rows = b"".join(b"100644 %b\0%b" % (name.encode(), bytes.fromhex(blobs[name])) for name in sorted(blobs))
        person = f"{who.name} <{who.address}> {int(self.now.timestamp())} +0000"
        parent = f"parent {self.head}\n" if self.head else ""
        body = f"tree {self._object(b'tree', rows)}\n{parent}author {person}\ncommitter {person}\n\n{message}"
        self._trees[commit := self._object(b"commit", body.encode())] = blobs
        return commit

    def _object(self, kind, content):
        """As a pack holds it: one git process for each of 50,000 objects would take minutes."""
        name = hashlib.sha1(b"%b %d\0%b" % (kind, len(content), content)).hexdigest()
        header, size = [_KINDS[kind] << 4 | len(content) & 15], len(content) >> 4
        while size:
            header[-1] |= 128
            header.append(size & 127)
            size >>= 7
        self._objects[name] = bytes(header) + zlib.compress(content, 1)
        return name
