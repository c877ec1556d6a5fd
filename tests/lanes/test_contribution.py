import pytest

from locum.forges.upstream import Original
from locum.lanes import contribution
from locum.rules import mandate_text
from locum.rules.errors import BadInput, Refusal
from locum.rules.usage import Meter
from locum.system.git import Git
from tests.support.practice import Practice
from tests.support.repository import a_mandate
from tests.support.revival import offer, upstream_table

BEA = "bea@example.net"
LINES = "".join(f"line {number}\n" for number in range(20))
CHANGED = LINES.replace("line 3\n", "three\n")


def draft(repository, head):
    shop = repository.workshop(a_mandate(powers={"contribution": "assisted"}))
    base = repository.git("rev-parse", "main")
    request = contribution.Stranded(source="upstream", subject="one", number=1, head=head)
    lead = contribution.lead_for(shop.git, shop.mandate, request, [base])
    return contribution.author(shop, Meter(shop.mandate.agents), lead, lead.origin, base)


@pytest.mark.parametrize(
    ("history", "clause"),
    [
        ([{"a.txt": CHANGED, "old.txt": None, "more.txt": ""}], "already-fixed"),
        ([{"a.txt": CHANGED, "old.txt": None}, {"a.txt": LINES.replace("line 3", "THREE")}], "already-fixed"),
        ([{"a.txt": CHANGED, "old.txt": None}, {"a.txt": LINES, "old.txt": "old"}], "already-fixed"),
        ([{"a.txt": CHANGED + "end\n"}, {"old.txt": None}], "already-fixed"),
        ([{"a.txt": LINES.replace("line 3", "drei")}], "agents.author"),
        ([{"old.txt": None}], "agents.author"),
    ],
    ids=["as it is", "and then edited", "and then reverted", "piece by piece", "conflicting", "only in part"],
)
def test_what_was_taken_in_is_told_from_what_conflicts(repository, history, clause):
    repository.commit({"a.txt": LINES, "old.txt": "old"})
    head = offer(repository, 1, {"a.txt": CHANGED, "old.txt": None}, "Spell it", by=BEA)
    for files in history:
        repository.commit(files)
    with pytest.raises(Refusal) as refused:
        draft(repository, head)
    assert refused.value.clause == clause


def test_a_request_that_merged_the_trunk_brings_only_its_own_work(repository):
    repository.commit({"a.txt": LINES})
    first = offer(repository, 1, {"b.bin": b"\0\1"}, "Add b", by=BEA)
    repository.commit({"c.txt": ""})
    repository.git("checkout", "--quiet", first)
    repository.git("merge", "--quiet", "--no-edit", "main")
    made = draft(repository, repository.git("rev-parse", "HEAD"))
    assert (made.title, made.author.address) == ("Add b", BEA)
    assert repository.git("diff", "--name-only", "main", made.tree) == "b.bin"


def test_squashed_requests_are_not_stranded(repository, tmp_path):
    repository.commit({"a.txt": ""})
    heads = {number: offer(repository, number, {f"{number}.txt": ""}, "Add", by=BEA) for number in (1, 2)}
    repository.commit({"1.txt": "Reworked."}, "Add a file (#1)\n\nAs asked in (#2)")
    original = Original(str(repository.path), Git(Practice.create(tmp_path / "clone").path / ".git"), tmp_path)
    original.fetch((refs := original.refs()).tip)
    assert original.unmerged(refs) == {2: heads[2]}


@pytest.mark.parametrize("url", ["https://me:secret@old.example/a.git", "https://token@old.example/a", "-x", "ext::sh"])
def test_an_upstream_address_holds_no_credential_or_command(tmp_path, url):
    with pytest.raises(BadInput, match="no password or token"):
        mandate_text.parse(Practice.create(tmp_path / "new").found().mandate(more=upstream_table(url)))
