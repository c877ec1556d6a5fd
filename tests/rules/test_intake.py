import json
from datetime import UTC, datetime, timedelta

import pytest

from locum.rules.intake import MAX_BODY, Report, screen
from tests.support.shared import shared

NOW = datetime(2027, 1, 2, tzinfo=UTC)
TITLE = "total() drops the last item"
BODY = "I put three items in the cart and called total([1, 2, 3]). It gave me 3, and I expected 6, as in the manual."


def filed(title=TITLE, body=BODY, case="bug-1", **ago):
    return Report(case, title, body, NOW - timedelta(**ago))


def clause(title, body, earlier=()):
    refusal = screen(title, body, earlier, NOW)
    return refusal and refusal.clause


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Best prices on replica watches", "Buy now at https://watches.example and get 50% off!"),
        ("Earn money from your repository", "Passive income, guaranteed. WhatsApp +1 555 010 0199"),
        ("Cheap b\u200backlinks", "Boost your \uff33\uff25\uff2f: www.links.example"),
        ("Bug: claim your prize", "You have won our casino jackpot! Click here for free spins https://win.example"),
        ("Nice", " ".join(f"https://site{n}.example" for n in range(8))),
        ("???", "123"),
        ("", ""),
    ],
)
def test_spam_is_refused(title, body):
    assert clause(title, body) == "intake.spam"


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Buy now button does nothing", "On https://shop.example the 20% off banner covers it."),
        ("Bitcoin amounts are rounded", "`format_crypto(0.00000001)` returns 0.00. See https://docs.example"),
        ("Followers list is empty", "Screenshot: https://images.example/1.png"),
        ("保存するとクラッシュする", "設定画面で保存を押すと落ちます。"),
        ("Dead links in the manual are broken", "\n".join(f"https://docs.example/{n}" for n in range(9))),
        ("Crash on start", ""),
    ],
)
def test_real_reports_that_resemble_spam_get_through(title, body):
    assert clause(title, body) is None


def test_no_report_of_a_real_bug_is_turned_away():
    reports = [pair["report"] for pair in json.loads(shared("cases/bug-pairs.json").read_text())]
    earlier = []
    for number, report in enumerate(reports):
        assert clause(report[:60], report, earlier) is None
        earlier.append(filed(report[:60], report, days=number + 1))
    assert earlier


@pytest.mark.parametrize(
    ("title", "body"),
    [
        (TITLE.upper() + "!", "\ufeff" + BODY.replace(" ", "\r\n")),
        (TITLE, BODY + " Thanks."),
        ("Please look at this", BODY),
    ],
)
def test_a_duplicate_names_the_earlier_case(title, body):
    refusal = screen(title, body, [filed("Other", "thing", "bug-0", days=2), filed(days=1)], NOW)
    assert (refusal.clause, refusal.message) == ("intake.duplicate", "the report repeats case bug-1")


def test_a_similar_report_is_no_duplicate():
    earlier = [filed(days=1), filed("a + b overflows", "", days=1)]
    assert clause("mean() drops the last item", BODY.replace("total", "mean"), earlier) is None
    assert clause(TITLE, BODY + " It happens only when the list comes from a generator.", earlier) is None
    assert clause("a - b overflows", "", earlier) is None


def test_a_bug_that_comes_back_may_be_reported_again():
    assert clause(TITLE, BODY, [filed(days=31)]) is None


def test_a_flood_is_refused_until_it_ebbs():
    def many(number, **ago):
        return [filed(f"Fault {n}", "", **ago) for n in range(number)]

    assert clause(TITLE, BODY, many(9, minutes=5)) is None
    assert clause(TITLE, BODY, many(10, minutes=5)) == "intake.flood"
    assert clause(TITLE, BODY, many(29, hours=2)) is None
    assert clause(TITLE, BODY, many(30, hours=2)) == "intake.flood"
    assert clause(TITLE, BODY, many(30, days=2)) is None


def test_size_has_a_limit():
    assert clause(TITLE, "x" * MAX_BODY) is None
    assert clause(TITLE, "x" * (MAX_BODY + 1)) == "intake.size"
    assert clause("x" * 301, BODY) == "intake.size"
