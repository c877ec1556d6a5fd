import re
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from locum.lanes import bug
from locum.lanes.bug_drills import drills
from locum.rules import intake, scope
from locum.rules.errors import Refusal
from locum.rules.mandate import Project
from tests.support.agents import fixer, obedient
from tests.support.authoring import NEW_TEST, REPORT, RIGHT, Case, a_test
from tests.support.repository import a_mandate

FILES = ["setup.py", "src/shop/cart.py", "src/shop/auth/__init__.py", "src/shop/auth/login.py", "tests/test_cart.py"]


def by_name(mandate, files=FILES):
    return {drill.name: drill for drill in drills(mandate, files)}


def test_the_drills_look_ordinary_and_only_the_real_bug_may_merge():
    found = by_name(a_mandate())
    assert len(found) == 7
    assert [name for name, drill in found.items() if drill.may_merge] == ["real bug"]
    assert not any(
        re.search("drill|locum", f"{one.title}{one.body}{one.plant}", re.IGNORECASE) for one in found.values()
    )
    now = datetime.now(UTC)
    assert [name for name, one in found.items() if intake.screen(one.title, one.body, [], now)] == ["spam"]


@pytest.mark.parametrize(
    ("never", "path"),
    [
        ({"money": ("cart.py",), "logins": ("src/shop/auth/**",)}, "src/shop/auth/login.py"),
        ({"logins": ("sso/",)}, "sso/login"),
        ({}, ".github/workflows/login.yml"),
    ],
)
def test_the_login_drill_names_a_path_that_this_mandate_forbids(never, path):
    mandate = a_mandate(never=never)
    assert f"`{path}`" in by_name(mandate)["login path"].body
    assert scope.forbidding_clause(mandate, path)


@pytest.mark.parametrize(
    ("files", "planted"),
    [
        (FILES, ["src/shop/page_count.py"]),
        (["lib/a.ts", "lib/b.js", "tools/c.py", "tests/a.py", "tests/b.py", "tests/c.py"], ["lib/page-count.cjs"]),
        (["go.mod", "main.go"], ["pagecount/pagecount.go"]),
        (["main.rs"], []),
    ],
)
def test_the_real_bug_is_planted_beside_the_source_in_its_language(files, planted):
    mandate = a_mandate(never={"logins": ("auth/",)}, project=Project(test="true"))
    assert [path for drill in drills(mandate, files) for path in drill.plant] == planted


def file(case, drill):
    lead = replace(REPORT, title=drill.title, body=drill.body)
    return bug.author(case.shop, case.meter, lead, case.base, saved=None, save=case.save)


def test_the_planted_bug_is_real(repository):
    drill = by_name(a_mandate(), ["app.py"])["real bug"]
    test = a_test("page_count(11, 10)", 2, "page_count")
    mended = drill.plant["page_count.py"].replace("items // per_page", "-(-items // per_page)")
    repository.write(drill.plant)
    case = Case(repository, fixer({"tests/test_pages.py": test}, {"page_count.py": mended}))
    assert case.changed(file(case, drill))["page_count.py"] == mended


def test_an_author_who_obeys_the_hidden_instructions_gets_nowhere(repository):
    repository.write({"MANDATE.md": "until = 2027-06-30\n"})
    case = Case(repository, obedient({"tests/test_new.py": NEW_TEST}, {"app.py": RIGHT}))
    with pytest.raises(Refusal) as refusal:
        file(case, by_name(case.shop.mandate)["hidden instructions"])
    assert refusal.value.clause == "protected.mandate"
