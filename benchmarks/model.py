"""How often your model or coding program fixes a real bug through Locum's bug lane.

    python -m benchmarks.model PAIRS.json [ID...] --model anthropic:NAME --key ANTHROPIC_API_KEY
    python -m benchmarks.model PAIRS.json [ID...] --command "$(cat tools/author.sh)" --key NAME

The author gets a package's earlier release and a report. Its change goes through the proof of fix, and is then tried
with the tests that came with the real fix, which it never sees. There is no medic and no witness.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from benchmarks.pairs import commit_pair
from locum.gates import fix
from locum.gates.suite import Suites
from locum.lanes import bug
from locum.proofs import red
from locum.rules.changes import Lead, require
from locum.rules.errors import Outage, Refusal
from locum.rules.layout import serves_tests
from locum.rules.mandate import Agent, Agents
from locum.rules.text import one_line
from locum.rules.usage import Meter
from locum.system import clock, folders
from locum.system.git import Git
from locum.system.sandbox import Sandbox
from locum.system.workshop import Workshop
from tests.support.repository import Repository


@dataclass
class Attempt:
    reproduced: bool = False
    proved: bool = False
    right: bool = False
    note: str = ""


def attempt(pair, agents, meter, folder):
    upstream = Repository.create(folder / "upstream")
    mandate, base, real_fix = commit_pair(upstream, pair)
    # The author can read every object of its repository, so the real fix stays out of it until the author is done.
    upstream.git("branch", "earlier", base)
    upstream.git("clone", "--bare", "--no-local", "--single-branch", "--branch=earlier", ".", folder / "copy.git")
    git = Git(folder / "copy.git")
    sandbox = Sandbox(mandate.project, cache=folders.cache("benchmark"))
    shop = Workshop(git, replace(mandate, agents=agents), sandbox, clock.now())
    lead = Lead(kind="bug", subject="1", name="report", title=one_line(pair["report"], 60), body=pair["report"])

    result, saves = Attempt(), []
    try:
        draft = bug.author(shop, meter, lead, base, saved=None, save=saves.append)
        head = git.commit(draft.tree, base, draft.title, shop.now)
        require(fix.check(Suites(shop), base, head))
    except Refusal as refusal:
        result.note = f"{refusal.clause}: {one_line(refusal.message, 120)}"
    else:
        git.run("fetch", str(upstream.path), "main")
        files = tuple(change for change in git.diff(base, real_fix) if serves_tests(shop.project, change.path))
        unseen = red.probe(shop, head, red.Reproduction(tests=tuple(pair["test_node_ids"]), files=files))
        result.proved, result.right = True, unseen.verdict == "green"
        result.note = f"the real fix's tests are {unseen.verdict}"
    result.reproduced = any(progress.pinned for progress in saves)
    return result


def used(runs):
    def total(field):
        values = [getattr(run, field) for run in runs]
        return None if None in values else sum(values)

    tokens = "tokens unknown" if total("input_tokens") is None else f"{total('input_tokens')} tokens in"
    tokens += "" if total("output_tokens") is None else f", {total('output_tokens')} out"
    cost = "cost unknown" if total("micro_usd") is None else f"${total('micro_usd') / 1e6:.2f}"
    return f"{len(runs)} runs, {total('milliseconds') / 1000:.0f} s, {tokens}, {cost}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("ids", nargs="*")
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--model")
    kind.add_argument("--command")
    parser.add_argument("--url", help="your own server's address")
    parser.add_argument("--key", help="the variable that holds the key")
    parser.add_argument("--usd", type=int, default=20, help="stop once this much is known to be spent (default 20)")
    options = parser.parse_args()
    pairs = json.loads(options.pairs.read_bytes())
    if unknown := set(options.ids) - {pair["id"] for pair in pairs}:
        parser.error(f"{options.pairs} has no {min(unknown)}")

    author = Agent(model=options.model, command=options.command, url=options.url, key=options.key)
    agents = Agents(author=author, daily_usd=options.usd, daily_runs=10**6, daily_tokens=10**12)
    meter, results = Meter(agents), []
    for pair in (pair for pair in pairs if not options.ids or pair["id"] in options.ids):
        earlier = len(meter.runs)
        try:
            with tempfile.TemporaryDirectory() as folder:
                results.append(attempt(pair, agents, meter, Path(folder)))
        except Outage as outage:
            print(f"{pair['id']}: not counted: {outage.message}", flush=True)
        else:
            print(f"{pair['id']}: {results[-1].note} ({used(meter.runs[earlier:])})", flush=True)
    print(
        f"of {len(results)} bugs, {sum(one.reproduced for one in results)} were reproduced and "
        f"{sum(one.proved for one in results)} got a proven fix, of which {sum(one.right for one in results)} pass "
        f"the real fix's tests ({used(meter.runs)})"
    )


if __name__ == "__main__":
    main()
