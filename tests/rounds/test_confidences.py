from msgspec import Struct

from locum.rounds import confidences
from locum.rounds.journal import Journal
from locum.rounds.site import Site
from locum.system.signing import key_path, make_keys


class Secret(Struct):
    text: str


def confide(practice, text, topic="doors"):
    journal = Journal(Site.open(practice.path), writes=True)
    journal.update(lambda: confidences.confide(journal, topic, Secret(text), by_person=True))
    return journal


def test_only_the_ledger_key_reads_an_entry_and_its_length_says_little(practice):
    practice.found()
    confide(practice, "the back door is open")
    journal = confide(practice, "no", "windows")
    assert [secret for _, secret in confidences.recall(journal, "doors", Secret).entries] == [
        Secret("the back door is open")
    ]
    assert not any(b"door" in line for line in journal.chain.lines)
    assert len({len(secret.box) for secret in journal.state.secrets}) == 1
    assert practice.json("status")["human_actions"] == 2


def test_an_entry_outlasts_a_change_of_keys_and_one_that_cannot_is_counted(practice):
    practice.found()
    confide(practice, "first")
    practice.commit({"MANDATE.md": practice.mandate(keys=make_keys())})
    journal = confide(practice, "second")
    assert [secret.text for _, secret in confidences.recall(journal, "doors", Secret).entries] == ["first", "second"]
    key_path("ledger", practice.keys.ledger).unlink()
    opened = confidences.recall(journal, "doors", Secret)
    assert (len(opened.entries), opened.lost) == (1, 1)
