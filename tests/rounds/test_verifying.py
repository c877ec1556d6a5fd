import json
import shutil

import pytest

from locum.ledger import branch
from locum.ledger.chain import Broken, Chain
from locum.rounds import people
from locum.rounds.journal import Journal
from locum.rounds.round import run
from locum.rounds.site import Site
from locum.rounds.verifying import verify
from locum.rules import events as ev
from locum.rules.errors import BadInput
from locum.system import clock
from locum.system.git import Git
from locum.system.signing import Signer, make_keys
from tests.support.repository import STRANGER


def lines_of(practice):
    return branch.read(Git(practice.path), "locum/ledger")


def rewrite(practice, lines):
    commit = branch.write(Git(practice.path), None, lines, 0, "Rewrite", clock.now())
    practice.git("update-ref", "refs/heads/locum/ledger", commit)


@pytest.fixture
def recorded(practice):
    Journal(Site.open(practice.found().path), writes=True).refresh()
    people.hold(practice.path, "first")
    people.resume(practice.path, "second")
    assert len(lines_of(practice)) == 7
    return practice


def test_a_fresh_clone_verifies_with_no_private_key(recorded, tmp_path):
    shutil.rmtree(tmp_path / "locum-home")
    result = recorded.clone("fresh").json("verify")
    assert (result["ok"], result["entries"]) == (True, 7)


@pytest.mark.parametrize(
    ("tamper", "first_bad"),
    [
        (lambda lines: [line.replace(b"first", b"fixed") for line in lines], 4),
        (lambda lines: [*lines[:-1], lines[-1].replace(b"acting", b"held")], 7),
        (lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]], 3),
        (lambda lines: lines[:3] + lines[4:], 4),
        (lambda lines: lines[1:], 1),
        (lambda lines: [*lines, lines[-1]], 8),
        (lambda lines: [*lines[:4], lines[4][:50], *lines[5:]], 5),
        (lambda lines: [lines[0], lines[2][:103] + lines[1][103:], *lines[2:]], 2),
        (lambda lines: [*lines[:2], lines[2].replace(b'"format":1', b'"format":0'), *lines[3:]], 3),
    ],
)
def test_the_first_bad_entry_is_named_and_no_round_builds_on_it(recorded, tamper, first_bad):
    rewrite(recorded, tamper(lines_of(recorded)))
    fresh = recorded.clone("fresh")
    result = verify(fresh.path)
    assert (result.ok, result.bad_entry) == (False, first_bad)
    with pytest.raises(Broken):
        run(fresh.path)


def test_a_cut_shows_against_a_remembered_head(recorded):
    head = verify(recorded.path).head
    rewrite(recorded, lines_of(recorded)[:5])
    assert verify(recorded.path).bad_entry == 6
    fresh = recorded.clone("fresh")
    assert verify(fresh.path).ok
    assert "entry 6" in fresh.locum("verify", "--head", head, expect=1).stdout


def test_a_deleted_ledger_is_not_begun_again(recorded):
    recorded.git("branch", "--delete", "--force", "locum/ledger")
    with pytest.raises(Broken, match="cut"):
        run(recorded.path)


def test_a_clones_own_copy_must_agree_with_origin(recorded):
    fresh = recorded.clone("fresh")
    rewrite(fresh, [line.replace(b"second", b"other") for line in lines_of(recorded)])
    assert verify(fresh.path).bad_entry == 6


@pytest.mark.parametrize("mandate_too", [False, True])
def test_a_ledger_rewritten_with_another_key_is_refused(recorded, mandate_too):
    keys, forged = make_keys(), Chain()
    text = recorded.mandate(keys=keys)
    commit = recorded.commit({"MANDATE.md": text}, by=STRANGER) if mandate_too else recorded.start
    for event in (ev.MandateAccepted(commit=commit, text=text), ev.Resumed(by="ada@example.org", accepts=(commit,))):
        forged.append(event, clock.now(), "forged", Signer.load("ledger", keys.ledger))
    rewrite(recorded, forged.lines)
    fresh = recorded.clone("fresh")
    assert verify(fresh.path).bad_entry == 1
    with pytest.raises(Broken):
        run(fresh.path)


def test_a_newer_format_asks_for_a_newer_locum(recorded):
    lines = lines_of(recorded)
    rewrite(recorded, [*lines, lines[-1].replace(b'"format":1', b'"format":2').replace(b"turned", b"novel")])
    with pytest.raises(BadInput, match="format 2"):
        verify(recorded.path)


def test_a_long_ledger_spans_files_and_reads_back_whole(recorded):
    chain, git = Chain(lines_of(recorded)), Git(recorded.path)
    signer = Signer.load("ledger", recorded.keys.ledger)
    for number in range(2 * branch.PER_FILE):
        chain.append(ev.Held(by="ada@example.org", reason=f"line\u2028{number}\n"), clock.now(), "r", signer)
    commit = branch.write(git, recorded.tip("locum/ledger"), chain.lines, 7, "More", clock.now())
    assert (len(git.files(commit)), branch.read(git, commit)) == (3, chain.lines)


@pytest.mark.slow
def test_a_landed_change_exposes_a_cut_ledger_even_to_a_fresh_clone(practice, index):
    practice.furnish(index).run()
    lines = lines_of(practice)
    kinds = [json.loads(line)["entry"]["event"]["type"] for line in lines]
    for keep, cause in ((1, "names entry"), (kinds.index("keyed"), "no entry records"), (len(lines) - 1, "no entry")):
        rewrite(practice, lines[:keep])
        result = verify(practice.clone(f"fresh-{keep}").path)
        assert (result.ok, result.bad_entry) == (False, keep + 1)
        assert cause in result.problem

    practice.git("branch", "--delete", "--force", "locum/ledger")
    fresh = practice.clone("without")
    assert not verify(fresh.path).ok
    assert run(fresh.path).state == "held"
